"""Mending a file that does not parse, by its indentation, with a reply's versions of its parts."""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, signature_end
from pytest_lats.patch.files import LineEdit, SourceFile, explain, parse
from pytest_lats.patch.names import bound
from pytest_lats.patch.splicing.code import own_lines
from pytest_lats.patch.splicing.matching import members

_DEFINES = re.compile(r"^[ \t]*(?:async +)?(?:def|class) +(\w+)|^(\w+) *(?::.*)?=(?!=)", re.M)
_IMPORTS = re.compile(r"^(?:import|from) +([\w.]+)", re.M)
_GOES_ON = re.compile(r"\s*(?:[)\]}#]|(?:return|raise|yield|else|elif|except|finally)\b|$)")


def mended(file: SourceFile, reply: SourceFile) -> SourceFile:
    """``file``, which parses once its broken parts are the reply's. Raises Rejected if not."""
    result = file
    for new in _parts(reply.tree.body):
        for edit in _replacements(result, reply, new):
            result = result.edited([edit])
            break
        if result.parses:
            return result
    if _outline(file.text) <= _outline(reply.text):
        return file.with_text(reply.text.lstrip("\n"))  # The reply is the whole file.
    try:
        parse(result.text)
    except SyntaxError as error:
        raise Rejected(
            f"{file.path} would still not be valid Python ({explain(error)}). "
            "Correct that line too, with a SEARCH/REPLACE block."
        ) from None
    return result


def _parts(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in members(body):
        yield statement
        if isinstance(statement, ast.ClassDef):
            yield from _parts(statement.body)


def _outline(text: str) -> set[str]:
    return {a or b for a, b in _DEFINES.findall(text)} | set(_IMPORTS.findall(text))


def _replacements(file: SourceFile, reply: SourceFile, new: ast.stmt) -> Iterator[LineEdit]:
    """The edits that put ``new`` over a namesake which does not parse."""
    opening = _opening(new)
    if not opening:
        return
    rows = own_lines(reply, new)
    if isinstance(new, Function):
        rows = reply.lines[new.lineno - 1 : layout.last_line(new)]
    for start, line in enumerate(file.lines):
        indent = layout.indent_of(line)
        if not re.match(opening, line.lstrip()) or (indent and not _may_be_indented(new)):
            continue
        end = _end(file.lines, start)
        if isinstance(new, ast.ClassDef):
            # Its members have their own turns.
            header = reply.lines[new.lineno - 1 : signature_end(reply, new)]
            if not layout.parses([line, f"{indent} pass\n"]) and not line.rstrip().endswith(
                ("(", ",")
            ):
                yield LineEdit(start, start + 1, layout.placed(header, indent, layout.SPACES))
        elif not layout.parses(file.lines[start:end]):
            inner = layout.indent_of(file.lines[min(start + 1, end - 1)]).removeprefix(indent)
            unit = inner if inner in ("\t", "  ") else layout.SPACES
            yield LineEdit(start, end, layout.placed(rows, indent, unit))


def _may_be_indented(new: ast.stmt) -> bool:
    return new.col_offset > 0 or isinstance(new, Function)


def _opening(new: ast.stmt) -> str:
    """A pattern for the first line of any version of a statement."""
    match new:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return rf"(?:async +)?def +{name}\b"
        case ast.ClassDef(name):
            return rf"class +{name}\b"
        case ast.Assign() | ast.AnnAssign() if bound(new):
            return rf"{min(bound(new))} *[:=]"
        case ast.ImportFrom(module, _, level):
            return rf"from +{re.escape('.' * level + (module or ''))}\s"
        case ast.Import([first, *_]):
            return rf"import +{re.escape(first.name)}\b"
    return ""


def _end(lines: Sequence[str], start: int) -> int:
    """Where the statement that starts at a line ends, less the comments after it."""
    margin = len(layout.indent_of(lines[start]))
    quoted = layout.inside_triple_quotes(lines[start:])
    end = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        is_inside = len(layout.indent_of(line)) > margin or index - start in quoted
        if not is_inside and not _GOES_ON.match(line):
            break
        if line.strip() and (is_inside or not line.lstrip().startswith("#")):
            end = index + 1
    return end
