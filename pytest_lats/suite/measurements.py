"""Everything that has been measured about one module, and the steps that measure more."""

import ast
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.patch import Files
from pytest_lats.probes.suite.cases import Case, ModuleAddress, Mutant, line_of
from pytest_lats.probes.suite.existing import (
    Collected,
    ExistingTest,
    MeasureExisting,
    TryMutantsInPytest,
)
from pytest_lats.probes.suite.explore.orders import NoCase, SubjectOrder
from pytest_lats.probes.suite.explore.probe import Explore
from pytest_lats.probes.suite.mutate import Killed, TryMutants
from pytest_lats.probes.suite.record.promises import PossibleBug
from pytest_lats.probes.suite.survey import FindGoals, Goals, ImportFailed
from pytest_lats.redact import redact
from pytest_lats.suite.probing import Prober
from pytest_lats.suite.scope import SuiteScope, body_lines
from pytest_lats.suite.writing.render import WrittenTest

UNSTEADY = "it answers differently for another user, or on another run"

_SUBJECTS_FOR_ONE_PROBE = 30  # fewer are not worth another start of the module
_MUTANTS_FOR_ONE_PROBE = 60  # likewise
_MOST_KILLERS = 10_000  # of all the mutants together, so that a large module stays quick


class Unusable(Exception):
    """No suite can be made. The message says why."""


@dataclass(frozen=True)
class SuiteScore:
    missed: frozenset[str]
    goals: int
    survivors: tuple[Mutant, ...]
    mutants: int

    @property
    def coverage(self) -> float:
        return 1 - len(self.missed) / self.goals if self.goals else 1.0

    @property
    def killed(self) -> float:
        return 1 - len(self.survivors) / self.mutants if self.mutants else self.coverage

    @property
    def reward(self) -> float:
        return (self.coverage + self.killed) / 2


