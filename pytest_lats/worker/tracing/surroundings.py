"""What the project's code asks of its surroundings: variables and files.

A test may fail for want of a variable, or for a file that an earlier run left behind.
"""

import functools
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

from pytest_lats.worker import guard
from pytest_lats.worker.session.paths import CopyPaths

_MOST = 200  # of each kind for one context, so that a test that walks a tree stays cheap
_READS = ("os.listdir", "os.scandir")
_WRITES = ("os.mkdir", "os.remove", "os.rmdir", "sqlite3.connect")
_MOVES = ("os.rename", "os.link", "os.symlink")
# What these do on the way is no wish of the project's.
_MACHINERY = frozenset(
    {"importlib", "_frozen_importlib", "_frozen_importlib_external", "linecache", "inspect"}
    | {"_pytest", "pluggy", "pytest_lats", "coverage", "hypothesis", "tempfile"}
)
_ENVIRON_HELPERS = ("os", "collections.abc", "_collections_abc", "posixpath", "ntpath")


@dataclass
class Asked:
    unset_variables: set[str] = field(default_factory=set)
    files_seen: set[str] = field(default_factory=set)
    files_written: set[str] = field(default_factory=set)


class Surroundings:
    def __init__(self, paths: CopyPaths) -> None:
        self.context = ""
        self.asked: dict[str, Asked] = defaultdict(Asked)
        self._paths = paths
        self._existed: dict[str, bool] = {}  # when it was first asked for
        self._lstat = os.lstat
        places = (tempfile.gettempdir(), sys.prefix, sys.base_prefix, "/dev", "/proc", "/sys")
        self._not_the_users = tuple(place + os.sep for place in places)
        self._watch_variables()
        # Python has no audit event for these. Before 3.11, pathlib keeps os.stat for itself.
        for owner, name in ((os, "stat"), (os, "lstat"), (os, "access"), (Path, "stat")):
            setattr(owner, name, self._watched(getattr(owner, name)))
        sys.addaudithook(self._on_audit)

    def _watch_variables(self) -> None:
        look_up = type(os.environ).__getitem__

        def watched(environ: "os._Environ[str]", name: str) -> str:
            try:
                return look_up(environ, name)
            except KeyError:
                self._on_unset(os.fsdecode(name), sys._getframe(1))
                raise

        type(os.environ).__getitem__ = watched  # type: ignore[method-assign]

    def _watched(self, function: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(function)
        def watched(*args: object, **more: object) -> object:
            if args and more.get("dir_fd") is None:
                self._on_file(args[0], sys._getframe(1), writes=False)
            return function(*args, **more)

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in able:
                able.add(watched)
        return watched

    def _on_audit(self, event: str, args: tuple[object, ...]) -> None:
        if event == "open":
            name, writes = args[0], isinstance(args[2], int) and bool(args[2] & guard.WRITING)
        elif event in _READS or event in _WRITES:
            name, writes = args[0], event in _WRITES
        elif event in _MOVES:
            name, writes = args[1], True
        else:
            return
        frame = sys._getframe().f_back
        while frame and frame.f_code.co_filename == guard.__file__:  # it passes on what it refuses
            frame = frame.f_back
        self._on_file(name, frame, writes=writes)

    def _on_unset(self, name: str, frame: FrameType) -> None:
        while frame.f_back and frame.f_globals.get("__name__") in _ENVIRON_HELPERS:
            frame = frame.f_back
        in_project = self._paths.holds(frame.f_code.co_filename)
        is_pythons_own = not in_project and _package(frame) in sys.stdlib_module_names
        if not is_pythons_own and self._is_for_project(frame):
            _add(self.asked[self.context].unset_variables, name)

    def _on_file(self, name: object, frame: FrameType | None, *, writes: bool) -> None:
        if not isinstance(name, str | bytes | Path) or not self._is_for_project(frame):
            return
        try:
            path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
        except OSError:  # the working folder is gone
            return
        is_elsewhere = not self._paths.holds(path)
        if path == self._paths.root or (is_elsewhere and path.startswith(self._not_the_users)):
            return
        if path not in self._existed:
            self._existed[path] = self._exists(path)
        asked = self.asked[self.context]
        if self._existed[path]:
            _add(asked.files_seen, self._paths.relative(path))
        if writes:
            _add(asked.files_written, self._paths.relative(path))

    def _exists(self, path: str) -> bool:
        try:
            self._lstat(path)
        except (OSError, ValueError):
            return False
        return True

    def _is_for_project(self, frame: FrameType | None) -> bool:
        while frame is not None:
            if self._paths.holds(frame.f_code.co_filename):
                return True
            if _package(frame) in _MACHINERY:
                return False
            frame = frame.f_back
        return False


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _add(found: set[str], name: str) -> None:
    if len(found) < _MOST:
        found.add(name)
