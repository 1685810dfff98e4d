"""Smaller versions of a patch, to find the parts of it that the tests do not need."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.coherence import PatchedFile, PatchedFiles, is_coherent, words_in
from pytest_lats.patch.files import LineEdit, SourceFile, changes, check_compiles
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.touched import span


@dataclass(frozen=True)
class _Undo:
    """An edit of a patched file that takes back a part of the patch."""

    path: str
    edit: LineEdit

    @property
    def size(self) -> int:
        return self.edit.end - self.edit.start + len(self.edit.lines)


def smaller(
    before: Files, patch: Patch, check: Callable[[], None] = lambda: None
) -> Iterator[Patch]:
    """The patch less one file, then less a definition or a hunk, then less a line; largest first.

    Each variant has fewer changed lines, none is empty, and each holds together (``is_coherent``).
    ``check`` is called before each is weighed, so that it can end a long search.
    """
    whole = {
        path: PatchedFile(
            SourceFile(path, before.get(path, b"")), SourceFile(path, data), path in before
        )
        for path, data in patch.against(before).files.items()
    }
    size = sum(change.size for change in whole.values())
    seen = set()
    for variant in _variants(whole):
        check()
        if not variant:
            continue
        files = {path: change.new.data for path, change in variant.items()}
        if frozenset(files.items()) in seen:
            continue
        seen.add(frozenset(files.items()))
        if sum(change.size for change in variant.values()) < size and is_coherent(whole, variant):
            yield Patch(files)


def _variants(whole: PatchedFiles) -> Iterator[PatchedFiles | None]:
    for dropped in sorted(whole, key=lambda path: whole[path].size, reverse=True):
        yield {path: change for path, change in whole.items() if path != dropped}
    hunks = [undo for change in whole.values() for undo in _hunks(change)]
    named = [undo for change in whole.values() for undo in _definitions(change)]
    options = [*_linked(whole, named, hunks), *([undo] for _, undo in named)]
    options += [[undo] for undo in hunks if not _is_within_a_whole(whole[undo.path], undo.edit)]
    options.sort(key=lambda undos: sum(undo.size for undo in undos), reverse=True)
    yield from (_undone(whole, undos) for undos in options)
    lines = [undo for hunk in hunks for undo in _single_lines(whole[hunk.path], hunk)]
    lines.sort(key=lambda undo: undo.size, reverse=True)
    yield from (_undone(whole, [undo]) for undo in lines)


def _hunks(change: PatchedFile) -> list[_Undo]:
    try:
        old, new = change.old.lines, change.new.lines
    except LatsError:
        return []  # A file that is no text goes whole or not at all.
    return [_Undo(change.new.path, LineEdit(c, d, old[a:b])) for a, b, c, d in changes(old, new)]


def _definitions(change: PatchedFile) -> Iterator[tuple[str, _Undo]]:
    """For each changed name, the edit that puts all of it back, which no hunk may line up with."""
    for name in change.names:
        if now := span(change.new, name):
            start, end = now[0] - 1, now[1]
            if was := span(change.old, name):
                edit = LineEdit(start, end, change.old.lines[was[0] - 1 : was[1]])
            else:
                edit = _removal(change, start, end)
            yield name, _Undo(change.new.path, edit)


def _removal(change: PatchedFile, start: int, end: int) -> LineEdit:
    """The removal of something new, with its comments and the blank lines that came with it."""
    lines, old = change.new.lines, set(change.old.lines)
    while start and lines[start - 1].lstrip().startswith("#") and lines[start - 1] not in old:
        start -= 1
    above, below = start, end
    while above and not lines[above - 1].strip():
        above -= 1
    while below < len(lines) and not lines[below].strip():
        below += 1
    if below == len(lines) or (above and start - above <= below - end):
        return LineEdit(above, end, [])
    return LineEdit(start, below, [])


def _linked(
    whole: PatchedFiles, named: Sequence[tuple[str, _Undo]], hunks: Sequence[_Undo]
) -> Iterator[list[_Undo]]:
    """Parts that can go only together, such as a new helper and the changes that use it."""
    users = defaultdict(list)
    unnamed = [("", undo) for undo in hunks if not whole[undo.path].names_at(undo.edit)]
    parts = [*named, *unnamed]
    for index, (_, undo) in enumerate(parts):
        old, new = undo.edit.lines, whole[undo.path].new.lines[undo.edit.start : undo.edit.end]
        for word in words_in({*old} ^ {*new}):
            users[word].append(index)
    for first in range(len(named)):
        group = [first]
        for index in group:
            name = parts[index][0].rpartition(".")[2]
            group += [user for user in users.get(name, []) if user not in group]
        if len(group) > 1:
            yield [parts[index][1] for index in group]


def _is_within_a_whole(change: PatchedFile, edit: LineEdit) -> bool:
    return any(change.is_whole(name) for name in change.names_at(edit))


def _single_lines(change: PatchedFile, hunk: _Undo) -> Iterator[_Undo]:
    """Ways to undo one line of code: change it back, drop an added one, or restore one."""
    start, old = hunk.edit.start, hunk.edit.lines
    new = change.new.lines[start : hunk.edit.end]
    edits = []
    for index, line in enumerate(new):
        at = start + index
        if not words_in([line]) or _is_within_a_whole(change, LineEdit(at, at + 1, [])):
            continue
        if len(old) == len(new):
            edits.append(LineEdit(at, at + 1, [old[index]]))
        nearby = old[max(index - 20, 0) : index + 20]
        edits += [LineEdit(at, at + 1, [was]) for was in difflib.get_close_matches(line, nearby, 1)]
        if len(new) > len(old):
            edits.append(LineEdit(at, at + 1, []))
    for index, line in enumerate(old):
        if words_in([line]) and len(old) > len(new):
            places = {min(index, len(new)), max(len(new) - len(old) + index + 1, 0)}
            edits += [LineEdit(start + at, start + at, [line]) for at in sorted(places)]
    return (_Undo(hunk.path, edit) for edit in edits)


def _undone(whole: PatchedFiles, undos: Sequence[_Undo]) -> PatchedFiles | None:
    """None if a file would not compile."""
    variant = dict(whole)
    for path in {undo.path for undo in undos}:
        change, edits = whole[path], list[LineEdit]()
        own = (undo.edit for undo in undos if undo.path == path)
        for edit in sorted(own, key=lambda edit: (edit.start, -edit.end)):
            if not edits or edit.start >= edits[-1].end:
                edits.append(edit)
            elif edit.end > edits[-1].end:  # Two removals may claim the same blank lines.
                edits.append(LineEdit(edits[-1].end, edit.end, edit.lines))
        try:
            text = change.new.edited(edits).text
            if change.new.is_python:
                check_compiles(text)
            # Restored lines get their own bytes back.
            file = (change.old if change.old.data else change.new).with_text(text)
        except (SyntaxError, Rejected):
            return None
        variant[path] = PatchedFile(change.old, file, change.existed)
        if file.data == change.old.data:
            del variant[path]
    return variant
