"""What a proposal says, in Markdown.

GitHub refuses a comment that is too long, and a report may be of any size. So each list is given a
number of bytes by ``_within``, and what does not fit is counted. Those numbers add up to less than
a comment's limit, and are largest for what a reviewer most needs: the fixes and their warnings.
"""

import base64
import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from pytest_lats.github.proposal import Proposal
from pytest_lats.github.text import SENTENCE, clipped, code, fence, opening, prose
from pytest_lats.phrases import count, some
from pytest_lats.redact import redact
from pytest_lats.report import suites, wording
from pytest_lats.report.escaping import escaped
from pytest_lats.result import ChangedResult, Result, TaskKind, TaskResult, Verdict

# GitHub's limits.
COMMENT_LIMIT = 65_536
SUMMARY_LIMIT = 2**20
_T = TypeVar("_T")
_MEANINGS = {
    Verdict.SOLVED: "These tests pass in a fresh pytest, and nothing that passed before fails.",
    Verdict.PLAUSIBLE: "No test of yours confirms it: read it.",
}


def digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def marker(proposal: Proposal) -> str:
    """The first line of all that is posted. Each project in a repository has its own."""
    return f"<!-- pytest-lats {digest(proposal.prefix)} -->\n"


def title(proposal: Proposal) -> str:
    """Holds no text from the report, as a title or a commit can close an issue by naming it."""
    solved = [task for task in proposal.fixed if task.verdict is not Verdict.PLAUSIBLE]
    if all(task.kind == TaskKind.SUITE for task in proposal.fixed):
        return "Add generated tests"
    if tests := {test for task in solved for test in task.tests}:
        in_part = ", as part of the work" if any(task.unfinished for task in solved) else ""
        return f"Fix {count(len(tests), 'failing test')}{in_part}"
    return f"Fill in {count(sum(len(task.targets) for task in proposal.fixed), 'function')}"


def description(proposal: Proposal, *remarks: str) -> str:
    """What is fixed, on what evidence and at what cost: under 58,000 bytes before ``remarks``."""
    result = proposal.result
    if proposal.changes:
        parts = [f"### pytest-lats: {title(proposal)}"]
        # Where there is no room for every task, those with warnings are kept.
        fixed = sorted(proposal.fixed, key=lambda task: not task.warnings)
        parts += _within(fixed, _fixed, 26_000, "task")
    else:
        parts = ["### pytest-lats has no fix to propose"]
        if proposal.fixed:
            parts.append("The report holds no diff.")
        elif not result.tasks and not result.error:
            parts.append("There was nothing to fix.")
    rows = suites.table(result.tasks)
    if len(rows) > 1:
        parts.append(_table(rows))
    if proposal.unfixed:
        parts += ["**Not fixed**", "\n".join(_within(proposal.unfixed, _unfixed, 7000, "task"))]
    if left := wording.not_reached(result):
        names = _names([wording.task_name(task) for task in left], 10)
        parts.append(f"**Not reached:** {names}. {wording.cause_of_stop(left)}")
    cost = f"Model: {wording.spending(result, code)}."
    return "\n\n".join([*parts, *notes(result), cost, *remarks])


def dilemma(paths: Sequence[str]) -> str:
    """For a fix that undoes the pull request, which only its author can choose to do."""
    return (
        "**Either this pull request's change or the test is wrong.** The patch makes the tests "
        f"pass by undoing the change to {_names(paths, 3)}, so it is not offered in one click.\n\n"
        "- If the change is meant, update the test, or run "
        "`pytest --lats-fill --lats-update-tests` to have that done.\n"
        "- If the change is a mistake, apply the patch below."
    )


def notes(result: Result) -> list[str]:
    """The run's error and notes. Those that do not fit are counted."""
    error = [f"The run ended early: {prose(result.error)}"] if result.error else []
    return [*error, *_within(result.notes, _note, 8000, "note")]


