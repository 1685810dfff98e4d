"""What the patched functions return on the way to a call's result.

Two patches may give a test's call the same result for different reasons: where a count ends one
too high, one patch adds less and the other takes more away. New inputs seldom show that, since the
patched function lies deep below them. Its own results show it at once.

Only digests leave the run, so nothing here is ever shown.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from pytest_lats.probes.challenge.messages import ChangedPlace
from pytest_lats.probes.values.describe import describe

_PLAIN = (int, float, bool, str, bytes, type(None))
_MOST_CALLS = 300  # with different arguments, each of whose results has to be described


class InnerCalls:
    """The first result of each patched function for each set of arguments.

    So it makes no difference if one patch calls a function more often than another does.
    """

    def __init__(self, root: Path, places: Sequence[ChangedPlace]) -> None:
        self._names = {
            (str(root / place.path), place.name.rpartition(".")[2]): place.name
            for place in places
            if place.lines
        }
        self._running: dict[FrameType, tuple[str, tuple[object, ...]]] = {}
        self._results: dict[tuple[str, tuple[object, ...]], object] = {}

    def enter(self, frame: FrameType) -> bool:
        """Returns whether ``leave`` wants to hear of this frame."""
        code = frame.f_code
        name = self._names.get((code.co_filename, code.co_name))
        if name is None or len(self._results) >= _MOST_CALLS:
            return False
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        values = [frame.f_locals.get(parameter) for parameter in parameters]
        # An object may be in another state under each patch, so it goes by its class.
        arguments = (each if type(each) in _PLAIN else type(each).__name__ for each in values)
        self._running[frame] = name, tuple(arguments)
        return True

    def leave(self, frame: FrameType, result: object) -> None:
        if call := self._running.pop(frame, None):
            self._results.setdefault(call, result)

    def digests(self) -> dict[tuple[str, str], str]:
        """Of each result, by the function's name and a digest of its arguments."""
        return {
            (name, digest(describe(arguments))): digest(describe(result))
            for (name, arguments), result in self._results.items()
        }


def digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
