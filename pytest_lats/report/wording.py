"""The phrases that the terminal, the page and the CI comment share."""

import math
import os
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable

from pytest_lats.errors import StopReason
from pytest_lats.phrases import count, some
from pytest_lats.report.escaping import visible
from pytest_lats.result import (
    CheckResult,
    NodeResult,
    Progress,
    Result,
    TaskKind,
    TaskResult,
    Verdict,
)

_NOT_FIXES = {
    Verdict.PARTIAL: "Not a fix: only the best attempt",
    Verdict.SUSPECT: "Not a fix: it passes, but for a reason that you would likely reject",
}
_NAMED = 4  # targets or tests in the name of a task, which is about one line
# What cuts a search short. Where one runs its course, the task's reason says so.
_STOPS: dict[str | None, str] = {
    StopReason.MAX_TOKENS: "reached the token cap (--lats-max-tokens)",
    StopReason.MAX_TIME: "reached the time cap (--lats-max-time)",
    StopReason.MAX_COST: "reached the cost cap (--lats-max-cost)",
    StopReason.MODEL_ERROR: "stopped on an error from the model's server",
    StopReason.RUNNER_ERROR: "stopped on an error in running the tests",
    StopReason.INTERRUPTED: "was interrupted",
}


def caution(task: TaskResult) -> str | None:
    """The label on a candidate that is saved but is no fix. A check's diff is the user's own."""
    if task.is_in_patch or task.kind == TaskKind.CHECK:
        return None
    return _NOT_FIXES.get(task.verdict)


def was_reached(task: TaskResult) -> bool:
    """False where a cap, an error or an interrupt kept the task's search from starting."""
    return task.verdict is not Verdict.SKIPPED or task.stop is None or bool(task.nodes)


def not_reached(result: Result) -> list[TaskResult]:
    return [task for task in result.tasks if not was_reached(task)]


def cause_of_stop(tasks: Iterable[TaskResult]) -> str:
    causes = dict.fromkeys(_STOPS.get(task.stop, "ended") for task in tasks)
    return f"The run {' and '.join(causes)}."


def how_to_go_on(result: Result) -> str:
    """Why some tasks were not reached, and what will reach them."""
    left = not_reached(result)
    stops = {task.stop for task in left}
    if stops & {StopReason.MODEL_ERROR, StopReason.RUNNER_ERROR}:
        advice = "Once that is mended, the same command goes on from here."
    elif len(left) == len(result.tasks) and StopReason.INTERRUPTED not in stops:
        advice = "No task had its turn, so raise that cap or select fewer tests."
    else:
        advice = "Run the same command again, and it goes on from here."
    return f"{cause_of_stop(left)} {advice}"


def task_name(task: TaskResult) -> str:
    tests = ["collection" if test == "." else test for test in task.tests]
    return some(task.targets or tests, _NAMED)


def check_name(check: CheckResult) -> str:
    return f"{check.test}: {check.text}" if check.text not in ("", check.test) else check.test


def tally(result: Result) -> str:
    verdicts = Counter(task.verdict for task in result.tasks if was_reached(task))
    parts = [f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict]]
    if left := len(result.tasks) - verdicts.total():
        parts.append(f"{left} not reached")
    return ", ".join(parts)


def spending(result: Result, shown: Callable[[str], str] = str) -> str:
    """The model, as ``shown`` formats its name, and what the run spent."""
    usage = result.usage
    parts = [shown(result.model)]
    if usage.requests:
        parts += [count(usage.requests, "request"), count(usage.tokens, "token")]
    if usage.cached_replies:
        parts.append(f"{usage.cached_replies:,} from the cache")
    if usage.cost is not None:
        # Rounded up, so that a run which cost anything does not read as free.
        dollars = max(usage.cost, 0.0001)
        parts.append(f"${dollars:.4f}" if 0 < usage.cost < 1 else f"${usage.cost:,.2f}")
    return ", ".join([*parts, _duration(result.seconds)])


def effort(task: TaskResult) -> str:
    """What a task's search took and why it ended, or nothing where there was none."""
    candidates = sum(node.parent is not None for node in task.nodes)
    if not (candidates or task.screened or task.stop):
        return ""
    parts = [count(candidates, "candidate")]
    if task.screened:
        parts.append(f"{count(task.screened, 'more small edit')} ruled out")
    if task.tokens:
        parts.append(count(task.tokens, "token"))
    stop = f"; it {_STOPS[task.stop]}" if task.stop in _STOPS else ""
    return ", ".join([*parts, _duration(task.seconds)]) + stop


def figures(progress: Progress, seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"best {reward(progress.best_reward)}, {count(progress.candidates, 'candidate')}, "
        f"{count(progress.tokens, 'token')}, {minutes}:{rest:02}"
    )


def best_node(task: TaskResult) -> NodeResult | None:
    """The node that the task's diff came from, or else the candidate that came closest."""
    candidates = [node for node in task.nodes if node.parent is not None]
    for node in candidates:
        if node.id == task.winner:
            return node
    # Of equals, one that ran its checks says more than one that was set aside.
    return max(candidates, key=lambda node: (node.reward, bool(node.checks)), default=None)


def best_path(task: TaskResult) -> list[NodeResult]:
    """The nodes from the starting code to the best one."""
    nodes: dict[int | None, NodeResult] = {node.id: node for node in task.nodes}
    path, node = [], best_node(task)
    while node:
        path.append(node)
        node = nodes.pop(node.parent, None)
    return path[::-1]


def reward(value: float) -> str:
    """Rounded down, so that only a pass reads 1.00."""
    return f"{math.floor(round(value * 100, 6)) / 100:.2f}"


def shell_word(path: str, shown: Callable[[str], str] = visible) -> str:
    """``path`` as one word of a command, which still works after ``shown`` has escaped it."""
    if path.startswith("-"):
        path = f"./{path}"
    if os.name == "nt":
        return subprocess.list2cmdline([path])  # cmd.exe does not know single quotes
    if shown(path) == path:
        return shlex.quote(path)
    spelled = re.sub(rb"[^\w./-]", lambda found: b"\\x%02x" % found[0][0], os.fsencode(path))
    return f"$'{spelled.decode()}'"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
