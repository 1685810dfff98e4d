"""Prose and diffs, laid out as styled lines for a terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytest_lats.redact import redact
from pytest_lats.report.escaping import visible

_DIFF_STYLES = {"file": "bold", "hunk": "cyan", "add": "green", "drop": "red"}
# What someone may copy: a short piece of code, or the command for a patch.
_UNBROKEN = re.compile(r"`[^`]{1,60}`|git apply (-R )?('[^']*'|\S)+")
_TIED_SPACE = "\0"  # which no visible text holds


@dataclass(frozen=True)
class Line:
    text: str = ""
    style: str = ""  # pytest's markup names, such as "bold green"


def prose(text: str, indent: int = 0, hang: int = 0, style: str = "") -> Iterator[Line]:
    """``text`` wrapped to the terminal. Paths, flags and commands stay whole, to be copied."""
    wrapper = textwrap.TextWrapper(
        min(width(), 120),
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
    return (Line(" " * indent + line) for line in _split(text))


def diff(text: str, indent: int = 0) -> Iterator[Line]:
    for line, kind in diff_lines(text):
        yield Line(" " * indent + line, _DIFF_STYLES.get(kind, ""))


def changed_lines(text: str, indent: int) -> Iterator[Line]:
    """A diff at a glance: only what it adds and drops."""
    for line, kind in diff_lines(text):
        if kind in ("add", "drop"):
            yield Line(" " * indent + line, _DIFF_STYLES[kind])


def diff_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line of a unified diff with its kind: file, hunk, add, drop or same."""
    lines = _split(text)
    for at, line in enumerate(lines):
        if line.startswith(("diff --git ", "index ", "new file mode ")):
            continue
        # A dropped line that starts with "-- " looks like a header, but no hunk follows it.
        after = {"--- ": lines[at + 2 : at + 3], "+++ ": lines[at + 1 : at + 2]}.get(line[:4])
        if after and after[0].startswith("@@"):
            yield line, "file"
        else:
            yield line, {"@": "hunk", "+": "add", "-": "drop"}.get(line[:1], "same")


def first(limit: int, lines: Iterable[Line]) -> list[Line]:
    """About ``limit`` of ``lines``, and how many are left out."""
    kept = list(lines)
    if len(kept) <= limit + 1:
        return kept
    return [*kept[:limit], Line(f"    ... and {len(kept) - limit:,} more lines", "light")]


def width() -> int:
    return max(shutil.get_terminal_size().columns - 1, 40)


def _split(text: str) -> list[str]:
    # Secrets are masked first: one that is split over lines would no longer be found.
    return visible(redact(text)).removesuffix("\n").split("\n") if text else []
