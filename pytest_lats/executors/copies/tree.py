"""What a private copy holds: the project, what its links lead to, and a repository of its own."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.executors.project import LINKED, Project

_GIT_FOLDERS = ("refs", "reftable", "info", "hooks")
_GIT_POINTERS = ("commondir", "gitdir")  # they would lead back to the user's repository
# Later lines win. The copy's files are new, so git must know them by their size and time alone.
_GIT_CONFIG = b"""
[core]
    bare = false
    worktree = ..
    checkStat = minimal
    trustctime = false
    fsmonitor = false
"""


@dataclass(frozen=True)
class Folder:
    pass


@dataclass(frozen=True)
class File:
    origin: Path | None  # gives its mode and time
    data: bytes | None = None  # where it is not to be read from the origin


@dataclass(frozen=True)
class Link:
    target: str
    is_into_copy: bool = False  # the target is from the project's root, and is to be absolute


Entry = Folder | File | Link


@dataclass(frozen=True)
class Tree:
    """It starts as far above the project's root as a link or the repository reaches."""

    root: str  # the path of the project's root
    entries: Mapping[str, Entry]  # by posix path, parents first


def read_tree(project: Project) -> Tree:
    root = project.root
    found: dict[Path, Entry] = {root: Folder()}
    found.update({root / name: entry_of(project, name) for name in project.entries})
    links = dict(_relative_links(found))
    for folder in _checkouts(project):
        found.update(_repository(folder / ".git"))
    # A relative link needs every folder that it climbs through.
    reached = [root.parent]
    for path, target in links.items():
        climb = Path(*(part for part in target.parts if part == ".."))
        reached.append(Path(os.path.normpath(path.parent / climb)))
    top = Path(os.path.commonpath([*reached, *(path.parent for path in found)]))
    # Where one leads out of the project, that place becomes a link to the real one.
    for end in sorted(Path(os.path.normpath(path.parent / links[path])) for path in links):
        is_outside = not end.is_relative_to(root) and not root.is_relative_to(end)
        if is_outside and not any(isinstance(found.get(up), Link) for up in end.parents):
            found.setdefault(end, Link(str(end)))
    entries: dict[str, Entry] = {}
    for path, entry in found.items():
        name = path.relative_to(top)
        if name.parent.as_posix() not in entries:
            entries.update({up.as_posix(): Folder() for up in reversed(name.parents) if up.name})
        entries[name.as_posix()] = entry
    return Tree(root.relative_to(top).as_posix(), entries)


def entry_of(project: Project, path: str) -> Entry:
    origin = project.root / path
    if path in project.sources:
        return File(origin, project.sources[path])
    if origin.is_symlink():
        target, real = os.readlink(origin), Path(os.path.realpath(origin))  # noqa: PTH115
        if Path(target).is_absolute() and real.is_relative_to(project.root):
            return Link(real.relative_to(project.root).as_posix(), is_into_copy=True)
        return Link(target)
    if origin.name == LINKED:
        return Link(str(origin))
    return Folder() if origin.is_dir() else File(origin)


def _relative_links(found: Mapping[Path, Entry]) -> Iterator[tuple[Path, Path]]:
    for path, entry in found.items():
        if isinstance(entry, Link) and not (entry.is_into_copy or Path(entry.target).is_absolute()):
            yield path, Path(entry.target)


def _checkouts(project: Project) -> Iterator[Path]:
    """The top of the checkout that holds the project, and that of each submodule in it."""
    for folder in (project.root, *project.root.parents):
        if (folder / ".git").exists():
            yield folder
            break
    yield from (project.root / path for path in project.submodules)


def _repository(dot_git: Path) -> dict[Path, Entry]:
    """A .git folder that borrows the objects of the user's, and has all else for itself.

    The user's may be a file that names a folder elsewhere, as for a worktree or a submodule.
    See gitrepository-layout(5).
    """
    own = _named_in(dot_git, "gitdir: ") if dot_git.is_file() else dot_git
    common = _named_in(own / "commondir") if (own / "commondir").is_file() else own
    if not os.access(common / "objects", os.R_OK):
        return {}
    found: dict[Path, Entry] = {dot_git: Folder(), dot_git / "refs": Folder()}
    for folder in dict.fromkeys([common, own]):
        for path in _git_files(folder):
            found[dot_git / path.relative_to(folder)] = Folder() if path.is_dir() else File(path)
    for config in (common / "config", own / "config.worktree"):
        if config.is_file():
            found[dot_git / config.name] = File(None, config.read_bytes() + _GIT_CONFIG)
    alternates = os.fsencode((common / "objects").resolve()) + b"\n"
    found[dot_git / "objects/info/alternates"] = File(None, alternates)
    return found


def _named_in(file: Path, prefix: str = "") -> Path:
    return file.parent / os.fsdecode(file.read_bytes()).strip().removeprefix(prefix)


def _git_files(folder: Path) -> Iterator[Path]:
    paths = [path for path in folder.iterdir() if path.is_file()]
    for name in _GIT_FOLDERS:
        paths += sorted((folder / name).rglob("*"))
    for path in paths:
        is_wanted = path.suffix not in (".lock", ".sample") and path.name not in _GIT_POINTERS
        if is_wanted and os.access(path, os.R_OK):
            yield path
