"""One of the user's statements, replaced by the reply's version with what that omits put back.

Both versions are cut into logical lines. A docstring, decorators or type hints that the reply has
none of are filled in from the user's. ``wording`` then lays the lines over the user's own.
"""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import (
    Function,
    Node,
    code_of,
    has_docstring,
    is_empty,
    last_name,
    parameters_of,
)
from pytest_lats.patch.files import LineEdit, SourceFile, split_lines
from pytest_lats.patch.layout import LogicalLine
from pytest_lats.patch.names import takes_self
from pytest_lats.patch.splicing import elisions, wording
from pytest_lats.patch.splicing.code import (
    USE_A_BLOCK,
    Splice,
    is_same,
    own_lines,
    refuse_shared_line,
    replacement,
)
from pytest_lats.patch.splicing.matching import key_of

# In a stub, these comments are about its placeholder, and go with it: the tags that editors and
# linters read, and the phrase of templates. Nothing but its words tells that one from a real note.
_TAGGED = re.compile(r"#.*\b(?:TODO|FIXME|noqa|pragma:|type:|your code (?:goes )?here)", re.I)


@dataclass(frozen=True)
class _Parts:
    """A definition's logical lines."""

    decorators: list[LogicalLine]
    signature: LogicalLine
    docstring: list[LogicalLine]
    body: list[LogicalLine]

    @property
    def header(self) -> list[LogicalLine]:
        return [*self.decorators, self.signature]

    @property
    def lines(self) -> list[LogicalLine]:
        return [*self.header, *self.docstring, *self.body]


def statement(splice: Splice, old: ast.stmt, new: ast.stmt) -> Iterator[LineEdit]:
    """The edit that replaces ``old``, unless ``new`` only repeats it."""
    had, has = own_lines(splice.file, old), own_lines(splice.reply, new)
    ours, theirs = layout.logical_lines(had), layout.logical_lines(has)
    has_new_comment = not {*wording.comments(theirs)} <= {*wording.comments(ours)}
    if is_same(old, new) and (splice.small or not has_new_comment):
        return
    name = key_of(new) or "it"
    elisions.refuse_dots(name, old, new)
    if isinstance(old, Node) and isinstance(new, Node):
        if isinstance(old, Function) != isinstance(new, Function) and splice.small:
            kind = "function" if isinstance(old, Function) else "class"
            raise Rejected(f"`{name}` must stay a {kind}.")
        # `_definition` gives a body a line of its own, which it had in neither version.
        is_one_line = ours[-1].depth == theirs[-1].depth == 0 and not is_empty(old)
        ours, theirs = _definition(splice, old, new)
        if is_one_line and theirs[-2].depth == 0:
            ours, theirs = layout.logical_lines(had), _folded(theirs)
    else:
        elisions.refuse_elision(name, had, has, is_users=splice.is_users)
        if isinstance(old, ast.AnnAssign) and isinstance(new, ast.Assign):
            # The hint stays, and may be what makes it a field.
            hint = ast.get_source_segment(splice.file.text, old.annotation)
            target, _, value = theirs[0].text.partition("=")
            theirs = [replace(theirs[0], rows=split_lines(f"{target.rstrip()}: {hint} ={value}"))]
    if [*map(wording.gist, ours)] != [*map(wording.gist, theirs)] or is_same(old, new):
        unit = layout.unit_of(splice.file.lines, [old, *splice.file.tree.body])
        yield replacement(splice.file, old, wording.laid_over(splice, ours, theirs, unit))


def class_header(splice: Splice, old: ast.ClassDef, new: ast.ClassDef) -> Iterator[LineEdit]:
    """The edit to a class's decorators and bases. A bare ``class C:`` only says where it is."""
    ours = _parts(splice.file, old)
    theirs = _header(splice, old, ours, new)
    if [*map(wording.gist, ours.header)] != [*map(wording.gist, theirs)]:
        refuse_shared_line(splice.file, old.body[0])
        start = layout.first_line(splice.file.lines, old)
        rows = wording.laid_over(splice, ours.header, theirs, splice.unit)
        yield LineEdit(start - 1, start - 1 + len(layout.rows_of(ours.header)), rows)


def filled_class(splice: Splice, old: ast.ClassDef, members: Sequence[str]) -> LineEdit:
    """The edit that gives an empty class its first members."""
    ours = _parts(splice.file, old)
    rows = layout.placed(members, ours.signature.indent + splice.unit, splice.unit)
    gap = ["\n"] if ours.docstring else []
    return replacement(splice.file, old, layout.rows_of(ours.header + ours.docstring) + gap + rows)


