"""Applying a block or a diff, at the one place where the file has its old lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, changes
from pytest_lats.patch.unified import Hunk, LineKind, read_diff
from pytest_lats.proposers.replies.draft import Draft
from pytest_lats.proposers.replies.markdown import REPLACE, SEARCH, Change
from pytest_lats.proposers.replies.paths import normal, path_in

_DIVIDER = re.compile(r"[ \t]*={4,9}\s*$")
_UNSUPPORTED = re.compile(r"^(?:copy from|old mode|GIT binary patch|Binary files).*", re.M)
_MOST_DIVIDERS = 10  # Each costs a search of the file, and few blocks quote even one heading.
_QUOTED_LINES = 12  # enough for the model to know which edit is meant


class NoMatch(Rejected):
    """The file does not have an edit's old lines."""


@dataclass(frozen=True)
class _Place:
    start: int
    theirs: str = ""  # an indentation in the reply
    ours: str = ""  # and what the file has in its stead
    units: tuple[str, str] = ("", "")  # likewise for each level, between tabs and spaces


def apply_change(draft: Draft, change: Change) -> None:
    """Raises Rejected unless it is well formed, and each part of it fits in just one place."""
    (_apply_block if change.is_block else _apply_diff)(draft, change)


def is_made_already(draft: Draft, change: Change) -> bool:
    """Whether the reply's earlier edits hold all that this one would do to the files as shown."""
    alone = draft.afresh()
    before = draft.afresh()
    try:
        apply_change(alone, change)
    except Rejected:
        return False
    return all(
        path in draft.written
        and _differences(before[path], alone[path]) <= _differences(before[path], draft[path])
        for path in alone.written
    )


def _differences(old: SourceFile, new: SourceFile) -> set[tuple[int, int, str]]:
    """Each run of old lines that changes, with the text that takes its place."""
    runs = changes(old.lines, new.lines)
    return {(start, end, "".join(new.lines[first:last])) for start, end, first, last in runs}


def _apply_block(draft: Draft, block: Change) -> None:
    readings = _readings(block.lines)
    path = block.path or path_in(block.lines[0], draft.files)
    search, replacement = readings[-1]
    if not "".join(search).strip():
        file = draft.new_file(path)
        draft.write(file.edited([LineEdit(0, 0, replacement)], last_newline=True))
        return
    file = _destination(draft, path, [old for old, _ in readings])
    for old, new in readings:
        places = _places(file, old)
        if len(places) > 1:
            raise _ambiguous(file, places, old)
        if places:
            draft.write(file.edited(_edits(places[0], changes(old, new), new)))
            return
    raise _missing(file, search)


def _apply_diff(draft: Draft, diff: Change) -> None:
    text = "".join(diff.lines)
    if found := _UNSUPPORTED.search(text):
        raise Rejected(f"`{found[0][:120]}` cannot be applied. Send only changes to text.")
    for each in read_diff(text, loose=True):
        old, new = (_path(name, draft) for name in (each.old_name, each.new_name))
        if each.new_name is None:
            draft.delete(old)
            continue
        if old != new and old in draft.files:
            if "\nrename to " not in text:  # It may be `diff -u m.py m_new.py`.
                raise Rejected(f"The diff names two files. To rename, send `MOVE: {old} {new}`.")
            draft.move(old, new)
        olds = [hunk.old for hunk in each.hunks if hunk.old]
        path = new or diff.path
        if each.old_name is None or not (olds or path in draft.files):
            file = draft.new_file(path)
        else:
            file = _destination(draft, path, olds)
        draft.write(_with_hunks(file, each.hunks))


def _path(name: str | None, draft: Draft) -> str:
    """The path in a diff's header. Unless a tab ends it, a date or a remark may follow it."""
    if not name or not name.strip():
        return ""
    name = normal(name if name[2:] in draft.files or name in draft.files else name.split()[0])
    is_side = name[:2] in ("a/", "b/") and (name[2:] in draft.files or name not in draft.files)
    return name[2:] if is_side else name


