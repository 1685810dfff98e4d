"""The project's files while a reply's edits are applied to them, one after another."""

import re
from collections.abc import Callable, Sequence

from pytest_lats.errors import Rejected
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Deleted, Files, existing
from pytest_lats.patch.target import Target


class Draft:
    """Every path that a reply gives is checked here. See ``read_patch`` for the arguments."""

    def __init__(
        self,
        shown: Files,
        start: Files,
        focus: Sequence[Target],
        check_path: Callable[[str], None],
        small: bool,
    ) -> None:
        self.shown, self.start, self.focus, self.small = shown, start, focus, small
        self.focus_paths = list(dict.fromkeys(target.path for target in focus))
        self.files = existing(shown)  # as they stand
        self.written: dict[str, bytes] = {}
        self.latest = ""  # the path of the last edit, or the one that the prose has named since
        self._check_path = check_path

    def __getitem__(self, path: str) -> SourceFile:
        return SourceFile(path, self.files.get(path, b""))

    def afresh(self) -> "Draft":
        """The files as they were shown, to try an edit on."""
        draft = Draft(self.shown, self.start, self.focus, self._check_path, self.small)
        draft.latest = self.latest
        return draft

    def write(self, file: SourceFile) -> None:
        self.files[file.path] = self.written[file.path] = file.data
        self.latest = file.path

    def delete(self, path: str, moved_to: str = "") -> None:
        path = self.old_file(path).path
        del self.files[path]
        self.written[path] = Deleted(moved_to)

    def move(self, path: str, new_path: str) -> None:
        file = self.old_file(path)
        if self.checked(new_path) in self.files:
            raise Rejected(f"{new_path} exists already. Move {file.path} to a path that is free.")
        self.delete(file.path, new_path)
        self.write(SourceFile(new_path, file.data))

    def old_file(self, path: str) -> SourceFile:
        """A file that exists, and may be edited."""
        path = self.checked(self.completed(path))
        if path not in self.files:
            raise Rejected(f"{path} does not exist. Correct the path, or create the file whole.")
        return self[path]

    def new_file(self, path: str) -> SourceFile:
        """An empty file that may be written. An earlier candidate's file may be written anew."""
        path = self.checked(path or self.likeliest())
        if path in self.start and self[path].data.strip():
            raise Rejected(f"{path} exists already. Quote the lines that are to change.")
        return SourceFile(path, b"")

    def checked(self, path: str) -> str:
        """``path``, unless it may not be edited."""
        self._check_path(path)
        if re.match(r"[/~]|\w:|\.\.?(?:/|$)", path) or not path.isprintable():
            raise Rejected(f"{path[:200]} is outside the project. Give a path from its root.")
        return path

    def may_edit(self, path: str) -> bool:
        try:
            return bool(path and self.checked(path))
        except Rejected:
            return False

    def completed(self, path: str) -> str:
        """The one file that ``path`` is the end of, as ``rates.py`` is of ``shop/rates.py``."""
        if path in self.files or path in self.focus_paths:
            return path
        longer = [each for each in self.files if each.endswith(f"/{path}")]
        return longer[0] if len(longer) == 1 else path

    def only_file(self, fits: Callable[[str], bool], everywhere: bool = True) -> str:
        """The file for an edit with no path: that of the last edit, or one that the prompt showed,
        or any other. Empty if it fits none. Raises Rejected if it fits several alike."""
        for paths in ([self.latest], self.focus_paths, self.files if everywhere else ()):
            fitting = [path for path in paths if path and fits(path)]
            fitting = list(filter(self.may_edit, fitting)) or fitting
            if len(fitting) > 1:
                raise needs_path(f"fits {fitting[0]} and {fitting[1]}")
            if fitting:
                return fitting[0]
        return ""

    def likeliest(self) -> str:
        """The file for an edit that has no path and fits none, if only one is in question."""
        paths = [self.latest] if self.latest else self.focus_paths
        if len(paths) != 1:
            raise needs_path("could be meant for any file")
        return paths[0]


def needs_path(fault: str) -> Rejected:
    return Rejected(
        f"Code with no path {fault}. Put its path on the line above it, or leave it out."
    )
