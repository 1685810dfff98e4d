"""Keep those of a model's tests that pass, are safe and steady, and add something.

The tests run as they are written, in the file where they will go. First each runs alone, while we
watch what it covers and touches. Then all run in two new interpreters, as other people would run
them. Last, they meet the mutants that are still alive.
"""

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_lats.llm.budget import Budget
from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.files import parse
from pytest_lats.patch.patch import Files
from pytest_lats.probes.suite.cases import snake_case
from pytest_lats.probes.suite.existing import ExistingTest
from pytest_lats.probes.suite.written import CheckWritten, Ending, RunElsewhere
from pytest_lats.suite.draft import objection
from pytest_lats.suite.module_suite import ModuleSuite, name_in
from pytest_lats.suite.writing.render import WrittenTest
from pytest_lats.worker.outcomes import Status

_ADDS_NOTHING = "it adds nothing to another test"
_UNSTEADY = "it fails for another user, or in another folder, time zone, order or hash seed"

# Whatever this leaves changed is the doing of the project's own fixtures and plugins.
_CONTROL = WrittenTest(
    "test_that_does_nothing", "def test_that_does_nothing():\n    pass\n", "", ()
)
_MOST_ROWS = 4  # that are quoted of a failing table: enough to show whether they have one cause


class Uncollectable(Exception):
    """pytest cannot import the file with the tests. The message says why."""