def _readings(block: Sequence[str]) -> list[tuple[Sequence[str], Sequence[str]]]:
    """A block's old and new lines. A heading's underline looks like the divider, so there may be
    several readings. The one with the most old lines comes first."""
    margin, body = layout.indent_of(block[0]), list(block[1:-1])
    if all(line.startswith(margin) or not line.strip() for line in body):
        body = [line.removeprefix(margin) for line in body]
    dividers = [at for at, line in enumerate(body) if _DIVIDER.match(line)]
    dividers = [at for at in dividers if body[at].rstrip() == "======="] or dividers
    if not (SEARCH.match(block[0]) and REPLACE.match(block[-1]) and dividers):
        raise Rejected(
            f"This block lacks a marker:\n{_quoted(block)}A block is a path, `<<<<<<< SEARCH`, the "
            "old lines, `=======`, the new lines and `>>>>>>> REPLACE`, each on lines of its own."
        )
    return [(body[:at], body[at + 1 :]) for at in reversed(dividers[:_MOST_DIVIDERS])]


def _destination(draft: Draft, path: str, olds: Sequence[Sequence[str]]) -> SourceFile:
    """The file at ``path``. With no path, the one file that has any of these old lines."""

    def fits(path: str) -> bool:
        try:
            return any(_places(draft[path], old) for old in olds)
        except LatsError:
            return False

    path = path or draft.only_file(fits) or draft.likeliest()
    return draft.old_file(path)


def _with_hunks(file: SourceFile, hunks: Sequence[Hunk]) -> SourceFile:
    edits: list[LineEdit] = []
    last_newline, done = None, 0
    for hunk in hunks:
        if hunk.old == hunk.new:
            continue
        place = _place_of(file, hunk, done)
        done = place.start + len(hunk.old)
        for edit in _edits(place, list(_signed_runs(hunk)), hunk.new):
            if any(edit.start < other.end and other.start < edit.end for other in edits):
                raise Rejected(f"Two hunks change these lines. Send one:\n{_quoted(hunk.old)}")
            edits.append(edit)
        is_marked = not all(text.endswith("\n") for _, text in hunk.lines)
        if is_marked and done == len(file.lines):
            last_newline = not hunk.new or hunk.new[-1].endswith("\n")
    return file.edited(edits, last_newline)


def _place_of(file: SourceFile, hunk: Hunk, done: int) -> _Place:
    if not hunk.old:
        if not file.lines:
            return _Place(0)
        raise Rejected(
            f"This hunk has no context, so it has no place in {file.path}:\n{_quoted(hunk.new)}"
            "Give it a few unchanged lines on each side."
        )
    places = _places(file, hunk.old)
    if not places:
        raise _missing(file, hunk.old)
    # Where the context is not enough, the header may be: by its exact line, or by its heading.
    headings = [at for at, line in enumerate(file.lines) if hunk.heading and hunk.heading in line]
    for chosen in (
        places,
        [place for place in places if place.start == hunk.old_start],
        [place for place in places if len(headings) == 1 and place.start >= headings[0]],
        [place for place in places if place.start >= done],
    ):
        if len(chosen) == 1:
            return chosen[0]
    raise _ambiguous(file, places, hunk.old)


def _signed_runs(hunk: Hunk) -> Iterator[tuple[int, int, int, int]]:
    """What ``changes`` would give for a hunk's old and new lines, but as its signs say."""
    old = new = 0
    for is_same, group in groupby(hunk.lines, lambda line: line[0] == LineKind.SAME):
        kinds = [kind for kind, _ in group]
        old_end = old + len(kinds) - kinds.count(LineKind.ADD)
        new_end = new + len(kinds) - kinds.count(LineKind.DROP)
        if not is_same:
            yield old, old_end, new, new_end
        old, new = old_end, new_end


