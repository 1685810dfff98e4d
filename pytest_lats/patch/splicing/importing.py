"""The imports that come with a reply's code, and those that it replaces."""

import ast
import builtins
import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_lats.errors import Rejected
from pytest_lats.patch import imports, layout
from pytest_lats.patch.definitions import Node
from pytest_lats.patch.files import LineEdit, SourceFile, split_lines
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.names import (
    bound,
    globals_read,
    is_typing_guard,
    mentioned,
    type_hints,
    walk,
)
from pytest_lats.patch.splicing.code import Splice, own_lines, replacement
from pytest_lats.patch.splicing.matching import members
from pytest_lats.patch.splicing.retouch import retouched


def with_imports(
    splice: Splice,
    file: SourceFile,
    offered: Sequence[ast.stmt],
    code: Sequence[ast.stmt],
    top_level: Sequence[ast.stmt],
) -> SourceFile:
    """``file``, which now holds the reply's ``code``, with the imports that this calls for.

    ``offered`` are the reply's imports, and ``top_level`` is the part of its code in no class.
    """
    theirs = list(dict.fromkeys(each for statement in offered for each in imports_in(statement)))
    ours = _present(file)
    used = names_used(file)
    # A name imported under TYPE_CHECKING is enough for a type hint, and for nothing else.
    typing_only = {each.name for each in _typing_imports(file)} - _evaluated(code)
    defined = {name for statement in file.tree.body for name in bound(statement)} | typing_only
    written = {name for statement in top_level for name in bound(statement)}

    wanted: set[Import] = set()
    swaps: dict[Import, Import | None] = {}
    for new in theirs:
        if imports.is_of_itself(file, new) or new.name in written:
            continue
        namesakes = [old for old in ours if old.name == new.name != "*"]
        if any(_is_same(file, old, new) for old in namesakes):
            continue
        if namesakes and not (_is_plain(new) and all(map(_is_plain, namesakes))):
            _refuse_clash(splice, file, namesakes[0], new, code)
            if not (splice.small and code):
                swaps[namesakes[0]] = new
        elif new.name in defined and not namesakes:
            _refuse_import_of_own(splice, new, code, typing_only)
        elif _is_wanted(splice, new, used, code):
            wanted.add(new)
    if not splice.small:
        wanted |= _for_effect(
            splice, file, theirs, wanted | {*ours, *filter(None, swaps.values())}, code
        )

    unused = {old.name: old for old in ours if old.name not in used and old not in theirs}
    for new in sorted(wanted, key=str):
        # A misspelt import is replaced by its correction.
        for name in difflib.get_close_matches(new.name, unused, n=1, cutoff=0.8):
            if not splice.is_imported(name) and _is_misspelt(unused[name], new):
                swaps[unused.pop(name)] = new
                wanted.discard(new)
    for old in ours:
        if _is_redefined(splice, old, top_level):
            swaps[old] = None

    missing = (used & mentioned(code)) - defined - {new.name for new in [*wanted, *theirs]}
    wanted |= _forgotten(splice, missing, theirs, code)
    _refuse_shadows(splice, code, ({new.name for new in wanted} | written) - _names(splice.file))
    return imports.with_imports(swapped(file, swaps), wanted)


