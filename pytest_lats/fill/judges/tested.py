"""The judge of a task that has tests: the first candidate that earns `solved` wins."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from pytest_lats.fill.evaluation import Evaluation, Nodes
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.judges.judge import Judge, SetAside, Winner, best_set_aside
from pytest_lats.job import Context
from pytest_lats.judge.decision import decide
from pytest_lats.judge.evidence import Evidence
from pytest_lats.judge.gather import Rivals
from pytest_lats.judge.guards import removed_guards
from pytest_lats.judge.reward import outcomes_of
from pytest_lats.judge.verify import Gate, Verification
from pytest_lats.patch.definitions import Function, find
from pytest_lats.patch.files import LineEdit, SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import program_key
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.small_edits.proposer import SmallEdits
from pytest_lats.result import Origin, TaskKind
from pytest_lats.search.tree import Node
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import OPT_OUTS

_QUICK_RUN = 1.0  # seconds, under which a winner's tests are repeated in case they pass by chance
_UNPINNED_TOO = "The tests do not tell it from another edit that passes."


@dataclass
class TestedJudge(Judge):
    task: Task
    context: Context
    gate: Gate
    planner: Planner
    first: FirstRun
    edits: SmallEdits | None
    _evidence: dict[tuple[str, bool], Evidence] = field(default_factory=dict)
    _verifications: dict[str, Verification] = field(default_factory=dict)

    def finds_winner(self, nodes: Nodes) -> bool:
        self._judge_all(nodes)
        if self._winner is None:
            self._stop_if_stuck()
        return self._winner is not None

    def conclude(self, nodes: Nodes) -> Winner | None:
        self._judge_all(nodes)
        # An objection is sent without waiting for the gate, so the suspect to show goes there now.
        while self._winner is None and (node := best_set_aside(self.set_aside)):
            aside = self.set_aside[node]
            if aside.evidence.cheat or not (problem := self._verify(aside.patch).problem):
                break
            self.set_aside[node] = SetAside(
                replace(aside.evidence, unverified=problem), aside.patch
            )
        return self._winner

    def _is_by_small_model(self, candidate: Candidate) -> bool:
        return candidate.origin == Origin.MODEL and self.context.asks_small_model

    def _judge_all(self, nodes: Nodes) -> None:
        while self._winner is None and (passing := self._passing(nodes)):
            # What a model wrote whole goes first. Edits come likeliest first.
            passing.sort(key=lambda node: node.state.candidate.is_small_edit)
            self._judge(passing[0], passing[1:], nodes)

    def _judge(self, node: Node[Evaluation], others: Nodes, nodes: Nodes) -> None:
        """Make it the winner, set it aside, or add tests to the task so that it is judged anew."""
        patch = self._without_needless_rewrites(node.state.candidate)
        evidence = replace(self._gather(node, patch, nodes), intended=self._intended(node))
        decision = decide(evidence)

        # 1. Where a docstring's examples may tell candidates apart, they join the task's tests.
        if evidence.broken_promises:
            self.set_aside[node] = SetAside(evidence, patch)
        needs_examples = evidence.broken_promises or decision.is_unpinned
        if needs_examples and self._join_examples(evidence, nodes):
            return

        # 2. The gate. An unpinned edit goes through it too: a test that it breaks rules more out.
        if decision.verdict.applies or decision.is_unpinned:
            verification = self._verify(patch)
            if self._join(verification.broken, nodes):
                # They may have failed by chance, so the gate's result is not kept.
                del self._verifications[program_key(patch)]
                broken = verification.broken[0]
                self.context.say(f"a candidate broke {broken}, which now joins the task.")
                return
            evidence = replace(evidence, unverified=verification.problem)

        # 3. The decision, now with the gate's result.
        if decide(evidence).verdict.applies:
            self._winner = self._as_winner(node, patch, evidence, others)
        else:
            self._reject(node, SetAside(evidence, patch), others)

    def _join_examples(self, evidence: Evidence, nodes: Nodes) -> bool:
        for example in evidence.examples:
            self.evaluator.scaffold |= example.files
        return self._join([example.test for example in evidence.examples], nodes)

    def _reject(self, node: Node[Evaluation], aside: SetAside, others: Nodes) -> None:
        """Tests that are too weak to pin one small edit can pin no other, so those go too."""
        self.set_aside[node] = aside
        if not aside.decision.is_unpinned:
            return
        for other in others:
            self.set_aside[other] = SetAside(Evidence(unverified=_UNPINNED_TOO), other.state.patch)
        if self.edits:
            self.edits.give_up()

    def _gather(self, node: Node[Evaluation], patch: Patch, nodes: Nodes) -> Evidence:
        is_picked, local = node.state.candidate.is_small_edit, self.context.local
        key = program_key(patch), is_picked
        if key not in self._evidence:
            rivals = self._rivals(node, nodes) if is_picked else None
            with ThreadPoolExecutor(1) as beside:
                # The first candidate that passes mostly wins, so its gate need not wait.
                if not self._verifications and local.capacity > 1 and local.may_overlap:
                    beside.submit(self._verify, patch)
                self._evidence[key] = self.evaluator.evidence(patch, rivals)
        return self._evidence[key]

    def _rivals(self, node: Node[Evaluation], nodes: Nodes) -> Rivals:
        """The others that pass, less any that could not be applied whatever the tests say."""
        patches = []
        for other in nodes:
            aside = self.set_aside.get(other)
            is_refused = aside and not (aside.decision.is_unpinned or aside.reason == _UNPINNED_TOO)
            if other is node or other.reward < 1 or is_refused:
                continue
            if not removed_guards(self.evaluator.start.files, other.state.patch):
                patches.append(other.state.patch)
        if self.edits and node.state.candidate.origin == Origin.EDIT:
            return Rivals(patches, self.edits.in_closed_file or self.edits.unsettled)
        return Rivals(patches)

    def _intended(self, node: Node[Evaluation]) -> dict[str, str]:
        """The reason that a large model gave for each objection on the way to this node."""
        reasons = {}
        for each in node.lineage():
            candidate = each.state.candidate
            if (
                candidate.intended
                and each.parent in self.set_aside
                and not self._is_by_small_model(candidate)
            ):
                topics = self.set_aside[each.parent].decision.answerable
                reasons.update(dict.fromkeys(topics, candidate.intended))
        return reasons

    def _without_needless_rewrites(self, candidate: Candidate) -> Patch:
        """Revert each function that a small model rewrote and that the tests do not need."""
        patch, evaluator = candidate.patch, self.evaluator
        targets = evaluator.touched(patch)
        if not self._is_by_small_model(candidate) or len(targets) < 2:
            return patch
        for target in targets:
            old, new = (
                evaluator.start[target.path],
                SourceFile(target.path, patch.files.get(target.path, b"")),
            )
            was = evaluator.start.find(target)
            now = find(new, target.qualname) if was and new.parses else None
            if was and now and isinstance(was.node, Function):
                edit = LineEdit(now.first - 1, now.last, old.lines[was.first - 1 : was.last])
                restored = Patch({target.path: new.edited([edit]).data})
                shorter = patch.then(restored).against(evaluator.start.files)
                if evaluator.evaluate(replace(candidate, patch=shorter)).reward == 1:
                    patch = shorter
        return patch

    def _verify(self, patch: Patch) -> Verification:
        key = program_key(patch)
        if key not in self._verifications:
            self._verifications[key] = self._through_the_gate(patch)
        return self._verifications[key]

    def _through_the_gate(self, patch: Patch) -> Verification:
        evaluator, tests = self.evaluator, self.evaluator.users_tests
        if (
            self.task.kind == TaskKind.REPAIR
            and evaluator.submit(patch).result().seconds < _QUICK_RUN
        ):
            for _ in range(2):
                if tests.reward(evaluator.run(patch)) < 1:
                    return Verification("It passes the tests only some of the time.")
        verification = self.gate.check(evaluator.program(patch), tests)
        problem = verification.problem or self._test_that_cannot_check(patch, verification)
        return replace(verification, problem=problem)

    def _test_that_cannot_check(self, patch: Patch, verification: Verification) -> str:
        """A test that guards the patched code for the user, and cannot do so in the copy."""
        tests = [each.id for each in self.first.fails_only_in_copy(verification.selected)]
        if not tests:
            return ""
        targets = self.evaluator.touched(patch)
        for outcome in self.evaluator.run(Patch(), tests, coverage=True).outcomes.values():
            if self.planner.uses(outcome, targets):
                return cannot_guard(outcome.id)
        return ""

    def _join(self, tests: Sequence[str], nodes: Nodes) -> bool:
        """Add tests to the task, and run all that passed again. Returns whether any was new."""
        new = [test for test in tests if test not in self.evaluator.tests.checks]
        if not new:
            return False
        self._evidence.clear()
        self.evaluator.join(new, nodes[0], [node for node in nodes if node.reward == 1])
        return True

    def _as_winner(
        self, node: Node[Evaluation], patch: Patch, evidence: Evidence, others: Nodes
    ) -> Winner:
        verification = self._verify(patch)
        # A file that could not be collected stands for all the tests that it turns out to hold.
        count = sum(len(outcomes_of(test, verification.both)) for test in self.task.failing)
        reason = (
            f"The {count} failing tests now pass" if count > 1 else "The failing test now passes"
        )
        if self.first.fails_only_in_copy(verification.selected):
            reason += " in a fresh pytest, but not every other test could check the patch."
        else:
            reason += " in a fresh pytest, and nothing that passed before fails."
        checked = (self.gate.evidence(verification),)
        patches = tuple(other.state.patch for other in others)
        return Winner(node, patch, verification, evidence, reason, checked, patches)


def cannot_guard(test: str) -> str:
    return f"{test} uses it, but cannot pass in the private copy; {OPT_OUTS}."