def _places(file: SourceFile, old: Sequence[str]) -> list[_Place]:
    """Where the file has these lines: exactly, or else but for trailing space, or else shifted."""
    if not old:
        return []
    wanted = [line.removesuffix("\n") for line in old]
    for strip in (_without_end, str.rstrip):
        if starts := _starts(file.lines, wanted, strip):
            return [_Place(start) for start in starts]
    shifts = (_shift(file.lines, start, wanted) for start in _starts(file.lines, wanted, str.strip))
    return [place for place in shifts if place]


def _without_end(line: str) -> str:
    return line.removesuffix("\n")


def _starts(lines: Sequence[str], wanted: Sequence[str], strip: Callable[[str], str]) -> list[int]:
    text = "".join(f"\n{strip(line)}" for line in lines) + "\n"
    needle = "".join(f"\n{strip(line)}" for line in wanted).replace("\n\ufeff", "\n", 1) + "\n"
    starts, row, counted = [], 0, 0
    position = text.find(needle)
    while position >= 0:
        row += text.count("\n", counted, position)
        starts.append(row)
        counted, position = position, text.find(needle, position + 1)
    return starts


def _shift(lines: Sequence[str], start: int, wanted: Sequence[str]) -> _Place | None:
    found = lines[start : start + len(wanted)]
    for units in (("", ""), (layout.SPACES, "\t"), ("\t", layout.SPACES)):
        pairs = [
            (layout.indent_of(theirs).replace(*units), layout.indent_of(ours))
            for theirs, ours in zip(wanted, found, strict=True)
            if theirs.strip()
        ]
        theirs, ours = min(pairs, key=lambda pair: len(pair[0]), default=("", ""))
        mixes = {*theirs} and {*ours} and {*theirs} != {*ours}
        if not mixes and all(a.removeprefix(theirs) == b.removeprefix(ours) for a, b in pairs):
            return _Place(start, theirs, ours, units)
    return None


def _edits(
    place: _Place, runs: Sequence[tuple[int, int, int, int]], new: Sequence[str]
) -> list[LineEdit]:
    rows = [_moved(line, place) for line in new]
    if place.start == 0 and rows:
        rows[0] = rows[0].removeprefix("\ufeff")
    return [LineEdit(place.start + a, place.start + b, rows[c:d]) for a, b, c, d in runs]


def _moved(line: str, place: _Place) -> str:
    if not line.strip():
        return line
    line = layout.indent_of(line).replace(*place.units) + line.lstrip(" \t")
    if line.startswith(place.theirs):
        return place.ours + line.removeprefix(place.theirs)
    # A new line that lies to the left of all the old ones.
    outdent = len(place.theirs) - len(layout.indent_of(line))
    return place.ours[: max(len(place.ours) - outdent, 0)] + line.lstrip(" \t")


def _quoted(lines: Sequence[str]) -> str:
    rows = [line.rstrip("\n")[:200] for line in lines]
    if len(rows) > _QUOTED_LINES:
        rows[_QUOTED_LINES - 3 : -2] = ["[...]"]
    return "".join(f"{row}\n" for row in rows)


def _missing(file: SourceFile, old: Sequence[str]) -> NoMatch:
    own = {line.strip() for line in file.lines}
    absent = next((line.strip() for line in old if line.strip() not in own), "")
    fault = "It has each line, but in another order or indentation, or with others between."
    if absent:
        fault = f"It has no line `{absent[:200]}`."
    return NoMatch(
        f"These lines are nowhere in {file.path}:\n{_quoted(old)}"
        f"{fault} Copy whole lines exactly as they are now."
    )


def _ambiguous(file: SourceFile, places: Sequence[_Place], old: Sequence[str]) -> Rejected:
    numbers = ", ".join(str(place.start + 1) for place in places[:5])
    return Rejected(
        f"These lines are in {len(places)} places in {file.path}, from lines {numbers}:\n"
        f"{_quoted(old)}Add lines around them until they are in only one."
    )
