"""Suite generation as a tree search. A node is a suite; a child is that suite with new cases."""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.probes.suite.cases import Case, Provenance, Snippet, line_of
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.probe import Explore
from pytest_lats.result import Origin
from pytest_lats.search.loop import Child
from pytest_lats.search.tree import Node
from pytest_lats.suite.choose import choose, cost, noise
from pytest_lats.suite.documented import documented
from pytest_lats.suite.measurements import Measurements, SuiteScore
from pytest_lats.suite.suggest import Suggester
from pytest_lats.suite.summary import gaps

_PATIENCE = 2  # expansions in a row that gain nothing
_EXAMPLES_KEPT = 5  # of an untested subject's, whether or not each adds to the score
_SPARE_CASES = 360  # for the mutants to choose from, shared among the subjects
_MOST_PARENTS = 30  # for one subject
_ANSWER = re.compile(r"True|False|[\w.]+\.[A-Z_]+")  # a function should be seen to give each
_SEARCHING = 0.42  # of the time left; the rest is for replays, mutants and later expansions


@dataclass(frozen=True)
class Suite:
    cases: tuple[Case, ...] = ()
    origin: Origin = Origin.START
    tokens: int = 0


class SuiteProblem:
    def __init__(
        self,
        measured: Measurements,
        snippets: tuple[Snippet, ...],
        suggester: Suggester | None,
        budget: Budget,
        on_suite: Callable[[Suite], None],
        *,
        has_one_try: bool,
    ) -> None:
        self._measured, self._snippets, self._suggester = measured, snippets, suggester
        self._budget, self._on_suite, self._has_one_try = budget, on_suite, has_one_try
        self._examples = documented(measured.scope)
        self._untested = [
            s for s in measured.subjects if measured.covered.isdisjoint(measured.own_goals(s))
        ]
        self._pool: dict[str, Case] = {}
        self._imports: dict[str, str] = {}  # the line that gives each name its meaning
        self._history: list[Origin] = []
        self._idle = 0
        self._best = 0.0
        self._overhead = 1.0  # seconds of the last expansion that did not go into the search

    def expand(self, node: Node[Suite], n: int) -> Generator[Child[Suite], None, None]:
        for _ in range(n):
            self._budget.check_clock()  # spent tokens end only the asking
            if self._idle >= _PATIENCE:
                raise Stop(StopReason.EXHAUSTED)
            if self._has_searched and self._budget.seconds_left < max(3.0, self._overhead):
                raise Stop(StopReason.MAX_TIME)  # it would be cut off with nothing to show
            # The root's children choose from all that is known, the others from their parent.
            inherited = node.state.cases if node.parent else tuple(self._pool.values())
            kind, new = self._new_cases(inherited)
            cases = self._chosen(list({case.key: case for case in (*inherited, *new)}.values()))
            reward = self._measured.score(cases).reward
            self._idle = 0 if reward > self._best or kind is Origin.DOCSTRING else self._idle + 1
            self._best = max(self._best, reward)
            self._history.append(kind)
            suite = Suite(tuple(cases), kind, self._budget.usage.tokens)
            self._on_suite(suite)
            yield Child(suite if cases else None, frozenset(case.key for case in cases))

    def evaluate(self, state: Suite) -> float:
        return self._measured.score(state.cases).reward

    def reflect(self, node: Node[Suite]) -> str:
        return gaps(self._measured.scope.file, self._measured.score(node.state.cases))

    def accept(self, node: Node[Suite]) -> bool:
        # Even a perfect suite reads better with the model's inputs, so it is asked once.
        is_unasked = self._suggester is not None and self._suggester.is_unasked
        return node.reward == 1 and self._has_searched and not is_unasked

    def merit(self, state: Suite) -> tuple[float, int, float]:
        """Of suites with one reward, the better kills more slips, or else is shorter."""
        kills = set().union(*(self._measured.kills[case.key] for case in state.cases))
        return self.evaluate(state), len(kills), -sum(map(cost, state.cases))

    @property
    def _has_searched(self) -> bool:
        return Origin.SEARCH in self._history

    def _new_cases(self, inherited: Sequence[Case]) -> tuple[Origin, list[Case]]:
        measured, score = self._measured, self._measured.score(inherited)
        by_subject = defaultdict(list)
        for case in self._pool.values():
            by_subject[case.subject].append(case)
        gap_lines = {str(line_of(goal)) for goal in score.missed}
        gap_lines |= {mutant.statements[0] for mutant in score.survivors}
        focus = {
            name: self._reach(name, by_subject[name]) & gap_lines for name in measured.subjects
        }
        given = (
            [] if self._history else [c for name in measured.subjects for c in self._examples[name]]
        )
        kind = Origin.DOCSTRING if given and not self._has_one_try else Origin.SEARCH
        # The examples go alone first: they are quick, so a slow machine still gets a suite. The
        # model's inputs, too, get one round as they are, before their variations compete.
        if self._suggester and (self._has_one_try or self._history[-1:] == [Origin.SEARCH]):
            wanting = [name for name in measured.subjects if focus[name]]
            suggested = self._suggester.suggest(wanting, self._untested, score)
            given += suggested
            if suggested and not self._has_one_try:
                kind = Origin.MODEL
        orders = [
            self._order(name, given, by_subject[name], focus[name]) for name in measured.subjects
        ]
        searches = kind is Origin.SEARCH
        probe = Explore(
            measured.address,
            tuple(
                order
                for order in orders
                if order.given or (searches and order.focus != frozenset())
            ),
            self._budget.seconds_left * _SEARCHING,
            seed=len(self._history),
            searches=searches,
            covered=measured.goals - score.missed,
            helpers=tuple(measured.goals_in([unit]) for unit in measured.scope.helpers),
            snippets=self._snippets,
            spare_cases=max(4, min(120, _SPARE_CASES // max(len(measured.subjects), 1))),
        )
        found = self._trusted(measured.explore(probe, self._budget))
        found = [case for case in found if case.key not in self._pool and self._has_own_names(case)]
        started = self._budget.seconds
        found = self._screened(found, score, is_first=searches and not self._has_searched)
        self._overhead = (self._budget.seconds - started) / 2
        self._pool |= {case.key: case for case in found}
        return kind, found

    def _reach(self, subject: str, cases: Sequence[Case]) -> frozenset[str]:
        """The goals that this subject's cases reach, or might."""
        return self._measured.own_goals(subject).union(*(case.covers for case in cases))

    def _order(
        self, name: str, given: Sequence[Case], own: Sequence[Case], focus: frozenset[str]
    ) -> SubjectOrder:
        examples = [*self._examples[name], *(c for c in own if c.provenance is Provenance.MODEL)]
        near = {case.covers: case.steps for case in own if case.steps and focus & case.covers}
        is_new = not self._has_searched and (name in self._untested or bool(focus))
        return SubjectOrder(
            name,
            tuple(unit.node.lineno for unit in self._measured.scope.bodies[name]),
            self._measured.own_goals(name),
            given=tuple(case for case in given if case.subject == name),
            examples=tuple(case for case in examples if case.call and not case.raises),
            parents=tuple(near.values())[-_MOST_PARENTS:],
            reached=frozenset().union(*(case.covers for case in own)),
            focus=None if is_new else focus,
        )

    def _screened(self, found: list[Case], score: SuiteScore, *, is_first: bool) -> list[Case]:
        """Run the cases against the mutants. Returns those that may be worth keeping."""
        measured, budget = self._measured, self._budget
        if is_first and found:
            slips = measured.scope.slips(self._untested, measured.goals, budget.check_clock)
            measured.slips = {slip.id: slip for slip in slips}
        everything = (measured.mutants.keys() - measured.dead) | measured.slips.keys()
        if not self._has_searched:
            cases = self._in_order_of_need([*self._pool.values(), *found])
            measured.try_mutants(cases, everything, budget.seconds_left * 0.8)
            return found
        alive = {mutant.id for mutant in score.survivors}
        measured.try_mutants(self._in_order_of_need(found), alive, budget.seconds_left * 0.6)
        # Only a case that might be chosen is worth running against the mutants already killed.
        found = [
            case
            for case in found
            if measured.kills[case.key] & alive
            or case.covers & score.missed
            or case.provenance is Provenance.MODEL
        ]
        measured.try_mutants(found, everything - alive, budget.seconds_left * 0.5)
        return found

    def _in_order_of_need(self, cases: Sequence[Case]) -> list[Case]:
        """First those that coverage alone would keep: a mutant that they kill needs no other."""
        needed = self._chosen(cases)
        keys = {case.key for case in needed}
        return needed + sorted((case for case in cases if case.key not in keys), key=cost)

    def _has_own_names(self, case: Case) -> bool:
        """Whether its imports agree with the others': two classes may both be called Path."""
        names = {line.split()[-1]: line for line in case.imports}
        return all(self._imports.setdefault(name, line) == line for name, line in names.items())

    def _trusted(self, cases: Sequence[Case]) -> list[Case]:
        """Without the recorded cases that may run into a possible bug."""
        measured = self._measured
        sound = [case for case in (*cases, *self._pool.values()) if case.documented]
        cleared = set().union(*(case.covers for case in sound))
        for wrong in (bug.case for bug in measured.possible_bugs.values()):
            # Blame the code that only the contradicted example ran, or else the whole path.
            blamed = (wrong.covers - cleared) or wrong.covers & measured.own_goals(wrong.subject)
            cases = [case for case in cases if case.documented or not case.covers & blamed]
        return [case for case in cases if case.key not in measured.possible_bugs]

    def _chosen(self, cases: Sequence[Case]) -> list[Case]:
        measured = self._measured
        wanted = measured.goals - measured.covered
        gains: dict[str, set[object]] = {
            case.key: {*(case.covers & wanted), *measured.kills[case.key]} for case in cases
        }
        documented_cases = defaultdict(list)
        untested = set(self._untested)
        for case in cases:
            # A slip is too little reason for an ugly case, or for a model's whole test.
            if case.name or case.provenance is Provenance.ODD or noise(case):
                gains[case.key] -= measured.slips.keys()
            if case.subject in untested and case.covers & measured.own_goals(case.subject):
                if case.documented:
                    documented_cases[case.subject].append(case)
                if not case.raises and not case.name:  # a test through another is not enough
                    gains[case.key].add(("called", case.subject))
                is_plain = case.provenance is not Provenance.ODD and not case.setup
                if is_plain and _ANSWER.fullmatch(case.expected or ""):
                    gains[case.key].add((case.subject, case.expected))
        fixed = [case for each in documented_cases.values() for case in each[:_EXAMPLES_KEPT]]
        recorded = choose([case for case in cases if not case.name], gains, fixed)
        return choose([case for case in cases if case.name], gains, recorded)
