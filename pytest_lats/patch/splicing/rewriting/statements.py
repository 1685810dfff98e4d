"""One of the user's functions, class headers or assignments, rewritten from a reply's version."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, Node, code_of, has_docstring, is_empty
from pytest_lats.patch.files import LineEdit, SourceFile, split_lines
from pytest_lats.patch.layout import LogicalLine
from pytest_lats.patch.splicing import elisions
from pytest_lats.patch.splicing.code import Splice, own_lines, replacement
from pytest_lats.patch.splicing.rewriting import bodies, headers
from pytest_lats.patch.splicing.rewriting.retouch import DOCSTRING, meaning, retouched, revised


@dataclass(frozen=True)
class _Parts:
    decorators: list[LogicalLine]
    signature: LogicalLine
    docstring: list[LogicalLine]
    body: list[LogicalLine]
    on_one_line: bool


def rewritten_function(splice: Splice, old: Function, new: Function) -> LineEdit:
    file = splice.file
    unit = layout.unit_of(file.lines, [old, *file.tree.body])
    ours, theirs = _parts(file, old, unit), _parts(splice.reply, new, unit)
    margin, indent = ours.signature.indent, (ours.docstring + ours.body)[0].indent
    signature = headers.signature(ours.signature, theirs.signature.at(margin, unit), splice.small)
    docstring = ours.docstring
    # A stub's docstring is what the reply was asked to meet.
    is_fixed = splice.small or (is_empty(old) and has_docstring(old))
    if not is_fixed and ast.get_docstring(new) not in (None, ast.get_docstring(old)):
        docstring = [line.at(indent, unit) for line in theirs.docstring]
    body = _body(splice, old, ours, new, theirs, indent, unit)

    lines = [*docstring, *layout.logical_lines(body)]
    is_filled = is_empty(old) and not is_empty(new)
    if ours.on_one_line and len(lines) == 1 and not is_filled and not _is_compound(new.body[-1]):
        whole = layout.logical_lines(layout.lines_of(file.lines, old))[-1]
        signature, docstring, body = retouched(whole, _refolded(signature, lines[0].text)), [], []
    decorators = _decorators(splice, old, ours, new, theirs)
    return replacement(file, old, layout.rows_of([*decorators, signature, *docstring]) + body)


def rewritten_class_header(splice: Splice, old: ast.ClassDef, new: ast.ClassDef) -> LineEdit | None:
    """A bare ``class C:`` only says where its members go, unless nothing else in it differs."""
    is_exact = not splice.small and len(old.body) == len(new.body)
    is_exact = is_exact and _dumps(old.body) == _dumps(new.body)
    is_bare = not (new.bases or new.keywords or getattr(new, "type_params", None))
    new_bases = _bases(old) != _bases(new) and (is_exact or not is_bare)
    new_decorators = _dumps(old.decorator_list) != _dumps(new.decorator_list)
    new_decorators = new_decorators and (is_exact or bool(new.decorator_list))
    if not new_bases and not new_decorators:
        return None
    ours, theirs = _parts(splice.file, old, splice.unit), _parts(splice.reply, new, splice.unit)
    decorators, signature = ours.decorators, ours.signature
    if new_bases:
        signature = revised(signature, theirs.signature.at(signature.indent, splice.unit), False)
    if new_decorators:
        decorators = headers.decorators_as_written(decorators, _moved(theirs.decorators, signature))
    start = layout.first_line(splice.file.lines, old) - 1
    length = len(layout.rows_of([*ours.decorators, ours.signature]))
    return LineEdit(start, start + length, layout.rows_of([*decorators, signature]))


def rewritten_statement(splice: Splice, old: ast.stmt, new: ast.stmt) -> LineEdit:
    """For statements of one logical line. An annotation that the reply leaves out stays."""
    ours = layout.logical_lines(own_lines(splice.file, old))[0]
    theirs = layout.logical_lines(own_lines(splice.reply, new))[0].at(ours.indent, splice.unit)
    if isinstance(old, ast.AnnAssign) and isinstance(new, ast.Assign):
        hint = ast.get_source_segment(splice.file.text, old.annotation)
        name, _, value = theirs.text.partition("=")
        theirs = replace(theirs, rows=split_lines(f"{name.rstrip()}: {hint} ={value}"))
    return replacement(splice.file, old, revised(ours, theirs, splice.small).rows)


def unfolded(file: SourceFile, node: ast.ClassDef) -> LineEdit:
    """The edit that gives the body of ``class C: pass`` a line of its own."""
    parts = _parts(file, node, layout.unit_of(file.lines, file.tree.body))
    lines = [*parts.decorators, parts.signature, *parts.docstring, *parts.body]
    return replacement(file, node, layout.rows_of(lines))


def comments_after(file: SourceFile, statement: ast.stmt) -> list[str]:
    """The comments that follow a block's last statement and are indented into it."""
    margin = len(layout.indent_of(file.lines[statement.lineno - 1]))
    following = (file.lines[at] for at in range(layout.last_line(statement), len(file.lines)))
    rows = [
        *takewhile(lambda row: row[: margin + 1].isspace() and row.strip()[:1] in "#", following)
    ]
    while rows and not rows[-1].strip():
        rows.pop()
    return rows


