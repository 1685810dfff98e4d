"""Whether a patch still holds together without a part of it, in ways that tests may not show."""

import ast
import builtins
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.patch.definitions import Function, code_of, find, is_stub, parameters_of
from pytest_lats.patch.files import LineEdit, SourceFile, changes
from pytest_lats.patch.names import bound, globals_read
from pytest_lats.patch.touched import IMPORT, lines_by_name, owners


@dataclass(frozen=True)
class PatchedFile:
    """One file, before and after a patch."""

    old: SourceFile
    new: SourceFile
    existed: bool

    @cached_property
    def is_code(self) -> bool:
        return self.new.is_python and self.old.parses and self.new.parses

    @cached_property
    def size(self) -> int:
        old, new = (file.data.splitlines(keepends=True) for file in (self.old, self.new))
        return max(sum(b - a + d - c for a, b, c, d in changes(old, new)), 1)

    @cached_property
    def texts(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The lines of each name, before and after."""
        return (lines_by_name(self.old), lines_by_name(self.new)) if self.is_code else ({}, {})

    @cached_property
    def names(self) -> list[str]:
        """The definitions, constants and fields that are changed, added or removed."""
        was, now = self.texts
        changed = [name for name in now | was if was.get(name) != now.get(name)]
        return [name for name in changed if name not in ("", IMPORT)]

    @cached_property
    def _owners(self) -> list[str | None]:
        return owners(self.new) if self.is_code else []

    def names_at(self, edit: LineEdit) -> set[str]:
        """The names whose lines an edit of the new file replaces."""
        return {name for name in self._owners[edit.start : edit.end] if name and name != IMPORT}

    def is_whole(self, name: str) -> bool:
        """Whether a name lies in a new definition or a filled stub, which tests only sample."""
        parts = name.split(".")
        for outer in (".".join(parts[:count]) for count in range(1, len(parts) + 1)):
            old = find(self.old, outer)
            if outer not in self.texts[0] or (old and is_stub(old)):
                return outer in self.texts[1]
        return False


PatchedFiles = Mapping[str, PatchedFile]


def is_coherent(whole: PatchedFiles, variant: PatchedFiles) -> bool:
    """Whether ``variant``, a part of ``whole``, is a patch that its author could have meant."""
    remaining = {name for change in variant.values() for name in _spoken_names(change)}
    for path, change in whole.items():
        left = variant.get(path) or PatchedFile(change.old, change.old, change.existed)
        if left is change:
            continue
        if not change.existed and path not in variant and _is_used(path, variant):
            return False
        if not change.is_code:
            continue
        if _splits_a_whole(change, left) or _loses_description(change, left):
            return False
        if _reverts_a_use(change, left, remaining) or _bypasses_a_variable(change, left):
            return False
        if _leaves_dangling(change, left, variant):
            return False
    return True


def words_in(lines: Iterable[str]) -> set[str]:
    code = (re.sub(r"(?:^|\s)#.*", "", line) for line in lines)
    return set(re.findall(r"\w+", " ".join(code)))


def _spoken_names(change: PatchedFile) -> set[str]:
    """The words by which other code refers to what is changed."""
    words = set()
    for name in change.names:
        *outer, last = re.sub(r"#\d+|\.(?:setter|getter|deleter)$", "", name).split(".")
        words.add(last)
        is_field = not find(change.new, name) and not find(change.old, name)
        if outer and (last == "__init__" or is_field):
            words.add(outer[-1])
    return words


def _changed_words(old: SourceFile, new: SourceFile) -> set[str]:
    found = changes(old.lines, new.lines)
    return words_in(line for a, b, c, d in found for line in (*old.lines[a:b], *new.lines[c:d]))


def _is_used(path: str, variant: PatchedFiles) -> bool:
    """Whether the rest of the patch names a new file, or has a new module in its package."""
    folder, name = posixpath.split(path)
    if name == "__init__.py":
        inside = (each for other, each in variant.items() if other.startswith(f"{folder}/"))
        return any(not each.existed for each in inside)
    word = re.compile(rb"\b%s\b" % re.escape(name.removesuffix(".py").encode()))
    return any(
        len(word.findall(c.new.data)) > len(word.findall(c.old.data)) for c in variant.values()
    )


def _splits_a_whole(change: PatchedFile, left: PatchedFile) -> bool:
    was, now = change.texts
    for name in filter(change.is_whole, change.names):
        if left.texts[1].get(name) not in (was.get(name), now.get(name)):
            return True
        outer = name.rpartition(".")[0]
        if outer and change.is_whole(outer) and outer in left.names and name not in left.names:
            return True
    return False


def _loses_description(change: PatchedFile, left: PatchedFile) -> bool:
    """Whether a function that still changes has lost the docstring or a hint that says so."""
    for name in left.names:
        old, new, now = (find(file, name) for file in (change.old, change.new, left.new))
        if not (old and new and now):
            continue
        wanted, kept = _hints(new.node), _hints(now.node)
        has_stale_hint = any(kept.get(each) != wanted.get(each) for each in _hints(old.node))
        if has_stale_hint or ast.get_docstring(now.node) != ast.get_docstring(new.node):
            codes = [[*map(ast.dump, code_of(node))] for node in (old.node, now.node)]
            if codes[0] != codes[1] or _parameters(change.old, name) != _parameters(left.new, name):
                return True
    return False


def _hints(node: ast.AST) -> dict[str, str]:
    if not isinstance(node, Function):
        return {}
    hints = {each.arg: each.annotation for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    hints["return"] = node.returns
    return {name: ast.dump(hint) for name, hint in hints.items() if hint}


def _parameters(file: SourceFile, name: str) -> list[str]:
    found = find(file, name)
    if not found or not isinstance(found.node, Function):
        return []
    args = found.node.args
    names = [each.arg for each in parameters_of(found.node)]
    return [*names, *(ast.dump(each) for each in [*args.defaults, *args.kw_defaults] if each)]


def _reverts_a_use(change: PatchedFile, left: PatchedFile, remaining: set[str]) -> bool:
    """Whether what was put back mentions something else that is still changed, as a caller does."""
    now, rest = change.texts[1], left.texts[1]
    for name in now | rest:
        if now.get(name) != rest.get(name):
            words = words_in({*now.get(name, [])} ^ {*rest.get(name, [])})
            if _parameters(change.old, name) == _parameters(left.new, name):
                words -= set(re.split(r"[.#]", name))
            if words & remaining:
                return True
    return False


def _bypasses_a_variable(change: PatchedFile, left: PatchedFile) -> bool:
    """Whether an old line is back in place of one that read a new variable, which is still set.

    The value is then worked out twice, which empties an iterator and repeats any effect.
    """
    for name in left.names:
        now, rest = set(change.texts[1].get(name, [])), set(left.texts[1].get(name, []))
        added = _variables(left.new, name) - _variables(change.old, name)
        taken_out, put_back = now - rest, rest - now
        if put_back and added & words_in(taken_out):
            return True
    return False


def _variables(file: SourceFile, name: str) -> set[str]:
    found = find(file, name)
    if not found:
        return set()
    names = (node for node in ast.walk(found.node) if isinstance(node, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


def _leaves_dangling(change: PatchedFile, left: PatchedFile, variant: PatchedFiles) -> bool:
    """Whether the rest of the patch needs a name, an attribute or a parameter that has gone."""
    if _undefined(left.new) - _undefined(change.new) - _undefined(change.old):
        return True
    for name in change.names:
        if _parameters(change.new, name) != _parameters(left.new, name):
            has_callers = any(
                name.rpartition(".")[2] in words_in({*each.texts[0].get(other, [])} ^ {*lines})
                for each in variant.values()
                for other, lines in each.texts[1].items()
                if other != name
            )
            if has_callers:
                return True
    lost = _defined(change.new) - _defined(left.new)
    return any(
        lost & _changed_words(each.old, each.new)
        for each in variant.values()
        if each.is_code and (each is left or not lost <= _defined(each.new))
    )


def _undefined(file: SourceFile) -> set[str]:
    try:
        return globals_read(file.text) - bound(file.tree) - vars(builtins).keys()
    except SyntaxError:
        return set()


def _defined(file: SourceFile) -> set[str]:
    """The names that other code can reach: those of the module, its classes and their instances."""
    names = bound(file.tree)
    for node in ast.walk(file.tree):
        if isinstance(node, ast.ClassDef):
            names.update(*map(bound, node.body))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            attributes = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
            names.update(each.attr for each in attributes if isinstance(each.ctx, ast.Store))
    return names
