"""A result in words: the lines that the terminal prints, and the phrases that the page shares."""

import math
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.errors import StopReason
from pytest_lats.redact import redact
from pytest_lats.report.document import visible
from pytest_lats.result import NodeResult, Progress, Result, TaskResult, Verdict

STOPS: dict[str | None, str] = {
    StopReason.ITERATIONS: "used all its expansions (--lats-iterations)",
    StopReason.EXHAUSTED: "ran out of new candidates",
    StopReason.MAX_TOKENS: "reached the token cap (--lats-max-tokens)",
    StopReason.MAX_TIME: "reached the time cap (--lats-max-time)",
    StopReason.MAX_COST: "reached the cost cap (--lats-max-cost)",
    StopReason.CONTRADICTION: "found that the tests contradict each other",
    StopReason.MODEL_ERROR: "stopped on a fault of the model's server",
    StopReason.RUNNER_ERROR: "stopped on a fault in running the tests",
    StopReason.INTERRUPTED: "was interrupted",
}
NOT_FIXES = {
    Verdict.PARTIAL: "Not a fix: the best attempt, which still fails",
    Verdict.SUSPECT: "Not a fix: it passes by special-casing the tests",
}
_COLOURS = {Verdict.SOLVED: "green", Verdict.PLAUSIBLE: "cyan", Verdict.UNSOLVED: "red"}


@dataclass(frozen=True)
class Line:
    text: str = ""
    style: str = ""  # pytest's markup names, such as "bold green"


def outcome(result: Result, root: Path) -> Iterator[Line]:
    for task in result.tasks:
        yield from heading(task)
        yield from _suspects(task)
        yield from _search(task)
        yield from evidence(task)
        if task.verdict in NOT_FIXES and (task.diff or task.patch):
            saved = f"; saved apart as {near(root / task.patch)}" if task.patch else ""
            yield from prose(f"{NOT_FIXES[task.verdict]}{saved}", 2, style="yellow")
            yield from _first(40, diff(task.diff, indent=4))
        yield Line()
    if result.diff:
        yield from _first(300, diff(result.diff))
        yield Line()
    for note in result.notes:
        yield from prose(f"Note: {note}", hang=6, style="yellow")
    if result.error:
        yield from prose(f"Error: {result.error}", hang=7, style="bold red")
    if len(result.tasks) > 1:
        yield Line(f"Tasks: {tally(result)}")
    if result.confinement:
        yield from prose(f"Confinement: {result.confinement}", hang=2)
    yield from prose(f"Model: {spending(result)}", hang=2)


def heading(task: TaskResult) -> Iterator[Line]:
    names = task.targets or ["collection" if test == "." else test for test in task.tests]
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    title = f"{task.verdict.upper()}  {', '.join(names[:4])}{more}"
    colour = _COLOURS.get(task.verdict, "yellow")
    yield from prose(title, hang=len(task.verdict) + 2, style=f"bold {colour}")
    yield from _first(12, prose(task.reason, 2))


def evidence(task: TaskResult) -> Iterator[Line]:
    if task.evidence:
        yield Line("  Evidence:", "bold")
    for sentence in task.evidence:
        yield from prose(f"- {sentence}", 4, hang=2)
    if task.suggested_tests:
        yield Line("  Tests worth adding:", "bold")
    for code in task.suggested_tests:
        yield from (Line(f"    {line}") for line in _lines(code))


def diff(text: str, indent: int = 0) -> Iterator[Line]:
    for line, kind in diff_lines(text):
        style = {"file": "bold", "hunk": "cyan", "add": "green", "drop": "red"}.get(kind, "")
        yield Line(" " * indent + line, style)