def is_outline(splice: Splice, new: Function) -> bool:
    """Whether a function is only named, with ``...`` or the like for its body."""
    if not is_empty(new):
        return False
    if splice.small or all(isinstance(statement, ast.Expr) for statement in code_of(new)):
        return True
    rows = [*layout.lines_of(splice.reply.lines, new), *comments_after(splice.reply, new)]
    return any(elisions.elides(row[row.index("#") :]) for row in rows if "#" in row)


def _body(
    splice: Splice,
    old: Function,
    ours: _Parts,
    new: Function,
    theirs: _Parts,
    indent: str,
    unit: str,
) -> list[str]:
    if is_outline(splice, new) or (is_empty(old) and is_empty(new)):
        return layout.rows_of(ours.body)
    after = comments_after(splice.reply, new)
    bodies.refuse_elisions(old.name, [] if is_empty(old) else ours.body, theirs.body, after)
    if is_empty(old):
        return bodies.filled(ours.body, theirs.body, indent, unit)
    # The comments of a failed try would not hold for this one.
    own = [replace(line, lead=[*filter(splice.is_users, line.lead)]) for line in ours.body]
    if not splice.small:
        same = has_docstring(old) and ast.get_docstring(old) == ast.get_docstring(new)
        if rows := bodies.as_written(own, theirs.body, indent, unit, same_docstring=same):
            return rows
    return bodies.repaired(own, theirs.body, indent, unit, small=splice.small)


def _decorators(
    splice: Splice, old: Function, ours: _Parts, new: Function, theirs: _Parts
) -> list[LogicalLine]:
    moved = _moved(theirs.decorators, ours.signature)
    if splice.small:
        return headers.decorators_joined(old, ours.decorators, new, moved, is_stub=is_empty(old))
    # Models often leave the decorators out. That removes them only if it is the whole change.
    bare = copy.copy(old)
    bare.decorator_list = []
    is_whole_change = ast.dump(bare) == ast.dump(new) and not splice.was_broken
    if moved or (is_whole_change and not is_empty(old)):
        return headers.decorators_as_written(ours.decorators, moved)
    return headers.decorators_that_fit(old, ours.decorators, new)


def _moved(lines: Sequence[LogicalLine], beside: LogicalLine) -> list[LogicalLine]:
    return [replace(line, lead=[]).at(beside.indent, beside.unit) for line in lines]


def _bases(node: ast.ClassDef) -> list[str]:
    return _dumps([*node.bases, *node.keywords, *getattr(node, "type_params", [])])


def _dumps(nodes: Sequence[ast.AST]) -> list[str]:
    return [ast.dump(node) for node in nodes]


def _parts(file: SourceFile, node: Node, unit: str) -> _Parts:
    lines = layout.logical_lines(layout.lines_of(file.lines, node))
    count = len(node.decorator_list)
    signature, *body = lines[count:]
    on_one_line = not body
    if on_one_line:
        head = layout.before(file.lines, node.body[0])
        cut = len("".join(file.lines[node.lineno - 1 : node.body[0].lineno - 1]) + head)
        rest = file.lines[layout.last_line(node) - 1].encode()[node.body[-1].end_col_offset :]
        comment = rest.decode().rstrip("\n") if b"#" in rest else ""
        text = signature.text.removesuffix(f"{comment}\n")
        body = [LogicalLine([], split_lines(f"{signature.indent}{unit}{text[cut:]}\n"), 1, unit)]
        opening = text[:cut].rstrip(" \t\n\\")
        signature = replace(signature, rows=split_lines(f"{opening}{comment.lstrip(';')}\n"))
    if meaning(body[0].text) == DOCSTRING:
        return _Parts(lines[:count], signature, body[:1], body[1:], on_one_line)
    return _Parts(lines[:count], signature, [], body, on_one_line)


def _refolded(signature: LogicalLine, body: str) -> LogicalLine:
    *_, colon, _ = layout.tokens(signature.rows)
    *rows, last = signature.rows[: colon.end[0]]
    opening = last[: len(layout.indent_of(last)) + colon.end[1]]
    return replace(signature, rows=[*rows, *split_lines(f"{opening} {body.lstrip()}")])


def _is_compound(statement: ast.stmt) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)
