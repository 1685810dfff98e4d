"""One task, from its tests to its verdict."""

from dataclasses import dataclass, field

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.executor import RunnerError
from pytest_lats.fill.baseline import take_baseline
from pytest_lats.fill.evaluation import Evaluator
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.free_edits import FreeEdits, Pace
from pytest_lats.fill.judges.documented import DocumentedJudge, write_checks
from pytest_lats.fill.judges.judge import Judge, Winner
from pytest_lats.fill.judges.tested import TestedJudge
from pytest_lats.fill.problem import FillProblem, SmallKind
from pytest_lats.fill.small_children import SmallCandidates
from pytest_lats.fill.verdict import Searched, task_result
from pytest_lats.fill.views import Views
from pytest_lats.job import Context
from pytest_lats.judge.verify import Gate
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Files
from pytest_lats.probes.watch_value import WatchValue
from pytest_lats.proposers.model.lines import Sweeper
from pytest_lats.proposers.model.prompting import Prompter
from pytest_lats.proposers.model.proposer import ModelProposer
from pytest_lats.proposers.model.reading import Reader
from pytest_lats.proposers.model.tails import TailWriter
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.small_edits.proposer import SmallEdits
from pytest_lats.result import TaskKind, TaskResult
from pytest_lats.search.loop import Search
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Run

_NO_MORE_REPLIES = (StopReason.MAX_TOKENS, StopReason.MAX_COST, StopReason.MODEL_ERROR)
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
) -> Solution:
    """Raises Unfit if the task's tests cannot judge it."""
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
    writers = _small_writers(task, context, share, prompter)
    edits = _free_edits(task, context, share, planner, views)

    def screened() -> int:
        return edits.edits.screened if edits else 0

    judge: Judge
    if checks:
        judge = DocumentedJudge(checks, evaluator, gate, context.budget)
    else:
        judge = TestedJudge(task, context, share, evaluator, gate, planner, first, screened)

    # 3. Search until the judge has a winner or a cap is reached, then judge what is left.
    policy = context.policy()
    model = context.model
    if model and model.is_small and model.prefills and task.kind != TaskKind.REPAIR:
        # Its repairs of its own new code are right no more often than fresh tries.
        policy.repairs_misses = False
    problem = FillProblem(context, share, views, proposer, edits, judge, policy.width)
    small = [SmallKind(SmallCandidates(writer, views), problem) for writer in writers]
    root = evaluator.root
    search = Search(problem, root, root.reward, policy, problem.free_children, small)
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


def _small_writers(
    task: Task, context: Context, share: Budget, prompter: Prompter
) -> list[Sweeper | TailWriter]:
    """Only a server that continues a begun reply can be asked for part of a function."""
    model = context.model
    if task.kind != TaskKind.REPAIR or context.own_proposer:
        return []
    if not (model and model.is_small and model.prefills):
        return []
    return [Sweeper(model, prompter, share), TailWriter(model, prompter, share)]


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
