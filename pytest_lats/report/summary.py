"""What the terminal says of a result: each task's verdict and grounds, then the patch."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_lats.phrases import count, some
from pytest_lats.redact import redact
from pytest_lats.report import suites, wording
from pytest_lats.report.lines import Line, changed_lines, diff, first, prose, table, verbatim
from pytest_lats.result import (
    ChangedResult,
    NodeResult,
    Origin,
    Result,
    TaskKind,
    TaskResult,
    Verdict,
)

_COLOURS = {Verdict.SOLVED: "green", Verdict.PLAUSIBLE: "cyan", Verdict.UNSOLVED: "red"}
# These keep a task near one screen. The report and the page have everything.
_FEW_TASKS = 3  # with more, how each fix was found is left to the report and the page
_LISTED_SUSPECTS = 5
_MESSAGE_LINES = 3  # of a failure, or of what is said of one try
_REASON_LINES = 12
_CLOSEST_LINES = 8  # that the best try of an unsolved task changes
_SIDE_DIFF_LINES = 40  # of a diff that is no fix, or is of several suites
_PATCH_LINES = 300  # The patch is what the user came for, so it may take several screens.
_CHECK_WARNINGS = 2
_LINE = 90  # characters that an indented line holds, in a window of 100 columns
_LISTED = 3  # steps of a search, failing checks, or functions with no test


def outcome(result: Result, root: Path) -> Iterator[Line]:
    rows = suites.table(result.tasks)
    several_suites = len(rows) > 1
    reached = [task for task in result.tasks if wording.was_reached(task)]
    for task in reached:
        if several_suites:
            yield from _brief_suite(task, root)
        elif task.kind == TaskKind.CHECK:
            yield from _brief_check(task)
        else:
            yield from heading(task)
            if len(reached) <= _FEW_TASKS or not task.is_in_patch:
                yield from _search(task)
            yield from grounds(task)
            yield from _not_a_fix(task, root)
        yield Line()
    if left := wording.not_reached(result):
        names = some([wording.task_name(task) for task in left], 10)
        yield from prose(f"Not reached: {names}", hang=2, style="bold yellow")
        yield from prose(wording.how_to_go_on(result), 2)
        yield Line()
    if result.diff:
        yield from first(_SIDE_DIFF_LINES if several_suites else _PATCH_LINES, diff(result.diff))
        yield Line()
    if several_suites:
        yield from table(suites.COLUMNS, rows)
        yield Line()
    for note in result.notes:
        yield from prose(f"Note: {note}", hang=6, style="yellow")
    if result.error:
        yield from prose(f"Error: {result.error}", hang=7, style="bold red")
    if len(result.tasks) > 1:
        yield Line(f"Tasks: {wording.tally(result)}")
    if result.confinement:
        yield from prose(f"Confinement: {result.confinement}", hang=2)
    yield from prose(f"Model: {wording.spending(result)}", hang=2)


def heading(task: TaskResult) -> Iterator[Line]:
    title = f"{task.verdict.upper()}  {wording.task_name(task)}"
    colour = _COLOURS.get(task.verdict, "yellow")
    yield from prose(title, hang=len(task.verdict) + 2, style=f"bold {colour}")
    yield from first(_REASON_LINES, prose(task.reason, 2))


def grounds(task: TaskResult) -> Iterator[Line]:
    """What speaks for the task's change and against it. Warnings come last, next to the diff."""
    if task.evidence:
        yield Line("  Evidence:", "bold")
    for sentence in task.evidence:
        yield from prose(f"- {sentence}", 4, hang=2)
    if task.changed_results:
        yield Line("  Results that change:", "bold")
    for changed in task.changed_results:
        yield from _changed_result(changed)
    if task.suggested_tests:
        yield Line("  Tests worth adding:", "bold")
    for code in task.suggested_tests:
        yield from verbatim(code, 4)
    yield from _warnings(task)


