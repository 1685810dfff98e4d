"""The SEARCH/REPLACE blocks and the hunks of diffs in a reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.files import split_lines
from pytest_lats.patch.patch import Files
from pytest_lats.patch.unified import FileDiff, Hunk, loose_diff_end, read_diff
from pytest_lats.proposers.replies.paths import normal, path_in, path_line, path_mentioned
from pytest_lats.proposers.replies.text import MAX_PARTS

TAKEN = "\0taken\n"  # stands in the rest of the reply where a block or a diff was

_SEARCH = re.compile(r"([ \t]*)<{4,9} ?(?:SEARCH|ORIGINAL)\b.{0,200}\s*$", re.I)
_DIVIDER = re.compile(r"[ \t]*={4,9}\s*$")
_REPLACE = re.compile(r"[ \t]*>{4,9} ?(?:REPLACE|UPDATED)\b", re.I)
_FENCE = re.compile(r"[ \t]*(?:`{3,}|~{3,})([^`]*)$")
_GIT_HEADER = re.compile(r"diff --git \S+ b/(\S+)$|index \w+\.\.\w+|new file mode \d+$")
_UNSUPPORTED = re.compile(
    r"(?:rename|copy) from \S+$|deleted file mode \d+$|old mode \d+$|GIT binary patch$"
    r"|Binary files .* differ$|\*\*\* (?:Add File|Delete File|Move to): "
)
_ANY_MARK = re.compile(r"<<<<|>>>>|@@|diff|patch|\+\+\+ |\*\*\* ")
_CODE = re.compile(r"^[ \t]*(?:def \w+\(|\w+ = )", re.M)


@dataclass(frozen=True)
class Block:
    """A SEARCH/REPLACE block. Its ``lines`` lie between the outer markers."""

    path: str  # empty if the reply gives none
    lines: tuple[str, ...]
    dividers: tuple[int, ...]  # a heading's underline looks like one too
    mention: str = ""  # a file that the sentence above it names

    def __str__(self) -> str:
        return "".join(["<<<<<<< SEARCH\n", *self.lines, ">>>>>>> REPLACE\n"])


@dataclass(frozen=True)
class Diff:
    """The hunks of a unified diff for one file."""

    path: str
    hunks: tuple[Hunk, ...]
    creates: bool = False
    mention: str = ""


def take_changes(text: str, files: Files) -> tuple[list[Block | Diff], str]:
    """A reply's blocks and diffs, and the rest of it. Raises Rejected if one is malformed."""
    if not _ANY_MARK.search(text):
        return [], text
    lines = _with_hunk_headers(split_lines(text))
    found: list[Block | Diff] = []
    rest: list[str] = []
    at = since = marks = 0
    while at < len(lines):
        line = lines[at]
        end = loose_diff_end(lines, at)
        is_mark = end > at or _SEARCH.match(line) or _REPLACE.match(line)
        if is_mark or _UNSUPPORTED.match(line) or line.startswith("diff --git "):
            marks += 1
            if marks > MAX_PARTS:
                raise Rejected(f"The reply has over {MAX_PARTS} edits. Send fewer, larger ones.")
            if not _ends_in_string(rest[since:]):
                changes, at = _read(lines, at, rest, files)
                found += changes
                rest.append(TAKEN)
                since = len(rest)
                continue
        elif _FENCE.match(line) and not _ends_in_string(rest[since:]):
            since = len(rest)
        rest.append(line)
        at += 1
    return found, "".join(rest)


def _with_hunk_headers(lines: Sequence[str]) -> list[str]:
    """A fence marked ``diff`` may have lines with signs and no ``@@``."""
    result: list[str] = []
    is_due = False
    for at, line in enumerate(lines):
        if fence := _FENCE.match(line):
            is_due = fence[1].strip() in ("diff", "patch", "udiff")
        elif line.startswith("@@") or _SEARCH.match(line):
            is_due = False
        elif is_due and line[0] in "+- " and line[:4] not in ("--- ", "+++ ") and line.strip():
            start = at
            while not _FENCE.match(lines[start - 1]) and not _is_header(lines[start - 1]):
                start -= 1
            result.insert(len(result) - (at - start), "@@\n")
            is_due = False
        result.append(line)
    return result


def _is_header(line: str) -> bool:
    return line.startswith("+++ ") or bool(path_line(line, {}))


def _ends_in_string(lines: Sequence[str]) -> bool:
    """Whether Python code breaks off within triple quotes, so that what follows is its data."""
    text = "".join(lines)
    if ('"""' not in text and "'''" not in text) or not _CODE.search(text):
        return False
    return len(lines) in layout.inside_triple_quotes([*lines, "\"\"\" '''\n"])


