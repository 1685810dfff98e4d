"""The Python in a chat message: its fenced blocks, and the statements in them that parse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_lats.patch import layout
from pytest_lats.patch.files import parse, split_lines

_FENCE = re.compile(r"(?P<before>[^`]*?)(?P<mark>`{3,}|(?<![^ \t])~{3,})(?P<info>.*)")
_INFO = re.compile(r"\s*(?:[\w+#-]*(?:[:\s]\s*\S+)?|\{.*\})\s*")
_CONTINUES = re.compile(r"\s*(?:[)\]}]|(?:else|elif|except|finally)\b.*:)")
_COMPOUND = re.compile(r"\s*(?:@|(?:async|def|class|if|for|while|try|with)\b)")
# How many unindented lines an open bracket may hold together in a block that has an error.
_MAX_JOINED = 20


@dataclass
class Passage:
    """A fenced block, or the text between two. ``info`` follows the opening fence."""

    fence: str = ""
    info: str = ""
    lines: list[str] = field(default_factory=list)
    closed: bool = False


def passages(text: str) -> list[Passage]:
    lines = split_lines(re.sub(r"\r\n?", "\n", text))
    quoted = layout.inside_triple_quotes(lines)
    found, margin = [Passage()], ""
    for index, line in enumerate(lines):
        passage = found[-1]
        fence = None if index in quoted else _FENCE.match(line)
        if fence and not passage.fence and (inline := re.match(r"\w*\s+(.+?)`{3,}", fence["info"])):
            found += [Passage(fence["mark"], "", [f"{inline[1]}\n"], closed=True), Passage()]
        elif fence and _is_fence(fence, passage):
            passage.closed = True
            if fence["before"].strip():
                passage.lines.append(fence["before"].removeprefix(margin) + "\n")
            # A fence that names a language opens a block, even if the last was never closed.
            names_language = fence["info"].strip() and _INFO.fullmatch(fence["info"])
            opens = not passage.fence or (names_language and not fence["before"].strip())
            found.append(Passage(fence["mark"], fence["info"].strip()) if opens else Passage())
            margin = layout.indent_of(line) if opens else ""
        else:
            if not passage.lines and line.strip() and not line.startswith(margin):
                margin = ""
            passage.lines.append(line.removeprefix(margin))
    return found


def pieces(lines: Sequence[str]) -> Iterator[tuple[str, SyntaxError | None]]:
    """A block's code at the left margin: whole if it parses, or else statement by statement."""
    text, error = _parsed(lines)
    if not error:
        yield text, None
        return
    chunks = _chunks(lines)[::-1]
    while chunks:
        chunk = chunks.pop()
        text, error = _parsed(chunk)
        if error and "never closed" in error.msg:
            joined = list(chunk)
            for count, following in enumerate(reversed(chunks[-_MAX_JOINED:]), 1):
                joined += following
                if layout.parses(joined):
                    text, error = _parsed(joined)
                    del chunks[-count:]
                    break
        if error and len(chunk) > 1 and not _COMPOUND.match(chunk[0]):
            # Prose, or an import, above indented code.
            chunks += [*_chunks(chunk[1:])[::-1], chunk[:1]]
        else:
            yield text, error


def _is_fence(fence: re.Match[str], passage: Passage) -> bool:
    before, info = fence["before"].strip(), fence["info"].strip()
    if not passage.fence:
        return (
            len(info) < 100 and bool(_INFO.fullmatch(info)) and not (before and "#" in before[1:])
        )
    if not fence["mark"].startswith(passage.fence):
        return False
    return not before or not (info or "#" in before)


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
