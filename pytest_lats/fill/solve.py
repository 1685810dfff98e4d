"""One task, from its tests to its verdict."""

import math
from dataclasses import dataclass, field, replace

from pytest_lats.errors import Stop, StopReason, explain_fault
from pytest_lats.fill.baseline import take_baseline
from pytest_lats.fill.edit_phase import EditPhase
from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.gains import Gains
from pytest_lats.fill.judges.documented import DocumentedJudge, write_checks
from pytest_lats.fill.judges.judge import Judge, Winner
from pytest_lats.fill.judges.tested import TestedJudge
from pytest_lats.fill.patience import GaveWay, Patience
from pytest_lats.fill.problem import FillProblem
from pytest_lats.fill.verdict import Searched, task_result
from pytest_lats.fill.views import Views
from pytest_lats.job import Context
from pytest_lats.judge.verify import Gate
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.probes.watch_value import WatchValue
from pytest_lats.proposers.model.conversation import Conversations
from pytest_lats.proposers.model.messages import Messages
from pytest_lats.proposers.model.narrow import NarrowPrompts
from pytest_lats.proposers.model.proposer import ModelProposer
from pytest_lats.proposers.model.reading import Reader
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.small_edits.proposer import SmallEdits
from pytest_lats.result import TaskKind, TaskResult
from pytest_lats.search.loop import Search
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Run

# The time for small edits where there is also a model to ask. The edits that pass mostly come in
# the first few seconds, and real code has thousands more.
_EDIT_SECONDS = 30.0
_ENDS_EVERY_PHASE = (
    StopReason.SOLVED,
    StopReason.INTERRUPTED,
    StopReason.MAX_TIME,
    StopReason.CONTRADICTION,
)


@dataclass(frozen=True)
class Solution:
    result: TaskResult
    stop: Stop
    tries: int  # that the task has paid for
    winner: Winner | None = None  # which may be a gain, and pass only some of the tests
    offer: Files = field(default_factory=dict)  # model-written tests that held up


def solve(
    task: Task,
    context: Context,
    patience: Patience,
    planner: Planner,
    gate: Gate,
    first: FirstRun,
    tries_used: int = 0,
    *,
    only_edits: bool = False,
) -> Solution:
    """Raises Unfit if the task's tests cannot judge it.

    ``only_edits`` is for a part of a task at which the model has already failed.
    """
    budget = patience.budget

    # 1. Choose the tests, and run them on the starting code.
    checks = None
    if task.kind == TaskKind.DOCSTRING:
        checks = write_checks(task, planner.sources, context, budget)
        baseline = checks.baseline(context, gate.files)
    else:
        baseline = take_baseline(task, planner, context, gate.files)
    evaluator = Evaluator(context, task.kind, planner.sources, gate.files, baseline)
    context.local.prepare_to_verify()

    # 2. Who proposes candidates, and who judges those that pass.
    views = Views(task, evaluator, planner)
    proposer = _model_proposer(context, budget, planner, evaluator)
    edits = None
    if takes_edits(task, context, planner):
        closed = planner.closed_suspects([planner.survey.outcomes[test] for test in task.failing])
        places = [Target.parse(each.target) for each in closed]
        edits = SmallEdits(context.executor, budget, planner.access, places)

    def judge_for(judged: Task, its_evaluator: Evaluator) -> Judge:
        if checks:
            return DocumentedJudge(its_evaluator, checks, gate, context.budget)
        return TestedJudge(its_evaluator, judged, context, gate, planner, first, edits)

    judge = judge_for(task, evaluator)
    gains = None if checks else Gains(context, views, judge_for)

    # 3. Search until the judge has a winner or a cap is reached, then judge what is left.
    policy = replace(context.policy(), paid=tries_used)
    if context.asks_small_model and task.kind != TaskKind.REPAIR:
        # Its repairs of its own new code are right no more often than fresh tries.
        policy.repairs_misses = not (context.model and context.model.prefills)
    problem = FillProblem(context, patience, views, proposer, judge, gains, policy)
    search = problem.search
    problem.show_progress()
    winner = None
    try:
        phase = EditPhase(edits, problem) if edits else None
        if phase and only_edits:
            stop = phase.run(_EDIT_SECONDS)
        else:
            stop = _run_phases(context, search, phase)
        evaluator.cancel()
        winner = judge.conclude(search.nodes)
    except Stop as late:
        stop = late
    except BaseException as fault:  # ours or a hook's: the tree is still worth reporting
        stop = Stop(StopReason.RUNNER_ERROR, explain_fault(fault))

    # 4. The verdict.
    gain = gains.best if gains and not winner else None
    if gain:
        winner = gain.winner
    searched = Searched(search.nodes, stop, winner, judge.set_aside, problem.tokens_at, edits)
    result = task_result(searched, views, proposer, context, budget)
    if checks:
        offer = checks.offer(winner, context.project)
        return Solution(checks.described(result), stop, policy.paid, winner, offer)
    return Solution(gain.described(result) if gain else result, stop, policy.paid, winner)


def takes_edits(task: Task, context: Context, planner: Planner) -> bool:
    # Where the tests are out of date, a small edit could only undo the change that was meant.
    if context.settings.no_edits or planner.access.open_tests:
        return False
    # One edit mends one cause. The job tries edits on each part of a task that has several.
    return task.kind == TaskKind.REPAIR and not task.parts


def leaves_room_for_edits(stop: Stop) -> bool:
    """Whether small edits should follow a large model's search that ended so."""
    return stop.reason not in _ENDS_EVERY_PHASE and not isinstance(stop, GaveWay)


def _run_phases(context: Context, search: Search[Evaluation], edits: EditPhase | None) -> Stop:
    """Small edits go before a small model and after a large one. Returns why it all ended."""
    if context.asks_large_model:
        stop = search.run()
        if edits and leaves_room_for_edits(stop):
            ended = edits.run(_EDIT_SECONDS)
            if ended.reason in (StopReason.SOLVED, StopReason.INTERRUPTED):
                return ended
        return stop
    if context.asks_small_model:
        ended = edits.run(_EDIT_SECONDS) if edits else Stop(StopReason.EXHAUSTED)
        if ended.reason in _ENDS_EVERY_PHASE and not isinstance(ended, GaveWay):
            return ended
        return search.run()
    assert edits  # a task that nobody can propose for is skipped
    return edits.run(math.inf)


def _model_proposer(
    context: Context, budget: Budget, planner: Planner, evaluator: Evaluator
) -> ModelProposer:
    def watch(view: View, probe: WatchValue) -> Run:
        return evaluator.run(view.patch, [each.id for each in view.failing] or None, probe=probe)

    settings, start, access = context.settings, planner.sources, planner.access
    large, narrow = context.model, None
    if context.model and context.model.is_small:
        large = None
        narrow = NarrowPrompts(context.model, start, access, settings.hint, settings.max_tokens)
    messages = Messages(start, access, settings.hint, budget.check_clock)
    reader = Reader(access, watch, budget.check_clock)
    return ModelProposer(Conversations(large, context.own_proposer, messages, reader), narrow)
