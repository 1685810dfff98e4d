"""A file, with each definition, member, assignment and import of a reply in its place."""

import ast
import builtins
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node, definitions
from pytest_lats.patch.files import LineEdit, SourceFile, check_compiles
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, globals_read, is_main_guard, read_on_import
from pytest_lats.patch.splicing import importing
from pytest_lats.patch.splicing.broken import mended
from pytest_lats.patch.splicing.code import (
    Splice,
    as_file,
    comments_above,
    headline,
    invalid,
    with_bare_blank_lines,
)
from pytest_lats.patch.splicing.matching import branches, members
from pytest_lats.patch.splicing.owners import by_owner
from pytest_lats.patch.splicing.rewriting.statements import unfolded
from pytest_lats.patch.splicing.scopes import scope_edits


def spliced(
    file: SourceFile,
    code: str,
    focus: Sequence[str] = (),
    *,
    start: SourceFile | None = None,
    is_imported: Callable[[str], bool] = lambda name: False,
    small: bool = False,
) -> SourceFile:
    """``file`` after the edit that ``code`` stands for. What the code leaves out stays.

    ``start`` is the file before any earlier candidate changed it; see ``Splice`` for the rest.
    Raises Rejected, with a sentence for the model, unless that gives a file that compiles.
    Raises LatsError if the file is oversized or cannot be decoded.
    """
    try:
        reply = with_bare_blank_lines(as_file(code), file)
        whole = file if file.parses else mended(file, reply)
        result = _spliced(
            Splice(whole, reply, focus, is_imported, small, start or file, not file.parses)
        )
        check_compiles(result.text)
    except SyntaxError as error:
        raise invalid(error) from None
    except (RecursionError, ValueError):
        raise Rejected("The code is nested too deeply or holds too long a number.") from None
    return result


def _spliced(splice: Splice) -> SourceFile:
    offered = by_owner(splice)
    if unfolding := _unfolding(splice, offered):
        edited = _spliced(replace(splice, file=splice.file.edited(unfolding)))
        is_unchanged = ast.dump(edited.tree) == ast.dump(splice.file.tree)
        return splice.file if is_unchanged else edited

    module = splice.file.tree
    imports = _opening_imports(splice, offered[module])
    offered[module] = [new for new in offered[module] if new not in imports]
    code = [new for statements in offered.values() for new in statements]
    _refuse_fragments(splice, offered[module])
    if splice.file.text.strip() or splice.small:
        file = _edited(splice, scope_edits(splice, offered))
    else:
        scope_edits(splice, offered)  # which refuses what is not written out
        is_only_demo = not code and len(imports) < len(splice.reply.tree.body)
        file = splice.file if is_only_demo else _created(splice, {*code, *imports})
    if not file.parses:
        check_compiles(file.text)
    names = list(dict.fromkeys(each for statement in imports for each in imports_in(statement)))
    file = importing.with_imports(splice, importing.SplicedCode(file, names, code, offered[module]))
    _refuse_undefined(splice, file, offered[module])
    return file


def _unfolding(splice: Splice, offered: dict[ast.Module | Node, list[ast.stmt]]) -> list[LineEdit]:
    """A class on one line gets a body of its own before anything in it changes."""
    versions = {
        each.node.name: each.node
        for each in definitions(splice.reply)
        if isinstance(each.node, ast.ClassDef)
    }
    edits = []
    for old in (each.node for each in definitions(splice.file)):
        if isinstance(old, ast.ClassDef) and layout.before(splice.file.lines, old.body[0]).strip():
            new = versions.get(old.name)
            if old in offered or (new and ast.dump(new) != ast.dump(old)):
                edits.append(unfolded(splice.file, old))
    return edits


def _opening_imports(splice: Splice, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The imports that go with the file's own. One that follows a call may depend on that call."""
    found = []
    follows_call = False
    for new in statements:
        names = imports_in(new)
        if names and (splice.small or not follows_call or names[0].is_standard):
            found.append(new)
        elif isinstance(new, ast.Expr) and isinstance(new.value, ast.Call):
            follows_call = True
    return found


def _edited(splice: Splice, edits: Sequence[LineEdit]) -> SourceFile:
    ordered = sorted(edits, key=lambda edit: (edit.start, edit.end))
    for edit, later in pairwise(ordered):
        if later.start < edit.end:
            raise Rejected(
                f"The code changes line {later.start + 1} of {splice.file.path} twice. "
                "Write it once, or use a SEARCH/REPLACE block."
            )
    # Where a class ends, what is added to it comes before what is added after it.
    ordered.sort(key=lambda edit: -len(layout.indent_of(next(filter(str.strip, edit.lines), ""))))
    return splice.file.edited(ordered)


def _created(splice: Splice, kept: set[ast.stmt]) -> SourceFile:
    """A new file is the reply's code as it stands, less what only demonstrates it."""
    lines, dropped = splice.reply.lines, set[int]()
    for new in splice.reply.tree.body:
        if new not in kept:
            start = layout.first_line(lines, new) - 1 - len(comments_above(splice.reply, new))
            dropped.update(range(start, layout.last_line(new)))
    text = "".join(line for index, line in enumerate(lines) if index not in dropped).strip("\n")
    return splice.file.with_text(f"{text}\n") if kept else splice.file


def _refuse_fragments(splice: Splice, statements: Sequence[ast.stmt]) -> None:
    for new in statements:
        if any(isinstance(each, ast.Return | ast.Nonlocal) for each in members([new])):
            raise _fragment(splice, new, "is a part of a function")


def _refuse_undefined(splice: Splice, file: SourceFile, statements: Sequence[ast.stmt]) -> None:
    """A statement that reads a name which the module lacks was meant for some function."""
    ours = list(members(splice.file.tree.body))
    quoted = {ast.dump(old) for old in ours if not isinstance(old, Node)}
    defined = {name for each in members(file.tree.body) for name in bound(each)}
    if "*" in defined:
        return
    for new in statements:
        may_catch = isinstance(new, ast.Try) or is_main_guard(new)
        if isinstance(new, Node) or may_catch or ast.dump(new) in quoted:
            continue
        if any(isinstance(each, Node) for each in members([new])) and branches(new):
            continue
        names = read_on_import(new) & globals_read(ast.unparse(new))
        for name in sorted(names - defined - vars(builtins).keys()):
            if not name.startswith("__"):
                raise _fragment(splice, new, f"reads `{name}`, which {file.path} does not define")


def _fragment(splice: Splice, new: ast.stmt, fault: str) -> Rejected:
    return Rejected(
        f"`{headline(splice.reply, new)}` {fault}. To change a part of a function, "
        "write the whole function or use a SEARCH/REPLACE block."
    )
