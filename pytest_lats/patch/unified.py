"""The unified diff format: its one reader, and its one writer.

A diff is text. Bytes that are not UTF-8 are held as by ``surrogateescape``.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_lats.compat import StrEnum
from pytest_lats.errors import LatsError
from pytest_lats.patch.files import split_lines

_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*)")
# A model may drop the space before a line of context, so a hunk ends only at a sentence.
_PROSE = re.compile(r"[*#\d. ]*[A-Z][a-z']*[,:*]*(?: (?!=)|$)")
_NO_NEWLINE = "\\ No newline at end of file\n"
_NEEDS_QUOTES = re.compile(r'["\\\0-\x1f]')
_ESCAPES = re.compile(r'(?:\\[0-3][0-7]{2}|\\[abfnrtv"\\])+')


class DamagedDiff(LatsError):
    """A hunk does not hold the lines that its header counts, or a header is missing."""


class LineKind(StrEnum):
    FILE = "file"  # `--- name` or `+++ name`
    HUNK = "hunk"
    ADD = "add"
    DROP = "drop"
    SAME = "same"
    NO_NEWLINE = "no-newline"
    OTHER = "other"  # outside any hunk: git's extended headers, or prose


_KINDS = {"+": LineKind.ADD, "-": LineKind.DROP, " ": LineKind.SAME, "\\": LineKind.NO_NEWLINE}
_SIGNS = {kind: sign for sign, kind in _KINDS.items()}


@dataclass(frozen=True)
class Hunk:
    """The starts count lines from 0. They are -1 where a loose header gives no numbers.

    Each line has its end, except the last of a file that has none.
    """

    old_start: int
    new_start: int
    lines: tuple[tuple[LineKind, str], ...]
    heading: str = ""  # what follows the second `@@`

    @property
    def old(self) -> list[str]:
        return [text for kind, text in self.lines if kind != LineKind.ADD]

    @property
    def new(self) -> list[str]:
        return [text for kind, text in self.lines if kind != LineKind.DROP]

    def __str__(self) -> str:
        old, new = _span(self.old_start, len(self.old)), _span(self.new_start, len(self.new))
        rows = [f"@@ -{old} +{new} @@\n"]
        for kind, text in self.lines:
            rows.append(_SIGNS[kind] + text)
            if not text.endswith("\n"):
                rows.append("\n" + _NO_NEWLINE)
        return "".join(rows)


@dataclass(frozen=True)
class FileDiff:
    """The names are unquoted and keep their ``a/`` or ``b/``. None stands for ``/dev/null``.

    ``str`` gives the diff in its plain form, in which git can find nothing but these hunks. Only
    a move, and the deletion of an empty file, cannot be said without git's own header.
    """

    old_name: str | None
    new_name: str | None
    hunks: tuple[Hunk, ...]

    @property
    def old_path(self) -> str:
        return (self.old_name or "").partition("/")[2]

    @property
    def new_path(self) -> str:
        return (self.new_name or "").partition("/")[2]

    @property
    def is_move(self) -> bool:
        return bool(self.old_path and self.new_path) and self.old_path != self.new_path

    def __str__(self) -> str:
        text = ""
        if self.is_move or not self.hunks:
            new_name = self.new_name or f"b/{self.old_path}"
            text = f"diff --git {_escaped(self.old_name or '')} {_escaped(new_name)}\n"
        if self.is_move:
            text += f"rename from {_escaped(self.old_path)}\nrename to {_escaped(self.new_path)}\n"
        elif not self.hunks:
            text += "deleted file mode 100644\n"
        if self.hunks:
            text += f"--- {_quoted(self.old_name)}\n+++ {_quoted(self.new_name)}\n"
        return text + "".join(map(str, self.hunks))


def read_diff(text: str, *, loose: bool = False) -> list[FileDiff]:
    """The files of a diff. Raises DamagedDiff.

    A ``loose`` diff is a model's: its counts may be wrong, and a missing name is empty.
    """
    names: list[str | None] = []
    files: list[FileDiff] = []
    announced: list[FileDiff] = []  # by git's header, which needs no names and no hunk after it
    git_name, sides = "", ("a/", "b/")
    for kind, header, body in _sections(split_lines(text), loose):
        if kind == LineKind.HUNK:
            if not loose and not (files and _is_counted(header, body)):
                raise DamagedDiff("The patch is damaged; search again.")
            last = files.pop() if files else FileDiff("", "", ())
            files.append(replace(last, hunks=(*last.hunks, _hunk(header, body))))
        elif kind == LineKind.FILE:
            names.append(_unquoted(header[4:]))
        elif header.startswith("diff --git "):
            git_name = header[11:]  # The same name twice, unless the file is moved.
            sides = ("a/", "b/") if re.search(r' "?b/', git_name) else ("", "")
        elif header.startswith(("new file mode", "deleted file mode")) and git_name:
            half = len(git_name) // 2
            old, new = _unquoted(git_name[: half - 1]), _unquoted(git_name[half:])
            names = [None, new] if header.startswith("new") else [old, None]
        elif header.startswith("rename from "):
            names = [f"{sides[0]}{_unquoted(header[12:])}"]
        elif header.startswith("rename to "):
            names.append(f"{sides[1]}{_unquoted(header[10:])}")
        if len(names) == 2:
            file, names = FileDiff(names[0], names[1], ()), []
            if kind == LineKind.OTHER:
                announced.append(file)
            if files[-1:] != [file]:
                files.append(file)
    if not loose and not all(file.hunks or file in announced for file in files):
        raise DamagedDiff("The patch is damaged; search again.")
    return files


def diff_lines(text: str, *, loose: bool = False) -> Iterator[tuple[str, LineKind]]:
    """Each line of any text, less its LF, with the part that it plays in a diff. Never raises."""
    for kind, header, body in _sections(split_lines(text), loose):
        yield header.removesuffix("\n"), kind
        for line in body:
            yield line.removesuffix("\n"), _kind(line)


def loose_diff_end(lines: Sequence[str], start: int) -> int:
    """Where the file's names or the hunk end that a model began at ``start``, if it began any."""
    if _names_a_file(lines, start):
        return start + 2
    if not lines[start].startswith("@@"):
        return start
    end = _counted_end(lines, start)
    return end if _ends_as_counted(lines, start, end) else _apparent_end(lines, start)