class Vetting:
    def __init__(self, suite: ModuleSuite) -> None:
        self._suite, self._measured = suite, suite.measured
        self._accepted: dict[str, WrittenTest] = {}  # by key, with what each covers
        self._runs: dict[str, list[ExistingTest]] = {}  # by key: one for each row of a table
        self._refused: set[str] = set()
        self._kept: list[WrittenTest] = []

    def vet(
        self, tests: Sequence[WrittenTest], budget: Budget
    ) -> tuple[list[WrittenTest], dict[str, str]]:
        """Those of ``tests`` to keep, and by name, why each of the new ones is left out."""
        old = [self._accepted[test.key] for test in tests if test.key in self._accepted]
        new = [test for test in tests if test.key not in (*self._accepted, *self._refused)]
        reasons = {test.name: why for test in new if (why := self._objection(test))}
        sound = self._run_alone(_without(new, reasons), reasons, budget)
        self._run_elsewhere(sound, reasons, budget)
        sound = _without(sound, reasons)
        # The mutants that a replaced test killed are alive again, and any other test may kill them.
        was_replaced = any(test not in old for test in self._kept)
        self._meet_mutants(old, [*old, *sound] if was_replaced else sound, budget)
        for test in sound:
            if self._adds_to(old, test):
                old.append(test)
                self._accepted[test.key] = test
            else:
                reasons[test.name] = _ADDS_NOTHING
        self._refused.update(test.key for test in new if test.name in reasons)
        self._kept = [self._accepted[test.key] for test in tests if test.key in self._accepted]
        return self._kept, reasons

    def _objection(self, test: WrittenTest) -> str | None:
        if test.name in self._suite.names:
            return "the test file already has that name"
        return objection(test)

    def _files(self, tests: Sequence[WrittenTest]) -> Files:
        file = self._suite.file_with(tests)
        return {file.path: file.data}

    def _run_alone(
        self, tests: Sequence[WrittenTest], reasons: dict[str, str], budget: Budget
    ) -> list[WrittenTest]:
        if not tests:
            return []
        measured, everything = self._measured, [_CONTROL, *tests]
        files, seconds = self._files(everything), budget.seconds_left / 3
        ids = [self._suite.id_of(test) for test in everything]
        probe = CheckWritten(measured.address, seconds)
        [run] = measured.prober.run([probe], seconds, ids, files, stranger=True)
        for outcome in run.outcomes.values():
            if not outcome.collected:
                raise Uncollectable(outcome.failure.message if outcome.failure else "it is skipped")
        endings = defaultdict(list)
        for ending in run.events_of(Ending):
            endings[name_in(ending.id)].append(ending)
        usual = frozenset().union(*(ending.left for ending in endings[_CONTROL.name]))
        reasons |= {test.name: why for test in tests if (why := _fault(endings[test.name], usual))}
        sound = []
        for test in _without(tests, reasons):
            rows = [row for row in run.events_of(ExistingTest) if name_in(row.id) == test.name]
            covers = frozenset().union(*(row.covers for row in rows)) & measured.goals
            if measured.runs_into_a_bug(covers):
                reasons[test.name] = "it runs code that contradicts its docstring"
            else:
                self._runs[test.key] = rows
                sound.append(replace(test, covers=covers, subject=self._subject(test, covers)))
        return sound

    def _run_elsewhere(
        self, tests: Sequence[WrittenTest], reasons: dict[str, str], budget: Budget
    ) -> None:
        if tests:
            files, ids = self._files(tests), [self._suite.id_of(test) for test in tests]
            seconds = budget.seconds_left / 2
            for run in self._measured.prober.run_elsewhere(files, ids, RunElsewhere(), seconds):
                passed = {name_in(id) for id in run.having(Status.PASSED)}
                passed -= {name_in(id) for id in run.having(Status.FAILED)}
                # One of these runs is the user's own, so its messages may hold private values.
                reasons |= {test.name: _UNSTEADY for test in tests if test.name not in passed}

    def _meet_mutants(
        self, kept: Sequence[WrittenTest], tests: Sequence[WrittenTest], budget: Budget
    ) -> None:
        measured = self._measured
        rows = [row for test in tests for row in self._runs[test.key]]
        keys = {test.name: test.key for test in tests}
        alive, seconds = measured.score(kept).survivors, budget.seconds_left * 0.7
        for id, killer in measured.try_in_pytest(alive, rows, seconds, self._files(tests)).items():
            measured.tried.add(id)
            if killer:
                measured.kills[keys[name_in(killer)]].add(id)

    def _adds_to(self, earlier: Sequence[WrittenTest], test: WrittenTest) -> bool:
        """Whether it is the first to kill some mutant, or does what no one other test does."""
        if self._measured.kills[test.key]:
            return True
        if test.covers <= self._measured.covered:
            return False
        # Coverage does not see an option that is only passed on, such as an encoding.
        calls = _calls(test)
        return not any(test.covers <= each.covers and calls <= _calls(each) for each in earlier)

    def _subject(self, test: WrittenTest, covers: frozenset[str]) -> str:
        """The function that it is about, so that the tests of one function can stand together."""
        measured, title = self._measured, f"{snake_case(test.name)}_"

        def fit(subject: str) -> tuple[bool, int]:
            named = (part for part in subject.split(".") if f"_{snake_case(part)}_" in title)
            return not covers.isdisjoint(measured.own_goals(subject)), sum(map(len, named))

        return max(measured.subjects, key=fit)


def _calls(test: WrittenTest) -> set[str | None]:
    """The functions that it calls, and the keywords that it gives them."""
    calls = [node for node in ast.walk(parse(test.text)) if isinstance(node, ast.Call)]
    return {last_name(call.func) for call in calls} | {k.arg for c in calls for k in c.keywords}


def _without(tests: Sequence[WrittenTest], reasons: Mapping[str, str]) -> list[WrittenTest]:
    return [test for test in tests if test.name not in reasons]


def _fault(rows: Sequence[Ending], usual: frozenset[str]) -> str:
    """What is wrong with one test, if anything. It may leave the ``usual`` things changed."""
    if not rows:
        return "pytest did not run it"
    failed = [row for row in rows if row.fault][:_MOST_ROWS]
    if failed:
        return "\n  ".join(
            "".join(row.id.partition("[")[1:]) + f" {row.fault}" for row in failed
        ).strip()
    left = frozenset().union(*(row.left for row in rows)) - usual
    return f"it leaves {min(left)} changed" if left else ""
