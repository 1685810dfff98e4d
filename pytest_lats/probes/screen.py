"""Sift many small edits cheaply: collect the tests once, then fork and swap code for each edit.

This only says which edits deserve a real run. It never gives a verdict.
"""

import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType

import pytest

from pytest_lats.probes.values.apart import apart
from pytest_lats.worker.outcomes import Frame
from pytest_lats.worker.protocol import Emit
from pytest_lats.worker.swap import FunctionSource, Swap, live_functions

# Nobody reads this session's reports, and each of these plugins costs every fork time.
_IDLE_PLUGINS = ("terminalreporter", "lats-recorder", "lfplugin", "threadexception")
_OVERHEAD = 10  # seconds for a fork to compile a long function, or to wait on something
_PROFILED = 10  # how many times slower the tests may be while their calls are watched
_MOST_FRAMES = 100


@dataclass(frozen=True)
class Replacement:
    function: int  # an index of Screen.functions
    start: int  # offsets in that function's text
    end: int
    text: str


@dataclass(frozen=True)
class Screened:
    """How the tests ended with one replacement. They stop at the first that fails."""

    replacement: int  # an index of Screen.replacements
    failed: str | None  # that test, or None if all pass
    frames: tuple[Frame, ...] = ()  # the project's part of its traceback; none for a hang


@dataclass(frozen=True)
class Reachable:
    """The functions that the failing tests call in this process. The others are not screened."""

    functions: tuple[int, ...]


@dataclass(frozen=True)
class OutOfTime:
    """The replacements that are left were not tried."""


@dataclass(frozen=True)
class Screen:
    functions: tuple[FunctionSource, ...]
    replacements: tuple[Replacement, ...]
    failing: tuple[str, ...]  # these tests go first, in this order
    patience: float  # seconds of processor time for all the tests; many edits of a loop never end
    seconds: float  # after which no further replacement is tried

    def start(self, root: Path, emit: Emit) -> object:
        return _ScreenPlugin(self, root, emit)


class _ScreenPlugin:
    def __init__(self, screen: Screen, root: Path, emit: Emit) -> None:
        self._screen, self._root, self._emit = screen, root, emit
        self._deadline = time.monotonic() + screen.seconds
        self._on_failure: Emit | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        screen = self._screen
        order = {test: place for place, test in enumerate(screen.failing)}
        items = sorted(session.items, key=lambda item: order.get(item.nodeid, len(order)))
        for name in _IDLE_PLUGINS:
            if plugin := session.config.pluginmanager.get_plugin(name):
                session.config.pluginmanager.unregister(plugin)
        paths = {each.path for each in screen.functions}
        live = {path: live_functions(self._root / path) for path in paths}
        swaps = [Swap(each, live[each.path]) for each in screen.functions]
        gc.freeze()
        reached = []
        if hasattr(os, "fork") and not session.testsfailed and not self._needs_threads(items):
            reached = self._reached(swaps, [item for item in items if item.nodeid in order])
        self._emit(Reachable(tuple(reached)))
        for index, replacement in enumerate(screen.replacements):
            if replacement.function in reached:
                self._emit(self._screened(index, swaps[replacement.function], items))
                if time.monotonic() > self._deadline:
                    self._emit(OutOfTime())
                    break
        sys.stdout.flush()
        os._exit(0)

    def _needs_threads(self, items: Sequence[pytest.Item]) -> bool:
        """A fork loses the threads that an import started, and a test may wait for one of them."""
        if threading.active_count() == 1:
            return False

        def run_unchanged(_: Emit) -> None:
            for item, following in zip(items, [*items[1:], None], strict=True):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)

        limit = 5 * self._screen.patience + 2  # as long as an edit may wait
        return not apart(run_unchanged, limit, time.time() + limit)[1]

    def _reached(self, swaps: Sequence[Swap], failing: Sequence[pytest.Item]) -> list[int]:
        """The indexes of the swaps whose code the failing tests call."""
        waiting = {id(code): index for index, swap in enumerate(swaps) for code in swap.codes}

        def watch_calls(emit: Emit) -> None:
            left = set(waiting.values())

            def on_call(frame: FrameType, event: str, _: object) -> None:
                index = waiting.get(id(frame.f_code))
                if index in left:
                    left.remove(index)
                    emit(index)
                    if not left:
                        sys.setprofile(None)

            signal.setitimer(signal.ITIMER_VIRTUAL, _PROFILED * self._screen.patience)
            threading.setprofile(on_call)
            sys.setprofile(on_call)
            for item in failing:
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                if not left:
                    return

        if not waiting:
            return []
        limit = _PROFILED * self._screen.patience + _OVERHEAD
        reached: list[int] = apart(watch_calls, limit, time.time() + limit)[0]
        return reached

    def _screened(self, index: int, swap: Swap, items: Sequence[pytest.Item]) -> Screened:
        replacement = self._screen.replacements[index]
        source = self._screen.functions[replacement.function].text
        text = source[: replacement.start] + replacement.text + source[replacement.end :]
        patience = self._screen.patience
        work = partial(self._run_tests, swap, text, items)
        events, finished = apart(work, patience + _OVERHEAD, time.time() + 5 * patience + _OVERHEAD)
        started = [each for each in events if isinstance(each, str)]
        if finished and started:
            return Screened(index, None)
        frames = tuple(Frame(*each) for each in events if isinstance(each, list))
        return Screened(index, started[-1] if started else items[0].nodeid, frames)

    def _run_tests(self, swap: Swap, text: str, items: Sequence[pytest.Item], emit: Emit) -> None:
        """In a fork, which emits each test as it starts, and then the frames of a failure."""
        self._on_failure = emit
        with suppress(SyntaxError), swap.to(text):
            # With no handler, each of these signals ends the process.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, 5 * self._screen.patience + 2)
            signal.setitimer(signal.ITIMER_VIRTUAL, self._screen.patience)
            for item, following in zip(items, [*items[1:], None], strict=True):
                emit(item.nodeid)
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[object]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if self._on_failure is None:
            return (yield)
        if not call.excinfo:  # else leave at once: writing up a failure is the slowest step
            report = yield
            if report.passed:
                return report
        try:
            for frame in self._frames(call):
                self._on_failure([frame.path, frame.line, frame.function])
            item.ihook.pytest_runtest_teardown(item=item, nextitem=None)
        finally:
            os._exit(0)

    def _frames(self, call: pytest.CallInfo[object]) -> list[Frame]:
        frames, inside = [], f"{self._root}{os.sep}"
        for frame, line in traceback.walk_tb(call.excinfo.tb if call.excinfo else None):
            code = frame.f_code
            if code.co_filename.startswith(inside):
                path = code.co_filename.removeprefix(inside).replace(os.sep, "/")
                frames.append(Frame(path, line, code.co_name))
        return frames[:_MOST_FRAMES]
