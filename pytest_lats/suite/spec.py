"""What ``--lats-suite`` names: a module or a part of one, a folder, or the changed lines."""

import difflib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.executors.private_files import ignored
from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import definitions, find
from pytest_lats.patch.files import SourceFile
from pytest_lats.suite.scope import is_local
from pytest_lats.tasks.changes import branch_lines

CHANGED = "changed"

_SCRIPTS = ("setup.py", "noxfile.py", "conf.py", "manage.py", "__main__.py")


@dataclass(frozen=True)
class WantedModule:
    path: str
    name: str | None = None
    lines: frozenset[int] | None = None  # those that changed, where only they are wanted

    @property
    def title(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


def names_one_module(spec: str, start: Path) -> bool:
    return spec.strip() != CHANGED and not _split(spec, start)[0].is_dir()


def wanted_modules(
    spec: str, project: Project, is_test: Callable[[str], bool]
) -> list[WantedModule]:
    def modules_among(paths: list[str]) -> list[str]:
        left_out = ignored(project.root, paths)
        code = (path for path in paths if path not in left_out and not is_test(path))
        return [path for path in code if PurePosixPath(path).name not in _SCRIPTS]

    if spec.strip() == CHANGED:
        changed = branch_lines(project.root)
        paths = modules_among(sorted(changed.keys() & project.sources.keys()))
        return [WantedModule(path, lines=frozenset(changed[path])) for path in paths]
    place, name = _split(spec, project.command.folder)
    path = Path(os.path.relpath(place, project.root)).as_posix()
    if place.is_dir() and place.is_relative_to(project.root):
        below = [each for each in project.sources if PurePosixPath(each).is_relative_to(path)]
        return [WantedModule(each) for each in modules_among(sorted(below))]
    if path not in project.sources:
        raise SettingsError(f"--lats-suite: {place} is outside the project; run pytest in its own.")
    return [WantedModule(path, name)]


def _split(spec: str, start: Path) -> tuple[Path, str | None]:
    path, _, name = spec.strip().partition("::")
    name = name.strip().replace("::", ".").removesuffix("()")
    return (start / os.path.expanduser(path)).resolve(), name or None  # noqa: PTH111


def check_spec(spec: str, start: Path) -> None:
    """Raise SettingsError unless ``spec`` names something that a suite can be made for."""
    if spec.strip() == CHANGED:
        return
    path, name = _split(spec, start)
    shown = spec.partition("::")[0]
    if path.is_dir() and shown.strip() and not name:
        if not any(path.rglob("*.py")):
            raise SettingsError(f"--lats-suite: {shown} holds no Python file; name another folder.")
        return
    if not path.is_file() or path.suffix != ".py":
        fault = "is not a Python file" if path.exists() else "does not exist"
        raise SettingsError(
            f"--lats-suite: {shown!r} {fault}; give PATH[::NAME], such as src/cart.py::Cart, "
            f"a folder, or {CHANGED!r}."
        )
    if path.name == "conftest.py" or path.stem.startswith("test_") or path.stem.endswith("_test"):
        raise SettingsError(f"--lats-suite: {shown} holds tests; name the code to be tested.")
    if not path.stem.isidentifier():
        raise SettingsError(f"--lats-suite: a test cannot import {shown}; rename it as a module.")
    try:
        file = SourceFile(shown, path.read_bytes())
        names = [found.qualname for found in definitions(file) if not is_local(found)]
    except OSError as error:
        raise SettingsError(f"--lats-suite: {shown} cannot be read ({error.strerror}).") from None
    except LatsError as error:
        raise SettingsError(f"--lats-suite: {error}") from None
    if name is None or name in names:
        return
    if find(file, name):
        raise SettingsError(f"--lats-suite: {name} is local; name the function that holds it.")
    close = [n for n in names if n.endswith(f".{name}")] or difflib.get_close_matches(name, names)
    remedy = f"did you mean {close[0]}?" if close else "name a function, class or method in it."
    raise SettingsError(f"--lats-suite: {file.path} does not define {name}; {remedy}")
