"""Which of the project's lines run under each context, measured with coverage's tracer."""

import os
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import coverage
import pytest

from pytest_lats.compat import no_warnings
from pytest_lats.worker.session.paths import CopyPaths
from pytest_lats.worker.tracing.children import ChildLog


def new_measurement(root: str) -> coverage.Coverage:
    """It has been started once, since that is when coverage.py chooses its tracer."""
    # The project's own name might hold a character that patterns treat as special.
    pattern = f"{Path(root).parent}/*"
    with no_warnings(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVERAGE_CORE", "ctrace")  # sys.monitoring has no contexts
        made = coverage.Coverage(data_file=None, config_file=False, include=pattern)
        made.start()
        made.stop()
    return made


class LineTracer:
    """Python has room for one tracer, and a test may take it.

    Until ours can be put back, a profile function notes whole functions in place of lines.
    """

    def __init__(self, paths: CopyPaths) -> None:
        self._paths = paths
        self._context = ""
        self._lines: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._called: set[CodeType] = set()  # while the tracer was away
        self.displaced_in: list[str] = []  # the contexts in which that happened
        self._children = ChildLog(tempfile.mkdtemp(), paths.root)
        self._coverage = new_measurement(paths.root)
        self._tracer: Any = None  # until the project's code first runs
        self._is_ours_to_change = False  # while we call settrace, so that it raises no alarm
        self._pid = os.getpid()
        sys.addaudithook(self._on_audit)

    def switch(self, context: str) -> None:
        if os.getpid() != self._pid:  # a fork reports through the children's log
            return
        self._take_the_rest()
        self._context = context
        self._start_once()
        self._coverage.switch_context(context)

    def mend(self) -> None:
        """Put the tracer back. Another user of coverage has to stop before we can."""
        is_away = sys.gettrace() is not self._tracer
        if is_away and os.getpid() == self._pid and coverage.Coverage.current() is self._coverage:
            self._stop()
            self._start()

    def untraced(self, work: Callable[[], None]) -> None:
        """Do work that runs none of the project's code, at full speed.

        This is no context manager: the tracer must leave and come back in one frame, or it loses
        count of the calls that are open.
        """
        if self._tracer is None or sys.gettrace() is not self._tracer:
            work()
            return
        self._is_ours_to_change = True
        sys.settrace(None)
        try:
            work()
        finally:
            sys.settrace(self._tracer)
            self._is_ours_to_change = False

    def finish(self) -> dict[str, dict[str, set[int]]]:
        """The lines by context and path."""
        self._take_the_rest()
        if coverage.Coverage.current() is self._coverage:
            self._stop()
        with no_warnings():
            data = self._coverage.get_data()
        for file in filter(self._paths.holds, data.measured_files()):
            path = self._paths.relative(file)
            for line, contexts in data.contexts_by_lineno(file).items():
                for context in contexts:
                    self._lines[context][path].add(line)
        return self._lines

    def _start_once(self) -> None:
        """As late as can be, since pytest itself takes three times as long under a tracer."""
        if self._tracer is None:
            self._start()

    def _start(self) -> None:
        self._is_ours_to_change = True
        with no_warnings():
            self._coverage.start()
        self._tracer = sys.gettrace()
        self._is_ours_to_change = False

    def _stop(self) -> None:
        self._is_ours_to_change = True
        with no_warnings():
            self._coverage.stop()

    def _take_the_rest(self) -> None:
        """Add what coverage itself has not seen to the context that is ending."""
        places = self._children.take()
        if self._called:
            self.displaced_in.append(self._context)
        while self._called:
            code = self._called.pop()
            places += [(code.co_filename, line) for _, _, line in code.co_lines() if line]
        for file, line in places:
            if self._paths.holds(file) and line:
                self._lines[self._context][self._paths.relative(file)].add(line)

    def _on_audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "exec" and self._paths.holds(getattr(args[0], "co_filename", "")):
            self._start_once()
        if event != "sys.settrace" or self._is_ours_to_change or os.getpid() != self._pid:
            return
        if sys.getprofile() is None and threading.current_thread() is threading.main_thread():
            sys.setprofile(self._on_profile)

    def _on_profile(self, frame: FrameType, event: str, _: object) -> None:
        if event != "call":
            return
        if sys.gettrace() is self._tracer:
            sys.setprofile(None)
        elif self._paths.holds(frame.f_code.co_filename):
            self._called.add(frame.f_code)
