"""The step from one candidate to the next, from their diffs against the starting code.

A report holds no files. So the starting code is pieced together from the old lines of both diffs,
each diff is applied to that, and the two results are compared.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_lats.patch.diff import hunks
from pytest_lats.patch.unified import DamagedDiff, FileDiff, Hunk, LineKind, read_diff

_UNSEEN = "\0"  # starts the stand-in for a line that neither diff shows


def step(parent: str, child: str) -> str:
    """A diff to read, not to apply. It is empty where the two do not start from the same code."""
    try:
        before, after = _by_name(parent), _by_name(child)
    except DamagedDiff:  # a secret was masked across its lines
        return ""
    files = []
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name, ()), after.get(name, ())
        start = _starting_lines([*old, *new])
        if start is None:
            return ""
        found = tuple(map(_seen, hunks(_applied(start, old), _applied(start, new))))
        if found:
            files.append(FileDiff(f"a/{name}", f"b/{name}", found))
    return "".join(map(str, files))


def _by_name(diff: str) -> dict[str, tuple[Hunk, ...]]:
    return {file.new_path or file.old_path: file.hunks for file in read_diff(diff)}


def _starting_lines(shown: Sequence[Hunk]) -> list[str] | None:
    """The file as far as the hunks show it, or None where they disagree."""
    known: dict[int, str] = {}
    for hunk in shown:
        for number, line in enumerate(hunk.old, hunk.old_start):
            if known.get(number, line) != line:
                return None
            known[number] = line
    length = max(known, default=-1) + 1
    return [known.get(number, f"{_UNSEEN}{number}\n") for number in range(length)]


def _applied(start: Sequence[str], changes: Sequence[Hunk]) -> list[str]:
    lines = list(start)
    for hunk in reversed(changes):
        lines[hunk.old_start : hunk.old_start + len(hunk.old)] = hunk.new
    return lines


def _seen(hunk: Hunk) -> Hunk:
    """Among repeated lines, a change can slide until its context leaves what the diffs show."""
    lines: list[tuple[LineKind, str]] = []
    for kind, text in hunk.lines:
        lines.append((kind, "...\n" if text.startswith(_UNSEEN) else text))
    return replace(hunk, lines=tuple(lines))
