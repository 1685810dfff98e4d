"""From "its tests pass" to "solved": cheats, the challenge, a smaller diff and the gate."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from pytest_lats.errors import Stop
from pytest_lats.fill.arena import Arena, Candidate
from pytest_lats.judge.challenge.released import Finding, challenge, ranking
from pytest_lats.judge.cheats.accuse import accuse
from pytest_lats.judge.verify import Gate, Verification
from pytest_lats.patch.definitions import find, source_of
from pytest_lats.patch.diff import diff
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.shrink import smaller
from pytest_lats.proposers import prompts
from pytest_lats.proposers.replies import read_rating
from pytest_lats.result import Verdict
from pytest_lats.worker.outcomes import Outcome

_MOST_COMPARED = 8
_CHALLENGE_SECONDS = 10.0
_SHRINK_RUNS = 40
_LOW_RATING = 0.5
_BORNE_OUT = 0.9  # the share of new inputs on which the other tries agree with an edit
_LUCKY = (
    "It is one of many small edits of a failed try, and other tries behave differently, so it may "
    "pass by luck. Read it, or add a test."
)
_QUICK_RUN = 1.0  # seconds, under which a winner's tests are repeated in case they pass by chance


@dataclass(frozen=True)
class Winner:
    candidate: Candidate  # as it will be written
    node: Candidate  # as the search found it
    verification: Verification
    verdict: Verdict
    reason: str
    evidence: tuple[str, ...] = ()
    suggested_tests: tuple[str, ...] = ()
    others: tuple[Candidate, ...] = ()


class Winners:
    """The judge of a task that has tests."""

    def __init__(self, arena: Arena, gate: Gate) -> None:
        self._arena, self._gate = arena, gate
        self.winner: Winner | None = None
        self._considered: list[Candidate] = []
        self._doubted_at: int | None = None  # how many answers there had been by then
        self._settled = False

    def score(self, candidate: Candidate) -> float:
        arena = self._arena
        candidate.run = candidate.run or arena.execute(candidate)
        reward = arena.frozen.reward(candidate.run)
        if reward == 1 and (accusation := accusation_of(candidate, arena)):
            candidate.objection, candidate.cheats = accusation, True
            return 0.0
        return reward

    def is_over(self, answers: int) -> bool:
        """Whether there is a verified winner, and no reason left to look for a better one."""
        self._consider()
        if self.winner is None or self._settled:
            return self._settled
        if self._doubted_at is None:
            self._doubted_at = answers
        if answers - self._doubted_at >= self._arena.context.settings.n:
            self._settled = self._is_borne_out(self.winner)
        return self._settled

    def conclude(self) -> Winner | None:
        with suppress(Stop):  # after an interrupt, a verified winner stands as it is
            if self.winner and not self._settled and not self._is_borne_out(self.winner):
                self._consider()
        return self.winner

    def _consider(self) -> None:
        while (passing := self._passing()) and passing != self._considered:
            self._considered = passing
            self._choose(passing)

    def _is_borne_out(self, winner: Winner) -> bool:
        """Set aside a small edit of a failed try if the model's other tries speak against it."""
        arena = self._arena
        tries = sum(candidate.origin == "model" for candidate in arena.candidates)
        if winner.node.origin != "edit" or arena.task.kind == "repair" or tries < 2:
            return True
        others = [candidate for candidate in self._passing() if candidate is not winner.node]
        agreement = self._challenge([winner.node, *others])[0].agreement
        if agreement is None or agreement >= _BORNE_OUT:
            return True
        for candidate in arena.candidates:
            if candidate.origin == "edit" and candidate.reward == 1:
                candidate.objection = _LUCKY
        self.winner, self._doubted_at = None, None
        return False

    def _passing(self) -> list[Candidate]:
        passing = [c for c in self._arena.candidates if c.reward == 1 and not c.objection]
        # What a model wrote whole was not picked from hundreds for passing, as an edit was.
        return sorted(passing, key=lambda each: each.origin == "edit")[:_MOST_COMPARED]

    def _choose(self, passing: list[Candidate]) -> None:
        findings = self._challenge(passing)
        order = ranking(findings)
        best, finding = passing[order[0]], findings[order[0]]
        best.doubt = finding.doubt or ""
        if self.winner and self.winner.node is best:
            written, verification = self.winner.candidate, self.winner.verification
        else:
            written = self._shrunk(best)
            verification = self._verify(written)
        if verification.problem:
            self._learn(best, verification)
            return
        evidence = [*verified(verification), *_challenged(finding)]
        count = len(self._arena.task.failing)
        reason = (
            "The failing test now passes" if count == 1 else f"The {count} failing tests now pass"
        )
        self.winner = Winner(
            written,
            best,
            verification,
            Verdict.SOLVED,
            f"{reason} in a fresh pytest, and nothing that passed before fails.",
            tuple(evidence),
            (finding.test,) if finding.test else (),
            tuple(passing[at] for at in order[1:]),
        )
        asks = self._arena.context.model is not None
        self._settled = not asks or not (finding.doubt or self._by_luck(best))

    def _challenge(self, passing: list[Candidate]) -> list[Finding]:
        arena, context = self._arena, self._arena.context
        if context.settings.no_challenge:
            return [Finding()] * len(passing)
        misses = [c for c in arena.candidates if c.origin == "model" and 0 < c.reward < 1]
        kin = {c.parent for c in passing}
        return challenge(
            context.runner,
            str(passing[0].branch[0]),
            arena.frozen.tests,
            [arena.program(candidate) for candidate in passing],
            original=arena.task.kind == "repair",
            witnesses=[arena.program(c) for c in misses if c not in kin],
            seconds=min(
                _CHALLENGE_SECONDS + 2 * arena.seconds_of(arena.start),
                context.budget.seconds_left / 3,
            ),
        )

    def _by_luck(self, candidate: Candidate) -> bool:
        """Whether a small edit may pass only because the tests are weak."""
        arena, model, parent = self._arena, self._arena.context.model, candidate.parent
        if candidate.origin != "edit" or not model or not parent:
            return False
        if arena.task.kind != "repair":
            return True  # the model has got this code wrong once, so it is no judge of it
        [target] = candidate.branch
        before, after = arena.file(parent, target.path), arena.file(candidate, target.path)
        definition = find(before, target.qualname)
        prompt = prompts.for_change_rating(
            source_of(before, definition)[: model.window] if definition else "",
            diff({target.path: before.data}, {target.path: after.data}),
            arena.traceback(parent, limit=1),
        )
        rating = read_rating(model.ask(prompt, arena.context.budget).text)
        return rating is not None and rating < _LOW_RATING

    def _shrunk(self, candidate: Candidate) -> Candidate:
        """Drop each part of a repair that the tests do not need. A stub asks for all its body."""
        arena, runs = self._arena, _SHRINK_RUNS
        if arena.task.kind != "repair":
            return candidate
        for path in candidate.files:
            while runs and arena.context.budget.seconds_left > 3 * arena.patience:
                for file in islice(smaller(arena.sources[path], candidate.files[path]), runs):
                    runs -= 1
                    less = replace(candidate, files={**candidate.files, path: file}, run=None)
                    if self.score(less) == 1:
                        candidate = less
                        break
                else:
                    break
        return candidate

    def _verify(self, candidate: Candidate) -> Verification:
        arena = self._arena
        quick = arena.task.kind == "repair" and candidate.run and candidate.run.seconds < _QUICK_RUN
        if quick and any(arena.frozen.reward(arena.execute(candidate)) < 1 for _ in range(2)):
            return Verification("It does not pass every time.")
        return self._gate.check(arena.program(candidate), arena.frozen)

    def _learn(self, candidate: Candidate, verification: Verification) -> None:
        """A test that the candidate broke joins the task, and all that passed are run again."""
        arena = self._arena
        new = [test for test in verification.broken if test not in arena.frozen.checks]
        if not new:
            candidate.objection, candidate.reward = verification.problem or "", 0.0
            return
        arena.context.say(f"a candidate broke {new[0]}, which now joins the task.")
        run = arena.context.runner.run(
            arena.accepted, new, timeout=arena.context.budget.seconds_left
        )
        known = [run.outcomes.get(test) or Outcome(test, "passed") for test in new]
        arena.frozen = arena.frozen.joined(known)
        for other in (arena.start, *arena.candidates):
            if other.run and other.reward < 1 and other is not arena.start:
                continue
            other.run = arena.execute(other)
            other.reward = self.score(other)
        self._considered = []


def accusation_of(candidate: Candidate, arena: Arena) -> str | None:
    project = arena.context.runner.project
    paths = dict.fromkeys(project.test_path(test) for test in arena.frozen.tests)
    tests = {path: arena.sources[path].data for path in paths if arena.sources.definitions(path)}
    before = {path: arena.sources[path].data for path in candidate.files}
    patch = Patch({path: file.data for path, file in candidate.files.items()})
    return accuse(before, patch, {**tests, **arena.scaffold})


def verified(verification: Verification) -> list[str]:
    outcomes = {**verification.whole.outcomes, **verification.selected.outcomes}
    passed = sum(outcome.status == "passed" for outcome in outcomes.values())
    failed = sum(outcome.status == "failed" for outcome in outcomes.values())
    rest = f", and {failed} failed with or without it" if failed else ""
    return [f"A fresh pytest on the whole suite: {passed} passed{rest}."]


def _challenged(finding: Finding) -> list[str]:
    if finding.doubt:
        return [f"The challenge left a doubt: {finding.doubt}"]
    if finding.inputs:
        return [f"Challenged with {finding.inputs} generated inputs: nothing to doubt."]
    return [f"Not challenged: {finding.note}."] if finding.note else []
