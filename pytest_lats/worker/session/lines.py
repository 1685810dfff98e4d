"""Which of the project's lines each test runs, measured with coverage's contexts."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import coverage
import pytest

from pytest_lats.compat import no_warnings
from pytest_lats.worker.messages import Covered
from pytest_lats.worker.session.paths import CopyPaths

_CONTEXT = "PYTEST_LATS_CONTEXT"


class LineRecorder:
    def __init__(self, paths: CopyPaths) -> None:
        self._paths, root = paths, paths.root
        self._folder = Path(tempfile.mkdtemp())
        self._contexts: dict[str, list[str]] = {}  # by test: its own, and its shared fixtures'
        self._current = ""
        # A Python that a test starts measures itself, through the .pth file of coverage.
        settings = self._folder / "coveragerc"
        settings.write_text(
            f"[run]\nparallel = true\ndata_file = {self._folder / 'child'}\ninclude = {root}/*\n"
            f"context = ${{{_CONTEXT}}}\ndisable_warnings = no-data-collected\n",
            "utf-8",
        )
        os.environ["COVERAGE_PROCESS_START"] = str(settings)
        os.environ["COVERAGE_CORE"] = "ctrace"  # sys.monitoring has no contexts
        self._coverage = coverage.Coverage(data_file=None, config_file=False, include=f"{root}/*")
        self._coverage.start()

    def _switch(self, context: str) -> None:
        os.environ[_CONTEXT] = self._current = context
        with no_warnings():
            self._coverage.switch_context(context)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        fixtures = [f"fixture {name}" for name in getattr(item, "fixturenames", ())]
        self._contexts[item.nodeid] = [f"test {len(self._contexts)}", *fixtures]
        self._switch(self._contexts[item.nodeid][0])
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[object]"
    ) -> Generator[None, object, object]:
        """A shared fixture runs once, on behalf of every test that uses it."""
        if fixturedef.scope == "function":
            return (yield)
        before = self._current
        self._switch(f"fixture {fixturedef.argname}")
        try:
            return (yield)
        finally:
            self._switch(before)

    def stop(self) -> Covered:
        with no_warnings():
            self._coverage.stop()
            datasets = [self._coverage.get_data()]
        for file in self._folder.glob("child.*"):
            datasets.append(coverage.CoverageData(str(file)))
            datasets[-1].read()
        seen: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for data in datasets:
            for name in data.measured_files():
                path = self._paths.relative(name)
                for line, contexts in data.contexts_by_lineno(name).items():
                    for context in contexts:
                        seen[context][path].append(line)
        lines = {"": seen[""]}
        for test, contexts in self._contexts.items():
            lines[test] = defaultdict(list)
            for context in contexts:
                for path, numbers in seen.get(context, {}).items():
                    lines[test][path] += numbers
        found = {
            self._paths.test_id(test): {path: frozenset(each) for path, each in files.items()}
            for test, files in lines.items()
        }
        at_import = found.pop("")
        return Covered(found, at_import, "")