def names_used(file: SourceFile) -> set[str]:
    """The module's names that it reads, or names in ``__all__`` or in a quoted type hint."""
    exports = [each for each in file.tree.body if "__all__" in mentioned([each])]
    quoted = walk([*exports, *type_hints([file.tree])])
    texts = [n.value for n in quoted if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return globals_read(file.text) | set(re.findall(r"\w+", " ".join(texts)))


def swapped(file: SourceFile, swaps: dict[Import, Import | None]) -> SourceFile:
    """``file`` with each of these imports replaced where it stands, or removed for None."""
    # One statement at a time, from the end, since a removal takes its blank lines along.
    for old in reversed(list(members(file.tree.body))):
        had = imports_in(old)
        if not swaps.keys() & had:
            continue
        has = [each for each in had if each not in swaps]
        has += [new for each in had if (new := swaps.get(each))]
        ours = layout.logical_lines(own_lines(file, old))[0]
        rows = [f"{ours.indent}{line}\n" for line in _spelt(has)]
        if rows:
            rows[:1] = retouched(ours, replace(ours, rows=rows[:1])).rows
        elif old.col_offset:
            rows = split_lines(f"{ours.indent}pass\n")
        edit = replacement(file, old, rows)
        file = file.edited([edit if edit.lines else _with_blank_lines(file, edit)])
    return file


def _spelt(wanted: Sequence[Import]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for each in wanted:
        start = f"from {each.module} import" if each.member else "import"
        alias = f" as {each.alias}" if each.alias else ""
        groups.setdefault(start, []).append((each.member or each.module) + alias)
    return [f"{start} {', '.join(names)}" for start, names in groups.items()]


def _with_blank_lines(file: SourceFile, removal: LineEdit) -> LineEdit:
    start, end = removal.start, removal.end
    if start == 0:
        while file.lines[end : end + 1] == ["\n"]:
            end += 1
    elif file.lines[end : end + 1] in ([], ["\n"]):
        while start and file.lines[start - 1] == "\n":
            start -= 1
    return LineEdit(start, end, [])


def _present(file: SourceFile) -> list[Import]:
    running = [statement for statement in file.tree.body if not is_typing_guard(statement)]
    return [each for statement in members(running) for each in imports_in(statement)]


def _typing_imports(file: SourceFile) -> list[Import]:
    guards = [statement for statement in file.tree.body if is_typing_guard(statement)]
    return [each for statement in members(guards) for each in imports_in(statement)]


def _names(file: SourceFile) -> set[str]:
    return {name for statement in file.tree.body for name in bound(statement)}


def _evaluated(code: Sequence[ast.stmt]) -> set[str]:
    hints = set(walk(type_hints(code)))
    return {node.id for node in walk(code) if isinstance(node, ast.Name) and node not in hints}


def _is_plain(each: Import) -> bool:
    """``import a.b`` and ``import a.c`` both define ``a``, and neither replaces the other."""
    return not each.member and not each.alias


def _is_same(file: SourceFile, old: Import, new: Import) -> bool:
    if old == new or (old.member, old.name) != (new.member, new.name):
        return old == new
    # `.models` and `shop.models` may be one module.
    if old.module.startswith(".") and not new.module.startswith("."):
        parts = imports.absolute(file.path, old.module)
        return new.module.count(".") > 0 and f".{'.'.join(parts)}".endswith(f".{new.module}")
    return old.module == new.module


def _is_wanted(splice: Splice, new: Import, used: set[str], code: Sequence[ast.stmt]) -> bool:
    if new.module == "__future__":
        classes = {each.name for each in code if isinstance(each, ast.ClassDef)}
        return not splice.small or bool(classes & mentioned(type_hints(code)))
    if new.member == "*":
        return not new.is_standard
    if new.name in used:
        attributes = {node.attr for node in walk(code) if isinstance(node, ast.Attribute)}
        is_submodule = _is_plain(new) and "." in new.module and new.name in _names(splice.file)
        if is_submodule and code:
            return new.module != "os.path" and new.module.rpartition(".")[2] in attributes
        return True
    is_export = new.alias == new.member is not None or splice.is_imported(new.name)
    if is_export or not code:
        return is_export or new.name not in mentioned([splice.reply.tree])
    return splice.file.path.endswith("__init__.py") and not new.is_standard and not splice.small


def _for_effect(
    splice: Splice,
    file: SourceFile,
    theirs: Sequence[Import],
    kept: set[Import],
    code: Sequence[ast.stmt],
) -> set[Import]:
    """Unused imports stay where loading their module may be the point, as with a plugin."""
    loaded = {each.module for each in kept}
    taken = mentioned([splice.reply.tree]) - mentioned(code) | _names(file)
    return {
        new
        for new in theirs
        if not new.is_standard and not imports.is_of_itself(file, new)
        if new.module not in loaded or not new.module.strip(".")
        if new.name not in taken or (_is_plain(new) and "." in new.module)
    } - kept


def _is_misspelt(old: Import, new: Import) -> bool:
    if old.member and new.member:
        is_known = old.is_standard and imports.starred(old.member, [Import(old.module, "*")])
        return old.module == new.module and old.is_standard and not is_known
    return not old.member and not new.member and new.is_standard and not old.is_standard


def _is_redefined(splice: Splice, old: Import, code: Sequence[ast.stmt]) -> bool:
    """Whether the reply defines a name that the file only had from a plain import."""
    versions = [new for new in code if old.name in bound(new)]
    if not versions or not isinstance(versions[0], Node | ast.Assign | ast.AnnAssign):
        return False
    binders = [each for each in splice.file.tree.body if old.name in bound(each)]
    reads = [n for n in walk(versions) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    return all(map(imports_in, binders)) and old.name not in mentioned(reads)


def _forgotten(
    splice: Splice, names: Iterable[str], theirs: Sequence[Import], code: Sequence[ast.stmt]
) -> set[Import]:
    stars = [each for each in _present(splice.file) if each.member == "*"]
    found = set()
    for name in names:
        from_star = stars and (
            imports.starred(name, stars) or name in mentioned([splice.file.tree])
        )
        if name in vars(builtins) or from_star:
            continue
        owners = (node for node in walk(code) if isinstance(node, ast.Attribute))
        attributes = {
            n.attr for n in owners if isinstance(n.value, ast.Name) and n.value.id == name
        }
        if meant := imports.starred(name, theirs) or imports.forgotten(name, attributes):
            found.add(meant)
    return found


def _used_elsewhere(splice: Splice, code: Sequence[ast.stmt]) -> set[str]:
    """The names in the parts of the file that the reply does not rewrite."""
    rewritten = {node.name for node in walk(code) if isinstance(node, Node)}
    names: set[str] = set()
    stack: list[ast.AST] = [splice.file.tree]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif (
            not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            or node.name not in rewritten
        ):
            stack += ast.iter_child_nodes(node)
    return names


def _refuse_clash(
    splice: Splice, file: SourceFile, old: Import, new: Import, code: Sequence[ast.stmt]
) -> None:
    """``import datetime`` and ``from datetime import datetime`` cannot share a file."""
    if old.module != new.module or bool(old.member) == bool(new.member) or not code:
        return
    if splice.small or old.name in _used_elsewhere(splice, code):
        raise Rejected(
            f"{file.path} already has `{_spelt([old])[0]}`. "
            f"Use `{old.name}` as that line defines it."
        )


def _refuse_import_of_own(
    splice: Splice, new: Import, code: Sequence[ast.stmt], typing_only: set[str]
) -> None:
    only_demo_uses = new.name in mentioned([splice.reply.tree]) - mentioned(code)
    if not (splice.small or only_demo_uses or new.name in typing_only):
        raise Rejected(
            f"`{_spelt([new])[0]}` names something that {splice.file.path} itself defines. "
            "Leave the import out, or remove the definition with a SEARCH/REPLACE block."
        )


def _refuse_shadows(splice: Splice, code: Sequence[ast.stmt], added: set[str]) -> None:
    shadows = added & vars(builtins).keys()
    if shadows and (names := sorted(shadows & _used_elsewhere(splice, code))):
        raise Rejected(
            f"Other code in {splice.file.path} uses the built-in `{names[0]}`. Do not redefine it."
        )