def _sections(lines: Sequence[str], loose: bool) -> Iterator[tuple[LineKind, str, Sequence[str]]]:
    """Each line outside a hunk, and each hunk's header with its body."""
    at = 0
    while at < len(lines):
        line = lines[at]
        if _names_a_file(lines, at):
            yield LineKind.FILE, line, ()
            yield LineKind.FILE, lines[at + 1], ()
            at += 2
        elif _HEADER.match(line) or (loose and line.startswith("@@")):
            end = loose_diff_end(lines, at) if loose else _counted_end(lines, at)
            yield LineKind.HUNK, line, lines[at + 1 : end]
            at = end
        else:
            yield LineKind.OTHER, line, ()
            at += 1


def _names_a_file(lines: Sequence[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _kind(line: str) -> LineKind:
    return _KINDS.get(line[0], LineKind.SAME)


def _counts(header: str) -> tuple[int, int]:
    found = _HEADER.match(header)
    return (int(found[2] or 1), int(found[4] or 1)) if found else (0, 0)


def _counted_end(lines: Sequence[str], header: int) -> int:
    old, new = _counts(lines[header])
    end = header + 1
    while end < len(lines) and lines[end][0] in _KINDS:
        kind = _kind(lines[end])
        if kind in (LineKind.SAME, LineKind.DROP):
            old -= 1
        if kind in (LineKind.SAME, LineKind.ADD):
            new -= 1
        if old < 0 or new < 0:
            break
        end += 1
    return end


def _is_counted(header: str, body: Sequence[str]) -> bool:
    hunk = _hunk(header, body)
    return bool(hunk.lines) and (len(hunk.old), len(hunk.new)) == _counts(header)


def _ends_as_counted(lines: Sequence[str], header: int, end: int) -> bool:
    is_whole = _is_counted(lines[header], lines[header + 1 : end])
    starts_list = [line[:2] for line in lines[end : end + 2]] == ["\n", "- "]
    return is_whole and (starts_list or _apparent_end(lines, end - 1) == end)


def _apparent_end(lines: Sequence[str], header: int) -> int:
    """Where a hunk ends by its looks. Its context may have lost the leading space."""
    end = header + 1
    for at in range(header + 1, len(lines)):
        line = lines[at]
        if line.startswith(("@@", "```", "diff --git ", "*** ")) or _names_a_file(lines, at):
            break
        if line[0] in _KINDS:
            end = at + 1
        elif line.strip() and (at == end or not lines[at - 1].strip()) and _PROSE.match(line):
            break
    return end


def _hunk(header: str, body: Sequence[str]) -> Hunk:
    lines: list[tuple[LineKind, str]] = []
    for line in body:
        if _kind(line) != LineKind.NO_NEWLINE:
            text = line[1:] if line[0] in _KINDS else line
            lines.append((_kind(line), text.removesuffix("\n") + "\n"))
        elif lines:
            kind, text = lines.pop()
            lines.append((kind, text.removesuffix("\n")))
    found = _HEADER.match(header)
    if not found:
        return Hunk(-1, -1, tuple(lines), header.rpartition("@@")[2].strip())
    old, new = _counts(header)
    return Hunk(_start(found[1], old), _start(found[3], new), tuple(lines), found[5].strip())


def _start(number: str, length: int) -> int:
    # An empty range is named by the line before it.
    return int(number) - 1 if length else int(number)


def _span(start: int, length: int) -> str:
    if length == 0:
        return f"{start},0"
    return f"{start + 1}" if length == 1 else f"{start + 1},{length}"


def _quoted(name: str | None) -> str:
    if name is None:
        return "/dev/null"
    # The tab tells where a name with spaces ends.
    return f"{name}\t" if " " in name and _escaped(name) == name else _escaped(name)


def _escaped(name: str) -> str:
    if _NEEDS_QUOTES.search(name):
        return '"' + _NEEDS_QUOTES.sub(lambda found: f"\\{ord(found[0]):03o}", name) + '"'
    return name


def _unquoted(text: str) -> str | None:
    name = text.removesuffix("\n").partition("\t")[0]
    if name.startswith('"') and name.endswith('"'):
        return _ESCAPES.sub(_unescaped, name[1:-1])
    return None if name == "/dev/null" else name


def _unescaped(escapes: re.Match[str]) -> str:
    data = codecs.decode(escapes[0], "unicode_escape").encode("latin-1")
    return data.decode("utf-8", "surrogateescape")