def _definition(
    splice: Splice, old: Node, new: Node
) -> tuple[list[LogicalLine], list[LogicalLine]]:
    """The lines of both versions, with the reply's made whole."""
    ours, theirs = _parts(splice.file, old), _parts(splice.reply, new)
    # A stub's docstring is what the reply was asked to meet, and a small model's is filler.
    is_fixed = splice.small or (is_empty(old) and has_docstring(old) and not is_empty(new))
    docstring = ours.docstring if is_fixed or not theirs.docstring else theirs.docstring
    header, body = _header(splice, old, ours, new), theirs.body
    # `...` for a body means that it stays. From a large model, `pass` means what it says.
    only_dots = all(isinstance(each, ast.Expr) for each in code_of(new))
    if is_empty(new) and (only_dots or splice.small):
        return ours.lines, [*header, *docstring, *ours.body]
    if is_empty(old) and not is_empty(new):
        # The user's comments in a stub go above its first new line.
        notes = [note for note in wording.comments(ours.body) if not _TAGGED.match(note)]
        own = [row.strip() for row in body[0].lead if row.strip()]
        lead = [f"{body[0].indent}{note}\n" for note in dict.fromkeys([*notes, *own])]
        gap = ["\n"] if isinstance(old, ast.ClassDef) and docstring else []
        first = replace(body[0], lead=[*gap, *lead])
        return ours.header + ours.docstring, [*header, *docstring, first, *body[1:]]
    if splice.small:  # Its comments are remarks on the fix, which would not outlive the review.
        body = [wording.without_comments(line) for line in body]
    rows = [*layout.rows_of(body), *layout.comments_after(splice.reply.lines, new)]
    known = [*layout.rows_of(ours.body), *layout.comments_after(splice.file.lines, old)]
    elisions.refuse_elision(new.name, known, rows, is_users=splice.is_users)
    return ours.lines, [*header, *docstring, *body]


def _header(splice: Splice, old: Node, ours: _Parts, new: Node) -> list[LogicalLine]:
    """The reply's decorators and signature, with the user's where it gives none."""
    theirs = _parts(splice.reply, new)
    signature = theirs.signature
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        if not (new.bases or new.keywords or getattr(new, "type_params", None)):
            signature = ours.signature
    elif isinstance(old, Function) and isinstance(new, Function):
        had, has = ([arg.arg for arg in parameters_of(each)] for each in (old, new))
        if splice.small and takes_self(old) and has == had[1:]:
            signature = ours.signature  # A method, written as if it stood alone.
        elif _has_hints(old) and not _has_hints(new):
            signature = LogicalLine([], split_lines(_with_hints(new, old)))
        if not (theirs.decorators or splice.small) and (kind := _outgrown_kind(old, had, has)):
            raise Rejected(
                f"`{new.name}` would keep its `@{kind}`, which does not fit its new parameters. "
                f"{USE_A_BLOCK}"
            )
    if not theirs.decorators or (splice.small and ours.decorators):
        return [*ours.decorators, signature]
    return [*theirs.decorators, signature]


def _outgrown_kind(old: Function, had: Sequence[str], has: Sequence[str]) -> str:
    """A decorator of ``old`` that decides what it is passed, if the new parameters differ."""
    for name in map(last_name, old.decorator_list):
        if name in ("staticmethod", "classmethod") and has[:1] == ["self"] and had[:1] != ["self"]:
            return name
        if name in ("property", "cached_property") and len(has) > len(had):
            return name
    return ""


def _has_hints(function: Function) -> bool:
    return bool(function.returns) or any(arg.annotation for arg in parameters_of(function))


def _with_hints(new: Function, old: Function) -> str:
    """The ``def`` line of ``new``, with the type hints of ``old``."""
    hinted = copy.deepcopy(new)
    hints = {arg.arg: arg.annotation for arg in parameters_of(old)}
    for arg in parameters_of(hinted):
        arg.annotation = hints.get(arg.arg)
    hinted.returns, hinted.decorator_list, hinted.body = old.returns, [], [ast.Pass()]
    return ast.unparse(hinted).removesuffix("    pass")


def _parts(file: SourceFile, node: Node) -> _Parts:
    lines = layout.logical_lines(layout.lines_of(file.lines, node))
    count = len(node.decorator_list)
    signature, *body = lines[count:]
    if not body:  # It is on the signature's line, and gets one of its own.
        above = "".join(file.lines[node.lineno - 1 : node.body[0].lineno - 1])
        head = above + layout.before(file.lines, node.body[0])
        rest = signature.indent + signature.unit + signature.text.removeprefix(head)
        body = [LogicalLine([], split_lines(rest), 1, signature.unit)]
        signature = replace(signature, rows=split_lines(head.rstrip(" \t\n\\") + "\n"))
    cut = int(has_docstring(node))
    return _Parts(lines[:count], signature, body[:cut], body[cut:])


def _folded(lines: Sequence[LogicalLine]) -> list[LogicalLine]:
    """A definition of one statement, back on one line."""
    *decorators, signature, body = lines
    text = f"{signature.text.rstrip()} {body.text.lstrip()}"
    return [*decorators, replace(signature, rows=split_lines(text))]
