"""A task: what may be edited, and the tests that judge it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.patch.definitions import Definition, definitions, find
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect, TaskKind

_TEST_FOLDERS = {"test", "tests"}
_NOT_SOURCE = {"build", "dist", "site-packages", ".eggs"}
_SETTINGS = {"conftest.py", "setup.py", "noxfile.py", "settings.py", "tests.py"}


NO_SUSPECT = (
    "It runs no function that may be edited and names no constant, so the fault may lie in a test "
    "or in the settings: look there, or name the code to change with --lats-target."
)

Branch = tuple[Target, ...]  # what one candidate edits


@dataclass(frozen=True)
class Task:
    """The targets are where to look first. What may be edited is for ``Access`` to say."""

    kind: TaskKind
    targets: tuple[Target, ...] = ()  # what to write; for a repair, the suspects, likeliest first
    failing: tuple[str, ...] = ()
    suspects: tuple[Suspect, ...] = ()
    skipped: str | None = None  # why it is not to be searched
    warnings: tuple[str, ...] = ()  # to show beside any patch

    @property
    def needs_reading(self) -> bool:
        """Whether only a model that can read the project could find the place."""
        return not self.targets and self.skipped is None

    @property
    def branches(self) -> tuple[Branch, ...]:
        if self.kind == TaskKind.REPAIR:
            return tuple((target,) for target in self.targets)
        return (self.targets,)


def is_editable(path: str) -> bool:
    """Tests, conftest.py, settings and installed or built packages are never edited."""
    file = PurePosixPath(path)
    folders = file.parts[:-1]
    return not (
        file.name in _SETTINGS
        or file.name.startswith("test_")
        or file.name.endswith("_test.py")
        or _TEST_FOLDERS.intersection(folders)
        or "settings" in folders
        or "site-packages" in folders
        or _NOT_SOURCE.intersection(folders[:1])
    )


def named_targets(specs: Sequence[str], start: Path, root: Path) -> list[Target]:
    """Check what ``--lats-target`` names: from the current folder, or else from the root."""
    targets = []
    for given in map(Target.parse, specs):
        files = [(folder / given.path).resolve() for folder in (start, root)]
        file = next((file for file in files if file.exists()), files[0])
        if file.suffix != ".py" or not file.parent.is_dir() or not file.is_relative_to(root):
            raise SettingsError(f"--lats-target must name a .py file in {root}, not {given.path}.")
        path = file.relative_to(root).as_posix()
        if not is_editable(path):
            raise SettingsError(
                f"--lats-target names {path}, but tests and settings are never edited; "
                "name the code under test."
            )
        targets.append(Target(path, given.qualname))
    return targets


class Sources:
    """The project's Python files at one point of a run, each parsed at most once."""

    def __init__(self, files: Mapping[str, bytes], tests: Collection[str]) -> None:
        """``tests`` are the files that pytest collects tests from, whatever their names."""
        self._files = {path: SourceFile(path, data) for path, data in files.items()}
        self._tests = frozenset(tests)

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def __getitem__(self, path: str) -> SourceFile:
        return self._files.get(path) or SourceFile(path, b"")

    def editable(self, path: str) -> bool:
        return path in self._files and path not in self._tests and is_editable(path)

    def readable(self, paths: Collection[str] | None = None) -> Iterator[SourceFile]:
        """The editable files among ``paths``, less those that are not valid Python."""
        for path in sorted(self._files if paths is None else paths):
            if self.editable(path) and self.definitions(path):
                yield self[path]

    def definitions(self, path: str) -> list[Definition]:
        try:
            return definitions(self[path])
        except LatsError:
            return []

    def find(self, target: Target) -> Definition | None:
        return find(self[target.path], target.qualname) if self.definitions(target.path) else None
