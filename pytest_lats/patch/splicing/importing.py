"""The imports that come with a reply's code, and those that it replaces."""

import ast
import builtins
import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
    read_on_import,
    type_hints,
    walk,
)
from pytest_lats.patch.splicing.code import Splice, own_lines, replacement
from pytest_lats.patch.splicing.matching import branches, members
from pytest_lats.patch.splicing.rewriting.retouch import retouched


@dataclass(frozen=True)
class SplicedCode:
    """A reply's code, once it is in the file."""

    file: SourceFile
    imports: Sequence[Import]  # which the reply offers, and which are not in the file yet
    code: Sequence[ast.stmt]
    top_level: Sequence[ast.stmt]  # the part of the code that is in no class

    @cached_property
    def used(self) -> set[str]:
        return names_used(self.file)

    @cached_property
    def mentions(self) -> set[str]:
        return mentioned(self.code)


def with_imports(splice: Splice, written: SplicedCode) -> SourceFile:
    """The file with the imports that the reply adds, replaces or plainly forgot."""
    file, ours = written.file, _present(written.file)
    # A name imported under TYPE_CHECKING is enough for a type hint, and for nothing else.
    typing_only = {each.name for each in _typing_imports(file)} - _evaluated(written.code)
    defined = bound(file.tree)
    redefined = {name for statement in written.top_level for name in bound(statement)}
    swaps: dict[Import, Import | None] = {
        old: None for old in ours if old.name in redefined and _is_replaced(splice, old, written)
    }
    wanted, unused = list[Import](), list[Import]()
    for new in written.imports:
        namesakes = [old for old in ours if old.name == new.name != "*"]
        if imports.is_of_itself(file, new) or new.name in redefined | typing_only:
            continue
        if any(_is_same(file, old, new) for old in namesakes):
            continue
        if namesakes and not all(map(_is_plain, [new, *namesakes])):
            _refuse_clash(splice, namesakes[0], new, written.code)
            is_guess = splice.small and written.code and splice.is_users(namesakes[0].module)
            if not is_guess:
                swaps[namesakes[0]] = new
        elif new.name in defined and new.name != "*" and not namesakes:
            if not splice.small and new.name not in splice.mentions - written.mentions:
                file = _without_definition(file, new)
                wanted.append(new)
        elif not _is_wanted(splice, new, written):
            unused.append(new)
        elif misspelt := _misspelling(splice, new, ours, written):
            swaps[misspelt] = new
        else:
            wanted.append(new)
    if not splice.small:
        wanted += _for_effect(
            splice, unused, [*ours, *wanted, *filter(None, swaps.values())], written
        )
    offered = {new.name for new in written.imports if not imports.is_of_itself(file, new)}
    wanted += _forgotten(splice, written.mentions - defined - typing_only - offered, written)
    added = {new.name for new in wanted} | redefined
    _refuse_shadows(splice, written.code, added - splice.defined)
    return imports.with_imports(swapped(file, swaps), set(wanted))


def names_used(file: SourceFile) -> set[str]:
    """The module's names that it reads, or names in ``__all__`` or in a quoted type hint."""
    plain = [each for each in file.tree.body if not isinstance(each, Node)]
    exports = [each for each in plain if "__all__" in mentioned([each])]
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


def _is_wanted(splice: Splice, new: Import, written: SplicedCode) -> bool:
    if new.module == "__future__":
        classes = {each.name for each in written.code if isinstance(each, ast.ClassDef)}
        return not splice.small or bool(classes & mentioned(type_hints(written.code)))
    if new.member == "*":
        return not new.is_standard
    if not written.code:
        return new.name in written.used or new.name not in splice.mentions
    if _is_plain(new) and "." in new.module and new.name in splice.defined:
        attributes = {node.attr for node in walk(written.code) if isinstance(node, ast.Attribute)}
        return new.module != "os.path" and new.module.rpartition(".")[2] in attributes
    if new.name in written.used or splice.is_imported(new.name):
        return True
    is_package = splice.file.path.endswith("__init__.py") and not new.is_standard
    return not splice.small and (is_package or new.alias == new.member is not None)


def _for_effect(
    splice: Splice, unused: Sequence[Import], kept: Sequence[Import], written: SplicedCode
) -> list[Import]:
    """Unused imports stay where loading their module may be the point, as with a plugin."""
    loaded = {each.module for each in kept if each.module.strip(".")}
    for_demo = splice.mentions - written.mentions
    return [
        new
        for new in unused
        if not (new.is_standard or new.module in loaded or new.name in for_demo)
    ]


def _misspelling(
    splice: Splice, new: Import, ours: Sequence[Import], written: SplicedCode
) -> Import | None:
    """The file's import that cannot work and that this one of the standard library corrects."""
    if not new.is_standard:
        return None
    for old in ours:
        if old.member and new.member:
            is_wrong = old.module == new.module and imports.is_missing(old)
        else:
            is_wrong = not (old.member or new.member or old.is_standard)
        if is_wrong and difflib.get_close_matches(new.name, [old.name], cutoff=0.8):
            return None if old.name in written.used or splice.is_imported(old.name) else old
    return None


def _is_replaced(splice: Splice, old: Import, written: SplicedCode) -> bool:
    """Whether the reply defines anew a name that the file had only from a plain import."""
    versions = [new for new in written.top_level if old.name in bound(new)]
    binders = [each for each in splice.file.tree.body if old.name in bound(each)]
    if not isinstance(versions[0], Node | ast.Assign | ast.AnnAssign):
        return False
    return all(map(imports_in, binders)) and old.name not in read_on_import(versions[0])


def _forgotten(splice: Splice, names: Iterable[str], written: SplicedCode) -> list[Import]:
    stars = [each for each in _present(splice.file) if each.member == "*"]
    attributes = defaultdict(set)
    for node in walk(written.code):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            attributes[node.value.id].add(node.attr)
    found = []
    for name in set(names) - vars(builtins).keys():
        meant = imports.starred(name, written.imports) or imports.forgotten(name, attributes[name])
        if not meant or name not in written.used:
            continue
        if not stars or not (imports.starred(name, stars) or name in mentioned([splice.file.tree])):
            found.append(meant)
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


def _refuse_clash(splice: Splice, old: Import, new: Import, code: Sequence[ast.stmt]) -> None:
    """``import datetime`` and ``from datetime import datetime`` cannot share a file."""
    if old.module != new.module or bool(old.member) == bool(new.member) or not code:
        return
    if splice.small or old.name in _used_elsewhere(splice, code):
        raise Rejected(
            f"{splice.file.path} already has `{_spelt([old])[0]}`. "
            f"Use `{old.name}` as that line defines it."
        )


def _without_definition(file: SourceFile, new: Import) -> SourceFile:
    """``file``, less its own definition of a name that it is now to import."""
    old, *others = (each for each in file.tree.body if new.name in bound(each))
    if others or branches(old) or len(bound(old)) > 1:
        raise Rejected(
            f"`{_spelt([new])[0]}` names something that {file.path} itself defines. "
            "Leave the import out, or remove the definition with a SEARCH/REPLACE block."
        )
    edit = replacement(file, old, [])
    return file.edited([edit if edit.lines else _with_blank_lines(file, edit)])


def _refuse_shadows(splice: Splice, code: Sequence[ast.stmt], added: set[str]) -> None:
    shadows = added & vars(builtins).keys()
    if shadows and (names := sorted(shadows & _used_elsewhere(splice, code))):
        raise Rejected(
            f"Other code in {splice.file.path} uses the built-in `{names[0]}`. Do not redefine it."
        )
