"""What a test imports or calls that does not exist yet, and where it belongs."""

import ast
import difflib
import sys
from pathlib import PurePosixPath

from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.names import bound, called
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.libraries import is_declared
from pytest_lats.tasks.modules import import_stem, module_name
from pytest_lats.tasks.outline import Outline
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure

_LIKENESS = 0.75  # by difflib, which "jsno" just has to "json"


def to_create(failure: Failure, sources: Sources) -> list[Target]:
    """Nothing where the name is more likely a slip, or is no name for the project to define."""
    if not failure.missing or not failure.frames or failure.frames[-1].path not in sources:
        return []
    (where, qualname), asker = failure.missing, failure.frames[-1].path
    if sources.is_project_code(asker) and _is_slip(failure, sources):
        return []
    access, asking = sources.access, sources.outline(asker)
    if not qualname:
        path = _new_module(where, asker, access)
        if not path or path in sources or not access.is_project_code(path):
            return []
        names = dict.fromkeys(_taken_from(asking, where))
        return [Target(path, name) for name in names] or [Target(path)]
    if not sources.is_project_code(where):
        return []
    owner, _, name = qualname.rpartition(".")
    if owner:  # an attribute that is only read is a field, which is for a repair to add
        is_method = name in called(asking.tree) and sources.find(Target(where, owner))
        return [Target(where, qualname)] if is_method else []
    names = dict.fromkeys([name, *_taken_from(asking, access.project.module(where))])
    present = bound(sources.outline(where).tree)
    return [Target(where, name) for name in names if name not in present]


def why_not_importable(failure: Failure, sources: Sources) -> str | None:
    """What to do about a module that was not found, unless an edit may be the remedy."""
    if failure.kind != "ModuleNotFoundError" or not failure.missing:
        return None
    module = failure.missing[0]
    asker = failure.frames[-1].path if failure.frames else ""
    is_wrong_import = sources.is_project_code(asker) and _is_slip(failure, sources)
    if is_wrong_import and not is_declared(module, sources.access.project):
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
        known = bound(sources.outline(where).tree)  # past an import cycle, the name itself is there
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
    if not is_tested_by_name or exists_elsewhere or is_declared(name, project):
        return None
    for folder in map(PurePosixPath, ("src", ".")):
        if str(project.root / folder) in project.command.sys_path:
            return str(folder / f"{name}.py")
    return str(project.import_base(asker) / f"{name}.py")


def _taken_from(outline: Outline, module: str) -> list[str]:
    """The names that a file imports from a module, or calls on it."""
    aliases, names = {module.rpartition(".")[2]}, []
    for each in outline.all_imports:
        if each.dotted == module and each.alias:
            aliases.add(each.alias)
        elif each.member and f".{module}".endswith("." + each.module.lstrip(".")):
            names.append(each.member)
    for node in ast.walk(outline.tree):
        match node:
            case ast.Call(ast.Attribute(owner, name)) if last_name(owner) in aliases:
                names.append(name)
    return [name for name in names if name != "*"]
