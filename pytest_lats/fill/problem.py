"""A task as the tree search sees it: where children come from, and when the search is over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_lats.errors import Stop, StopReason
from pytest_lats.fill.evaluation import Evaluation, Nodes
from pytest_lats.fill.gains import Gains
from pytest_lats.fill.judges.judge import Judge
from pytest_lats.fill.patience import Patience
from pytest_lats.fill.views import Views
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.touched import program_key
from pytest_lats.proposers import reflections
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.proposer import ModelProposer
from pytest_lats.proposers.model.questions import Feedback
from pytest_lats.proposers.model.tries import Tries
from pytest_lats.result import Origin, Progress, TaskKind
from pytest_lats.search.loop import Child, Search
from pytest_lats.search.policy import Policy
from pytest_lats.search.tree import Node

_REFLECTIONS_SHOWN = 3  # a node's own and its nearest ancestors'; older ones are of other code


@dataclass
class _Expansion:
    children: Iterator[Child[Evaluation]]
    close: Callable[[], None]

    def __iter__(self) -> Iterator[Child[Evaluation]]:
        return self.children


@dataclass
class FillProblem:
    """A node's state is an ``Evaluation``, so its tests have run before the search scores it."""

    context: Context
    patience: Patience
    views: Views
    proposer: ModelProposer
    judge: Judge
    gains: Gains | None  # None where the task has no tests of the user's
    policy: Policy
    tokens_at: dict[int, int] = field(default_factory=dict)  # spent when each node was scored

    @cached_property
    def search(self) -> Search[Evaluation]:
        root = self.views.evaluator.root
        return Search(self, root, root.reward, self.policy)

    @property
    def nodes(self) -> Nodes:
        return self.search.nodes

    @property
    def budget(self) -> Budget:
        """It counts what this task spends."""
        return self.patience.budget

    def expand(self, node: Node[Evaluation], n: int) -> _Expansion:
        self._end_if_gained()
        if self.proposer.answers:
            self.patience.check()
        said = [each.reflection for each in node.lineage() if each.reflection]
        feedback = Feedback(said[:_REFLECTIONS_SHOWN][::-1], self._objection(node))
        if aside := self.judge.set_aside.get(node):
            feedback = replace(feedback, may_be_intended=aside.may_be_intended)
        tries = Tries(
            self.proposer,
            self.views.of(node),
            feedback,
            count=n,
            ahead=self._requests_ahead(node, n),
            budget=self.budget,
            on_candidate=self.run_early,
        )
        tries.start()
        return _Expansion(self._children(node, tries), tries.close)

    def evaluate(self, state: Evaluation) -> float:
        """The stored reward: `child` has run the tests, to tell whether it got further."""
        return state.reward

    def reflect(self, node: Node[Evaluation]) -> str:
        state = node.state
        return self._objection(node) or reflections.reflect(state.run, self.views.sources(state))

    def accept(self, node: Node[Evaluation]) -> bool:
        self.tokens_at[node.id] = self.budget.usage.tokens
        self.show_progress(node.state if node.reward == 1 else None)
        candidate = node.state.candidate
        if candidate.origin == Origin.EDIT:
            # Some of hundreds gain by luck. So none is kept as a gain, or given to a model.
            node.is_open = False
            return False
        if self.gains:
            self.gains.consider(node)
        if node.further or node.reward > max(each.reward for each in self.nodes[:-1]):
            self.patience.renew()
        if node.reward > self.nodes[0].reward:
            for target in self.views.evaluator.touched(candidate.patch):
                self.proposer.favour(target)
        if self.judge.finds_winner(self.nodes):
            return True
        if objection := self._objection(node):
            # A large model answers it in the next turn. A small one would only repeat itself.
            can_answer = bool(candidate.turns)
            node.is_open = can_answer
            node.further = can_answer  # which makes it the next node to be expanded
            self.proposer.remember(f"An earlier answer passed the tests, but: {objection}")
        elif node.reward == 1:
            node.is_open = False  # it has no failure to learn from
        return False

    def end_if_over(self) -> None:
        if self.judge.finds_winner(self.nodes):
            raise Stop(StopReason.SOLVED)
        self._end_if_gained()

    def child(self, parent: Node[Evaluation], candidate: Candidate) -> Child[Evaluation]:
        """Run a candidate's tests, unless the same program has been tried."""
        self.budget.check_clock()
        key = self._key(candidate)
        twin = self.search.by_key.get(key)
        if twin is None:
            evaluation = self.views.evaluator.evaluate(candidate)
            return Child(evaluation, key, further=self.views.gets_further(parent, evaluation))
        if parent in self.judge.set_aside and key == self._key(parent.state.candidate):
            # The model stands by its answer, with or without a reason. That is for the judge.
            return Child(replace(parent.state, candidate=candidate))
        return Child(twin.state, key)

    def run_early(self, candidate: Candidate) -> None:
        """Start its tests at once, if the executor has room to spare. Safe on any thread."""
        if self.context.executor.lookahead > 1:
            self.views.evaluator.submit(candidate.patch)

    def show_progress(self, passing: Evaluation | None = None) -> None:
        task = self.views.task
        names = task.targets[:1] if task.kind == TaskKind.REPAIR else task.targets
        self.context.progress(
            Progress(
                task=", ".join(map(str, names or task.failing[:1])),
                best_reward=max(node.reward for node in self.nodes),
                candidates=len(self.nodes) - 1,
                tokens=self.budget.usage.tokens,
                seconds=self.budget.seconds,
                passing=self.views.evaluator.diff(passing.patch) if passing else "",
            )
        )

    def _children(self, node: Node[Evaluation], tries: Tries) -> Iterator[Child[Evaluation]]:
        for answer in tries.answers():
            child: Child[Evaluation] = Child(None)
            if answer.candidate:
                child = self.child(node, answer.candidate)
                if twin := self.search.by_key.get(child.key):
                    self.proposer.take_repeat(answer, self.reflect(twin))
            self.show_progress()
            yield replace(child, is_replayed=answer.is_replayed)
            self.patience.check()

    def _end_if_gained(self) -> None:
        if self.gains and self.gains.best and self.gains.best.ends_the_search:
            raise Stop(StopReason.SOLVED)

    def _objection(self, node: Node[Evaluation]) -> str:
        """Why a node that passes the task's tests is no answer."""
        if node in self.judge.set_aside:
            return self.judge.set_aside[node].reason
        if node.reward < 1 and self.views.evaluator.tests.reward(node.state.run) == 1:
            return "The project's own check refuses it."
        return ""

    def _key(self, candidate: Candidate) -> tuple[str, bool]:
        """The same program is judged again if a model writes it, since the standards differ."""
        return program_key(candidate.patch), candidate.is_small_edit

    def _requests_ahead(self, node: Node[Evaluation], n: int) -> int:
        """A request that turns out not to be needed is still billed."""
        model = self.context.model
        if self.context.own_proposer or model is None:
            return 0
        if self.context.executor.lookahead > 1:
            return n
        if node.parent or self.views.task.kind == TaskKind.DOCSTRING:
            return 0  # any one answer may settle where the next should go
        if self.patience.waiting:
            return 0  # a request that is dropped would spend the other tasks' tokens
        is_sampling = self.context.settings.strategy == "sample"
        return model.parallel if is_sampling or model.is_small else 0
