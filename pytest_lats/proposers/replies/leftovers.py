"""What other files take from a module, and the imports that nothing takes any more."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pytest_lats.patch import imports
from pytest_lats.patch.definitions import Function, definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.patch import Files
from pytest_lats.patch.splicing.importing import names_used, swapped
from pytest_lats.patch.splicing.matching import members


def is_imported(name: str, path: str, others: Iterable[bytes]) -> bool:
    """Whether any other file imports ``name`` from the one at ``path``, or reads it off that."""
    own = PurePosixPath(path)
    stem = own.parent.name if own.stem == "__init__" else own.stem
    word, module = re.escape(name), re.escape(stem)
    source = rf"(?:[\w.]*\b{module}|\.+)" if own.stem == "__init__" else rf"[\w.]*\b{module}"
    takes = re.compile(
        rf"from {source} import +(?:\([^)]*|[^\n]*)\b{word}\b|\b{module}(?:[.:]|, *['\"]){word}\b"
    )
    for data in others:
        if name.encode() not in data:
            continue
        text = data.decode(errors="replace")
        aliases = re.findall(rf"\b{module} as (\w+)", text)
        if takes.search(text) or any(f"{alias}.{name}" in text for alias in aliases):
            return True
    return False


def without_leftovers(
    file: SourceFile, shown: Files, start: Files, now: Files, is_listed: bool
) -> SourceFile:
    """``file``, less the imports that nothing uses and that an earlier candidate added.

    A listing has no way to remove an import. So after one, an unused import also goes if it has
    moved into a function, or names something that its module lacks and has been corrected.
    """
    before = SourceFile(file.path, shown.get(file.path, b""))
    first = SourceFile(file.path, start.get(file.path, b""))
    if (before == first and not is_listed) or not before.parses:
        return file
    had = _imports(before) & _imports(file)
    added = had - _imports(first) if first != before and first.parses else set()
    renewed = {each.module for each in _imports(file) - had} if is_listed else set()
    broken = {each for each in had if each.module in renewed and _is_lacking(file, each, now)}
    moved = had & _inner_imports(file) - _inner_imports(before) if is_listed else set()
    if not added and not broken and not moved:
        return file
    used = names_used(file)
    others = [data for path, data in now.items() if path != file.path]
    leftovers = [
        each
        for each in added | broken | moved
        if each.name not in used and each.member != "*" and each.module != "__future__"
        if not is_imported(each.name, file.path, others)
        if each in moved or not _loads_module(file, each, now)
    ]
    return swapped(file, dict.fromkeys(leftovers))


def _imports(file: SourceFile) -> set[Import]:
    return {each for statement in file.tree.body for each in imports_in(statement)}


def _inner_imports(file: SourceFile) -> set[Import]:
    functions = (each.node for each in definitions(file) if isinstance(each.node, Function))
    return {
        each for node in functions for inner in members(node.body) for each in imports_in(inner)
    }


def _files_of(file: SourceFile, module: str, files: Files) -> list[str]:
    base = "/".join(imports.absolute(file.path, module))
    endings = (f"/{base}.py", f"/{base}/__init__.py")
    return [path for path in files if f"/{path}".endswith(endings)]


def _loads_module(file: SourceFile, each: Import, files: Files) -> bool:
    """Whether an import names a whole module of the project, which may register something."""
    module = each.module
    if each.member:
        module += each.member if module.endswith(".") else f".{each.member}"
    return not each.is_standard and bool(_files_of(file, module, files))


def _is_lacking(file: SourceFile, each: Import, files: Files) -> bool:
    paths = _files_of(file, each.module, files)
    if not each.member or each.is_standard or len(paths) != 1:
        return False
    may_define = rf"\b{re.escape(each.member)}\b|import \*|__getattr__|globals\(\)"
    return not re.search(may_define.encode(), files[paths[0]])
