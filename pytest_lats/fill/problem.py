"""A task as the tree search sees it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from pytest_lats.errors import Stop, StopReason
from pytest_lats.fill.evaluation import Evaluation
from pytest_lats.fill.free_edits import FreeEdits
from pytest_lats.fill.judges.judge import Judge, Nodes
from pytest_lats.fill.small_children import SmallCandidates
from pytest_lats.fill.views import Views
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.touched import program_key
from pytest_lats.proposers import reflections
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.proposer import Answer, ModelProposer
from pytest_lats.proposers.model.tries import Tries
from pytest_lats.result import Origin, Progress, TaskKind
from pytest_lats.search.loop import Child
from pytest_lats.search.tree import Node

_REFLECTIONS_SHOWN = 3
_QUICK_REPLY = 0.5  # seconds that a reply gets before edits are screened beside it


@dataclass
class _Expansion:
    children: Iterator[Child[Evaluation]]
    close: Callable[[], None]

    def __iter__(self) -> Iterator[Child[Evaluation]]:
        return self.children


@dataclass
class SmallKind:
    candidates: SmallCandidates
    problem: "FillProblem"

    @property
    def tokens(self) -> int:
        return self.candidates.writer.tokens

    def of(self, node: Node[Evaluation]) -> Iterator[Child[Evaluation]]:
        return self.problem.judged_together(node, self.candidates.of(node))


@dataclass
class FillProblem:
    """Its children come evaluated."""

    context: Context
    share: Budget
    views: Views
    proposer: ModelProposer
    edits: FreeEdits | None
    judge: Judge
    width: int
    nodes: Nodes = ()
    tokens_at: dict[int, int] = field(default_factory=dict)  # spent when each node was scored
    _evaluations: dict[tuple[str, bool], Evaluation] = field(default_factory=dict)

    def expand(self, node: Node[Evaluation], n: int) -> _Expansion:
        if not (self.context.model or self.context.own_proposer):
            return _Expansion(iter(()), lambda: None)
        line = [each.reflection for each in node.lineage() if each.reflection]
        tries = Tries(
            self.proposer,
            self.views.of(node),
            line[:_REFLECTIONS_SHOWN][::-1],
            count=n,
            ahead=self._requests_ahead(node, n),
            budget=self.share,
            on_answer=self._run_early,
        )
        tries.start()
        return _Expansion(self._tried(node, tries), tries.close)

    def free_children(self, node: Node[Evaluation]) -> Iterator[Child[Evaluation]]:
        if self.edits is None or self.judge.distrusts_edits:
            return
        for batch in self.edits.batches(node, self.nodes):
            if self.width > 1:
                for candidate in batch:
                    self.views.evaluator.submit(candidate.patch)
            passing = None
            for candidate in batch:
                child = self._child(node, candidate, free=True)
                yield child
                if passing is None and child.state and child.state.reward == 1:
                    passing = child.state
            self.show_progress(passing)
            # Edits are judged a batch at a time, so that the best of those that pass is taken.
            self._end_if_over()
            if self.judge.distrusts_edits:
                return

    def judged_together(
        self, node: Node[Evaluation], candidates: Iterator[Candidate]
    ) -> Iterator[Child[Evaluation]]:
        for candidate in candidates:
            yield self._child(node, candidate, free=False)
        self._end_if_over()  # only now, so that the best of the lines that pass is taken

    def evaluate(self, state: Evaluation) -> float:
        return state.reward

    def reflect(self, node: Node[Evaluation]) -> str:
        if node in self.judge.set_aside:
            return self.judge.set_aside[node].reason
        if node.reward == 1:
            return self.judge.doubts.get(node, "It passes these tests, but perhaps only by luck.")
        state = node.state
        if self.views.evaluator.tests.reward(state.run) == 1:
            return state.objection or "It passes the tests, but the project's own check refuses it."
        return reflections.reflect(state.run, self.views.sources(state))

    def accept(self, node: Node[Evaluation]) -> bool:
        state = node.state
        self.tokens_at[node.id] = self.share.usage.tokens
        if state.candidate.origin == Origin.EDIT:
            return False  # nor is its place favoured: among hundreds of edits, some gain by luck
        if node.reward > self.nodes[0].reward:
            for target in self.views.evaluator.touched(state.patch):
                self.proposer.favour((target,))
        if state.objection:
            self.proposer.tell(f"An earlier answer was refused. {state.objection}")
        self.show_progress(state if node.reward == 1 else None)
        return not state.candidate.is_one_of_many and self._is_over()

    def show_progress(self, passing: Evaluation | None = None) -> None:
        task, share = self.views.task, self.share
        names = task.targets[:1] if task.kind == TaskKind.REPAIR else task.targets
        self.context.progress(
            Progress(
                task=", ".join(map(str, names or task.failing[:1])),
                best_reward=max(node.reward for node in self.nodes),
                candidates=len(self.nodes) - 1,
                tokens=share.usage.tokens,
                seconds=share.seconds,
                passing=self.views.evaluator.diff(passing.patch) if passing else "",
            )
        )

    def _tried(self, node: Node[Evaluation], tries: Tries) -> Iterator[Child[Evaluation]]:
        for answer in tries.answers(lambda: self._screen_while_waiting(tries)):
            child: Child[Evaluation] = Child(None, free=answer.cached)
            if answer.candidate:
                child = self._child(node, answer.candidate, free=answer.cached)
            yield replace(child, tokens=answer.tokens)
            self.show_progress()  # a repeat is not scored, but it has cost tokens
            self._end_if_over()

    def _child(
        self, parent: Node[Evaluation], candidate: Candidate, *, free: bool
    ) -> Child[Evaluation]:
        self.share.check_clock()
        is_edit = candidate.origin == Origin.EDIT
        key = (program_key(candidate.patch), candidate.is_one_of_many)  # the standards differ
        if key not in self._evaluations:
            self._evaluations[key] = self.views.evaluator.evaluate(candidate)
        evaluation = self._evaluations[key]
        # Among hundreds of edits some get further by luck, and a model is not sent after those.
        is_followed = not is_edit or (self.edits is not None and self.edits.pace is None)
        further = is_followed and self.views.gets_further(parent, evaluation)
        return Child(evaluation, key, free, further)

    def _requests_ahead(self, node: Node[Evaluation], n: int) -> int:
        model = self.context.model
        if self.context.own_proposer or model is None:
            return 0
        if self.width > 1:
            return n
        if self.views.task.kind == TaskKind.DOCSTRING:  # any one answer may settle the vote
            return 0
        # A repair is often the last of its expansion, so only fresh tries are asked for ahead.
        return 0 if node.parent else model.parallel

    def _run_early(self, answer: Answer) -> None:
        if answer.candidate and self.width > 1:
            self.views.evaluator.submit(answer.candidate.patch)

    def _screen_while_waiting(self, tries: Tries) -> None:
        model, edits = self.context.model, self.edits
        if edits is None or model is None or model.is_small or self.context.own_proposer:
            return
        while not self.judge.distrusts_edits and tries.is_waiting(_QUICK_REPLY):
            if not edits.screen_meanwhile(self.nodes[0]):
                return

    def _is_over(self) -> bool:
        is_over = self.judge.is_over(self.nodes, self.proposer.answers)
        set_aside = {node: each.reason for node, each in self.judge.set_aside.items()}
        for node, why in (self.judge.doubts | set_aside).items():
            if node in self.judge.doubts or node.state.candidate.origin != Origin.EDIT:
                self.proposer.tell(f"An earlier answer passed the tests, but: {why}")
        return is_over

    def _end_if_over(self) -> None:
        if self._is_over():
            raise Stop(StopReason.SOLVED)
