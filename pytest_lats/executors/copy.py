"""A private copy of the project, put back as it was before each candidate."""

import glob
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pytest_lats.executors.project import LINKED, Project
from pytest_lats.executors.watch import Watch
from pytest_lats.patch.patch import Files


class Copy:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self.folder = folder  # all that a candidate may write to
        self.root = folder / "project" / project.root.name
        self.temp = folder / "tmp"
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        self._links: defaultdict[Path, set[Path]] = defaultdict(set)  # by what they point at
        self.root.mkdir(parents=True)
        self.temp.mkdir()
        for path in project.entries:
            self._fetch(path)
        self._watch = self._new_watch()

    def lay(self, files: Files, removed: Iterable[str] = ()) -> None:
        """Undo whatever the last run did, then write ``files``."""
        self._restore()
        remove(self.temp)
        self.temp.mkdir()
        for path in self._stamps.keys() & removed:
            self._discard(path)
        for path, data in files.items():
            file = self.root / path
            mode = file.stat().st_mode if file.exists() else 0o644
            self._discard(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
            file.chmod(mode)

    def translate(self, text: str) -> str:
        """Point a path into the project at this copy; one into its environment stays."""
        before, found, after = text.partition(str(self.project.root))
        inside = after[1:].split("::")[0].rstrip("/").replace(os.sep, "/")
        if found and after[:1] in ("", os.sep) and (not inside or inside in self._stamps):
            return f"{before}{self.root}{after}"
        return text

    def close(self) -> None:
        self._watch.close()

    def _new_watch(self) -> Watch:
        return Watch(self.root, self._folders())

    def _folders(self) -> list[str]:
        return ["", *(p for p, stamp in self._stamps.items() if stamp and stat.S_ISDIR(stamp[0]))]

    def _restore(self) -> None:
        changed = self._watch.changes()
        scanned = changed is None
        if changed is None:
            self.root.mkdir(parents=True, exist_ok=True)
            self.root.chmod(0o700)
            changed = set(self._stamps)
            for folder in self._folders():
                with suppress(OSError):
                    names = (entry.name for entry in (self.root / folder).iterdir())
                    changed.update(f"{folder}/{name}".lstrip("/") for name in names)
        for path in sorted(changed):  # a folder before what is in it
            if path.endswith("__pycache__") or _stamp(self.root / path) == self._stamps.get(path):
                continue
            self._discard(path)
            if path in self._stamps:
                self._fetch(path)
        if scanned:
            self._watch.close()
            self._watch = self._new_watch()

    def _discard(self, path: str) -> None:
        file = self.root / path
        remove(file)
        for name in (file, *self._links.get(file, ())) if path.endswith(".py") else ():
            # Bytecode is trusted by size and whole seconds, which `a+b` and `a-b` share.
            for bytecode in (name.parent / "__pycache__").glob(f"{glob.escape(name.stem)}.*"):
                bytecode.unlink()

    def _fetch(self, path: str) -> None:
        origin, file = self.project.root / path, self.root / path
        with suppress(FileNotFoundError):  # the user has deleted it since the start
            if path in self.project.sources:
                file.write_bytes(self.project.sources[path])
                shutil.copymode(origin, file)
            elif origin.is_symlink():
                file.symlink_to(target := self._link_target(origin))
                self._links[target].add(file)
            elif origin.name == LINKED:
                file.symlink_to(origin)
            elif origin.is_dir():
                file.mkdir()
            else:
                shutil.copy2(origin, file)
        self._stamps[path] = _stamp(file)

    def _link_target(self, link: Path) -> Path:
        target = Path(os.path.realpath(link))
        if target.is_relative_to(self.project.root):
            return self.root / target.relative_to(self.project.root)
        return target


def remove(path: Path) -> None:
    """Delete a file or a tree, even one that a candidate has made read-only."""
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)
        for entry in path.iterdir():
            remove(entry)
        path.rmdir()
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        info = path.lstat()
    except OSError:
        return None
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns
