"""From a finished search to the task's entry in the report."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_lats.errors import Stop, StopReason
from pytest_lats.fill.evaluation import Evaluation, Evaluator, Nodes
from pytest_lats.fill.judges.judge import SetAside, Winner, best_set_aside
from pytest_lats.fill.views import MOST_PLACES, Views
from pytest_lats.job import Context
from pytest_lats.judge.decision import decide
from pytest_lats.judge.evidence import Evidence
from pytest_lats.judge.wording import described
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Patch
from pytest_lats.proposers import reflections
from pytest_lats.proposers.model.proposer import ModelProposer
from pytest_lats.proposers.small_edits.proposer import SmallEdits
from pytest_lats.result import (
    CheckResult,
    NodeResult,
    Origin,
    Question,
    TaskKind,
    TaskResult,
    Verdict,
)
from pytest_lats.search.tree import Node
from pytest_lats.tasks.diagnosis.undoing import undone_change
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import OPT_OUTS, Outcome, Status

_MAX_CHECKS_SHOWN = 60  # of a node that is neither the root nor the best
_MAX_MESSAGE = 600  # characters of why a check failed


@dataclass(frozen=True)
class Searched:
    nodes: Nodes
    stop: Stop
    winner: Winner | None
    set_aside: dict[Node[Evaluation], SetAside]
    tokens_at: Mapping[int, int]
    edits: SmallEdits | None


def task_result(
    searched: Searched, views: Views, proposer: ModelProposer, context: Context, budget: Budget
) -> TaskResult:
    task, evaluator, winner = views.task, views.evaluator, searched.winner
    best = winner.node if winner else _closest(searched)
    if winner:
        patch, evidence, reason = winner.patch, winner.evidence, winner.reason
    else:
        why = _why_it_ended(searched, views, proposer, context)
        patch, evidence, reason = _miss(best, searched, evaluator, why)
    decision, warnings = decide(evidence), list(task.warnings)
    if winner and (undone := undone_change(context.project.root, evaluator.start.files, patch)):
        warnings = [undone, *warnings]
    question = None
    if decision.is_unpinned and (dispute := evidence.dispute):
        other = evaluator.diff(dispute.rival)
        question = Question(dispute.call, dispute.ours, dispute.theirs, other)
    result = TaskResult(
        targets=tuple(map(str, evaluator.touched(patch))) or names_of(task),
        tests=task.failing,
        verdict=decision.verdict,
        reason=reason,
        reward=(best or searched.nodes[0]).reward,
        kind=task.kind,
        stop=searched.stop.reason,
        diff=evaluator.diff(patch),
        winner=best.id if best else None,
        alternatives=tuple(map(evaluator.diff, winner.others)) if winner else (),
        evidence=winner.checked if winner else (),
        warnings=tuple(warnings),
        question=question,
        read=tuple(dict.fromkeys(proposer.read)),
        suspects=task.suspects[:MOST_PLACES] if task.kind == TaskKind.REPAIR else (),
        nodes=tuple(
            _node_result(node, searched, views, is_best=node is best) for node in searched.nodes
        ),
        screened=searched.edits.screened if searched.edits else 0,
        tokens=budget.usage.tokens,
        seconds=budget.seconds,
    )
    return described(result, evidence)


def names_of(task: Task) -> tuple[str, ...]:
    """What a task is called where no patch says more: a repair goes by its first suspect."""
    return tuple(map(str, task.targets[:1] if task.kind == TaskKind.REPAIR else task.targets))


def _closest(searched: Searched) -> Node[Evaluation] | None:
    """The best candidate that is no winner, if it is worth showing."""
    root, *nodes = searched.nodes
    unjudged = [node for node in nodes if node.reward == 1 and node not in searched.set_aside]
    if not unjudged and (suspect := best_set_aside(searched.set_aside)):
        return suspect
    best = max([*unjudged, *nodes], key=lambda node: node.reward, default=root)
    return best if best.reward > root.reward else None


def _miss(
    best: Node[Evaluation] | None, searched: Searched, evaluator: Evaluator, why: str
) -> tuple[Patch, Evidence, str]:
    """The patch to show, the evidence on it, and the reason. ``why`` says why the search ended."""
    if best is None:
        return Patch(), Evidence(is_better=False), why
    if aside := searched.set_aside.get(best):
        reason = aside.reason
        if aside.decision.verdict == Verdict.PARTIAL:
            reason = f"The best candidate passes its tests. {reason}"
        elif searched.stop.reason is StopReason.CONTRADICTION:
            reason += f" {why}"
        return aside.patch, aside.evidence, reason
    if best.reward == 1:
        why = f"The best candidate passes its tests, but was not verified. {why}"
    evidence = Evidence(cheat=evaluator.cheat(best.state.patch), unverified=why)
    return best.state.patch, evidence, decide(evidence).reason


def _why_it_ended(
    searched: Searched, views: Views, proposer: ModelProposer, context: Context
) -> str:
    """The cause, with the one option that is likeliest to help."""
    stop, nodes = searched.stop, searched.nodes[1:]
    if proposer.contradictions:
        claim = proposer.contradictions[-1].rstrip(".")
        return f"The model finds a contradiction: {claim}. If it is right, correct the test."
    if searched.edits and searched.edits.in_closed_file:
        return searched.edits.in_closed_file
    if stop.reason is StopReason.ITERATIONS:
        why = f"No try passed. {_remedy(context)}"
    elif stop.reason is StopReason.INTERRUPTED:
        why = "The search was interrupted."
    elif stop.detail or stop.reason is not StopReason.EXHAUSTED:
        why = stop.detail
    elif context.model:
        why = "There was nothing left to try."
    elif context.own_proposer:
        why = "pytest_lats_propose gave nothing more; set --lats-model to search further."
    else:
        why = "No small edit makes the tests pass; set --lats-model to search further."
    if proposer.refusal and all(node.state.candidate.origin == Origin.EDIT for node in nodes):
        why += f" No reply held a candidate: {proposer.refusal}"
    elif proposer.was_refused:
        why += f" The last reply was refused: {proposer.refusal}"
    outcomes = (outcome for node in nodes for outcome in node.state.run.outcomes.values())
    if any(outcome.failure and outcome.failure.may_be_confinement for outcome in outcomes):
        why += f" A test was denied a file or a server; {OPT_OUTS}."
    return f"{why} {views.planner.survey.coverage_gap}".strip()


def _remedy(context: Context) -> str:
    settings = context.settings
    if settings.strategy == "greedy":
        return "Use --lats-strategy=lats for more than one."
    if context.model and context.model.is_small:
        return "A larger model, named with --lats-model, is the likeliest to help."
    if context.model and not settings.hint:
        return "Tell the model what you know with --lats-hint."
    return "Raise --lats-iterations for more tries."


def _node_result(
    node: Node[Evaluation], searched: Searched, views: Views, *, is_best: bool
) -> NodeResult:
    state, aside = node.state, searched.set_aside.get(node)
    checks = [check for outcome in state.run.outcomes.values() for check in _checks(outcome)]
    checks.sort(key=lambda check: check.passed)
    if node.parent and not is_best:
        checks = checks[:_MAX_CHECKS_SHOWN]
    return NodeResult(
        node.id,
        node.parent.id if node.parent else None,
        node.reward,
        node.visits,
        node.value,
        node.reflection or "",
        origin=state.candidate.origin,
        note=aside.reason if aside and not is_best else state.candidate.note,
        tokens=searched.tokens_at.get(node.id, 0),
        diff=views.evaluator.diff(state.patch),
        checks=tuple(checks),
        traceback=reflections.failures_by_cause(state.run, views.sources(state)),
        read=state.candidate.read,
    )


def _checks(outcome: Outcome) -> list[CheckResult]:
    if outcome.status == Status.PASSED:
        texts = [check.text for check in outcome.checks] or [""]
        return [CheckResult(outcome.id, text, True) for text in texts]
    found = [
        CheckResult(outcome.id, check.text, check.passed, check.message[:_MAX_MESSAGE])
        for check in outcome.checks
    ]
    if not any(check.message for check in found):  # it failed between its checks, or has none
        why = outcome.failure.message if outcome.failure else f"It is {outcome.status}."
        found.insert(0, CheckResult(outcome.id, "", False, why[:_MAX_MESSAGE]))
    return found
