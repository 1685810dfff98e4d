"""Sift many small edits cheaply: collect the tests once, then fork and swap code for each edit.

1. A first fork runs the failing tests and watches their calls. A function that they do not call in
   this process, as one that runs at import or in a child, cannot be swapped.
2. Each edit then gets a fork, which swaps the code in and runs the tests up to the first failure.

This only says which edits deserve a real run. It never gives a verdict.
"""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType

import pytest

from pytest_lats.probes.swap import FunctionSource, Swap, live_functions
from pytest_lats.probes.values.apart import apart
from pytest_lats.worker.outcomes import Frame
from pytest_lats.worker.protocol import Emit
from pytest_lats.worker.session.failures import walk
from pytest_lats.worker.session.ids import users_id

# Nobody reads this session's reports, and each of these plugins costs every fork time.
_IDLE_PLUGINS = ("terminalreporter", "lats-recorder", "lfplugin", "threadexception")
_OVERHEAD = 10  # seconds for a fork to compile a long function, or to wait on something
_PROFILED = 10  # how many times slower the tests may be while their calls are watched
_MOST_FRAMES = 100  # of a traceback, which has a thousand after an endless recursion


@dataclass(frozen=True)
class Replacement:
    function: FunctionSource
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
    """The replacements in functions that the failing tests call. The others are not screened."""

    replacements: tuple[int, ...]


@dataclass(frozen=True)
class OutOfTime:
    """The replacements that are left were not tried."""


@dataclass(frozen=True)
class Screen:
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
        # For tests that wait and use no processor. It is generous, since the machine may be busy.
        self._wall_seconds = 5 * screen.patience + 2
        self._on_failure: Emit | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        screen = self._screen
        order = {test: place for place, test in enumerate(screen.failing)}
        items = sorted(session.items, key=lambda item: order.get(users_id(item), len(order)))
        for name in _IDLE_PLUGINS:
            if plugin := session.config.pluginmanager.get_plugin(name):
                session.config.pluginmanager.unregister(plugin)
        functions = {each.function for each in screen.replacements}
        live = {path: live_functions(self._root / path) for path in {f.path for f in functions}}
        swaps = {each: Swap(each, live[each.path]) for each in functions}
        gc.freeze()  # so that a fork's collector does not touch, and so copy, every page
        called = set()
        if hasattr(os, "fork") and not session.testsfailed and not self._needs_threads(items):
            failing = [item for item in items if users_id(item) in order]
            called = self._called(swaps.values(), failing)
        reachable = [
            index
            for index, each in enumerate(screen.replacements)
            if not called.isdisjoint(map(id, swaps[each.function].codes))
        ]
        self._emit(Reachable(tuple(reachable)))
        for index in reachable:
            self._emit(self._screened(index, swaps[screen.replacements[index].function], items))
            if time.monotonic() > self._deadline:
                self._emit(OutOfTime())
                break
        sys.stdout.flush()
        os._exit(0)

    def _needs_threads(self, items: Sequence[pytest.Item]) -> bool:
        """A fork loses the threads that an import started, and a test may wait for one of them."""
        if threading.active_count() == 1:
            return False
        limit = self._wall_seconds
        return not apart(partial(_run_in_turn, items), limit, time.time() + limit)[1]

    def _called(self, swaps: Iterable[Swap], failing: Sequence[pytest.Item]) -> set[int]:
        """For each swap whose function the failing tests call, the id of a code object of it."""
        waiting = {id(code): swap for swap in swaps for code in swap.codes}

        def watch_calls(emit: Emit) -> None:
            def on_call(frame: FrameType, event: str, _: object) -> None:
                if swap := waiting.get(id(frame.f_code)):
                    emit(id(frame.f_code))  # which is the same in a fork as in its parent
                    for code in swap.codes:
                        waiting.pop(id(code), None)
                    if not waiting:
                        sys.setprofile(None)

            signal.setitimer(signal.ITIMER_VIRTUAL, _PROFILED * self._screen.patience)
            threading.setprofile(on_call)
            sys.setprofile(on_call)
            for item in failing:
                if waiting:
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)

        limit = _PROFILED * self._screen.patience + _OVERHEAD
        return set(apart(watch_calls, limit, time.time() + limit)[0])

    def _screened(self, index: int, swap: Swap, items: Sequence[pytest.Item]) -> Screened:
        replacement = self._screen.replacements[index]
        source = replacement.function.text
        text = source[: replacement.start] + replacement.text + source[replacement.end :]
        patience = self._screen.patience
        work = partial(self._run_tests, swap, text, items)
        events, finished = apart(
            work, patience + _OVERHEAD, time.time() + self._wall_seconds + _OVERHEAD
        )
        started = [each for each in events if isinstance(each, str)]
        if finished and started:
            return Screened(index, None)
        frames = tuple(Frame(*each) for each in events if isinstance(each, list))
        return Screened(index, started[-1] if started else users_id(items[0]), frames)

    def _run_tests(self, swap: Swap, text: str, items: Sequence[pytest.Item], emit: Emit) -> None:
        """In a fork, which emits each test as it starts, and then the frames of a failure."""
        self._on_failure = emit
        with suppress(SyntaxError), swap.to(text):
            # With no handler, each of these signals ends the process.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, self._wall_seconds)
            signal.setitimer(signal.ITIMER_VIRTUAL, self._screen.patience)
            _run_in_turn(items, emit)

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
        for frame, line in walk(call.excinfo.value) if call.excinfo else ():
            code = frame.f_code
            if code.co_filename.startswith(inside):
                path = code.co_filename.removeprefix(inside).replace(os.sep, "/")
                frames.append(Frame(path, line, code.co_name))
        return frames[:_MOST_FRAMES]


def _run_in_turn(items: Sequence[pytest.Item], emit: Emit) -> None:
    for item, following in zip(items, [*items[1:], None], strict=True):
        emit(users_id(item))
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
