"""A reply, cut into its parts: edits, listings of code, prose and command lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_lats.patch import layout
from pytest_lats.patch.files import parse, split_lines
from pytest_lats.patch.patch import Files
from pytest_lats.patch.unified import loose_diff_end
from pytest_lats.proposers.replies.paths import path_in, path_line

SEARCH = re.compile(r"[ \t]*<{4,9} ?SEARCH\b.{0,200}$", re.M)
REPLACE = re.compile(r"[ \t]*>{4,9} ?REPLACE\b")
DEFINITION = re.compile(r"^[ \t]*(?:async def|def|class) (\w+)[ \t]*[(:\[]", re.M)

_FENCE = re.compile(r"([^`#]*?)(`{3,}|(?<![^ \t])~{3,})(?![\"'])([^`]{0,100})$")
_GIT_HEADER = re.compile(
    r"diff --git |index \w+\.\.\w+|(?:new|deleted) file mode |similarity index |rename (?:from|to) "
    r"|copy (?:from|to) |(?:old|new) mode \d|GIT binary patch|Binary files "
)
_COMMAND = re.compile(
    r"(?:[\s>#+-]|\* |\d+[.)] )*(?P<open>[*_`]*)"
    r"(?P<kind>READ|GREP|VALUE|DELETE|MOVE|INTENDED|CONTRADICTION)(?P<close>[*_`]*):(?P<rest>.*)"
)
_CODE = re.compile(r"\s*(?:(?:async def|def|class) \w+[(:]|import \w|from [\w.]+ import |\w+ = )")
_CONTINUES = re.compile(r"\s*(?:[)\]}]|(?:else|elif|except|finally)\b.*:)")


@dataclass
class Passage:
    """A fenced listing, or the text between two parts, which may be prose or bare code."""

    path: str = ""  # from the path line above it
    fence: str = ""
    language: str = ""
    lines: list[str] = field(default_factory=list)
    closed: bool = False
    has_code: bool = False  # a line of it is plainly Python

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @property
    def is_text_file(self) -> bool:
        return bool(self.fence and self.path) and not self.path.endswith((".py", ".pyi"))


@dataclass(frozen=True)
class Change:
    """A SEARCH/REPLACE block or a unified diff, with its markers. It may be malformed."""

    path: str
    lines: tuple[str, ...]
    is_block: bool


@dataclass(frozen=True)
class Command:
    """A line such as ``READ: a.py``, less its markup."""

    kind: str
    argument: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.argument}".strip()[:200]


Part = Passage | Change | Command


def parts(text: str, files: Files) -> list[Part]:
    """The parts of any text, in order. Any of the ``files`` is known for a path by its name."""
    return _Scanner(text, files).scan()


def passages(text: str) -> list[Passage]:
    return [part for part in parts(text, {}) if isinstance(part, Passage)]


class _Scanner:
    """Reads a reply line by line. A line that starts no other part joins the open passage."""

    def __init__(self, text: str, files: Files) -> None:
        self._lines = split_lines(re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff"))
        self._files = files
        self._found: list[Part] = []
        self._open = Passage()
        self._margin = ""  # of the fence, as in a list
        self._is_under_path = False

    def scan(self) -> list[Part]:
        at = 0
        while at < len(self._lines):
            at = self._change(at) or self._fence(at) or self._label(at) or self._plain(at)
        self._next(Passage(), closed=False)
        return self._found

    # Each of these four gives the index of the line after what it has read, or 0 for nothing.

    def _change(self, at: int) -> int:
        lines, passage = self._lines, self._open
        if passage.is_text_file and passage.text.strip():
            return 0  # A document may show a diff.
        is_block = bool(SEARCH.match(lines[at]) or REPLACE.match(lines[at]))
        if passage.language == "diff" and not is_block and _lacks_header(lines, at):
            lines.insert(at, "@@\n")
        end = _block_end(lines, at) if is_block else _diff_end(lines, at)
        if end == at:
            return 0
        path = "" if passage.text.strip() else passage.path
        self._next(Passage("", passage.fence, passage.language), is_label=True)
        self._found.append(Change(path, tuple(lines[at:end]), is_block))
        return end

    def _fence(self, at: int) -> int:
        passage, found = self._open, _FENCE.match(self._lines[at])
        if not found or not found[2].startswith(passage.fence):
            return 0
        before, mark, info = found[1], found[2], found[3].strip()
        if passage.fence and info and (before.strip() or passage.is_text_file):
            return 0
        if before.strip():
            passage.lines.append(f"{before.removeprefix(self._margin)}\n")
        # A fence that names a language opens a listing, even if the last was never closed.
        if passage.fence and not info:
            self._next(Passage())
            self._margin, self._is_under_path = "", False
        else:
            path = "" if passage.fence or passage.text.strip() else passage.path
            language = re.split(r"[^\w+#-]", info.lstrip("{."))[0].lower()
            self._next(Passage(path_in(info, self._files) or path, mark, language), is_label=True)
            self._margin = layout.indent_of(self._lines[at])
            self._is_under_path = bool(self._open.path)
        return at + 1

    def _label(self, at: int) -> int:
        """A command, or a path line."""
        passage, line = self._open, self._lines[at].removeprefix(self._margin)
        is_indented = line.startswith((" ", "\t"))
        if passage.is_text_file and (passage.lines or path_line(line, self._files) != passage.path):
            return 0
        # In code, `VALUE: int` is a field.
        is_code = bool(passage.fence and passage.path) or passage.has_code
        if (found := _COMMAND.match(line)) and not (is_code and (passage.fence or is_indented)):
            self._next(Passage("", passage.fence, passage.language), is_label=True)
            self._found.append(_command(found))
            return at + 1
        if (is_indented and (passage.fence or is_code)) or line.startswith(("'", '"')):
            return 0
        path = path_line(line, self._files)
        # Under a path line of its own, a fence's comments are only comments, unless they repeat it.
        # So is a comment in Python that names another kind of file.
        is_foreign = passage.language == "python" and not path.endswith((".py", ".pyi"))
        is_comment = line.startswith("#") and (self._is_under_path or is_foreign)
        if not path or (is_comment and (path != passage.path or passage.lines)):
            return 0
        self._next(Passage(path, passage.fence, passage.language), is_label=True)
        return at + 1

    def _plain(self, at: int) -> int:
        passage, end = self._open, at + 1
        if not passage.text.strip() and self._lines[at].strip():
            self._margin = self._margin if self._lines[at].startswith(self._margin) else ""
        passage.has_code = passage.has_code or bool(_CODE.match(self._lines[at]))
        if (passage.has_code or passage.fence) and not passage.is_text_file:
            end = layout.string_end(self._lines, at)  # Whatever a string holds is data.
        passage.lines += [line.removeprefix(self._margin) for line in self._lines[at:end]]
        return end

    def _next(self, following: Passage, closed: bool = True, is_label: bool = False) -> None:
        """End the open passage. If it ``is_label``, an empty one only named what follows."""
        passage, self._open = self._open, following
        passage.closed = closed
        # An empty fence under a path is an empty file, such as `__init__.py`.
        if passage.text.strip() or (
            passage.fence and not is_label and (passage.path or not closed)
        ):
            self._found.append(passage)


def _block_end(lines: Sequence[str], start: int) -> int:
    for at in range(start, len(lines)):
        if REPLACE.match(lines[at]):
            return at + 1
        if at > start and SEARCH.match(lines[at]):
            return at
    return len(lines)


def _diff_end(lines: Sequence[str], start: int) -> int:
    """Where the diff ends that starts at a line. Blank lines may part its hunks."""
    end = at = start
    while at < len(lines):
        is_header = _GIT_HEADER.match(lines[at]) and (at > start or lines[at].startswith("diff"))
        after = at + 1 if is_header else loose_diff_end(lines, at)
        if after > at:
            end = at = after
        elif at > start and not lines[at].strip():
            at += 1
        else:
            break
    return end


def _lacks_header(lines: Sequence[str], at: int) -> bool:
    """A fence marked ``diff`` may have lines with signs and no ``@@``."""
    return lines[at][0] in "+- " and bool(lines[at].strip()) and loose_diff_end(lines, at) == at


def _command(found: re.Match[str]) -> Command:
    """What follows the colon, less the markup that closes there and any remark after that."""
    kind, rest = found["kind"], found["rest"]
    mark = "" if found["close"] else found["open"][::-1]
    if mark and rest.startswith(mark):
        rest = rest.removeprefix(mark)
    elif mark:
        rest = rest.partition(mark)[0]
    return Command(kind, rest.strip())


def pieces(lines: Sequence[str]) -> Iterator[tuple[str, SyntaxError | None]]:
    """A passage's code at the left margin: whole if it parses, or else statement by statement."""
    text, error = _parsed(lines)
    if not error:
        yield text, None
        return
    chunks = _chunks(lines)[::-1]
    while chunks:
        chunk = chunks.pop()
        text, error = _parsed(chunk)
        is_prose = not _CODE.match(chunk[0]) and not chunk[0].lstrip().startswith("@")
        if error and is_prose and DEFINITION.search(text):  # above indented code
            chunks += [*_chunks(chunk[1:])[::-1], chunk[:1]]
        else:
            yield text, error


def _chunks(lines: Sequence[str]) -> list[list[str]]:
    """Lines split before each one that is no deeper than the start of its statement."""
    quoted = layout.inside_triple_quotes(lines)
    chunks: list[list[str]] = []
    margin, previous = 0, ""
    for index, line in enumerate(lines):
        is_code = index not in quoted and line.strip()[:1] not in ("", "#")
        width = len(layout.indent_of(line))
        attached = previous.startswith("@") or _CONTINUES.match(line)
        if is_code and (not chunks or (width <= margin and not attached)):
            chunks.append([])
            margin = width
        if chunks:
            chunks[-1].append(line)
        if is_code and width <= margin and not _CONTINUES.match(line):
            previous = line.lstrip()
    return chunks


def _parsed(lines: Sequence[str]) -> tuple[str, SyntaxError | None]:
    text = layout.at_margin(lines)
    try:
        parse(text)
    except SyntaxError as error:
        return text, error
    return text, None
