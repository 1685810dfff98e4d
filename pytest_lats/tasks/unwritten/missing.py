"""What a test imports or calls that does not exist yet, and where it belongs."""

import ast
import difflib
import re
import sys
from pathlib import PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.names import bound
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.modules import import_stem, module_name
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure

_REQUIREMENTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile")
_LIKENESS = 0.75  # by difflib, which "jsno" just has to "json"


def to_create(failure: Failure, sources: Sources, access: Access) -> list[Target]:
    """Nothing where the name is more likely a slip, or is no name for the project to define."""
    if not failure.missing or not failure.frames or failure.frames[-1].path not in sources:
        return []
    (where, qualname), asker = failure.missing, failure.frames[-1].path
    if sources.is_project_code(asker) and _is_slip(failure, sources):
        return []
    path = where if qualname else _new_module(where, asker, access)
    if not path or not access.is_project_code(path) or (qualname and path not in sources):
        return []
    if not qualname and path in sources:
        return []
    tree = sources.outline(asker).tree
    owner, _, name = qualname.rpartition(".")
    if owner:
        called = {last_name(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        has_owner = sources.find(Target(path, owner)) is not None
        return [Target(path, qualname)] if name in called and has_owner else []
    names = [name, *_taken_from(tree, access.project.module(path) if qualname else where)]
    present = bound(sources.outline(path).tree)
    wanted = [Target(path, name) for name in dict.fromkeys(names) if name and name not in present]
    if not wanted and not qualname:
        return [Target(path)]
    return wanted


def why_not_importable(failure: Failure, sources: Sources, project: Project) -> str | None:
    """What to do about a module that was not found, unless an edit may be the remedy."""
    if failure.kind != "ModuleNotFoundError" or not failure.missing:
        return None
    module = failure.missing[0]
    asker = failure.frames[-1].path if failure.frames else ""
    is_wrong_import = sources.is_project_code(asker) and _is_slip(failure, sources)
    if is_wrong_import and not _is_required(module, project):
        return None
    if path := sources.modules.find(module, asker):
        folder = import_stem(path).parents[module.count(".")]
        return (
            f"The module {module!r} is {path}, but Python cannot find it: install the project, "
            f"or add {folder} to pytest's pythonpath setting."
        )
    return (
        f"The module {module!r} is not installed: install it, or, if it is "
        "yours to write, name what belongs in it with --lats-target=PATH::NAME."
    )


def _is_slip(failure: Failure, sources: Sources) -> bool:
    """Whether the project's own code asks for something that exists under another name."""
    if failure.kind in ("AttributeError", "NameError") or not failure.missing:
        return True
    where, name = failure.missing
    if name:
        if "partially initialized" in failure.message:  # the name is there, past a cycle
            return True
        known = bound(sources.outline(where).tree)
    else:
        package, _, name = where.rpartition(".")
        if package.partition(".")[0] in sys.stdlib_module_names:
            return True
        known = set(map(module_name, sources.code_paths()))
        if not package:
            known |= sys.stdlib_module_names
    return bool(difflib.get_close_matches(name, known, n=1, cutoff=_LIKENESS))


def _new_module(module: str, asker: str, access: Access) -> str | None:
    """The file for a module that is the project's to write, and not a package to install."""
    project = access.project
    package, _, name = module.rpartition(".")
    for target in access.named:
        if target.path.endswith(".py") and module_name(target.path) == name:
            return target.path
    if package:
        for path in filter(access.is_project_code, project.sources):
            folder = project.import_base(path) / package.replace(".", "/")
            if PurePosixPath(path).is_relative_to(folder):
                return str(folder / f"{name}.py")
        return None
    is_tested_by_name = PurePosixPath(asker).stem in (f"test_{name}", f"{name}_test")
    exists_elsewhere = any(name in import_stem(path).parts for path in project.sources)
    if not is_tested_by_name or exists_elsewhere or _is_required(name, project):
        return None
    for folder in map(PurePosixPath, ("src", ".")):
        if str(project.root / folder) in project.command.sys_path:
            return str(folder / f"{name}.py")
    return str(project.import_base(asker) / f"{name}.py")


def _is_required(module: str, project: Project) -> bool:
    """Whether the project lists a distribution of this name among its dependencies."""
    name = "(?:py(?:thon-)?)?" + re.escape(module.partition(".")[0]).replace("_", "[-_]")
    listed = re.compile(rf"""(?im)(?:^\s*["']?|[\[,]\s*["']){name}\s*(?:[<>=~!\[;"']|$)""".encode())
    files = (file for pattern in _REQUIREMENTS for file in project.root.glob(pattern))
    return any(listed.search(file.read_bytes()) for file in files if file.is_file())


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
