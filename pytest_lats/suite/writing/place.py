"""Where a module's tests go."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from importlib.machinery import PathFinder
from itertools import chain, count
from pathlib import Path, PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.names import bound


def destinations(
    project: Project, path: str, module: str, collected: Sequence[str], taken: Collection[str] = ()
) -> list[SourceFile]:
    """The module's usual test file, and other names for it up to the first that is free.

    ``taken`` are the files of other modules' suites.
    """
    tests = {project.test_path(test) for test in collected} | set(project.sources)
    globs = project.command.python_files
    files = [file for file in map(PurePosixPath, sorted(tests)) if _is_test(file, globs)]
    kept = [PurePosixPath(project.test_path(folder)) for folder in project.command.testpaths]
    kept = [folder for folder in kept if (project.root / folder).is_dir()]
    files = [file for file in files if not kept or any(map(file.is_relative_to, kept))]
    stem = module.rpartition(".")[2].strip("_")
    usable = [glob for glob in globs if re.fullmatch(r"[\w-]*\*[\w-]*\.py", glob)]
    usable = [glob.replace("*", "test_*") if glob == "*.py" else glob for glob in usable]
    usual = max(usable, key=lambda glob: sum(f.match(glob) for f in files), default="test_*.py")
    pattern = usual.replace("*", "{}")
    package = module.partition(".")[0]
    namesakes = [f for f in files if f.name == pattern.format(stem)]
    ours = [f for f in namesakes if package.encode() in project.sources.get(str(f), b"")]
    folder = (
        _nearest(ours or files, path).parent if files else _folder(project, path, package, kept)
    )
    # pytest refuses two test files of one name, unless they are in packages.
    elsewhere = {file.name for file in files if file.parent != folder and file not in ours}
    elsewhere |= {PurePosixPath(each).name for each in taken}
    names = [stem, f"{stem}_more"]
    if pattern.format(stem) in {PurePosixPath(each).name for each in taken}:
        names[0] = "_".join(module.split(".")[-2:])  # `shop/utils.py` after `web/utils.py`
    found = []
    for name in chain(names, (f"{stem}_more_{n}" for n in count(3))):
        target = folder / pattern.format(name)
        if str(target) in project.sources and str(target) not in taken:
            found.append(SourceFile(str(target), project.sources[str(target)]))
        elif target.name not in elsewhere and str(target) not in project.entries:
            break
    return [*found, SourceFile(str(target), b"")]


def _is_test(file: PurePosixPath, globs: Sequence[str]) -> bool:
    named = any(file.match(glob) for glob in globs if glob != "*.py") or file.match("test_*")
    return named and file.suffix == ".py" and not {"..", "build"} & set(file.parts)


def _nearest(files: Sequence[PurePosixPath], path: str) -> PurePosixPath:
    """The file whose folders have most names in common with the module's, in the fullest folder."""
    around, sizes = set(PurePosixPath(path).parent.parts), Counter(file.parent for file in files)
    return max(files, key=lambda f: (len(around & set(f.parent.parts)), sizes[f.parent]))


def _folder(
    project: Project, path: str, package: str, testpaths: Sequence[PurePosixPath]
) -> PurePosixPath:
    """Where a project's first test file goes."""
    if testpaths and not any(map(PurePosixPath(path).is_relative_to, testpaths)):
        return testpaths[0]
    if testpaths:
        return PurePosixPath(path).parent
    kept = next((name for name in ("tests", "test") if name in project.entries), None)
    # The root is on sys.path under `python -m pytest`, but plain `pytest` must work too.
    places = list(project.command.sys_path)
    places = places if kept else [p for p in places if Path(p).resolve() != project.root]
    importable = PathFinder.find_spec(package, places)
    if importable or project.installation.folders or "conftest.py" in project.sources:
        return PurePosixPath(kept or "tests")
    return PurePosixPath(path).parent


def names_in(file: SourceFile) -> dict[str, Import | None]:
    """What the file binds at its top level."""
    names: dict[str, Import | None] = {}
    for statement in file.tree.body:
        names |= dict.fromkeys(bound(statement))
        names |= {each.name: each for each in imports_in(statement)}
    return names
