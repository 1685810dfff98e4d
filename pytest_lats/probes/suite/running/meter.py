"""Statement and branch coverage of one file, for each case or test by itself.

coverage.py says what there is to reach. The tracing is our own, since coverage.py keeps what it
sees in a database, which costs more than a whole case does.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

Arc = tuple[int, int]  # as coverage.py has it: a function is left to minus its first line


class Meter:
    """A goal is a statement, such as "12", or one way out of a branch, such as "12>14"."""

    def __init__(self, filename: str) -> None:
        """``filename`` is spelt as the module's ``__file__`` is."""
        from coverage import Coverage
        from coverage.python import PythonFileReporter

        self._filename = filename
        coverage = Coverage(data_file=None, branch=True, config_file=False)
        self._reporter = PythonFileReporter(filename, coverage)
        exits, lines = self._reporter.exit_counts(), self._reporter.lines()
        forks = {line for line in lines if exits.get(line, 0) > 1}
        forks -= self._reporter.no_branch_lines()
        excluded = self._reporter.excluded_lines()
        arcs = self._reporter.arcs()
        branches = {f"{a}>{b}" for a, b in arcs if a in forks and b not in excluded}
        self.goals = frozenset(map(str, lines)) | branches
        self._arcs: set[Arc] = set()
        self._translated: dict[frozenset[Arc], frozenset[str]] = {}

    @contextmanager
    def measuring(self) -> Iterator[set[str]]:
        """The set holds the goals that the block reached, once it has ended."""
        reached: set[str] = set()
        self._arcs = set()
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)
        try:
            yield reached
        finally:
            sys.settrace(None)
            reached.update(self._goals_of(frozenset(self._arcs)))

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        # To read `f_code` is an audited event, which costs more than all the rest of this.
        if frame.f_globals.get("__file__") != self._filename:
            return None
        if (code := frame.f_code).co_filename != self._filename:
            return None
        add, last = self._arcs.add, frame.f_lineno

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            nonlocal last
            if event == "line":
                add((last, frame.f_lineno))
                last = frame.f_lineno
            elif event == "return":
                add((last, -code.co_firstlineno))
            return on_line

        return on_line

    def _goals_of(self, arcs: frozenset[Arc]) -> frozenset[str]:
        if arcs not in self._translated:
            lines = self._reporter.translate_lines({line for _, line in arcs if line > 0})
            branches = (f"{a}>{b}" for a, b in self._reporter.translate_arcs(arcs))
            self._translated[arcs] = self.goals & {*map(str, lines), *branches}
        return self._translated[arcs]
