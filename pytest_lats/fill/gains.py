"""A candidate that makes some of a task's tests pass and breaks none is a gain, and can be kept.

It is judged as soon as it is found, by the same judge as a winner but on the tests that it mends.
So whatever ends the search, a cap or Ctrl-C, there is nothing left to verify.

A small edit is never a gain. It is trusted only beside its rivals, which are the other edits that
pass the same tests, and those are looked for only among all the tests of a task.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pytest_lats.fill.baseline import Baseline
from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.fill.judges.judge import Judge, Winner
from pytest_lats.fill.views import Views
from pytest_lats.job import Context
from pytest_lats.judge.reward import TaskTests, passes
from pytest_lats.patch.touched import touched
from pytest_lats.proposers.model.conversation import is_long
from pytest_lats.result import TaskResult, Verdict
from pytest_lats.search.tree import Node
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Status


@dataclass(frozen=True)
class Gain:
    winner: Winner
    mended: Sequence[str]
    unfinished: Sequence[str]  # the tests that still fail, and run code that it wrote

    @property
    def ends_the_search(self) -> bool:
        """Otherwise the model can finish its work, in the conversation in which it began it."""
        return not self.unfinished or is_long(self.winner.node.state.candidate.turns)

    def described(self, result: TaskResult) -> TaskResult:
        result = replace(result, tests=tuple(self.mended))
        if result.verdict != Verdict.SOLVED:
            return result
        if not self.unfinished:
            return replace(result, reward=1.0)
        reason = f"{result.reason} It is kept in the patch, but some tests of its code still fail."
        unfinished = tuple(self.unfinished)
        return replace(result, verdict=Verdict.PARTIAL, reason=reason, unfinished=unfinished)


@dataclass
class Gains:
    context: Context
    views: Views
    judge_for: Callable[[Task, Evaluator], Judge]
    best: Gain | None = None

    def consider(self, node: Node[Evaluation]) -> None:
        state, start = node.state, self.views.evaluator.root.run
        passed_before, passing = set(start.having(Status.PASSED)), state.run.having(Status.PASSED)
        mended = [test for test in passing if test not in passed_before]
        failing = state.run.having(Status.FAILED)
        if not failing or not passed_before <= set(passing):
            return
        if len(mended) <= len(self.best.mended if self.best else ()):
            return
        # Among a small model's many tries, some gain by luck. Such a try must end a whole task.
        by_large_model, settles_a_part = bool(state.candidate.turns), self._settles_a_part(state)
        if not (by_large_model or settles_a_part):
            return
        changed = touched(self.views.evaluator.start.files, state.patch)
        # Half of one function's fix is a function that is known to be wrong.
        must_be_finished = not by_large_model or (len(changed) == 1 and not settles_a_part)
        # The first trace often settles it, and a trace of this node costs several runs.
        first = self.views.planner
        known = [first.survey.outcomes[test] for test in failing if test in first.survey.outcomes]
        if must_be_finished and any(first.uses(outcome, changed) for outcome in known):
            return
        planner = self.views.planner_at(node)
        traced = planner.survey.outcomes
        unfinished = [t for t in failing if t not in traced or planner.uses(traced[t], changed)]
        if unfinished and must_be_finished:
            return
        if winner := self._judged(node, mended):
            self.best = Gain(winner, mended, unfinished)

    def _settles_a_part(self, state: Evaluation) -> bool:
        parts = [part for part in self.views.task.parts if part.failing]
        return any(all(passes(test, state.run) for test in part.failing) for part in parts)

    def _judged(self, node: Node[Evaluation], mended: Sequence[str]) -> Winner | None:
        whole, run = self.views.evaluator, node.state.run
        task = replace(self.views.task, failing=tuple(mended))
        tests = TaskTests.of(run.outcomes[test] for test in run.having(Status.PASSED))
        baseline = Baseline(tests, whole.root.run, whole.scaffold)
        evaluator = Evaluator(self.context, task.kind, whole.start, whole.accepted, baseline)
        state = evaluator.evaluate(node.state.candidate)
        root = Node(0, evaluator.root, evaluator.root.reward)
        root.children.append(Node(1, state, state.reward, root, visits=1))
        root.visits = 1
        winner = self.judge_for(task, evaluator).conclude([root, *root.children])
        if winner:
            return replace(winner, node=node)
        # The gate has found a test that it breaks, which makes it a poor node of the real tree too.
        if broken := [test for test in evaluator.users_tests.ids if test not in tests.checks]:
            *_, real_root = node.lineage()
            whole.join(broken, real_root, [node])
        return None
