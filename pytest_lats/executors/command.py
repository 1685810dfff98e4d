"""The user's pytest command, and the project that it is about."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_lats.executors.workspace import widen_to_workspace

if TYPE_CHECKING:
    import pytest

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


@dataclass(frozen=True)
class Command:
    """How pytest was started, before any conftest.py or test could change it."""

    folder: Path
    rootdir: Path
    args: tuple[str, ...] = ()
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    sys_path: tuple[str, ...] = field(default_factory=lambda: tuple(sys.path))
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    testpaths: tuple[str, ...] = ()
    inifile: Path | None = None
    # Where the tests are, if -c or --rootdir chose the rootdir; it then says little about that.
    test_folder: Path | None = None

    @classmethod
    def from_config(
        cls, config: "pytest.Config", environ: Mapping[str, str], sys_path: tuple[str, ...]
    ) -> "Command":
        given = config.invocation_params
        chose_rootdir = config.option.inifilename or config.option.rootdir
        return cls(
            folder=given.dir,
            rootdir=config.rootpath,
            args=tuple(map(str, given.args)),
            environ=environ,
            sys_path=sys_path,
            python_files=tuple(config.getini("python_files")),
            testpaths=tuple(config.getini("testpaths")),
            inifile=config.inipath,
            test_folder=_test_folder(given.dir, config.args) if chose_rootdir else None,
        )

    @cached_property
    def root(self) -> Path:
        """The folder to copy, from which a patch's paths start."""
        return widen_to_workspace(self._own_root(), self.sys_path)

    def _own_root(self) -> Path:
        tests = self.test_folder
        if tests is None:
            return find_root(self.rootdir)
        marked = _nearest_marked(tests)
        if not tests.is_relative_to(self.rootdir):  # as with `-c /dev/null`
            return marked or find_root(self.folder if tests.is_relative_to(self.folder) else tests)
        # With `--rootdir=tests`, the project is still the folder in which pytest started.
        has_inifile = self.inifile is not None and self.inifile.parent == self.folder
        if (marked == self.folder or has_inifile) and self.rootdir.is_relative_to(self.folder):
            return find_root(self.folder)
        return find_root(self.rootdir)

    def args_from(self, root: Path) -> list[str]:
        """The arguments. Paths are made absolute if pytest started outside the project."""
        if self.folder.is_relative_to(root):
            return list(self.args)
        return [
            os.path.normpath(self.folder / arg) if _is_path(self.folder, arg) else arg
            for arg in self.args
        ]

    def suite_folder(self, root: Path) -> Path:
        """Where the whole suite is collected, unless ``testpaths`` says otherwise."""
        if self.test_folder and not self.test_folder.is_relative_to(self.rootdir):
            return root
        return self.rootdir


def find_root(rootdir: Path) -> Path:
    """pytest's rootdir, unless that is only the folder of the tests or of a package."""
    marked = _nearest_marked(rootdir)
    root = rootdir
    for folder in (rootdir, *rootdir.parents):
        if folder == marked:
            break
        if folder.name in ("test", "tests") or (folder / "__init__.py").exists():
            root = marked or folder.parent
        elif not marked:
            break
    return root


def _nearest_marked(start: Path) -> Path | None:
    """The folder, at or above ``start``, that looks like the top of a project."""
    for folder in (start, *start.parents):
        if folder in (Path.home(), Path(start.anchor)):
            break
        if any((folder / marker).exists() for marker in _MARKERS):
            return folder
    return None


def _is_path(start: Path, arg: str) -> bool:
    return bool(arg) and os.path.exists(start / arg.partition("::")[0])  # noqa: PTH110


def _test_folder(start: Path, args: list[str]) -> Path:
    places = (Path(os.path.normpath(start / arg.partition("::")[0])) for arg in args)
    folders = [place if place.is_dir() else place.parent for place in places if place.exists()]
    return Path(os.path.commonpath(folders)) if folders else start
