"""One task, from its tests to its verdict."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.executor import RunnerError
from pytest_lats.fill.baseline import take_baseline
from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.free_edits import FreeEdits, Pace
from pytest_lats.fill.judges.documented import DocumentedJudge, write_checks
from pytest_lats.fill.judges.judge import Judge, Nodes, Winner
from pytest_lats.fill.judges.tested import TestedJudge
from pytest_lats.fill.sweeps import Sweeps
from pytest_lats.fill.verdict import Searched, task_result
from pytest_lats.fill.views import Views
from pytest_lats.job import Context
from pytest_lats.judge.verify import Gate
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Files
from pytest_lats.patch.touched import program_key
from pytest_lats.proposers import reflections
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.lines import LineProposer
from pytest_lats.proposers.model.prompting import Prompter
from pytest_lats.proposers.model.proposer import Answer, ModelProposer
from pytest_lats.proposers.model.reading import Reader
from pytest_lats.proposers.model.tries import Tries
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.small_edits.proposer import SmallEdits
from pytest_lats.result import Origin, Progress, TaskKind, TaskResult
from pytest_lats.search.loop import Child, Search
from pytest_lats.search.tree import Node
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.session.watch_value import WatchValue

_NO_MORE_REPLIES = (StopReason.MAX_TOKENS, StopReason.MAX_COST, StopReason.MODEL_ERROR)
_REFLECTIONS_SHOWN = 3
_QUICK_REPLY = 0.5  # seconds that a reply gets before edits are screened beside it
_MOST_EDIT_SECONDS = 60.0  # that a large model is kept waiting, in all


@dataclass(frozen=True)
class Solution:
    result: TaskResult
    stop: Stop
    winner: Winner | None = None
    offer: Files = field(default_factory=dict)  # model-written tests that held up


def solve(
    task: Task,
    context: Context,
    share: Budget,
    planner: Planner,
    gate: Gate,
    first: FirstRun,
    waiting: Collection[str],
) -> Solution:
    """Raises Unfit if the task's tests cannot judge it. ``waiting`` are other tasks' tests."""
    # 1. Fix the checks, and run them on the starting code.
    checks = None
    if task.kind == TaskKind.DOCSTRING:
        checks = write_checks(task, planner.sources, context, share)
        baseline = checks.baseline(context, gate.files)
    else:
        baseline = take_baseline(task, planner, context, gate.files)
    evaluator = Evaluator(context, task.kind, planner.sources, gate.files, baseline)
    context.local.prepare_to_verify()

    # 2. Who proposes candidates, and who judges those that pass.
    views = Views(task, evaluator, planner)
    prompter = _prompter(task, context, share, planner)
    proposer = _model_proposer(context, share, prompter, evaluator)
    sweeps = _sweeps(context, share, prompter, views)
    edits = _free_edits(task, context, share, planner, views)

    def screened() -> int:
        return edits.edits.screened if edits else 0

    judge: Judge
    if checks:
        judge = DocumentedJudge(checks, evaluator, gate, context.budget)
    else:
        judge = TestedJudge(
            task, context, share, evaluator, gate, planner, first, waiting, screened
        )

    # 3. Search until the judge has a winner or a cap is reached, then judge what is left.
    policy = context.policy()
    if context.model and context.model.prefills and task.kind != TaskKind.REPAIR:
        policy.expect_little_of_repairs()
    problem = _FillProblem(context, share, views, proposer, sweeps, edits, judge, policy.width)
    root, sweep = evaluator.root, problem.sweep if sweeps else None
    search = Search(problem, root, root.reward, policy, problem.free_children, sweep)
    problem.nodes = search.nodes
    problem.show_progress()
    try:
        stop = search.run()
        if stop.reason in _NO_MORE_REPLIES:
            last = search.run_for_free()
            if last and last.reason in (StopReason.SOLVED, StopReason.INTERRUPTED):
                stop = last
        evaluator.cancel()
        winner = judge.conclude(search.nodes)
    except Stop as late:
        stop, winner = late, None
    except RunnerError as error:
        stop, winner = Stop(StopReason.RUNNER_ERROR, str(error)), None

    # 4. The verdict.
    searched = Searched(search.nodes, stop, winner, judge.set_aside, problem.tokens_at, screened())
    result = task_result(searched, views, proposer, context, share)
    if checks:
        return Solution(
            checks.described(result), stop, winner, checks.offer(winner, context.project)
        )
    return Solution(result, stop, winner)


def _prompter(task: Task, context: Context, share: Budget, planner: Planner) -> Prompter:
    to_write = () if task.kind == TaskKind.REPAIR else task.targets
    hint = context.settings.hint
    return Prompter(planner.sources, to_write, planner.access, hint, share.tokens_left, share)


def _model_proposer(
    context: Context, share: Budget, prompter: Prompter, evaluator: Evaluator
) -> ModelProposer:
    def watch(view: View, probe: WatchValue) -> Run:
        return evaluator.run(view.patch, [each.id for each in view.failing] or None, probe=probe)

    reader = Reader(prompter.access, watch, share.check_clock)
    return ModelProposer(context.model, context.own_proposer, prompter, reader)


def _sweeps(context: Context, share: Budget, prompter: Prompter, views: Views) -> Sweeps | None:
    """Only a server that continues a begun reply can be asked for one line."""
    model = context.model
    if views.task.kind != TaskKind.REPAIR or context.own_proposer:
        return None
    if not (model and model.is_small and model.prefills):
        return None
    return Sweeps(LineProposer(model, prompter, share), views)


def _free_edits(
    task: Task, context: Context, share: Budget, planner: Planner, views: Views
) -> FreeEdits | None:
    model = context.model
    if context.settings.no_edits or task.kind == TaskKind.DOCSTRING:
        return None
    pace = None
    if model and not model.is_small and not context.own_proposer:
        pace = Pace(min(_MOST_EDIT_SECONDS, share.seconds_left / 5), model.costs_money)
    elif model or context.own_proposer:  # which may need the processors that edits would use
        pace = Pace(share.seconds_left / 2, head_start=True)
    is_repair = task.kind == TaskKind.REPAIR
    edits = SmallEdits(context.executor, share, planner.access.allows, widen=is_repair)
    return FreeEdits(edits, views.evaluator, views, share, pace)


@dataclass
class _Expansion:
    children: Iterator[Child[Evaluation]]
    close: Callable[[], None]

    def __iter__(self) -> Iterator[Child[Evaluation]]:
        return self.children


@dataclass
class _FillProblem:
    """The task as the tree search sees it. Its children come evaluated."""

    context: Context
    share: Budget
    views: Views
    proposer: ModelProposer
    sweeps: Sweeps | None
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

    def sweep(self, node: Node[Evaluation]) -> Iterator[Child[Evaluation]]:
        assert self.sweeps
        for candidate in self.sweeps.candidates(node):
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
        if node.reward > self.nodes[0].reward:
            for target in self.views.evaluator.touched(state.patch):
                self.proposer.favour((target,))
        if state.candidate.origin == Origin.EDIT:
            return False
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
            if answer.candidate:
                yield self._child(node, answer.candidate, free=answer.cached)
            else:
                yield Child(None, free=answer.cached)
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
