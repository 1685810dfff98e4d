"""The assert statements in a reply."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from pytest_lats.patch import layout
from pytest_lats.patch.files import parse
from pytest_lats.proposers.replies.markdown import passages
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, MAX_PARTS, without_thinking

_ASSERT = re.compile(r"\s*(?:(?:[-*]|\d+[.)]|>>>)\s+)?(`?)(assert\b.*)")
# A test takes no arguments, unless it has pytest's name for one and so may take fixtures.
_TAKES_ARGUMENTS = re.compile(r"\s*(?:async )?def (?!test)\w+\((?!(?:self)?\))")
_MAX_ASSERT_LINES = 40  # Each is parsed again with every line, so an open bracket must end.


def read_asserts(text: str, cut: bool = False) -> list[str]:
    """The distinct assert statements of a reply, in order."""
    found: dict[str, str] = {}
    for passage in passages(without_thinking(text[:MAX_CHARACTERS])):
        lines = passage.lines
        if (cut or len(text) > MAX_CHARACTERS) and not passage.closed:
            # `assert f(1) == 12` may be the start of `== 123`.
            lines = [line for line in lines if line.endswith("\n")]
        for statement, source in islice(_asserts(lines), MAX_PARTS):
            with suppress(RecursionError, ValueError):
                found.setdefault(ast.dump(statement), source)
    return list(found.values())


def _asserts(lines: Sequence[str]) -> Iterator[tuple[ast.Assert, str]]:
    function = None  # the indentation of the function that we are in, unless it is a test
    for index, line in enumerate(lines):
        indent = len(layout.indent_of(line))
        if function is not None and line.strip() and indent <= function:
            function = None
        # An assert in the model's own version of the function is no check of it.
        if function is None and _TAKES_ARGUMENTS.match(line):
            function = indent
        if function is not None or not (start := _ASSERT.match(line)):
            continue
        source = (start[2].rpartition("`")[0] if start[1] else start[2]) + "\n"
        for following in [*lines[index + 1 : index + _MAX_ASSERT_LINES], ""]:
            try:
                statements = parse(source).body
            except SyntaxError as error:
                if not re.search("never closed|EOF|triple-quoted", error.msg):
                    break
                source += following
                continue
            for statement in statements:
                if isinstance(statement, ast.Assert):
                    yield statement, ast.get_source_segment(source, statement) or ""
            break
