"""Suite generation as a tree search. A node is a suite; a child is that suite with new cases."""

import ast
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_lats.errors import Stop, StopReason
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.prompt import TooLong
from pytest_lats.result import Progress
from pytest_lats.search.loop import Child
from pytest_lats.search.tree import Node
from pytest_lats.suite.choose import choose, cost, noise
from pytest_lats.suite.documented import documented
from pytest_lats.suite.lab import Lab, Score
from pytest_lats.suite.scope import body_lines
from pytest_lats.suite.suggest import suggest
from pytest_lats.suite.summary import gaps
from pytest_lats.worker.suite.cases import Case, Origin, line_of

_DRAWS, _NUDGES = 60, 200  # inputs for one subject in one expansion
_PATIENCE = 2  # expansions in a row that gain nothing
_EXAMPLES_KEPT = 5  # of an untested subject's, whether or not each adds to the score
_REQUESTS = 10  # in one expansion


@dataclass(frozen=True)
class Suite:
    cases: tuple[Case, ...] = ()
    origin: str = "start"
    tokens: int = 0


class Suites:
    def __init__(self, context: Context, lab: Lab, budget: Budget, title: str) -> None:
        self.context, self.lab, self.budget, self.title = context, lab, budget, title
        self.examples = documented(lab.scope)
        self.untested = [s for s in lab.scope.subjects if lab.covered.isdisjoint(lab.own_goals(s))]
        self.pool: dict[str, Case] = {}  # every case that has met every mutant
        self.model_stop: Stop | None = None
        self._asked: Counter[str] = Counter()
        self._rounds = self._idle = 0
        self._best = 0.0
        self._drawn = False
        self._quickest = 4.0  # seconds, of an expansion; a longer one can be given less to do

    def expand(self, node: Node[Suite], n: int) -> Generator[Child[Suite], None, None]:
        for _ in range(n):
            if self._idle >= _PATIENCE:
                raise Stop(StopReason.EXHAUSTED)
            self.budget.sleep(0.001)  # raises at the cap on time; spent tokens end only the asking
            started = self.budget.seconds
            if self._rounds and self.budget.seconds_left < 1.5 * self._quickest:
                raise Stop(StopReason.MAX_TIME)  # it would be cut off with nothing to show
            # The root's children choose from all that is known, the others from their parent.
            inherited = node.state.cases if node.parent else tuple(self.pool.values())
            score = self.lab.score(inherited)
            # The examples go alone first: they are quick, so a slow machine still gets a suite.
            first = not self._rounds
            alone = first and any(self.examples.values()) and self._has_more_tries()
            suggested = (
                self._suggestions(score) if self._drawn or not self._has_more_tries() else []
            )
            draw = not alone and bool(not self._drawn or node.parent is None or suggested)
            # The model's inputs get one round as they are, before their variations compete.
            new = self._new_cases(inherited, suggested, draw=draw, nudge=not (alone or suggested))
            self._drawn |= draw
            cases = self._chosen(list(dict.fromkeys([*inherited, *new])))
            self._rounds += 1
            self._quickest = min(self._quickest, self.budget.seconds - started)
            reward = self.lab.score(cases).reward
            self._idle = 0 if reward > self._best or alone else self._idle + 1
            self._best = max(self._best, reward)
            spent = self.budget.usage.tokens
            self.context.progress(
                Progress(self.title, self._best, self._rounds, spent, self.budget.seconds)
            )
            origin = "model" if suggested else "docstring" if alone else "hypothesis"
            suite = Suite(tuple(cases), origin, spent)
            yield Child(suite if cases else None, frozenset(case.key for case in cases))

    def evaluate(self, state: Suite) -> float:
        return self.lab.score(state.cases).reward

    def reflect(self, node: Node[Suite]) -> str:
        return gaps(self.lab.scope.file, self.lab.score(node.state.cases))

    def accept(self, node: Node[Suite]) -> bool:
        # Even a perfect suite reads better with the model's inputs, so it is asked once.
        unasked = self.context.model and not (self._asked or self.model_stop)
        return node.reward == 1 and self._drawn and not unasked

    def merit(self, state: Suite) -> tuple[float, int, float]:
        """Of suites with one reward, the better kills more slips, or else is shorter."""
        kills = set().union(*(self.lab.kills[case.key] for case in state.cases))
        return self.evaluate(state), len(kills), -sum(map(cost, state.cases))

    def _has_more_tries(self) -> bool:
        policy = self.context.policy()
        return policy.strategy != "greedy" and policy.n * policy.iterations > 1

    def _suggestions(self, score: Score) -> list[Case]:
        model, scope = self.context.model, self.lab.scope
        if model is None or self.model_stop:
            return []
        wanting = [
            name
            for name in scope.subjects
            if self._focus(name, score) or (name in self.untested and not self._asked[name])
        ]
        budget = self.budget.share(0.6)
        cases = []
        for name in sorted(wanting, key=self._asked.__getitem__)[:_REQUESTS]:
            self._asked[name] += 1
            told = gaps(scope.file, score, body_lines(scope.subjects[name]))
            try:
                cases += suggest(model, budget, scope, name, told)
            except TooLong:
                self.context.say(f"{name} is too long for the model's window; it is not asked.")
            except Stop as stop:
                if stop.reason is StopReason.INTERRUPTED:
                    raise
                self.model_stop = stop
                break
        return cases

    def _focus(self, subject: str, score: Score) -> list[int]:
        """The lines with a gap that this subject's cases run, or might."""
        cases = [case for case in self.pool.values() if case.subject == subject]
        reached = self.lab.own_goals(subject).union(*(case.covers for case in cases))
        lines = {line_of(goal) for goal in reached}
        wanting = {*map(line_of, score.missed), *(int(m.statements[0]) for m in score.survivors)}
        return sorted(lines & wanting)

    def _new_cases(
        self, parents: Sequence[Case], suggested: Sequence[Case], *, draw: bool, nudge: bool
    ) -> list[Case]:
        lab, score, thorough = self.lab, self.lab.score(parents), not self._drawn
        effort = {"draws": _DRAWS * draw, "nudges": _NUDGES * nudge}
        orders = [
            self._order(name, parents, score, [c for c in suggested if c.subject == name]) | effort
            for name in lab.scope.subjects
        ]
        orders = [order for order in orders if thorough or order["focus"] or order["seeds"]]
        found = lab.gather(orders, self._rounds, self.budget.seconds_left * 0.7)
        found = [case for case in self._trusted(found) if case.key not in self.pool]
        if draw and thorough and found:
            lab.slips = {slip.id: slip for slip in lab.scope.slips(self.untested, lab.goals)}
        everything = (lab.mutants.keys() - lab.dead) | lab.slips.keys()
        if thorough:
            found = lab.screen([*self.pool.values(), *found], everything, self.budget.seconds_left)
        else:
            alive = {mutant.id for mutant in score.survivors}
            found = lab.screen(found, alive, self.budget.seconds_left * 0.7)
            # Only a case that might be chosen is worth running against the mutants already killed.
            found = [
                case
                for case in found
                if lab.kills[case.key] & alive
                or case.covers & score.missed
                or case.origin is Origin.MODEL
            ]
            lab.screen(found, everything - alive, self.budget.seconds_left)
        self.pool |= {case.key: case for case in found}
        return found

    def _order(
        self, name: str, parents: Sequence[Case], score: Score, suggested: list[Case]
    ) -> dict[str, Any]:
        """What the child is to look for, for one subject."""
        subjects = self.lab.scope.subjects
        subject, owner = subjects[name], name.partition(".")[0]
        family = [c for n in subjects if n.partition(".")[0] == owner for c in self.examples[n]]
        mine = [case for case in self.pool.values() if case.subject == name]
        shown = [*family, *suggested, *(case for case in mine if case.origin is Origin.MODEL)]
        focus = self._focus(name, score)
        near = [case for case in mine if any(line_of(goal) in focus for goal in case.covers)]
        returns = (n for n in ast.walk(subject.node) if isinstance(n, ast.Return) and n.value)
        return {
            "subject": name,
            "returns": any(returns),
            "lines": self._lines_around(name),
            "focus": focus,
            "covered": sorted(self.lab.goals - score.missed - self.lab.covered),
            "seeds": _json(suggested if self._rounds else [*self.examples[name], *suggested]),
            "examples": _json(shown),
            "parents": _json([*(c for c in parents if c.subject == name), *near][:200]),
        }

    def _lines_around(self, name: str) -> list[int]:
        """The subject's lines, and those of the helpers and tables that it mentions."""
        subject, tree = self.lab.scope.subjects[name], self.lab.scope.file.tree
        used = {node.id for node in ast.walk(subject.node) if isinstance(node, ast.Name)}
        lines = set(range(subject.first, subject.last + 1))
        for statement in tree.body:
            targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
            if any({getattr(t, "id", ""), getattr(t, "name", "")} & used for t in targets):
                lines.update(range(statement.lineno, (statement.end_lineno or 0) + 1))
        return sorted(lines)

    def _trusted(self, cases: Sequence[Case]) -> list[Case]:
        """Without the recorded cases that may run into a contradiction's bug."""
        sound = [case for case in (*cases, *self.pool.values()) if case.documented]
        cleared = set().union(*(case.covers for case in sound))
        for wrong in (each.case for each in self.lab.contradictions.values()):
            # Blame the code that only the contradicted example ran, or else the whole path.
            blamed = (wrong.covers - cleared) or wrong.covers & self.lab.own_goals(wrong.subject)
            cases = [case for case in cases if case.documented or not case.covers & blamed]
        return [case for case in cases if case.key not in self.lab.contradictions]

    def _chosen(self, cases: Sequence[Case]) -> list[Case]:
        lab = self.lab
        gains: dict[str, set[object]] = {
            case.key: {*((case.covers & lab.goals) - lab.covered), *lab.kills[case.key]}
            for case in cases
        }
        for case in filter(noise, cases):  # a slip is too little reason for an ugly case
            gains[case.key] -= lab.slips.keys()
        fixed = []
        for name in self.untested:
            own = lab.own_goals(name)
            direct = [case for case in cases if case.subject == name and case.covers & own]
            fixed += [case for case in direct if case.documented][:_EXAMPLES_KEPT]
            for case in direct:  # being tested through another function is not enough
                gains[case.key].update([] if case.raises else [("called", name)])
        return choose(cases, gains, fixed)


def _json(cases: Iterable[Case]) -> list[dict[str, Any]]:
    return [case.to_json() for case in cases]