class Measurements:
    def __init__(self, prober: Prober, scope: SuiteScope, address: ModuleAddress) -> None:
        self.prober, self.scope, self.address = prober, scope, address
        self.goals: frozenset[str] = frozenset()
        self.subjects: list[str] = []  # those of the scope that exist once the module has run
        self.mutants: dict[int, Mutant] = {}
        self.extra_mutants: dict[int, Mutant] = {}
        self.existing_seconds = 0.0  # that all the user's tests take
        self.unrun = 0  # of the user's tests, for want of time
        self.unjudged = 0  # mutants left out for the same reason
        self.covered: set[str] = set()  # by the user's tests
        self.dead: set[int] = set()  # killed by them
        self.tried: set[int] = set()  # judged against generated cases
        self.kills: dict[str, set[int]] = defaultdict(set)  # by a case's key
        self.possible_bugs: dict[str, PossibleBug] = {}
        self.reasons: dict[str, str] = {}  # why a subject has no case
        self.latest: list[Case] = []  # what the last search found, replayed if it got that far
        self._confirmed: set[str] = set()  # the goals that examples which hold have reached
        self._goals_by_line: dict[int, set[str]] = defaultdict(set)

    def survey(self, budget: Budget) -> None:
        probe = FindGoals(self.address, tuple(self.scope.subjects))
        for stranger, how in ((False, ""), (True, "with another home and decoys for secrets, ")):
            [run] = self.prober.run([probe], budget.seconds_left / 2, stranger=stranger)
            for failure in run.events_of(ImportFailed):
                raise Unusable(how + redact(failure.reason))
            if not run.events_of(Goals):
                raise Unusable(f"{how}importing {self.address.name} did not finish ({run.ending})")
        [found] = run.events_of(Goals)
        self.subjects = [name for name in self.scope.subjects if name not in found.absent]
        self.reasons = dict.fromkeys(found.absent, "it is not defined once the module has run")
        self.goals = self.scope.goals(found.goals)
        for goal in self.goals:
            self._goals_by_line[line_of(goal)].add(goal)
        self.mutants = {
            each.id: each for each in self.scope.mutants(self.goals, budget.check_clock)
        }

    def measure_existing(self, tests: Sequence[str], budget: Budget) -> None:
        seconds = budget.seconds_left / 2
        [run] = self.prober.run([MeasureExisting(self.address, seconds)], seconds, tests)
        ran = run.events_of(ExistingTest)
        collected = next((event.count for event in run.events_of(Collected)), len(tests))
        self.unrun = collected - len(ran)
        self.existing_seconds = sum(test.seconds for test in ran) * collected / max(len(ran), 1)
        reaching = tuple(t for t in ran if t.passed and not self.goals.isdisjoint(t.covers))
        self.covered = {goal for test in reaching for goal in test.covers} & self.goals
        reached = [mutant for mutant in self.mutants.values() if mutant.reached_by(self.covered)]
        judged = self.try_in_pytest(reached, reaching, budget.seconds_left)
        self.dead = {id for id, killer in judged.items() if killer}
        # With no verdict on a mutant, a case that kills it may only repeat an existing test.
        for mutant in reached:
            if mutant.id not in judged:
                self.unjudged += 1
                del self.mutants[mutant.id]

    def try_in_pytest(
        self,
        mutants: Sequence[Mutant],
        tests: Sequence[ExistingTest],
        seconds: float,
        files: Files | None = None,
    ) -> dict[int, str | None]:
        """For each mutant that there was time for, the first of the tests to kill it."""
        batches = self.prober.batches(mutants if tests else (), _MUTANTS_FOR_ONE_PROBE)
        probes = (TryMutantsInPytest(self.address, tuple(tests), b, seconds) for b in batches)
        runs = self.prober.run(probes, seconds, [test.id for test in tests], files)
        events = (event for run in runs for event in run.events_of(Killed))
        return {event.mutant: tests[event.by[0]].id if event.by else None for event in events}

    def runs_into_a_bug(self, covers: Set[str]) -> bool:
        """Whether a test that reaches these goals may record a contradicted example's behaviour."""
        for wrong in (bug.case for bug in self.possible_bugs.values()):
            # Blame the code that only the contradicted example ran, or else the whole path.
            blamed = (wrong.covers - self._confirmed) or wrong.covers & self.own_goals(
                wrong.subject
            )
            if not blamed.isdisjoint(covers):
                return True
        return False

    def explore(self, probe: Explore, budget: Budget) -> list[Case]:
        """The steady cases that ``probe`` finds. Its orders are shared out, and so is its time."""
        if not probe.orders:
            return []
        budget.check_clock()
        shares = _shared_out(probe.orders)
        seconds = probe.seconds / math.ceil(len(shares) / self.prober.executor.capacity)
        probes = (replace(probe, orders=orders, seconds=seconds) for orders in shares)
        found: dict[str, Case] = {}
        doubted = []
        for run in self.prober.run(probes, seconds, stranger=True, may_be_cut=True):
            for case in run.events_of(Case):
                # Of two that are the same, a docstring's stays, or else a typical use.
                twin = found.get(case.key)
                if twin is None or (case.is_typical and not twin.documented):
                    found.pop(case.key, None)  # so that the latest typical use comes last
                    found[case.key] = case
            doubted += run.events_of(PossibleBug)
            self.reasons |= {each.subject: redact(each.reason) for each in run.events_of(NoCase)}
        self.latest = list(found.values())
        if self.prober.local.is_cancelled:
            raise Stop(StopReason.INTERRUPTED)
        cases = self._steady(self.latest, doubted, budget)
        self._confirmed.update(*(case.covers for case in cases if case.documented))
        self.latest = cases
        return self.without_bugs(cases)

    def without_bugs(self, cases: Iterable[Case]) -> list[Case]:
        return [case for case in cases if case.documented or not self.runs_into_a_bug(case.covers)]

    def _steady(self, cases: list[Case], doubted: list[PossibleBug], budget: Budget) -> list[Case]:
        """Those that pass in two new interpreters, or in six if their function has one that fails.

        A ``doubted`` example becomes a possible bug if it fails in both.
        """
        everything = [*cases, *(each.case for each in doubted)]
        results = self.prober.replay(self.address, everything, (1, 2), budget.seconds_left * 0.6)
        # With only a few seconds, it may be the time that ran out.
        if everything and not any(results) and budget.seconds_left > 10:
            raise Unusable(f"{self.address.name} does not run in a new interpreter")
        for bug, passes in zip(doubted, results[len(cases) :], strict=True):
            if not any(passes):
                self.possible_bugs[bug.case.key] = replace(bug, got=redact(bug.got))
        judged = [(case, passes) for case, passes in zip(cases, results, strict=False) if passes]
        shaky = [case for case, passes in judged if not all(passes)]
        subjects = {case.subject for case in shaky}
        self.reasons |= dict.fromkeys(subjects, UNSTEADY)
        steady = [case for case, _ in judged if case.subject not in subjects]
        # Its other cases may have agreed by luck, as the order of a set of two often does.
        unordered = {case.subject for case in shaky if _in_any_order(case) != case}
        suspects = [
            _in_any_order(case) if case.subject in unordered else case
            for case, passes in judged
            if case.subject in unordered or (case.subject in subjects and all(passes))
        ]
        again = self.prober.replay(self.address, suspects, (3, 4, 5, 6), budget.seconds_left * 0.4)
        retried = list(zip(suspects, again, strict=True))
        paths = {case.covers for case in shaky if case.subject not in unordered}
        paths |= {case.covers for case, passes in retried if not all(passes)}
        return steady + [case for case, passes in retried if passes and case.covers not in paths]

    def try_mutants(self, cases: Sequence[Case], mutants: Sequence[Mutant], seconds: float) -> None:
        """Learn which of these mutants each case kills. Earlier cases are tried first."""
        reached = set().union(*(case.covers for case in cases))
        enough = _MOST_KILLERS // max(len(mutants), 1)
        mutants = [mutant for mutant in mutants if mutant.reached_by(reached)]
        batches = self.prober.batches(mutants, _MUTANTS_FOR_ONE_PROBE)
        probes = (
            TryMutants(self.address, tuple(cases), batch, seconds, enough) for batch in batches
        )
        for run in self.prober.run(probes, seconds):
            for event in run.events_of(Killed):
                self.tried.add(event.mutant)
                if event.by is None:
                    self.mutants.pop(event.mutant, None)
                for at in event.by or ():
                    self.kills[cases[at].key].add(event.mutant)

    def score(self, cases: Sequence[Case | WrittenTest]) -> SuiteScore:
        """Of the user's tests together with ``cases``."""
        missed = self.goals - self.covered.union(*(case.covers for case in cases))
        dead = self.dead.union(*(self.kills[case.key] for case in cases))
        survivors = [mutant for id, mutant in self.mutants.items() if id not in dead]
        survivors.sort(key=lambda mutant: (mutant.line, mutant.description))
        return SuiteScore(missed, len(self.goals), tuple(survivors), len(self.mutants))

    def own_goals(self, subject: str) -> frozenset[str]:
        return self.goals_in(self.scope.bodies[subject])

    def goals_in(self, units: Iterable[Definition]) -> frozenset[str]:
        lines = (line for unit in units for line in body_lines(unit))
        return frozenset(goal for line in lines for goal in self._goals_by_line.get(line, ()))


def _shared_out(orders: Sequence[SubjectOrder]) -> list[tuple[SubjectOrder, ...]]:
    """Neighbours stay together, since the methods of a class learn from each other."""
    size = math.ceil(len(orders) / min(4, math.ceil(len(orders) / _SUBJECTS_FOR_ONE_PROBE)))
    return [tuple(orders[at : at + size]) for at in range(0, len(orders), size)]


def _in_any_order(case: Case) -> Case:
    """The case, blind to the order of a list that it expects."""
    try:
        expected = ast.literal_eval(case.expected or "None")
        if isinstance(expected, list) and not case.call.startswith("sorted("):
            return replace(case, call=f"sorted({case.call})", expected=repr(sorted(expected)))
    except (ValueError, TypeError, SyntaxError):
        pass
    return case
