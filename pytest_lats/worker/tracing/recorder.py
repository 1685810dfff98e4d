"""Attribute all that is traced to the tests on whose behalf it ran."""

from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence

import pytest

from pytest_lats.worker.messages import Covered, Trace
from pytest_lats.worker.session.ids import users_id
from pytest_lats.worker.session.paths import CopyPaths
from pytest_lats.worker.tracing.explaining import Explaining
from pytest_lats.worker.tracing.lines import LineTracer
from pytest_lats.worker.tracing.surroundings import Surroundings

_IMPORTS, _EXPLANATIONS = "", "explanations"


class TraceRecorder:
    """A plugin. It traces from the moment it is made."""

    def __init__(self, paths: CopyPaths) -> None:
        self._contexts: dict[str, list[str]] = {}  # by test: its own, and its shared fixtures'
        self._names = {_IMPORTS: "collection"}  # by context, for the user
        self._current = _IMPORTS
        self._surroundings = Surroundings(paths)
        self._lines = LineTracer(paths)
        self.explaining = Explaining(self._on_explaining)
        self.untraced = self._lines.untraced

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, object, object]:
        self._lines.mend()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        test, own = users_id(item), f"test {len(self._names)}"
        self._names[own] = test
        fixtures = [f"fixture {name}" for name in getattr(item, "fixturenames", ())]
        self._contexts[test] = [own, *fixtures]
        self.explaining.reset()
        self._switch(own)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        self._lines.mend()
        self.explaining.wrap_formatters()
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

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[object]
    ) -> Generator[None, object, object]:
        if call.excinfo is None:
            return (yield)
        with self.explaining.now():
            return (yield)

    def finish(self) -> Covered:
        lines = self._lines.finish()
        by_test = {test: self._trace(own, lines) for test, own in self._contexts.items()}
        return Covered(by_test, self._trace([_IMPORTS], lines), self._gap())

    def _switch(self, context: str) -> None:
        self._surroundings.context = self._current = context
        self._lines.switch(context)
        self._lines.mend()

    def _on_explaining(self, has_begun: bool) -> None:
        self._lines.switch(_EXPLANATIONS if has_begun else self._current)

    def _trace(self, contexts: Sequence[str], lines: Mapping[str, Mapping[str, set[int]]]) -> Trace:
        merged: dict[str, set[int]] = defaultdict(set)
        for context in contexts:
            for path, numbers in lines.get(context, {}).items():
                merged[path] |= numbers
        asked = [self._surroundings.asked[context] for context in contexts]
        # A module may keep what it looked up at import, for any test to trip over.
        unset = set(self._surroundings.asked[_IMPORTS].unset_variables)
        return Trace(
            lines={path: frozenset(numbers) for path, numbers in merged.items()},
            unset_variables=tuple(sorted(unset.union(*(each.unset_variables for each in asked)))),
            files_seen=tuple(sorted({path for each in asked for path in each.files_seen})),
            files_written=tuple(sorted({path for each in asked for path in each.files_written})),
        )

    def _gap(self) -> str:
        contexts = [each for each in self._lines.displaced_in if each != _EXPLANATIONS]
        if not contexts:
            return ""
        return (
            f"Another tool replaced Python's tracer during "
            f"{self._names.get(contexts[0], contexts[0])}, so the lines that ran there are not "
            "known exactly; turn that tool off for this run, or name the code with --lats-target."
        )
