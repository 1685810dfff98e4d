"""How the project is installed: editable and ordinary installs both point away from a copy."""

import site
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class Installation:
    # Folders within the project, which any Python that starts in a copy must try first.
    folders: tuple[Path, ...]
    copies: tuple[str, ...]  # packages that plain pytest imports from an installed copy instead


def find_installation(
    root: Path, sources: Collection[str], sys_path: Sequence[str]
) -> Installation:
    sites = [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]
    folders = [folder for folder in _pth_folders(sites) if folder.is_relative_to(root)]
    copies = []
    for top in _top_levels(sources):
        here = root / top
        for location in _locations(PathFinder.find_spec(here.stem, list(sys_path))):
            if any(map(location.is_relative_to, sites)) and _same_files(here, location):
                folders.append(here.parent)
                loaded = getattr(sys.modules.get(here.stem), "__spec__", None)
                if here not in _locations(loaded):
                    copies.append(here.stem)
        # setuptools and others serve some editable installs through a finder of their own.
        finders = (finder for finder in sys.meta_path if "editable" in finder.__module__)
        if any(here in _locations(finder.find_spec(here.stem, None)) for finder in finders):
            folders.append(here.parent)
    return Installation(tuple(dict.fromkeys(folders)), tuple(copies))


def _pth_folders(sites: Sequence[Path]) -> Iterator[Path]:
    for folder in sites:
        for file in folder.glob("*.pth"):
            for line in file.read_text("utf-8", "replace").splitlines():
                if line.strip() and not line.startswith(("#", "import ", "import\t")):
                    yield (folder / line.rstrip()).resolve()


def _top_levels(sources: Collection[str]) -> list[PurePosixPath]:
    """The packages and modules that the project might install."""
    tops = set()
    for path in map(PurePosixPath, sources):
        if path.parts[0] == "src":
            tops.add(PurePosixPath(*path.parts[:2]))
        elif len(path.parts) == 1:
            tops.add(path)
        elif path.name == "__init__.py" and len(path.parts) <= 3:
            is_nested = f"{path.parent.parent}/__init__.py" in sources
            if not is_nested and path.parts[0] != "build":  # where setuptools leaves a second copy
                tops.add(path.parent)
    # Careless wheels install their own `tests` package, which is no copy of the project's.
    tops = {top for top in tops if top.stem not in ("test", "tests")}
    return sorted(top for top in tops if top.stem.isidentifier())


def _locations(spec: ModuleSpec | None) -> list[Path]:
    if spec is None:
        return []
    places = spec.submodule_search_locations or filter(None, [spec.origin])
    return [Path(place).resolve() for place in places]


def _same_files(ours: Path, theirs: Path) -> bool:
    """Whether an installed package is a copy of ours, and no stranger of the same name."""
    if ours.is_file():
        return theirs.is_file()
    files = [file.relative_to(ours) for file in ours.rglob("*.py")]
    # Most files, and not all: the project may have gained some since it was installed.
    return 2 * sum((theirs / file).exists() for file in files) > len(files)
