"""Prose and diffs, laid out as styled lines for a terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.patch import unified
from pytest_lats.patch.unified import LineKind
from pytest_lats.redact import redact
from pytest_lats.report.escaping import visible

_DIFF_STYLES = {
    LineKind.FILE: "bold",
    LineKind.HUNK: "cyan",
    LineKind.ADD: "green",
    LineKind.DROP: "red",
}
_SHELL_WORD = r"('[^']*'|[^\s'])+"
# What someone may copy: a short piece of code, or the command for a patch.
_UNBROKEN = re.compile(rf"`[^`]{{1,60}}`|git (-C {_SHELL_WORD} )?apply (-R )?{_SHELL_WORD}")
# Columns. Wider prose is hard to read, and narrower leaves no room after the indentation.
_WIDEST, _NARROWEST = 120, 40
_TIED_SPACE = "\0"  # which no visible text holds


@dataclass(frozen=True)
class Line:
    text: str = ""
    style: str = ""  # pytest's markup names, such as "bold green"


def prose(text: str, indent: int = 0, hang: int = 0, style: str = "") -> Iterator[Line]:
    """``text`` wrapped to the terminal. Paths, flags and commands stay whole, to be copied."""
    wrapper = textwrap.TextWrapper(
        min(width(), _WIDEST),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
    for paragraph in _split(text):
        tied = _UNBROKEN.sub(lambda found: found[0].replace(" ", _TIED_SPACE), paragraph)
        for line in wrapper.wrap(tied):
            yield Line(line.replace(_TIED_SPACE, " "), style)
        wrapper.initial_indent = wrapper.subsequent_indent


def verbatim(text: str, indent: int) -> Iterator[Line]:
    return (Line(" " * indent + line if line else "") for line in _split(text))


def diff(text: str, indent: int = 0) -> Iterator[Line]:
    for line, kind in diff_lines(text):
        yield Line(" " * indent + line, _DIFF_STYLES.get(kind, ""))


def changed_lines(text: str, indent: int) -> Iterator[Line]:
    """A diff at a glance: only its files, and what it adds and drops."""
    previous = ""
    for line, kind in diff_lines(text):
        if kind in (LineKind.ADD, LineKind.DROP):
            yield Line(" " * indent + line, _DIFF_STYLES[kind])
        elif line.startswith("rename "):
            yield Line(" " * indent + line, "bold")
        elif line.startswith("+++"):
            name = previous if line == "+++ /dev/null" else line
            yield Line(" " * indent + name.partition("/")[2].rstrip(), "bold")
        previous = line


def diff_lines(text: str) -> Iterator[tuple[str, LineKind]]:
    """Each line of a diff as it is shown, with its kind."""
    return unified.diff_lines(visible(redact(text)))


def table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[Line]:
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    for row in (columns, *rows):
        cells = (cell.ljust(size) for cell, size in zip(row, widths, strict=True))
        yield Line("  ".join(cells).rstrip(), "bold" if row is columns else "")


def first(limit: int, lines: Iterable[Line]) -> list[Line]:
    """About ``limit`` of ``lines``, and how many are left out."""
    kept = list(lines)
    if len(kept) <= limit + 1:
        return kept
    return [*kept[:limit], Line(f"    ... and {len(kept) - limit:,} more lines", "light")]


def width() -> int:
    return max(shutil.get_terminal_size().columns - 1, _NARROWEST)


def _split(text: str) -> list[str]:
    # Secrets are masked first: one that is split over lines would no longer be found.
    return visible(redact(text)).removesuffix("\n").split("\n") if text else []
