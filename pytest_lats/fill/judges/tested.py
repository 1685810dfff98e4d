"""The judge of a task that has tests: challenge and verify whatever passes them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from pytest_lats.errors import Stop
from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.judges.judge import Nodes, SetAside, Winner
from pytest_lats.job import Context
from pytest_lats.judge.challenge.findings import Finding, evidence, ranking
from pytest_lats.judge.challenge.run import challenge
from pytest_lats.judge.verify import Gate, Verification
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.definitions import source_of
from pytest_lats.patch.diff import diff
from pytest_lats.patch.patch import Patch
from pytest_lats.proposers import prompts, reflections
from pytest_lats.proposers.replies import read_rating
from pytest_lats.result import Origin, TaskKind, Verdict
from pytest_lats.search.tree import Node, rescore
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import OPT_OUTS

_MOST_COMPARED = 8
_CHALLENGE_SECONDS = 10.0
_LOW_RATING = 0.5
_LEAST_AGREEMENT = 0.9  # the share of new inputs on which the other tries agree with an edit
_QUICK_RUN = 1.0  # seconds, under which a winner's tests are repeated in case they pass by chance
_LUCKY = (
    "It is one of many small edits of a failed try, and other tries behave differently, so it may "
    "pass by luck. Read it, or add a test."
)


@dataclass
class TestedJudge:
    task: Task
    context: Context
    share: Budget  # pays for a rating; the rest is charged to the whole run
    evaluator: Evaluator
    gate: Gate
    planner: Planner
    first: FirstRun
    edits_tried: Callable[[], int]
    set_aside: dict[Node[Evaluation], SetAside] = field(default_factory=dict)
    doubts: dict[Node[Evaluation], str] = field(default_factory=dict)
    distrusts_edits: bool = False
    _winner: Winner | None = None
    _settled: bool = False
    _doubted_at: int | None = None  # how many answers there had been by then
    _considered: list[Node[Evaluation]] = field(default_factory=list)
    _has_verified: bool = False

    def is_over(self, nodes: Nodes, answers: int) -> bool:
        """Whether there is a verified winner, and no reason left to look for a better one."""
        self._consider(nodes)
        if self._winner is None or self._settled:
            return self._settled
        if self._doubted_at is None:
            self._doubted_at = answers
        if answers - self._doubted_at >= self.context.settings.n:
            self._settled = self._keep_unless_lucky(self._winner, nodes)
        return self._settled

    def conclude(self, nodes: Nodes) -> Winner | None:
        try:
            self._consider(nodes)
            if self._winner and not self._settled:
                self._keep_unless_lucky(self._winner, nodes)
                self._consider(nodes)
        except Stop:
            if self._winner is None:
                raise
        return self._winner

    def _consider(self, nodes: Nodes) -> None:
        while True:
            passing = self._passing(nodes)
            if not passing or passing == self._considered:
                return
            self._considered = passing
            self._choose(passing, nodes)

    def _passing(self, nodes: Nodes) -> list[Node[Evaluation]]:
        passing = [node for node in nodes if node.reward == 1 and node not in self.set_aside]
        # What a model wrote whole was not picked from hundreds for passing, as an edit was.
        passing.sort(key=_is_one_of_many)
        return passing[:_MOST_COMPARED]

    def _choose(self, passing: list[Node[Evaluation]], nodes: Nodes) -> None:
        """Make the best of them the winner, or set at least one of them aside."""
        with ThreadPoolExecutor(1) as beside:
            early = None
            if len(passing) == 1 and self._may_verify_early:
                early = beside.submit(self._verify, passing[0].state)
            findings = self._challenge(passing, nodes)
        if any(finding.tests_are_weak for finding in findings):
            self.distrusts_edits = True
        order = []
        for at in ranking(findings):
            if findings[at].harm:
                self._reject(
                    passing[at], SetAside(findings[at].harm, Verdict.SUSPECT, findings[at])
                )
            else:
                order.append(at)
        if not order:
            return
        self._considered = self._passing(nodes)[: len(order)]
        best, finding = passing[order[0]], findings[order[0]]
        if self._winner and self._winner.patch == best.state.patch:
            verification = self._winner.verification
        else:
            verification = early.result() if early else self._verify(best.state)
        if verification.problem:
            self._learn(best, verification, nodes)
            return
        if finding.doubt:
            self.doubts[best] = finding.doubt
        others = tuple(passing[at].state.patch for at in order[1:])
        self._winner = self._as_winner(best, verification, finding, others)
        can_ask = self.context.model is not None
        self._settled = not (can_ask and (finding.doubt or self._may_be_luck(best, finding)))

    def _challenge(self, passing: list[Node[Evaluation]], nodes: Nodes) -> list[Finding]:
        context, evaluator = self.context, self.evaluator
        if context.settings.no_challenge:
            return [Finding() for _ in passing]
        parents = [node.parent for node in passing]
        tries = [node for node in nodes if _is_whole_reply(node)]
        seconds = _CHALLENGE_SECONDS + 4 * evaluator.seconds
        return challenge(
            context.executor,
            context.project,
            accepted=evaluator.accepted,
            before=evaluator.start.files,
            patches=[node.state.patch for node in passing],
            witnesses=[n.state.patch for n in tries if 0 < n.reward < 1 and n not in parents],
            failing=self.task.failing,
            passing=[test for test in evaluator.tests.ids if test not in self.task.failing],
            is_repair=self.task.kind == TaskKind.REPAIR,
            strict=[at for at, node in enumerate(passing) if _is_one_of_many(node)],
            edits_tried=self.edits_tried(),
            seconds=min(seconds, context.budget.seconds_left / 3),
        )

    @property
    def _may_verify_early(self) -> bool:
        """Whether the gate can run beside the challenge, with nothing shared to trip over."""
        settings, local = self.context.settings, self.context.local
        if self._has_verified or settings.allow_network or settings.allow_write:
            return False
        return local.capacity > 1 and local.confinement.startswith("sandbox")

    def _verify(self, written: Evaluation) -> Verification:
        evaluator, self._has_verified = self.evaluator, True
        if self.task.kind == TaskKind.REPAIR and written.run.seconds < _QUICK_RUN:
            for _ in range(2):
                if evaluator.tests.reward(evaluator.run(written.patch)) < 1:
                    return Verification("It does not pass every time: make the test repeatable.")
        verification = self.gate.check(evaluator.program(written.patch), evaluator.tests)
        problem = verification.problem or self._unguarded(written.patch, verification)
        return replace(verification, problem=problem)

    def _unguarded(self, patch: Patch, verification: Verification) -> str:
        """A test that guards the patched code for the user, and cannot do so in the copy."""
        tests = [each.id for each in self.first.fails_only_in_copy(verification.selected)]
        if not tests:
            return ""
        targets = self.evaluator.touched(patch)
        for outcome in self.evaluator.run(Patch(), tests, coverage=True).outcomes.values():
            if self.planner.uses(outcome, targets):
                return cannot_guard(outcome.id)
        return ""

    def _learn(self, node: Node[Evaluation], verification: Verification, nodes: Nodes) -> None:
        """A test that a candidate broke joins the task, and all that passed are run again."""
        new = [test for test in verification.broken if test not in self.evaluator.tests.checks]
        if not new:
            self._reject(node, SetAside(verification.problem))
            return
        self.context.say(f"a candidate broke {new[0]}, which now joins the task.")
        self.evaluator.join(new)
        rescore(nodes[0], self.evaluator.root, self.evaluator.root.reward)
        for other in nodes:
            if other.reward == 1:
                again = self.evaluator.evaluate(other.state.candidate)
                rescore(other, again, again.reward)
        self._considered = []

    def _reject(self, node: Node[Evaluation], why: SetAside) -> None:
        self.set_aside[node] = why
        if self._winner and self._winner.node is node:
            self._winner, self._doubted_at, self._settled = None, None, False

    def _as_winner(
        self,
        node: Node[Evaluation],
        verification: Verification,
        finding: Finding,
        others: tuple[Patch, ...],
    ) -> Winner:
        patch, count = node.state.patch, len(self.task.failing)
        lines = [self.gate.evidence(verification), evidence(finding)]
        reason = (
            f"The {count} failing tests now pass" if count > 1 else "The failing test now passes"
        )
        if self.first.fails_only_in_copy(verification.selected):
            reason += " in a fresh pytest, but not every other test could check the patch."
        else:
            reason += " in a fresh pytest, and nothing that passed before fails."
        kept = tuple(filter(None, lines))
        return Winner(node, patch, verification, Verdict.SOLVED, reason, kept, finding, others)

    def _may_be_luck(self, node: Node[Evaluation], finding: Finding) -> bool:
        """Whether a small edit may pass only because the tests are weak."""
        model, parent = self.context.model, node.parent
        if not (_is_edit(node) and model and parent):
            return False
        if self.task.kind != TaskKind.REPAIR:
            return True  # the model has got this code wrong once, so it is no judge of it
        if finding.rival:
            return True  # of two that pass and disagree, at least one does so by luck
        before = self.evaluator.start.with_files(parent.state.patch.files)
        found = ((t.path, before.find(t)) for t in self.evaluator.touched(node.state.patch))
        code = "\n".join(source_of(before[path], each) for path, each in found if each)
        prompt = prompts.for_change_rating(
            code[: model.window],
            diff(before.files, node.state.patch.files),
            reflections.brief_traceback(parent.state.run, before),
            self.context.settings.hint,
        )
        rating = read_rating(model.ask(prompt, self.share).text)
        return rating is not None and rating < _LOW_RATING

    def _keep_unless_lucky(self, winner: Winner, nodes: Nodes) -> bool:
        """Set aside the small edits of a failed try if the model's other tries speak against it."""
        tries = sum(node.state.candidate.origin == Origin.MODEL for node in nodes)
        if not _is_edit(winner.node) or self.task.kind == TaskKind.REPAIR or tries < 2:
            return True
        others = [node for node in self._passing(nodes) if node is not winner.node]
        agreement = self._challenge([winner.node, *others], nodes)[0].agreement
        if agreement is None or agreement >= _LEAST_AGREEMENT:
            return True
        for node in nodes:
            if _is_edit(node) and node.reward == 1:
                self._reject(node, SetAside(_LUCKY))
        return False


def cannot_guard(test: str) -> str:
    return f"{test} uses it, but cannot pass in the private copy; {OPT_OUTS}."


def _is_edit(node: Node[Evaluation]) -> bool:
    return node.state.candidate.origin == Origin.EDIT


def _is_one_of_many(node: Node[Evaluation]) -> bool:
    return node.state.candidate.is_one_of_many


def _is_whole_reply(node: Node[Evaluation]) -> bool:
    return node.state.candidate.origin == Origin.MODEL and not _is_one_of_many(node)
