"""A file, with each definition, member, assignment and import of a reply in its place."""

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node, is_empty, is_placeholder
from pytest_lats.patch.files import LineEdit, SourceFile, check_compiles, parse, split_lines
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import globals_read, mentioned, names_within, read_on_import
from pytest_lats.patch.splicing import rewriting
from pytest_lats.patch.splicing.broken import mended
from pytest_lats.patch.splicing.code import USE_A_BLOCK, Splice, headline, invalid
from pytest_lats.patch.splicing.demos import without_demos
from pytest_lats.patch.splicing.importing import with_imports
from pytest_lats.patch.splicing.matching import Scope, owner_of, pairs
from pytest_lats.patch.splicing.placing import additions, below_its_needs, rows_to_add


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

    See ``Splice`` for the arguments. Raises Rejected unless the result compiles, and LatsError if
    the file is oversized or cannot be decoded.
    """
    try:
        reply = _as_file(code)
        whole = file if file.parses else mended(file, reply)
        splice = Splice(whole, reply, focus, is_imported, small, start or file)
        for new in reply.tree.body:
            splice = replace(splice, file=below_its_needs(splice, new))
        result = _spliced(splice)
        check_compiles(result.text)
    except SyntaxError as error:
        raise invalid(error) from None
    except (RecursionError, ValueError):
        raise Rejected("The code is nested too deeply or holds too long a number.") from None
    return result


def _as_file(code: str) -> SourceFile:
    """A reply's code at the left margin. Raises SyntaxError."""
    lines = split_lines(layout.at_margin(split_lines(code)))
    parse("".join(lines))
    # Models indent blank lines, which git and linters flag. In a string, those spaces are data.
    data = layout.inside_strings(lines)
    rows = [row if row.strip() or at in data else "\n" for at, row in enumerate(lines)]
    # Past the second line, a coding line copied from the user's file has no effect.
    return SourceFile("reply.py", "".join(["\n\n", *rows]).encode())


def _spliced(splice: Splice) -> SourceFile:
    module = splice.file.tree
    owners = {new: owner_of(splice, new) for new in splice.reply.tree.body}
    kept = without_demos(splice, owners)
    imports = [new for new in kept if imports_in(new)]
    code = [new for new in kept if new not in imports]
    if splice.file.text.strip():
        offered: dict[Scope, list[ast.stmt]] = {}
        for new in code:
            offered.setdefault(owners[new], []).append(new)
        file = _edited(splice, offered)
    else:
        pairs(splice, module, code)  # which refuses what is given twice
        file = _created(splice, kept)
    if not file.parses:
        check_compiles(file.text)
    file = with_imports(splice, file, imports, code)
    _refuse_fragments(splice, file, [new for new in code if owners[new] is module])
    return file


def _edited(splice: Splice, offered: dict[Scope, list[ast.stmt]]) -> SourceFile:
    edits: list[LineEdit] = []
    while offered:
        # Outer scopes come first, since they hand members on to their classes.
        scope = min(offered, key=lambda scope: getattr(scope, "lineno", 0))
        # Where a class ends, what is added to it must come before what is added after it.
        edits[:0] = _scope_edits(splice, scope, offered.pop(scope), offered)
    edits.sort(key=lambda edit: (edit.start, edit.end))
    for edit, later in pairwise(edits):
        if later.start < edit.end:
            raise Rejected(
                f"The code changes line {later.start + 1} of {splice.file.path} twice. "
                "Give each definition once."
            )
    return splice.file.edited(edits)


def _scope_edits(
    splice: Splice, scope: Scope, theirs: Sequence[ast.stmt], offered: dict[Scope, list[ast.stmt]]
) -> Iterator[LineEdit]:
    """The edits to one scope. What is meant for a scope within it joins ``offered``."""
    found = pairs(splice, scope, [new for new in theirs if not is_placeholder(new)])
    for new, old in found:
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef) and not is_empty(old):
            yield from rewriting.class_header(splice, old, new)
            offered.setdefault(old, []).extend(new.body)
        elif isinstance(old, ast.If) and isinstance(new, ast.If) and _is_part(old, new):
            offered.setdefault(old, []).extend(new.body)
        elif old:
            yield from rewriting.statement(splice, old, new)
    if isinstance(scope, ast.ClassDef) and is_empty(scope) and found:
        yield rewriting.filled_class(splice, scope, rows_to_add(splice, theirs, ""))
    else:
        yield from additions(splice, scope, found)


def _is_part(old: ast.If, new: ast.If) -> bool:
    """Whether the ``if`` only says where its statements go, as ``if TYPE_CHECKING:`` does."""
    return not new.orelse and ast.dump(old.test) == ast.dump(new.test)


def _created(splice: Splice, kept: Sequence[ast.stmt]) -> SourceFile:
    """A new file is the reply's code as it stands, less what only demonstrates it."""
    lines, dropped = splice.reply.lines, set[int]()
    for new in splice.reply.tree.body:
        if new not in kept:
            dropped.update(range(layout.above(lines, new), layout.last_line(new)))
    text = "".join(line for index, line in enumerate(lines) if index not in dropped).strip("\n")
    is_only_demo = dropped and not kept
    return splice.file.with_text(f"{text}\n") if text and not is_only_demo else splice.file


def _refuse_fragments(splice: Splice, file: SourceFile, statements: Sequence[ast.stmt]) -> None:
    """An assignment that reads a name which the module lacks was meant for some function."""
    defined = names_within(*file.tree.body) | vars(builtins).keys() | mentioned([splice.file.tree])
    for new in statements:
        if isinstance(new, Node | ast.Try | ast.If) or "*" in defined:
            continue
        unknown = read_on_import(new) & globals_read(ast.unparse(new)) - defined
        if name := min((name for name in unknown if not name.startswith("__")), default=""):
            raise Rejected(
                f"`{headline(splice.reply, new)}` reads `{name}`, which {file.path} does not "
                f"define. Is it a part of a function? {USE_A_BLOCK}"
            )
