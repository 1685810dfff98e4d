"""When small edits get their turn, of which node, and for how long."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.fill.judges.judge import Nodes
from pytest_lats.fill.views import Views
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.target import Target
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.small_edits.proposer import Program, SmallEdits
from pytest_lats.result import Origin, TaskKind
from pytest_lats.search.tree import Node

_TURN = 4.0  # seconds: the start that edits get on a request, and one turn beside a request
_LONGEST_TURN = 30.0
_NEAR_MISS_SECONDS = 10.0
_SUSPECTS_FOR_SECOND_EDIT = 3


@dataclass(frozen=True)
class Pace:
    """How edits of the user's code share the time with a model."""

    seconds: float  # in all, that requests may be kept waiting
    head_start: bool  # they go before the first request, and not beside it


@dataclass
class FreeEdits:
    edits: SmallEdits
    evaluator: Evaluator
    views: Views
    budget: Budget
    pace: Pace | None  # None where nobody else proposes, so edits have all the time
    _turns: int = 0
    _spent: float = 0.0
    _found: list[Candidate] = field(default_factory=list)  # beside a request, and not yet given
    _edited: set[Node[Evaluation]] = field(default_factory=set)

    def batches(self, node: Node[Evaluation], nodes: Nodes) -> Iterator[list[Candidate]]:
        """The node's edits that are due now. Those of one batch are judged together."""
        if node.parent is None:
            yield from self._of_root(node)
        elif node not in self._edited and node.reward < 1 and not node.state.objection:
            self._edited.add(node)
            yield self._of_candidate(node, nodes)

    def screen_meanwhile(self, root: Node[Evaluation]) -> bool:
        """Take a turn while a reply is awaited. Returns whether there was anything to do."""
        if self._found or not self._has_more(root):
            return False
        self._found = self._of_suspects(root, _TURN)
        return True

    def _of_root(self, root: Node[Evaluation]) -> Iterator[list[Candidate]]:
        if self.pace is None:
            while self._has_more(root):
                yield self._of_suspects(root, self.budget.seconds_left)
            return
        self._turns += 1
        if self._turns == 1 and not self.pace.head_start:
            return
        found, self._found = self._found, []
        yield found
        seconds = min(_TURN * 2 ** min(self._turns - 1, 8), _LONGEST_TURN)
        end = self.budget.seconds + min(seconds, self.pace.seconds - self._spent)
        while self.budget.seconds < end and self._has_more(root):
            started = self.budget.seconds
            found = self._of_suspects(root, end - started)
            self._spent += self.budget.seconds - started
            yield found

    def _of_candidate(self, node: Node[Evaluation], nodes: Nodes) -> list[Candidate]:
        assert node.parent
        seconds = min(_NEAR_MISS_SECONDS, self.budget.seconds_left / 10)
        is_edit = node.state.candidate.origin == Origin.EDIT
        if is_edit and node.parent.parent:
            return []  # three edits that pass together do so by luck
        if node.further:
            return self._of_suspects(node, seconds)
        if is_edit:  # a second edit, where the first has fixed a part
            if node.reward <= node.parent.reward:
                return []
            suspects = self._suspects(node)[:_SUSPECTS_FOR_SECOND_EDIT]
            return self.edits.of_near_miss(self._program(node), suspects, False)
        best = max(other.reward for other in nodes if other.reward < 1)
        # Of hundreds of edits of a program that gets nothing right, some pass by luck alone.
        if node.reward < best or node.reward == 0:
            return []
        touched = self.evaluator.touched(node.state.patch)
        return self.edits.of_near_miss(self._program(node), touched, True)

    def _has_more(self, root: Node[Evaluation]) -> bool:
        self.budget.check_clock()
        return self.views.task.kind == TaskKind.REPAIR and self.edits.has_more(self._program(root))

    def _of_suspects(self, node: Node[Evaluation], seconds: float) -> list[Candidate]:
        failing = [outcome.id for outcome in self.views.of(node).failing]
        program, trace = self._program(node), self.views.trace(node)
        return self.edits.of_suspects(program, self._suspects(node), trace, failing, seconds)

    def _suspects(self, node: Node[Evaluation]) -> list[Target]:
        return [target for place in self.views.of(node).places for target in place]

    def _program(self, node: Node[Evaluation]) -> Program:
        evaluator, state = self.evaluator, node.state
        fixed = {**evaluator.accepted, **evaluator.scaffold}
        return Program(evaluator.start.files, state.patch, fixed, state.run, evaluator.tests.ids)
