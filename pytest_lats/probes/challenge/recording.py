"""The calls that the tests make into the project, kept so that they can be made again.

A call is known by its test, its function and its number there. Another program's run finds the
same call under that id, and so has its own copy of any object that the test built.
"""

import inspect
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

from pytest_lats.probes.challenge.functions import functions_of
from pytest_lats.probes.challenge.messages import CallId, ChangedPlace
from pytest_lats.probes.values.snapshot import Snapshot

# A test with a loop makes thousands of like calls, and the arguments of each kept one are copied.
_PER_FUNCTION, _PER_TEST = 12, 60
_LARGEST = 200_000  # bytes of one call's arguments, which are restored for every input
_TEST_FILE = re.compile(r"(^|/)(tests?/|(conftest|test_[^/]*|[^/]*_test)\.py$)")


@dataclass
class RecordedCall:
    id: CallId
    module: str
    qualname: str
    function: FunctionType
    arguments: Snapshot  # of a dict by parameter; `*0` is the first of `*args`
    defaults: frozenset[str]  # the parameters that were left to their defaults
    is_from_test: bool  # and not from other code of the project
    ran_change: bool


@dataclass(frozen=True)
class _Code:
    is_changed: bool  # or reads a name that is
    module: str = ""
    qualname: str = ""
    function: Any = None  # None unless another run can find it by its name


class CallRecorder:
    """Watches frames, and so sees a call however the test imported or wrapped the function.

    It keeps the calls from outside the project's code, and those of a changed function. With
    ``only``, it keeps no others than those.
    """

    def __init__(
        self, root: Path, places: Sequence[ChangedPlace], only: Collection[CallId] | None = None
    ) -> None:
        self.calls: dict[CallId, RecordedCall] = {}
        self.test_files: set[str] = set()
        self.could_not_copy = False
        self._root, self._places, self._only = f"{root}{os.sep}", places, only
        self._names = {name for place in places for name in place.read_as}
        self._codes: dict[tuple[str, str, int], _Code | None] = {}
        self._modules: dict[str, dict[str, FunctionType]] = {}
        self._test, self._room = "", 0
        self._counts: Counter[str] = Counter()
        self._outermost: FrameType | None = None
        self._outermost_call: RecordedCall | None = None

    @contextmanager
    def watching(self, test: str) -> Iterator[None]:
        if test != self._test:
            self._test, self._room, self._counts = test, _PER_TEST, Counter()
        self._outermost = None
        previous, previous_in_threads = sys.gettrace(), threading.gettrace()
        if self._only is None or any(wanted[0] == test for wanted in self._only):
            sys.settrace(self._on_call)
            threading.settrace(self._on_call)  # A web framework calls its views in threads.
        try:
            yield
        finally:
            sys.settrace(previous)
            threading.settrace(previous_in_threads)

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        if not frame.f_code.co_filename.startswith(self._root):
            return None
        code = self._code(frame)
        if code is None:
            return None
        is_inner = self._outermost is not None
        if is_inner and code.is_changed and self._outermost_call:
            self._outermost_call.ran_change = True
        if code.function is None or (is_inner and not code.is_changed):
            return None
        is_resumed = frame.f_trace is not None  # a generator
        call = None if is_resumed else self._keep(frame, code, is_from_test=not is_inner)
        if not is_inner:
            self._outermost, self._outermost_call = frame, call
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "return" and frame is self._outermost:
            self._outermost = None
        return self._on_event

    def _code(self, frame: FrameType) -> _Code | None:
        """What is known of the frame's code; None if it belongs to the tests."""
        code = frame.f_code
        key = code.co_filename, code.co_name, code.co_firstlineno
        if key not in self._codes:
            self._codes[key] = self._look_up(code, str(frame.f_globals.get("__name__")))
        return self._codes[key]

    def _look_up(self, code: CodeType, module: str) -> _Code | None:
        path = code.co_filename.removeprefix(self._root).replace(os.sep, "/")
        places = [place for place in self._places if place.path == path]
        if not places and (code.co_filename in self.test_files or is_test_file(path)):
            return None
        reads_change = not self._names.isdisjoint(code.co_names)
        if module in sys.modules and module not in self._modules:
            self._modules[module] = functions_of(module)
        for qualname, function in self._modules.get(module, {}).items():
            if function.__code__ is code:
                is_changed = any(place.name == qualname for place in places)
                return _Code(is_changed or reads_change, module, qualname, function)
        if code.co_name == "<module>":  # It is still being imported, so look again later.
            self._modules.pop(module, None)
        return _Code(reads_change)

    def _keep(self, frame: FrameType, code: _Code, *, is_from_test: bool) -> RecordedCall | None:
        name = f"{code.module}:{code.qualname}" + ("" if is_from_test else ":inner")
        self._counts[name] += 1
        identity = self._test, name, self._counts[name]
        is_wanted = self._only is None or identity in self._only
        if not is_wanted or self._counts[name] > _PER_FUNCTION or self._room == 0:
            return None
        self._room -= 1
        arguments = _arguments(frame)
        try:
            snapshot = Snapshot(arguments)
        except Exception:  # An open file or a generator cannot be copied.
            snapshot = None
        if snapshot is None or len(snapshot.data) > _LARGEST:
            self.could_not_copy = True
            return None
        self.calls[identity] = RecordedCall(
            identity,
            code.module,
            code.qualname,
            code.function,
            snapshot,
            _left_to_defaults(code.function, arguments),
            is_from_test,
            code.is_changed,
        )
        return self.calls[identity]


def is_test_file(path: str) -> bool:
    return _TEST_FILE.search(path) is not None


def _arguments(frame: FrameType) -> dict[str, Any]:
    """In the order of a call. A constructor gets its class in place of the unfinished object."""
    names, rest, extra, values = inspect.getargvalues(frame)
    count = frame.f_code.co_argcount
    arguments = {name: values[name] for name in names[:count]}
    if frame.f_code.co_name == "__init__" and count:
        arguments[names[0]] = type(arguments[names[0]])
    arguments |= {f"*{at}": value for at, value in enumerate(values[rest] if rest else ())}
    arguments |= {name: values[name] for name in names[count:]}
    return arguments | (values[extra] if extra else {})


def _left_to_defaults(function: FunctionType, arguments: Mapping[str, Any]) -> frozenset[str]:
    """As far as can be told: a frame shows every default as if it had been passed."""
    code = function.__code__
    defaults = dict(function.__kwdefaults__ or {})
    if "*0" not in arguments:
        names = code.co_varnames[: code.co_argcount]
        defaults.update(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
    return frozenset(name for name, value in defaults.items() if arguments[name] is value)
