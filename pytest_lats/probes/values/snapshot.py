"""A copy of a value as it is now, which can be restored any number of times in this process."""

import io
import pickle
import threading
from types import FunctionType, ModuleType
from typing import Any

# These are the same in every copy: they have no state of interest, or their identity counts.
_SHARED = (FunctionType, type, ModuleType, type(threading.Lock()), type(threading.RLock()))


class Snapshot:
    """Raises whatever pickle does for a value that cannot be copied, such as an open file."""

    def __init__(self, value: object) -> None:
        stream = io.BytesIO()
        pickler = _Pickler(stream)
        pickler.dump(value)
        self._shared = pickler.shared
        self.data = stream.getvalue()

    def restore(self) -> Any:
        unpickler = _Unpickler(io.BytesIO(self.data))
        unpickler.shared = self._shared
        return unpickler.load()


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.shared: list[object] = []

    def persistent_id(self, value: object) -> int | None:
        kind = type(value)
        if issubclass(kind, _SHARED) or kind is object or kind.__module__ == "unittest.mock":
            self.shared.append(value)
            return len(self.shared) - 1
        return None


class _Unpickler(pickle.Unpickler):
    shared: list[object]

    def persistent_load(self, index: int) -> object:
        return self.shared[index]
