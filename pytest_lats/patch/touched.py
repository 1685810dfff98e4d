"""What a patch touches, and what tells it from another."""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from pytest_lats.errors import LatsError
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node, definitions, find
from pytest_lats.patch.files import SourceFile, changes
from pytest_lats.patch.patch import Deleted, Files, Patch, as_moved
from pytest_lats.patch.target import Target

IMPORT = "<import>"  # stands for the name of an import statement


def touched(before: Files, patch: Patch) -> list[Target]:
    """The innermost definitions, constants and fields that a patch changes, adds or removes.

    Any other edit is named by its path alone. So is one of imports or comments, where the file
    has no other, and a file that is deleted or only moved.
    """
    targets, moved = [], as_moved(before, patch.files)
    for path, data in sorted(patch.against(before).files.items()):
        old, new = SourceFile(path, moved.get(path, b"")), SourceFile(path, data)
        names = [] if isinstance(data, Deleted) else _touched_names(old, new)
        targets += [Target(path, name) for name in names or [""]]
    return targets


def touched_existing(before: Files, patch: Patch) -> list[Target]:
    """``touched``, less new files and the definitions, constants and imports that it adds."""
    targets = []
    for path, data in sorted(patch.against(before).files.items()):
        if path not in before:
            continue
        old, new = SourceFile(path, before[path]), SourceFile(path, data)
        if isinstance(data, Deleted) or not (new.is_python and old.parses and new.parses):
            targets.append(Target(path))
            continue
        was, now = lines_by_name(old), lines_by_name(new)
        was.setdefault("", [])
        for name in _touched_names(old, new):
            # The comment above a new method lies in its class.
            if name in was and _code(was[name]) != _code(now.get(name, [])):
                targets.append(Target(path, name))
    return targets


def span(file: SourceFile, qualname: str) -> tuple[int, int] | None:
    """The first and last line of what ``touched`` calls by this name."""
    if definition := find(file, qualname):
        return definition.first, definition.last
    lines = [line for line, name in enumerate(owners(file), 1) if name == qualname]
    return (lines[0], lines[-1]) if lines else None


def changed_lines(before: Files, patch: Patch) -> dict[str, set[int]]:
    """The numbers of the new and changed lines. A removal counts as the line that follows it."""
    found: dict[str, set[int]] = {}
    for path, data in patch.against(before).files.items():
        old, new = before.get(path, b"").splitlines(), data.splitlines()
        found[path] = set()
        for _, _, start, end in changes(old, new):
            if start < end:
                found[path].update(range(start + 1, end + 1))
            elif new:
                found[path].add(min(start + 1, len(new)))
    return found


def changes_nothing(before: Files, patch: Patch) -> bool:
    """Whether the program is the same, whatever has become of its layout and comments."""
    undone = Patch({path: before.get(path, Deleted()) for path in patch.files})
    return program_key(patch) == program_key(undone)


def only_leaves_out(before: Files, less: Patch, more: Patch) -> bool:
    """Whether the program ``less`` is the program ``more`` with some of its code left out."""
    paths = sorted({*less.files, *more.files})
    fewer, every = (_tokens({**before, **patch.files}, paths) for patch in (less, more))
    rest = iter(every)  # Each search goes on from the last, so the order counts.
    return len(fewer) < len(every) and all(token in rest for token in fewer)


def program_key(patch: Patch) -> str:
    """Equal for patches that differ only in the layout and comments of their Python."""
    files = sorted(patch.files.items())
    prints = [(path, _fingerprint(path, data)) for path, data in files]
    return hashlib.sha256(repr(prints).encode()).hexdigest()


# Each candidate's key is asked for several times, and its files are mostly those of the last one.
@lru_cache(maxsize=64)
def _fingerprint(path: str, data: bytes) -> str:
    """Equal for files with equal syntax trees, or with equal bytes where they have no tree."""
    if isinstance(data, Deleted):
        return ""
    file = SourceFile(path, data)
    try:
        content = ast.dump(file.tree).encode() if file.is_python else data
    except (LatsError, RecursionError, ValueError):
        content = data
    return hashlib.sha256(content).hexdigest()


def _tokens(files: Files, paths: Sequence[str]) -> list[str]:
    """Less those that may come or go with any removal."""
    found = []
    for path in paths:
        for token in layout.tokens(SourceFile(path, files.get(path, b"")).lines):
            if token.string.strip() not in ("", "(", ")", "pass"):
                found.append(token.string)
    return found


def _code(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if not line.lstrip().startswith("#")]


def _touched_names(old: SourceFile, new: SourceFile) -> list[str]:
    if not (new.is_python and new.parses):
        return []
    edits = changes(old.data.splitlines(), new.data.splitlines())
    names = _names_at(new, (index for _, _, c, d in edits for index in range(c, d)))
    if old.parses:
        names += _names_at(old, (index for a, b, _, _ in edits for index in range(a, b)))
        # A line diff may match an added function's lines with those of its neighbour.
        was, now = lines_by_name(old), lines_by_name(new)
        names = [name for name in names if not name or was.get(name) != now.get(name)]
    return [name for name in dict.fromkeys(names) if name != IMPORT]


def lines_by_name(file: SourceFile) -> dict[str, list[str]]:
    """The lines of code that belong to each name."""
    found: dict[str, list[str]] = {}
    for line, name in zip(file.lines, owners(file), strict=True):
        if name is not None and line.strip():
            found.setdefault(name, []).append(line)
    return found


def _names_at(file: SourceFile, indexes: Iterable[int]) -> list[str]:
    found = owners(file)
    names = (found[index] for index in indexes if file.lines[index].strip())
    return [name for name in names if name is not None]


def owners(file: SourceFile) -> list[str | None]:
    """For each line, the name that it belongs to, as ``touched`` gives it.

    That is IMPORT for an import, "" for other code of the module, and None between statements.
    """
    found: list[str | None] = [None] * len(file.lines)

    def claim(statement: ast.stmt, name: str) -> None:
        start, end = layout.first_line(file.lines, statement) - 1, layout.last_line(statement)
        found[start:end] = [name] * (end - start)

    for statement, name in _named(file.tree.body, ""):
        claim(statement, name)
    for definition in definitions(file):
        claim(definition.node, definition.qualname)
        if isinstance(definition.node, ast.ClassDef):
            for statement, name in _named(definition.node.body, definition.qualname):
                claim(statement, name)
    return found


def _named(body: Sequence[ast.stmt], owner: str) -> Iterator[tuple[ast.stmt, str]]:
    """The statements of a module or a class with their names, outer ones first."""
    prefix = f"{owner}." if owner else ""
    queue = list(body)
    for statement in queue:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(name), *_])
                | ast.AnnAssign(target=ast.Name(name))
                | ast.AugAssign(target=ast.Name(name))
            ):
                yield statement, prefix + name
            case ast.Import() | ast.ImportFrom():
                yield statement, IMPORT
            case _ if isinstance(statement, Node):
                yield statement, prefix + statement.name
            case _:
                yield statement, owner
                for part in (statement, *getattr(statement, "handlers", ())):
                    queue += [s for s in ast.iter_child_nodes(part) if isinstance(s, ast.stmt)]
