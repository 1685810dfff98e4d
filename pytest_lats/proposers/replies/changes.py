"""Applying a block or a diff, at the one place where the file has its old lines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, changes
from pytest_lats.patch.unified import Hunk, read_diff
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
    """Where the file has an edit's old lines, and how their indentation differs."""

    start: int
    theirs: str = ""  # an indentation in the reply
    ours: str = ""  # and what the file has in its stead
    units: tuple[str, str] = ("", "")  # likewise for each level, between tabs and spaces


def apply_block(draft: Draft, block: Change) -> None:
    """Raises Rejected unless the block is well formed, and fits in just one place."""
    readings = _readings(block.lines)
    path = block.path or path_in(block.lines[0], draft.files)
    old, new = readings[-1]
    if not "".join(old).strip():
        file = draft.new_file(path)
        draft.write(file.edited([LineEdit(0, 0, new)], last_newline=True))
        return
    file = _destination(draft, path, [old])
    old, new = next((each for each in readings if places_of(file, each[0])), readings[-1])
    draft.write(file.edited(_edits(file, places_of(file, old), old, new)))


def apply_diff(draft: Draft, diff: Change) -> None:
    """Raises Rejected unless each hunk fits in just one place."""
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
    """A block's old and new lines, for each line that may be its divider.

    A heading's underline looks like one too. The reading with the most old lines comes first.
    """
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
            return any(places_of(draft[path], old) for old in olds)
        except LatsError:
            return False

    return draft.old_file(path or draft.only_file(fits) or draft.likeliest())


def _with_hunks(file: SourceFile, hunks: Sequence[Hunk]) -> SourceFile:
    """Each hunk is applied in turn like a block. Its line number only settles a tie."""
    length = len(file.lines)
    for hunk in hunks:
        if hunk.old == hunk.new:
            continue
        if not hunk.old and file.lines:
            raise Rejected(
                f"This hunk has no context, so it has no place in {file.path}:\n{_quoted(hunk.new)}"
                "Give it a few unchanged lines on each side."
            )
        places = places_of(file, hunk.old) if hunk.old else [_Place(0)]
        stated = hunk.old_start + len(file.lines) - length
        places = [place for place in places if place.start == stated] or places
        # Only a diff can add or remove the newline that ends a file.
        last_newline = None
        is_marked = not all(text.endswith("\n") for _, text in hunk.lines)
        if is_marked and places and places[0].start + len(hunk.old) == len(file.lines):
            last_newline = not hunk.new or hunk.new[-1].endswith("\n")
        file = file.edited(_edits(file, places, hunk.old, hunk.new), last_newline)
    return file


def places_of(file: SourceFile, old: Sequence[str]) -> list[_Place]:
    """Where the file has these lines: exactly, or else but for trailing space, or else shifted."""
    # A diff may show the file's byte-order mark, which its lines do not have.
    wanted = [old[0].removeprefix("\ufeff"), *old[1:]]
    for strip in (_without_end, str.rstrip):
        if starts := _starts(file.lines, wanted, strip):
            return [_Place(start) for start in starts]
    shifts = (_shift(file.lines, start, wanted) for start in _starts(file.lines, wanted, str.strip))
    return [place for place in shifts if place]


def _without_end(line: str) -> str:
    return line.removesuffix("\n")


def _starts(lines: Sequence[str], wanted: Sequence[str], strip: Callable[[str], str]) -> list[int]:
    rows, part = list(map(strip, lines)), list(map(strip, wanted))
    firsts = (at for at, row in enumerate(rows) if row == part[0])
    return [at for at in firsts if rows[at : at + len(part)] == part]


def _shift(lines: Sequence[str], start: int, wanted: Sequence[str]) -> _Place | None:
    """The place, if one change of indentation turns every wanted line into the file's."""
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
    file: SourceFile, places: Sequence[_Place], old: Sequence[str], new: Sequence[str]
) -> list[LineEdit]:
    """The lines that differ, at the one place. Those that only give context stay the file's."""
    if not places:
        raise _missing(file, old)
    if len(places) > 1:
        raise _ambiguous(file, places, old)
    place, runs = places[0], changes(old, new)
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
