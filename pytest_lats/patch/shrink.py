"""Smaller versions of a change, to find the parts of it that the tests do not need."""

import difflib
from collections.abc import Iterator

from pytest_lats.patch.files import SourceFile, changes, check_compiles

_Edit = tuple[int, int, list[str]]


def smaller(before: SourceFile, after: SourceFile) -> Iterator[SourceFile]:
    """``after`` with one hunk put back, largest first, and then with one line of a hunk put back.

    Each variant compiles and has fewer changed lines than ``after``. None is ``before`` itself.
    """
    old, new = before.lines, after.lines
    hunks = sorted(changes(old, new), key=_size, reverse=True)
    whole = [(c, d, old[a:b]) for a, b, c, d in hunks]
    single = (edit for a, b, c, d in hunks for edit in _single_lines(old[a:b], new[c:d], c))
    seen = {before.text, after.text}
    for start, end, lines in [*whole, *sorted(single, key=_saving, reverse=True)]:
        rows = [*new[:start], *lines, *new[end:]]
        text = "".join([*(row.removesuffix("\n") + "\n" for row in rows[:-1]), *rows[-1:]])
        if text in seen:
            continue
        seen.add(text)
        try:
            check_compiles(text)
        except SyntaxError:
            continue
        variant = before.with_text(text)
        if sum(map(_size, changes(old, variant.lines))) < sum(map(_size, hunks)):
            yield variant


def _size(hunk: tuple[int, int, int, int]) -> int:
    return hunk[1] - hunk[0] + hunk[3] - hunk[2]


def _saving(edit: _Edit) -> int:
    return edit[1] - edit[0] + len(edit[2])


def _single_lines(old: list[str], new: list[str], start: int) -> Iterator[_Edit]:
    """Ways to undo one line: change it back, drop an added one, or restore a removed one."""
    for index, line in enumerate(new):
        if line.strip():
            same_place = old[index : index + 1] if len(old) == len(new) else []
            for was in same_place + difflib.get_close_matches(line, old, n=1):
                yield start + index, start + index + 1, [was]
            if len(new) > len(old):
                yield start + index, start + index + 1, []
    for index, line in enumerate(old):
        if line.strip() and len(old) > len(new):
            for place in sorted({min(index, len(new)), max(len(new) - len(old) + index + 1, 0)}):
                yield start + place, start + place, [line]
