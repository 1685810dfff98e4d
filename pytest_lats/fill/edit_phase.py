"""Small edits as one phase of a task, on the user's code and never on a model's answer.

They cost no tokens, but some pass by luck. So they go before a small model, which is slow and
often wrong itself, and after a large one, if that has failed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.errors import Stop, StopReason
from pytest_lats.fill.evaluation import Evaluation
from pytest_lats.fill.patience import GaveWay
from pytest_lats.fill.problem import FillProblem
from pytest_lats.patch.target import Target
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.small_edits.proposer import Program, SmallEdits
from pytest_lats.search.tree import Node

# A second edit multiplies the chances of luck and the time, so it gets little of either.
_SECOND_EDIT_SECONDS = 10.0


@dataclass
class EditPhase:
    edits: SmallEdits
    problem: FillProblem

    def run(self, seconds: float) -> Stop:
        """Returns why it ended. It takes at most this long, and no longer than its patience."""
        budget, root = self.problem.budget, self.problem.search.root
        end = budget.seconds + min(seconds, self.problem.patience.seconds_left)
        try:
            while self.edits.has_more(self._program(root)):
                budget.check_clock()
                if budget.seconds >= end:
                    return GaveWay(StopReason.MAX_TIME)
                for node in self._add(root, self._of_suspects(root, end - budget.seconds)):
                    self._add(node, self._second_edits(node))
        except Stop as stop:
            return stop
        return Stop(StopReason.EXHAUSTED)

    def _add(self, parent: Node[Evaluation], batch: Sequence[Candidate]) -> list[Node[Evaluation]]:
        """A batch is judged together, so that the best of the edits that pass is taken."""
        for candidate in batch:
            self.problem.run_early(candidate)
        added = [
            self.problem.search.add(parent, self.problem.child(parent, each)) for each in batch
        ]
        self.problem.end_if_over()
        return [node for node in added if node]

    def _second_edits(self, node: Node[Evaluation]) -> list[Candidate]:
        """Where the first edit has mended a part, or has uncovered another failure."""
        if node.reward == 1 or not (node.further or node.reward > self.problem.search.root.reward):
            return []
        seconds = min(_SECOND_EDIT_SECONDS, self.problem.budget.seconds_left / 10)
        return self._of_suspects(node, seconds)

    def _of_suspects(self, node: Node[Evaluation], seconds: float) -> list[Candidate]:
        views = self.problem.views
        failing = [outcome.id for outcome in views.of(node).failing]
        program, trace = self._program(node), views.trace(node)
        return self.edits.of_suspects(program, self._suspects(node), trace, failing, seconds)

    def _suspects(self, node: Node[Evaluation]) -> list[Target]:
        return [target for place in self.problem.views.of(node).places for target in place]

    def _program(self, node: Node[Evaluation]) -> Program:
        evaluator, state = self.problem.views.evaluator, node.state
        fixed = {**evaluator.accepted, **evaluator.scaffold}
        return Program(evaluator.start.files, state.patch, fixed, state.run, evaluator.tests.ids)
