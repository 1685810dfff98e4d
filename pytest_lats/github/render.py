"""What a proposal says, in Markdown."""

import base64
import hashlib
from collections.abc import Callable, Sequence

from pytest_lats.github.reading import Proposal
from pytest_lats.github.text import clipped, code, fence, opening, plural, prose, visible
from pytest_lats.redact import redact
from pytest_lats.result import Result, TaskResult, Verdict

COMMENT_LIMIT = 65_536
SUMMARY_LIMIT = 2**20
_MEANINGS = {
    Verdict.SOLVED: "These tests pass in a fresh pytest, and nothing that passed before fails.",
    Verdict.PLAUSIBLE: "It has no test of yours, only examples and generated asserts: read it.",
}


def digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def marker(proposal: Proposal) -> str:
    """The first line of all that is posted. Each project in a repository has its own."""
    return f"<!-- pytest-lats {digest(proposal.prefix)} -->\n"


def title(proposal: Proposal) -> str:
    """Holds no text from the report, as a title or a commit can close an issue by naming it."""
    solved = [task for task in proposal.fixed if task.verdict is Verdict.SOLVED]
    if all(task.kind == "suite" for task in proposal.fixed):
        return "Add generated tests"
    if tests := {test for task in solved for test in task.tests}:
        return f"Fix {plural(len(tests), 'failing test')}"
    return f"Fill in {plural(sum(len(task.targets) for task in proposal.fixed), 'function')}"


def description(proposal: Proposal, *notes: str) -> str:
    """What is fixed, on what evidence and at what cost: under 32,000 bytes before ``notes``."""
    result = proposal.result
    if proposal.changes:
        parts = [f"### pytest-lats: {title(proposal)}", *_within(proposal.fixed, _fixed, 20_000)]
    else:
        parts = ["### pytest-lats has no fix to propose"]
        if proposal.fixed:
            parts.append("The report holds no diff.")
        elif not result.tasks and not result.error:
            parts.append("There was nothing to fix.")
    if proposal.unfixed:
        parts += ["**Not fixed**", "\n".join(_within(proposal.unfixed, _unfixed, 6000))]
    if result.error:
        parts.append(f"The run ended early: {prose(result.error)}")
    parts += [note for note in map(prose, result.notes[:5]) if len(note.encode()) < 600]
    return "\n\n".join([*parts, _cost(result), *filter(None, notes)])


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
    if visible(patch) == patch:
        # No line of a checked diff can equal the word that ends the here-document.
        return intro + fence(f"git apply <<'PATCH'\n{patch}PATCH\n", "diff")
    # Copying from a page would lose carriage returns and bytes that are not UTF-8.
    encoded = base64.encodebytes(patch.encode(errors="surrogateescape")).decode()
    command = fence(f"base64 -d <<'END_PATCH' | git apply\n{encoded}END_PATCH\n", "sh")
    readable = fence(visible(patch.replace("\r\n", "\n")), "diff")
    return f"{readable}\n\n{intro}{command}"


def _fixed(task: TaskResult) -> str:
    lines = [f"{_names(task.targets, 3)} is **{task.verdict}**. {prose(task.reason)}", ""]
    if task.tests:
        lines.append(f"- Fixes {_names(task.tests, 8)}")
    evidence = [prose(sentence) for sentence in task.evidence[:6]]
    if not evidence or task.verdict is Verdict.PLAUSIBLE:
        evidence.append(_MEANINGS[task.verdict])
    return "\n".join([*lines, *(f"- {sentence}" for sentence in evidence)])


def _unfixed(task: TaskResult) -> str:
    return f"- {_names(task.targets or task.tests, 3)} is {task.verdict}. {prose(task.reason)}"


def _names(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(map(code, names[:most])) or "A task") + more


def _within(
    tasks: Sequence[TaskResult], describe: Callable[[TaskResult], str], size: int
) -> list[str]:
    kept: list[str] = []
    for block in map(describe, tasks):
        size -= len(block.encode()) + 2
        if size < 0:
            return [*kept, f"\nThe report has {plural(len(tasks) - len(kept), 'more task')}."]
        kept.append(block)
    return kept


def _cost(result: Result) -> str:
    usage = result.usage
    if usage.cost:
        dollars = f"${usage.cost:,.4f}" if usage.cost >= 0.0001 else "under $0.0001"
    else:
        dollars = "$0" if usage.cost == 0 or not usage.tokens else "price unknown"
    spent = f"{plural(usage.requests, 'request')}, {plural(usage.tokens, 'token')}, {dollars}"
    return f"Model: {code(result.model)}. Cost: {spent}."
