"""What a test imports or calls that does not exist yet, and where it belongs."""

import ast
import re
from pathlib import PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.names import bound
from pytest_lats.patch.target import Target
from pytest_lats.tasks.task import Sources, is_editable
from pytest_lats.worker.outcomes import Outcome


def to_create(outcome: Outcome, sources: Sources, project: Project) -> list[Target]:
    failure = outcome.failure
    if not failure or not failure.missing or not failure.frames:
        return []
    (where, qualname), asker = failure.missing, failure.frames[-1]
    if asker.path not in sources:
        return []
    path = where if qualname else _new_module(where, asker.path, project)
    if not path or not is_editable(path) or (qualname and not sources.editable(path)):
        return []
    # In the project's own code, an unknown name is more likely a slip than a wish.
    if sources.editable(asker.path) and failure.kind in ("AttributeError", "NameError"):
        return []
    tree = sources[asker.path].tree
    owner, _, name = qualname.rpartition(".")
    if owner:
        called = {last_name(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        exists = sources.find(Target(path, owner))
        return [Target(path, qualname)] if name in called and exists else []
    names = [name, *_taken_from(tree, where if not qualname else project.module(path))]
    present = bound(sources[path].tree)
    return [Target(path, name) for name in dict.fromkeys(names) if name and name not in present]


def _new_module(module: str, asker: str, project: Project) -> str | None:
    """The file for a module that is the project's to write, and not a package to install."""
    parent, _, name = module.rpartition(".")
    if parent:
        homes = (path for path in project.sources if is_editable(path))
        inside = (path for path in homes if project.module(path).startswith(parent))
        for path in inside:
            folder = project.import_base(path) / parent.replace(".", "/")
            if PurePosixPath(path).is_relative_to(folder):
                return str(folder / f"{name}.py")
        return None
    settings = project.root / "pyproject.toml"
    required = settings.is_file() and re.search(
        rf"[\"']{name.replace('_', '[-_]')}\s*[<>=~!\[]".encode(), settings.read_bytes(), re.I
    )
    test = PurePosixPath(asker)
    if test.stem not in (f"test_{name}", f"{name}_test") or required:
        return None
    for entry in map(PurePosixPath, ("src", ".")):
        if str(project.root / entry) in project.command.sys_path:
            return str(entry / f"{name}.py")
    return str(project.import_base(asker) / f"{name}.py")


def _taken_from(tree: ast.Module, module: str) -> list[str]:
    """The names that a file imports from a module, or calls on it."""
    last = module.rpartition(".")[2]
    aliases, names = {last}, []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            aliases |= {alias.asname or last for alias in node.names if alias.name == module}
        elif isinstance(node, ast.ImportFrom) and f".{module}".endswith(f".{node.module}"):
            names += [alias.name for alias in node.names if alias.name != "*"]
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(owner, name)) if last_name(owner) in aliases:
                names.append(name)
    return names
