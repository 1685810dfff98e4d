"""The user's project as it stood at the start."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_lats.errors import LatsError
from pytest_lats.executors.command import Command
from pytest_lats.executors.imports import Installation, find_installation

MAX_FILES = 500_000  # past either limit, pytest was surely started in the wrong folder
MAX_BYTES = 20 * 10**9
MAX_TEXT_BYTES = 10**6  # of one file that is not Python, to be open to edits

_LEFT_OUT = frozenset(
    {".git", ".hg", ".lats", ".tox", ".nox", "__pycache__"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache"}
)
LINKED = "node_modules"  # too large to copy and never a target, yet tests may read it


@dataclass(frozen=True)
class Project:
    root: Path
    command: Command
    entries: tuple[str, ...]  # every folder, file and link, parents first
    sources: Mapping[str, bytes]  # every .py file, and the other text files that were opened
    submodules: tuple[str, ...] = ()  # the folders below the root that have a .git
    installed: Installation | None = None  # given where the project lies on another machine

    @classmethod
    def read(cls, command: Command, opened: Iterable[str | Path] = ()) -> "Project":
        """``opened`` are the files and folders in which any text file may be edited."""
        root = command.root
        places = [root / place for place in opened]
        entries, sources, submodules, size = [], {}, [], 0
        for path, entry in _walk(root, ""):
            entries.append(path)
            if entry.is_file(follow_symlinks=False):
                size += entry.stat().st_size
                if path.endswith(".py") or _is_opened_text(entry, places):
                    sources[path] = Path(entry).read_bytes()
            elif entry.is_dir(follow_symlinks=False) and (Path(entry) / ".git").exists():
                submodules.append(path)
            if len(entries) > MAX_FILES or size > MAX_BYTES:
                raise LatsError(
                    f"{root} holds over {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB, too much "
                    "to copy; start in the project's own folder, or link its data from outside."
                )
        return cls(root, command, tuple(entries), sources, tuple(submodules))

    @cached_property
    def installation(self) -> Installation:
        modules = {path for path in self.sources if path.endswith(".py")}
        return self.installed or find_installation(self.root, modules, self.command.sys_path)

    def module(self, path: str) -> str:
        """The dotted name that imports a file."""
        parts = PurePosixPath(path).with_suffix("").relative_to(self.import_base(path)).parts
        return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)

    def import_base(self, path: str) -> PurePosixPath:
        """The folder that must be on ``sys.path`` for a file to be imported."""
        base = PurePosixPath(path).parent
        while base.name and f"{base}/__init__.py" in self.sources:
            base = base.parent
        # A namespace package has no __init__.py to show where it begins.
        return next((up for up in (base, *base.parents) if up in self.on_path), base)

    def test_path(self, test: str) -> str:
        """The file or folder of a node id, from the project's root."""
        file = test.partition("::")[0]
        path = self.command.suite_folder(self.root) if file == "." else self.command.rootdir / file
        return Path(os.path.relpath(path, self.root)).as_posix()

    @cached_property
    def on_path(self) -> set[PurePosixPath]:
        """The project's folders that may be on ``sys.path`` when the tests run."""
        folders = {*map(Path, self.command.sys_path), *self.installation.folders, self.root / "src"}
        inside = (folder for folder in folders if folder.is_relative_to(self.root))
        return {PurePosixPath(folder.relative_to(self.root).as_posix()) for folder in inside}


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name in _LEFT_OUT:
            continue
        if entry.is_symlink() or entry.name == LINKED:
            yield prefix + entry.name, entry
        elif not os.access(entry, os.R_OK):
            continue
        elif entry.is_file():
            yield prefix + entry.name, entry
        elif entry.is_dir() and not _is_environment(Path(entry)):
            yield prefix + entry.name, entry
            yield from _walk(Path(entry), f"{prefix}{entry.name}/")


def _is_opened_text(entry: os.DirEntry[str], places: list[Path]) -> bool:
    if not any(Path(entry).is_relative_to(place) for place in places):
        return False
    return entry.stat().st_size <= MAX_TEXT_BYTES and b"\0" not in Path(entry).read_bytes()


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
