"""Applying a block or a diff, at the one place where the file has its old lines."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, changes
from pytest_lats.patch.patch import Files
from pytest_lats.patch.unified import Hunk, LineKind
from pytest_lats.proposers.replies.changes import Block, Diff
from pytest_lats.proposers.replies.paths import Shown, listed

_QUOTED_LINES = 30


class NoMatch(Rejected):
    """The file does not have an edit's old lines."""


@dataclass(frozen=True)
class _Place:
    start: int
    theirs: str = ""  # an indentation in the reply
    ours: str = ""  # and what the file has in its stead
    units: tuple[str, str] = ("", "")  # likewise for each level, between tabs and spaces


def with_changes(found: Sequence[Block | Diff], shown: Shown, start: Files) -> dict[str, bytes]:
    """The files after each change in turn. Raises Rejected unless each fits in just one place."""
    edited: dict[str, bytes] = {}
    now = ChainMap(edited, dict(shown.files))
    path, done = "", set[Block | Diff]()
    for change in found:
        try:
            path = shown.checked(_destination(change, path, shown, now))
            if not _creates(change) and path not in now:
                raise Rejected(
                    f"{path} does not exist. Correct the path, or create the file whole."
                )
            file = SourceFile(path, now.get(path, b""))
            says_new = change.creates if isinstance(change, Diff) else _creates(change)
            if says_new and file.data.strip():
                if path in start:
                    raise Rejected(f"{path} exists already. Quote the lines that are to change.")
                file = SourceFile(path, b"")  # An earlier candidate's file may be written anew.
            edited[path] = _changed(file, change).data
        except NoMatch:
            if change not in done:  # A summary may repeat an edit.
                raise
        done.add(change)
    return edited


def _destination(change: Block | Diff, previous: str, shown: Shown, now: Files) -> str:
    """The path given for a change. With none, the one file where it fits, likely ones first."""
    if _creates(change):
        path = change.path or next(
            (each for each in shown.focus_paths[:1] if not now.get(each)), ""
        )
        if not path:
            raise Rejected("An edit with no old lines creates a file. Put its path above it.")
        return path
    if change.path:
        return change.path if change.path in now else shown.completed(change.path)
    likely = [[shown.completed(change.mention)], [previous], shown.focus_paths]
    for paths in (*likely, list(now)):
        fitting = [path for path in paths if path in now and _fits(change, path, now[path])]
        editable = [path for path in fitting if shown.may_edit(path)]
        if len(editable) > 1:
            raise Rejected(f"An edit with no path fits {listed(editable)}. Put its path above it.")
        if editable or (fitting and paths not in likely):
            return (editable or fitting)[0]
    for path in (path for paths in likely for path in paths):
        if path in now and shown.may_edit(path):
            return path  # where the refusal will quote it
    raise Rejected("An edit names no file and fits none. Put its path on the line above it.")


def _fits(change: Block | Diff, path: str, data: bytes) -> bool:
    try:
        file = SourceFile(path, data)
        if isinstance(change, Diff):
            return all(_places(file, hunk.old) for hunk in change.hunks if hunk.old)
        return any(_places(file, old) for old, _ in _readings(change))
    except LatsError:
        return False


def _changed(file: SourceFile, change: Block | Diff) -> SourceFile:
    if isinstance(change, Block):
        return _with_block(file, change)
    return _with_hunks(file, change.hunks)


def _creates(change: Block | Diff) -> bool:
    """Whether a change writes a whole file, and so has no old lines."""
    if isinstance(change, Diff):
        return change.creates or (bool(change.hunks) and not any(h.old for h in change.hunks))
    return not "".join(change.lines[: change.dividers[0]]).strip()


def _with_block(file: SourceFile, block: Block) -> SourceFile:
    if _creates(block):
        content = block.lines[block.dividers[0] + 1 :]
        return file.edited([LineEdit(0, len(file.lines), content)], last_newline=True)
    subject = "The SEARCH text of this block"
    for old, new in _readings(block):
        places = _places(file, old)
        if len(places) > 1:
            raise _ambiguous(file, places, subject, str(block))
        if places:
            return file.edited(_edits(places[0], changes(old, new), new))
    raise _missing(file, block.lines[: block.dividers[0]], subject, str(block))


def _readings(block: Block) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """A block's old and new lines, as they are and then without the blank lines around the old."""
    # Of several lines that look like the divider, those that the file has belong to SEARCH.
    splits = [(block.lines[:at], block.lines[at + 1 :]) for at in reversed(block.dividers[:10])]
    yield from splits
    for old, new in splits:
        while old and not old[0].strip():
            old, new = old[1:], new[1:] if new and not new[0].strip() else new
        while old and not old[-1].strip():
            old, new = old[:-1], new[:-1] if new and not new[-1].strip() else new
        if (old, new) not in splits:
            yield old, new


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
                raise Rejected(f"This hunk changes lines that another one does:\n{_quoted(hunk)}")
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
            f"This hunk has no context, so it has no place in {file.path}:\n{_quoted(hunk)}"
            "Give it a few unchanged lines on each side."
        )
    places = _places(file, hunk.old)
    if not places:
        raise _missing(file, hunk.old, "The old text of this hunk", _quoted(hunk))
    # Where the context is not enough, a line number that is exactly right or a heading may be.
    headings = [at for at, line in enumerate(file.lines) if hunk.heading and hunk.heading in line]
    for chosen in (
        places,
        [place for place in places if place.start == hunk.old_start],
        [place for place in places if place.start >= headings[0]][:1] if len(headings) == 1 else [],
        [place for place in places if place.start >= done],
    ):
        if len(chosen) == 1:
            return chosen[0]
    raise _ambiguous(file, places, "The old text of this hunk", _quoted(hunk))


def _signed_runs(hunk: Hunk) -> Iterator[tuple[int, int, int, int]]:
    """What ``changes`` would give for a hunk's old and new lines, but as its signs say."""
    a = b = c = d = 0
    for kind, _ in [*hunk.lines, (LineKind.SAME, "")]:
        if kind == LineKind.DROP:
            b += 1
        elif kind == LineKind.ADD:
            d += 1
        else:
            if (a, c) != (b, d):
                yield a, b, c, d
            a, c = b, d = b + 1, d + 1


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


def _quoted(edit: Hunk | str) -> str:
    if isinstance(edit, Hunk):
        edit = str(edit).partition("\n")[2]
    lines = [line[:200] for line in edit.splitlines()]
    if len(lines) > _QUOTED_LINES:
        lines[_QUOTED_LINES - 5 : -4] = ["[...]"]
    return "".join(f"{line}\n" for line in lines)


def _missing(file: SourceFile, old: Sequence[str], subject: str, edit: str) -> NoMatch:
    own = {line.strip() for line in file.lines}
    absent = next((line.strip() for line in old if line.strip() not in own), "")
    if absent:
        fault = f"The file has no line `{absent[:200]}`."
    else:
        fault = (
            "The file has those lines, but in another order or indentation, or with others between."
        )
    return NoMatch(
        f"{subject} is nowhere in {file.path}:\n{_quoted(edit)}"
        f"{fault} Copy whole lines exactly as they are now."
    )


def _ambiguous(file: SourceFile, places: Sequence[_Place], subject: str, edit: str) -> Rejected:
    numbers = ", ".join(str(place.start + 1) for place in places[:5])
    return Rejected(
        f"{subject} is in {len(places)} places in {file.path}, from lines {numbers}:\n"
        f"{_quoted(edit)}Add lines around it until it is in only one."
    )