def diff_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line of a unified diff with its kind: file, hunk, add, drop or same."""
    lines = _lines(text)
    for at, line in enumerate(lines):
        if line.startswith(("diff --git ", "index ", "new file mode ")):
            continue
        # A dropped line that starts with "-- " looks like a header, but no hunk follows it.
        after = {"--- ": lines[at + 2 : at + 3], "+++ ": lines[at + 1 : at + 2]}.get(line[:4])
        if after and after[0].startswith("@@"):
            yield line, "file"
        else:
            yield line, {"@": "hunk", "+": "add", "-": "drop"}.get(line[:1], "same")


def prose(text: str, indent: int = 0, hang: int = 0, style: str = "") -> Iterator[Line]:
    """``text`` wrapped to the terminal. Paths and flags stay whole, to be copied."""
    wrapper = textwrap.TextWrapper(
        min(width(), 120),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
    for paragraph in _lines(text):
        yield from (Line(line, style) for line in wrapper.wrap(paragraph))
        wrapper.initial_indent = wrapper.subsequent_indent


def figures(progress: Progress, seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"best {reward(progress.best_reward)}, {count(progress.candidates, 'candidate')}, "
        f"{count(progress.tokens, 'token')}, {minutes}:{rest:02}"
    )


def tally(result: Result) -> str:
    verdicts = Counter(task.verdict for task in result.tasks)
    return ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])


def spending(result: Result) -> str:
    usage = result.usage
    parts = [result.model]
    if usage.requests:
        parts += [count(usage.requests, "request"), count(usage.tokens, "token")]
    if usage.cached_replies:
        parts.append(f"{usage.cached_replies:,} from the cache")
    if usage.cost is not None:
        parts.append(f"${usage.cost:.4f}" if 0 < usage.cost < 1 else f"${usage.cost:,.2f}")
    return ", ".join([*parts, _duration(result.seconds)])


def effort(task: TaskResult) -> str:
    """What a task's search took and why it ended, or nothing where there was none."""
    candidates = sum(node.parent is not None for node in task.nodes)
    if not (candidates or task.screened or task.stop):
        return ""
    parts = [count(candidates, "candidate")]
    if task.screened:
        parts.append(f"{count(task.screened, 'more small edit')} screened")
    if task.tokens:
        parts.append(count(task.tokens, "token"))
    stop = f"; it {STOPS[task.stop]}" if task.stop in STOPS else ""
    return ", ".join([*parts, _duration(task.seconds)]) + stop


def winning_path(task: TaskResult) -> list[NodeResult]:
    """The nodes from the starting code to the one that the task's diff came from."""
    nodes: dict[int | None, NodeResult] = {node.id: node for node in task.nodes}
    path, at = [], task.winner
    while at in nodes:
        path.append(nodes.pop(at))
        at = path[-1].parent
    return path[::-1]


def reward(value: float) -> str:
    """Rounded down, so that only a pass reads 1.00."""
    return f"{math.floor(round(value * 100, 6)) / 100:.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def near(path: Path) -> str:
    """``path`` from the current folder, where it lies below it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def width() -> int:
    return max(shutil.get_terminal_size().columns - 1, 40)


def _suspects(task: TaskResult) -> Iterator[Line]:
    if task.suspects:
        yield Line("  Suspects:", "bold")
    for rank, suspect in enumerate(task.suspects, 1):
        if rank <= 5 or suspect.target in task.targets[:1]:
            yield from prose(f"{rank}. {suspect.target} ({suspect.score:.2f}): {suspect.why}", 4, 3)


def _search(task: TaskResult) -> Iterator[Line]:
    if text := effort(task):
        yield from prose(f"Search: {text}", 2, hang=2)
    tries = [node for node in task.nodes if node.origin == "model" and node.parent is not None]
    path = [node for node in winning_path(task) if node.parent is not None]
    if len(tries) < 2 and not any(node.origin == "edit" for node in path):
        return
    # The first try opens the story even where the winner is a fresh sample beside it.
    steps = sorted({node.id: node for node in (*tries[:1], *path)}.values(), key=lambda n: n.id)
    names = {node.id: f"try {number}" for number, node in enumerate(tries, 1)}
    for at, node in enumerate(steps):
        if 0 < at < len(steps) - 3:
            yield from [Line("    ...")] if at == 1 else []
            continue
        name = names.get(node.id, "small edit" if node.origin == "edit" else node.origin)
        if node.parent in names:
            name += f", from {names[node.parent]}"
        elif at and node is path[0]:
            name += ", afresh"
        note = f" ({node.note})" if node.note else ""
        yield from _first(3, prose(f"{name}: reward {reward(node.reward)}{note}", 4, hang=2))
        if node.reflection and node is not steps[-1]:
            thought = textwrap.shorten(redact(node.reflection), 280, placeholder=" ...")
            yield from prose(f"reflection: {thought}", 6, hang=2, style="light")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def _lines(text: str) -> list[str]:
    # Secrets are masked first: one that is split over lines would no longer be found.
    return visible(redact(text)).removesuffix("\n").split("\n") if text else []


def _first(limit: int, lines: Iterable[Line]) -> list[Line]:
    kept = list(lines)
    if len(kept) <= limit + 1:
        return kept
    return [*kept[:limit], Line(f"    ... and {len(kept) - limit:,} more lines", "light")]
