"""Statement and branch coverage of one file, by coverage.py, for each case or test by itself."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coverage import Coverage
from coverage.python import PythonFileReporter

from pytest_lats.compat import no_warnings


class Meter:
    """A goal is a statement, such as "12", or one way out of a branch, such as "12>14"."""

    def __init__(self, path: str) -> None:
        self._path = str(Path(path).resolve())
        self._coverage = Coverage(
            data_file=None, branch=True, config_file=False, include=[f"*/{Path(path).name}"]
        )
        self._coverage.set_option("run:core", "ctrace")  # sysmon has no contexts
        self._reporter = PythonFileReporter(self._path, self._coverage)
        self._contexts = map(str, itertools.count())
        exits = self._reporter.exit_counts()
        lines = self._reporter.lines()
        forks = {line for line in lines if exits.get(line, 0) > 1}
        forks -= self._reporter.no_branch_lines()
        excluded = self._reporter.excluded_lines()
        branches = {
            f"{a}>{b}" for a, b in self._reporter.arcs() if a in forks and b not in excluded
        }
        self.goals = frozenset(map(str, lines)) | branches

    @contextmanager
    def measuring(self) -> Iterator[set[str]]:
        """The set holds the goals that the block reached, once it has ended."""
        reached: set[str] = set()
        context = next(self._contexts)
        with no_warnings():
            self._coverage.start()
        self._coverage.switch_context(context)
        try:
            yield reached
        finally:
            self._coverage.stop()
        with no_warnings():
            data = self._coverage.get_data()
        data.set_query_context(context)
        arcs = data.arcs(self._path) or []
        lines = self._reporter.translate_lines({line for arc in arcs for line in arc if line > 0})
        reached.update(map(str, lines))
        reached.update(f"{a}>{b}" for a, b in self._reporter.translate_arcs(arcs))
        reached &= self.goals