def with_patch(head: str, proposal: Proposal, file: str, limit: int) -> str:
    """``head``, then the patch and its command, in ``limit`` bytes. ``file`` names its copy."""
    patch = proposal.patch
    why = "The patch is too long to show whole."
    if len(patch) <= limit and redact(patch) != patch:
        why = "The patch holds what looks like a secret, which is hidden here."
    elif len(patch) <= limit and len((whole := f"{head}\n\n{_command(patch)}").encode()) <= limit:
        return whole
    head += (
        f"\n\n{why} Download {code(file)} from this run's artifacts, and run "
        f"{code(f'git apply {file}')} from the repository's root.\n\n"
    )
    # A third of the room, as a run of backticks would need two fences as long as itself.
    size = min(limit - len(head.encode()) - 20, COMMENT_LIMIT) // 3
    start = clipped(opening(patch.replace("\r\n", "\n"), size), size)
    return head + fence(start[: start.rfind("\n") + 1], "diff")


def _command(patch: str) -> str:
    intro = "To apply it, run this from the repository's root:\n\n"
    if escaped(patch) == patch:
        # No line of a checked diff can equal the word that ends the here-document.
        return intro + fence(f"git apply <<'PATCH'\n{patch}PATCH\n", "diff")
    # Copying from a page would lose carriage returns and bytes that are not UTF-8.
    encoded = base64.encodebytes(patch.encode(errors="surrogateescape")).decode()
    command = fence(f"base64 -d <<'END_PATCH' | git apply\n{encoded}END_PATCH\n", "sh")
    readable = fence(escaped(patch.replace("\r\n", "\n")), "diff")
    return f"{readable}\n\n{intro}{command}"


def _fixed(task: TaskResult) -> str:
    """Under 24,000 bytes."""
    parts = [f"{_names(task.targets, 3)} is **{task.verdict}**. {prose(task.reason)}"]
    parts += _within(task.warnings, _warning, 6000, "warning")
    facts = [f"- Fixes {_names(task.tests, 8)}"] if task.tests else []
    facts += _within(task.evidence, _item, 3000, "finding")
    if task.unfinished:
        facts.append(f"- Still failing: {_names(task.unfinished, 8)}")
    elif not task.evidence or task.verdict is Verdict.PLAUSIBLE:
        facts.append(f"- {_MEANINGS[task.verdict]}")
    parts.append("\n".join(facts))
    if task.changed_results:
        changed = _within(task.changed_results, _changed, 2500, "changed result")
        parts += ["Results that change:", "\n".join(changed)]
    if task.suggested_tests:
        parts += ["Tests worth adding:", *_within(task.suggested_tests, _test, 1500, "test")]
    return "\n\n".join(parts)


def _unfixed(task: TaskResult) -> str:
    names = _names(task.targets or task.tests, 3)
    details = [
        *_within(task.warnings, lambda text: f"  - {_warning(text)}", 1500, "warning"),
        *_within(task.changed_results, lambda each: f"  {_changed(each)}", 1000, "changed result"),
    ]
    return "\n".join([f"- {names} is {task.verdict}. {prose(task.reason, SENTENCE)}", *details])


def _table(rows: Sequence[Sequence[str]]) -> str:
    def markdown(row: Sequence[str]) -> str:
        # A bar ends a cell even inside a code span.
        name = code(row[0].replace("|", "\N{BROKEN BAR}"))
        return f"| {' | '.join([name, *row[1:]])} |"

    head = [f"| {' | '.join(suites.COLUMNS)} |", "|---" * len(suites.COLUMNS) + "|"]
    return "\n".join([*head, *_within(rows, markdown, 4000, "module")])


def _warning(text: str) -> str:
    return f"**Warning:** {prose(text, SENTENCE)}"


def _note(text: str) -> str:
    return f"Note: {prose(text, SENTENCE)}"


def _item(text: str) -> str:
    return f"- {prose(text)}"


def _changed(result: ChangedResult) -> str:
    return f"- {code(result.call)}: before {code(result.before)}, after {code(result.after)}"


def _test(source: str) -> str:
    return fence(opening(source.replace("\r\n", "\n"), 1500).rstrip("\n") + "\n", "python")


def _names(names: Sequence[str], most: int) -> str:
    if not names:
        return "A task"
    return some(names, most, code)


def _within(items: Sequence[_T], describe: Callable[[_T], str], size: int, noun: str) -> list[str]:
    """As many of ``items`` as fit in ``size`` bytes, and a line that counts the rest."""
    kept: list[str] = []
    for block in map(describe, items):
        size -= len(block.encode()) + 2
        if size < 0:
            return [*kept, f"\nThe report has {count(len(items) - len(kept), f'more {noun}')}."]
        kept.append(block)
    return kept
