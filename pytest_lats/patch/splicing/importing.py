"""The imports that come with a reply's code, and those that an earlier candidate left behind."""

import ast
import builtins
import re
from collections.abc import Collection, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch import imports, layout
from pytest_lats.patch.files import LineEdit, SourceFile, parse
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.names import (
    bound,
    globals_read,
    is_typing_guard,
    members,
    mentioned,
    names_within,
    type_hints,
    walk,
)
from pytest_lats.patch.splicing.code import USE_A_BLOCK, Splice, replacement
from pytest_lats.patch.splicing.matching import key_of


def with_imports(
    splice: Splice, file: SourceFile, statements: Sequence[ast.stmt], code: Sequence[ast.stmt]
) -> SourceFile:
    """``file``, which has the reply's ``code``, with its import ``statements`` too."""
    offered = [each for new in statements for each in imports_in(new)]
    used = names_used(file.text)
    if not splice.small:
        for statement in statements:
            file = _extended(splice, file, statement)
    present = [each for old in _running(file) for each in imports_in(old)]
    own = names_within(*filter(key_of, file.tree.body))
    wanted, unwanted = set[Import](), _leftovers(splice, used) - {*offered}
    for new in offered:
        namesakes = [old for old in present if _clash(old, new)]
        if new in present or imports.is_of_itself(file, new):
            continue
        if splice.small and not (new.name in used or splice.is_imported(new.name)):
            continue
        if new.name in own:
            if not splice.small:
                raise Rejected(f"{file.path} itself defines `{new.name}`. {USE_A_BLOCK}")
        elif namesakes and bool(namesakes[0].member) != bool(new.member):
            raise Rejected(
                f"{file.path} already has `{namesakes[0]}`. Use `{new.name}` as that line defines "
                "it, or change the line with a SEARCH/REPLACE block."
            )
        elif not (splice.small and namesakes and splice.is_users(namesakes[0].module)):
            wanted.add(new)
            unwanted.update(namesakes)
    defined = names_within(*file.tree.body) | {each.name for each in wanted}
    wanted |= _forgotten(splice, code, used - defined)
    file = imports.with_imports(_without(file, unwanted), wanted)
    return file if splice.small else _with_comments(splice, file, statements, wanted)


def names_used(code: str) -> set[str]:
    """The module's names that code reads, or names in ``__all__`` or in a quoted type hint."""
    tree = parse(code)
    exports = [each for each in tree.body if "__all__" in bound(each)]
    quoted = walk([*exports, *type_hints([tree])])
    texts = [n.value for n in quoted if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return globals_read(code) | set(re.findall(r"\w+", " ".join(texts)))


def _with_comments(
    splice: Splice, file: SourceFile, statements: Sequence[ast.stmt], added: set[Import]
) -> SourceFile:
    """Each added import as the reply has it, if it has a comment such as one for a linter."""
    for new in statements:
        names, rows = set(imports_in(new)), splice.rows(new, "")
        if names <= added and "#" in "".join(rows):
            same = [old for old in file.tree.body if set(imports_in(old)) == names]
            file = file.edited(replacement(file, old, rows) for old in same)
    return file


def _running(file: SourceFile) -> list[ast.stmt]:
    return list(members([old for old in file.tree.body if not is_typing_guard(old)]))


def _clash(old: Import, new: Import) -> bool:
    # `import a.b` and `import a.c` both define `a`, and neither replaces the other.
    is_plain = not (old.member or old.alias or new.member or new.alias)
    return old.name == new.name != "*" and not is_plain


def _extended(splice: Splice, file: SourceFile, new: ast.stmt) -> SourceFile:
    """``from a import b, c`` takes the place of ``from a import b``."""
    names = set(imports_in(new))
    if any(set(imports_in(old)) == names for old in file.tree.body):
        return file
    for old in file.tree.body:
        if imports_in(old) and set(imports_in(old)) < names:
            rows = splice.rows(new, "")
            if "#" not in "".join(layout.lines_of(file.lines, old)) or "#" in "".join(rows):
                return file.edited([replacement(file, old, rows)])
    return file


def _leftovers(splice: Splice, used: Collection[str]) -> set[Import]:
    """The imports that an earlier candidate added for code that is now gone."""
    if splice.start == splice.file or not splice.start.parses:
        return set()
    now, first = (
        {each for old in file.tree.body for each in imports_in(old)}
        for file in (splice.file, splice.start)
    )
    was_used = names_used(splice.file.text)
    unused = (each for each in now - first if each.name in was_used and each.name not in used)
    return {each for each in unused if not splice.is_imported(each.name)}


def _forgotten(splice: Splice, code: Sequence[ast.stmt], undefined: set[str]) -> set[Import]:
    """The standard imports that the code plainly needs, and lacks."""
    stars = [each for old in splice.reply.tree.body for each in imports_in(old)]
    is_starred = "*" in splice.defined  # so that any name which the file mentions may be defined
    known = vars(builtins).keys() | (mentioned([splice.file.tree]) if is_starred else set())
    reads = [node for node in walk(code) if isinstance(node, ast.Attribute)]
    needed, found = set[str](), set()
    for new in code:  # One under `if __name__ == "__main__"` may import for itself.
        needed |= mentioned([new]) - {each.name for n in ast.walk(new) for each in imports_in(n)}
    for name in needed & undefined - known:
        attributes = {node.attr for node in reads if getattr(node.value, "id", "") == name}
        found.add(imports.starred(name, stars) or imports.forgotten(name, attributes))
    return {each for each in found if each}


def _without(file: SourceFile, unwanted: set[Import]) -> SourceFile:
    # One statement at a time, from the end, since a removal takes its blank lines along.
    for old in reversed(_running(file)):
        if unwanted.isdisjoint(imports_in(old)):
            continue
        if old.col_offset:
            raise Rejected(f"`{imports_in(old)[0]}` lies within a block. {USE_A_BLOCK}")
        rows = imports.rows_of({*imports_in(old)} - unwanted)
        edit = replacement(file, old, rows)
        start, end = edit.start, edit.end
        while not rows and start == 0 and file.lines[end : end + 1] == ["\n"]:
            end += 1
        if not rows and file.lines[end : end + 1] == ["\n"]:
            while start and file.lines[start - 1] == "\n":
                start -= 1
        file = file.edited([LineEdit(start, end, rows)])
    return file