def near(path: Path) -> str:
    """``path`` from the current folder, where it lies below it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _search(task: TaskResult) -> Iterator[Line]:
    yield from _suspects(task)
    if effort := wording.effort(task):
        yield from prose(f"Search: {effort}", 2, hang=2)
    if task.kind != TaskKind.SUITE:
        found_none = task.verdict in (Verdict.UNSOLVED, Verdict.PARTIAL) and not task.is_in_patch
        yield from _closest(task) if found_none else _story(task)


def _brief_suite(task: TaskResult, root: Path) -> Iterator[Line]:
    """One module of several: what to act on. Its figures are in the table."""
    yield from heading(task)
    if suite := suites.figures(task):
        for bug in suite.possible_bugs:
            yield from prose(bug, 2, hang=2, style="yellow")
        for name, why in list(suite.untested.items())[:_LISTED]:
            yield from prose(f"No test for {name}: {why}.", 2, hang=2)
        yield from _more(len(suite.untested) - _LISTED)
    yield from _warnings(task)
    yield from _not_a_fix(task, root)


def _brief_check(task: TaskResult) -> Iterator[Line]:
    """An agent reads this at every stop, so it is held to a screen however large the change."""
    brief = replace(
        task,
        evidence=tuple(_short(text, 2 * _LINE) for text in task.evidence),
        warnings=tuple(map(_short, task.warnings[:_CHECK_WARNINGS])),
    )
    yield from heading(task)
    yield from grounds(brief)
    yield from _more(len(task.warnings) - _CHECK_WARNINGS)


def _changed_result(changed: ChangedResult) -> Iterator[Line]:
    lines = list(prose(f"{changed.call}   before: {changed.before}   after: {changed.after}", 4))
    if len(lines) == 1:
        yield from lines
        return
    yield from prose(changed.call, 4, hang=4)
    yield from prose(f"before: {changed.before}", 6, hang=8)
    yield from prose(f"after:  {changed.after}", 6, hang=8)


def _warnings(task: TaskResult) -> Iterator[Line]:
    for warning in task.warnings:
        yield from prose(f"Warning: {warning}", 2, hang=2, style="yellow")


def _more(number: int) -> Iterator[Line]:
    if number > 0:
        yield Line(f"    ... and {number:,} more in the report", "light")


def _not_a_fix(task: TaskResult, root: Path) -> Iterator[Line]:
    if wording.caution(task) and (task.diff or task.patch):
        saved = f"; saved as {near(root / task.patch)}" if task.patch else ""
        yield from prose(f"{wording.caution(task)}{saved}", 2, hang=2, style="yellow")
        yield from first(_SIDE_DIFF_LINES, diff(task.diff, indent=4))


def _suspects(task: TaskResult) -> Iterator[Line]:
    if task.suspects:
        yield Line("  Suspects:", "bold")
    for rank, suspect in enumerate(task.suspects, 1):
        if rank <= _LISTED_SUSPECTS or suspect.target in task.targets:
            text = f"{rank}. {suspect.target} ({suspect.score:.2f}): {suspect.why}"
            yield from prose(text, 4, hang=3)


def _story(task: TaskResult) -> Iterator[Line]:
    """The last steps that led to the task's diff, unless the model's only try was all of them."""
    tries = _try_names(task)
    path = wording.best_path(task)[1:] if task.winner else []
    if len(tries) < 2 and all(node.origin != Origin.EDIT for node in path):
        return
    for node in path[-_LISTED:]:
        name = _name(node, tries)
        if node.parent in tries:
            name += f", from {tries[node.parent]}"
        yield from first(_MESSAGE_LINES, prose(f"{name}: {_score(node)}", 4, hang=2))
        if node.reflection and node is not path[-1]:
            yield from prose(f"reflection: {_short(node.reflection)}", 6, hang=2, style="light")


def _closest(task: TaskResult) -> Iterator[Line]:
    """The best candidate of a search that found no fix, and the checks that it still fails."""
    node = wording.best_node(task)
    if node is None:
        return
    root = task.nodes[0]
    text = f"Closest: {_name(node, _try_names(task))}, {_score(node)}"
    if node.reward < root.reward and node.checks:
        node, text = root, f"Closest: the starting code, {_score(root)}; every candidate did worse"
    elif node.reward <= root.reward:
        text += ", no better than the starting code"
    yield from first(_MESSAGE_LINES, prose(text, 2, hang=2))
    if task.verdict is Verdict.UNSOLVED:  # a partial patch is shown whole, further down
        yield from first(_CLOSEST_LINES, changed_lines(node.diff, indent=4))
    failing = [check for check in node.checks if not check.passed]
    if failing:
        checks = count(len(node.checks), "check")
        yield Line(f"  It still fails {len(failing):,} of {checks}:", "bold")
    for check in failing[:_LISTED]:
        yield from prose(_short(f"- {wording.check_name(check)}"), 4, hang=2)
        for line in redact(check.message).splitlines()[:_MESSAGE_LINES]:
            yield from prose(_short(line), 6, hang=2, style="light")
    yield from _more(len(failing) - _LISTED)


def _try_names(task: TaskResult) -> dict[int, str]:
    tries = [node for node in task.nodes if node.origin == Origin.MODEL and node.parent is not None]
    return {node.id: f"try {number}" for number, node in enumerate(tries, 1)}


def _name(node: NodeResult, tries: dict[int, str]) -> str:
    if node.origin == Origin.EDIT:
        return "small edit"
    return tries.get(node.id, "your hook's proposal")


def _score(node: NodeResult) -> str:
    note = f" ({node.note})" if node.note else ""
    return f"reward {wording.reward(node.reward)}{note}"


def _short(text: str, most: int = 3 * _LINE) -> str:
    words = re.sub(r"\s*\n\s*", " ", redact(text)).strip()
    return words if len(words) <= most else f"{words[: most - 4]} ..."
