"""The arguments that the tests pass to a function, kept so that the calls can be made again."""

import inspect
import io
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any

_PER_TEST = 12
_IN_ALL = 36
_LOOKS = 200  # at calls in one test, since a loop may repeat a call without end
_LARGEST = 20_000  # bytes of one call's arguments


class Frozen:
    """A copy of a value. Thawing looks classes up afresh, so each program gets its own."""

    def __init__(self, value: object) -> None:
        self._shared: list[object] = []
        stream = io.BytesIO()
        pickler = type("Pickler", (pickle.Pickler,), {"persistent_id": self._share})(stream)
        pickler.dump(value)
        self.data = stream.getvalue()

    def _share(self, value: object) -> int | None:
        nameless = isinstance(value, FunctionType | type) and "<" in value.__qualname__
        if not nameless and not isinstance(value, ModuleType):
            return None
        self._shared.append(value)
        return len(self._shared) - 1

    def thaw(self) -> Any:
        kind = type("Unpickler", (pickle.Unpickler,), {"persistent_load": self._shared.__getitem__})
        return kind(io.BytesIO(self.data)).load()


class Recorder:
    """Watches frames, and so sees a call however the test imported or wrapped the function."""

    def __init__(self, path: str, qualname: str) -> None:
        self.calls: dict[bytes, Frozen] = {}
        self.reached = False
        self._path, self._qualname = os.sep + path.replace("/", os.sep), qualname
        self._room = self._looks = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._room, self._looks = min(len(self.calls) + _PER_TEST, _IN_ALL), _LOOKS
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if code.co_qualname != self._qualname or not code.co_filename.endswith(self._path):
            return None
        self.reached, self._looks = True, self._looks - 1
        if len(self.calls) >= self._room or self._looks < 0:
            sys.settrace(None)
        elif frame.f_trace is None and not _is_recursive(frame):  # A resumed generator has one.
            self._keep(frame)
        frame.f_trace_lines = False
        return _ignore

    def _keep(self, frame: FrameType) -> None:
        code = frame.f_code
        names, rest, extra, values = inspect.getargvalues(frame)
        args = [values[name] for name in names[: code.co_argcount]]
        kwargs = {name: values[name] for name in names[code.co_argcount :]}
        try:
            call = Frozen(
                ((*args, *values.get(rest or "", ())), kwargs | values.get(extra or "", {}))
            )
        except Exception:  # An open file, a lock or a mock cannot be copied.
            return
        if len(call.data) <= _LARGEST:
            self.calls[call.data] = call


def _ignore(frame: FrameType, event: str, _: object) -> Any:
    return _ignore


def _is_recursive(frame: FrameType) -> bool:
    caller = frame.f_back
    while caller is not None and caller.f_code is not frame.f_code:
        caller = caller.f_back
    return caller is not None