def _read(
    lines: Sequence[str], at: int, above: Sequence[str], files: Files
) -> tuple[Sequence[Block | Diff], int]:
    line = lines[at].strip()
    if _REPLACE.match(line):
        raise _malformed(f"`{line[:80]}` has no `<<<<<<< SEARCH` before it")
    path, mention = _label(above, files)
    if _SEARCH.match(lines[at]):
        block, end = _block(lines, at, path or path_in(line, files), mention)
        return [block], end
    return _diffs(lines, at, path, mention, files)


def _label(above: Sequence[str], files: Files) -> tuple[str, str]:
    """The path line above an edit, or else a file that the sentence above it names."""
    for line in reversed(above[-6:]):
        if line == TAKEN:
            break
        if fence := _FENCE.match(line):
            if path := path_in(fence[1], files):
                return path, ""
        elif line.strip():
            if path := path_line(line, files):
                return path, ""
            if re.fullmatch(r"\S*\w\.\w+|\.\w+|\S+/\w+", line.strip()):
                return normal(line.strip()), ""
            path, creates = path_mentioned(line, files)
            return (path, "") if creates else ("", path)
    return "", ""


def _block(lines: Sequence[str], start: int, path: str, mention: str) -> tuple[Block, int]:
    margin = layout.indent_of(lines[start])
    end = start + 1
    while end < len(lines) and not (_REPLACE.match(lines[end]) or _SEARCH.match(lines[end])):
        end += 1
    body = lines[start + 1 : end]
    quote = "".join(lines[start : min(end, start + 6)])[:500]
    if end == len(lines) or _SEARCH.match(lines[end]):
        raise _malformed(f"This block has no `>>>>>>> REPLACE`:\n{quote}\n")
    dividers = [index for index, line in enumerate(body) if _DIVIDER.match(line)]
    exact = [index for index in dividers if body[index].rstrip() == f"{margin}======="]
    if not dividers:
        raise _malformed(f"This block has no `=======`:\n{quote}\n")
    if all(line.startswith(margin) or not line.strip() for line in body):
        body = [line.removeprefix(margin) for line in body]
    return Block(path, tuple(body), tuple(exact or dividers), mention), end + 1


def _diffs(
    lines: Sequence[str], start: int, path: str, mention: str, files: Files
) -> tuple[list[Diff], int]:
    end, created = start, []
    while end < len(lines):
        line = lines[end]
        if _UNSUPPORTED.match(line):
            raise _unsupported(line)
        if header := _GIT_HEADER.match(line):
            # Git writes a new file that is empty with no names and no hunk.
            if header[1] and "".join(lines[end + 1 : end + 2]).startswith("new file"):
                created.append(normal(header[1]))
            end += 1
        elif (after := loose_diff_end(lines, end)) > end:
            end = after
        elif not line.strip() or end == start:
            end += 1
        else:
            break
    diffs = [
        Diff(_path(each, files) or path, each.hunks, each.old_name is None, mention)
        for each in read_diff("".join(lines[start:end]), loose=True)
    ]
    named = {diff.path for diff in diffs}
    return [*diffs, *(Diff(each, (), True) for each in created if each not in named)], end


def _path(diff: FileDiff, files: Files) -> str:
    if diff.new_name is None:
        raise _unsupported("+++ /dev/null")
    if not diff.new_name:
        return ""
    names = []
    for name in (diff.old_name or diff.new_name, diff.new_name):
        # Unless a tab ends it, a name may be followed by a date or a remark.
        name = normal(name if name[2:] in files or name in files else name.split()[0])
        is_side = name[:2] in ("a/", "b/") and (name[2:] in files or name not in files)
        names.append(name[2:] if is_side else name)
    old, new = names
    if old != new and old in files:
        raise _unsupported(f"+++ {diff.new_name}")
    return new


def _unsupported(line: str) -> Rejected:
    return Rejected(
        f"`{line.strip()[:120]}` cannot be applied. A diff may only change or create text files, "
        "each under its `--- a/PATH` and `+++ b/PATH` lines; none is deleted or renamed."
    )


def _malformed(fault: str) -> Rejected:
    end = "" if fault.endswith("\n") else ". "
    return Rejected(
        f"{fault}{end}A block is a path, `<<<<<<< SEARCH`, the old lines, `=======`, "
        "the new lines and `>>>>>>> REPLACE`, each on lines of its own."
    )
