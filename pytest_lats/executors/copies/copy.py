"""A private copy of the project, put back as it was before each candidate."""

import glob
import os
import re
import shutil
import stat
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from pytest_lats.executors.copies.tree import File, Folder, Link, Tree
from pytest_lats.executors.copies.watch import Watch
from pytest_lats.executors.project import Project
from pytest_lats.patch.patch import Deleted, Files


class Copy:
    """It keeps a stamp of each path (mode, size and times), to tell which a run has changed."""

    def __init__(
        self, project: Project, tree: Tree, temp: Path, check_stop: Callable[[], None]
    ) -> None:
        """A run may write only to ``temp``, and to ``top``, which is made beside it."""
        self.project = project
        self.temp = temp
        self.top = temp.with_name(f"{temp.name}-copy")
        self.root = self.top / tree.root
        self._tree = tree
        self._users_root = _at_start_of_path(project.root)
        self._stamps: dict[str, tuple[int, ...] | None] = {}  # by path from the top
        self._links: defaultdict[Path, set[Path]] = defaultdict(set)  # by what they lead to
        self.top.mkdir()
        self.temp.mkdir()
        for path in tree.entries:
            check_stop()
            self._fetch(path)
        for path, entry in tree.entries.items():
            if isinstance(entry, Link):
                self._links[Path(os.path.realpath(self.top / path))].add(self.top / path)
        self._watch = Watch(self.top, self._folders())

    def lay(self, files: Files, removed: Iterable[str] = ()) -> None:
        """Undo whatever the last run did, then write or delete ``files``."""
        self._restore()
        self.temp.chmod(0o700)
        for entry in self.temp.iterdir():
            remove(entry)
        for path in removed:
            if self._holds(path):
                self._discard(self.root / path)
        # A moved file keeps its mode, so it is written before its old path goes.
        origins = {data.moved_to: path for path, data in files.items() if isinstance(data, Deleted)}
        for path, data in sorted(files.items(), key=lambda item: isinstance(item[1], Deleted)):
            file, like = self.root / path, self.root / origins.get(path, path)
            if not Path(os.path.realpath(file.parent)).is_relative_to(self.root):
                raise OSError(f"{path} lies outside the project")
            mode = like.stat().st_mode if like.exists() else 0o644
            self._discard(file)
            if not isinstance(data, Deleted):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
                file.chmod(mode)

    def translate(self, text: str) -> str:
        """Point a path into the project at this copy; one into its environment stays."""
        found = self._users_root.search(text)
        if found is None:
            return text
        before, after = text[: found.start("root")], text[found.end("root") :]
        inside = after[1:].split("::")[0].rstrip("/").replace(os.sep, "/")
        if after[:1] in ("", os.sep) and (not inside or self._holds(inside)):
            return f"{before}{self.root}{after}"
        return text

    def close(self) -> None:
        self._watch.close()

    def _holds(self, path: str) -> bool:
        return f"{self._tree.root}/{path}" in self._stamps

    def _folders(self) -> list[str]:
        return ["", *(p for p, entry in self._tree.entries.items() if isinstance(entry, Folder))]

    def _restore(self) -> None:
        watched = self._watch.changes()
        changed = self._every_path() if watched is None else watched
        for path in sorted(changed):  # a folder before what is in it
            if path.endswith("__pycache__") or _stamp(self.top / path) == self._stamps.get(path):
                continue
            self._discard(self.top / path)
            if path in self._stamps:
                self._fetch(path)
        if watched is None:
            self._watch.close()
            self._watch = Watch(self.top, self._folders())

    def _every_path(self) -> set[str]:
        """What should be in the copy, and what is."""
        self.top.mkdir(exist_ok=True)
        self.top.chmod(0o700)
        paths = set(self._stamps)
        for folder in self._folders():
            with suppress(OSError):
                names = (entry.name for entry in (self.top / folder).iterdir())
                paths.update(f"{folder}/{name}".lstrip("/") for name in names)
        return paths

    def _discard(self, file: Path) -> None:
        remove(file)
        if file.suffix != ".py":
            return
        for name in (file, *self._links.get(file, ())):
            # Bytecode is trusted by size and whole seconds, which `a+b` and `a-b` share.
            for bytecode in (name.parent / "__pycache__").rglob(f"{glob.escape(name.stem)}.*"):
                bytecode.unlink()

    def _fetch(self, path: str) -> None:
        entry, file = self._tree.entries[path], self.top / path
        with suppress(FileNotFoundError):  # the user has deleted it since the start
            if isinstance(entry, File):
                _write(entry, file)
            elif isinstance(entry, Link):
                file.symlink_to(self.root / entry.target if entry.is_into_copy else entry.target)
            else:
                file.mkdir()
        self._stamps[path] = _stamp(file)


def remove(path: Path) -> None:
    """Delete a file or a tree, even one that a candidate has made read-only."""
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)
        for entry in path.iterdir():
            remove(entry)
        path.rmdir()
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            if sys.platform == "win32" and not path.is_symlink():
                path.chmod(stat.S_IWRITE)  # it cannot delete a read-only file, as git's objects are
            path.unlink()


def _at_start_of_path(root: Path) -> re.Pattern[str]:
    """A project may lie in /app, which is also how tests/app and postgres://db/app end.

    A path starts after a separator, after a short option such as -c, or after the slashes of an
    address such as sqlite:////app/data.db.
    """
    name = re.escape(str(root))
    return re.compile(rf"((?<![\w./~-])|^-\w|//(?={name}/))(?P<root>{name})")


def _write(entry: File, file: Path) -> None:
    if entry.data is not None:
        file.write_bytes(entry.data)
    elif entry.origin:
        shutil.copyfile(entry.origin, file)
    if entry.origin:
        shutil.copystat(entry.origin, file)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        info = path.lstat()
    except OSError:
        return None
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns
