"""What may be edited. Every path in a patch is checked here; ``readable.py`` checks what is read.

There is one list of closed paths, in two parts. ``_always_closed`` holds what would let a patch
pass without mending anything, such as tests and settings. ``_closed_unless_named`` holds what is
seldom the place to edit, and which the user opens by naming the very file with --lats-target.
"""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath

from pytest_lats.errors import Rejected, SettingsError
from pytest_lats.executors.private_files import ignored, looks_like_secret
from pytest_lats.executors.project import Project
from pytest_lats.patch.target import Target
from pytest_lats.tasks.changes import new_files, tracked_files
from pytest_lats.tasks.generated import has_generated_header, is_migration
from pytest_lats.tasks.modules import import_stem
from pytest_lats.tasks.readable import ReadAccess, malformed
from pytest_lats.tasks.testware import PYTEST_SETTINGS, Testware

_SETTINGS = {*PYTEST_SETTINGS, "setup.py", "noxfile.py", "settings.py", "pyvenv.cfg"}
_BUILT = {"build", "dist"}  # at the project's root
_INSTALLED = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_STARTUP_MODULES = {"sitecustomize", "usercustomize"}
_LOADED_SUFFIXES = {".pth", ".pyc", ".pyd", ".so", ".egg-link"}


@dataclass(frozen=True)
class Closed:
    """Why a file may not be edited."""

    why: str  # a clause, such as "it is generated"
    instead: str = ""  # a sentence for the model, where there is another way to the same end
    can_be_opened: bool = False  # by naming the file with --lats-target
    is_under_test: bool = False  # the fault may lie here, as it may not in a test or a setting


_GENERATED = Closed(
    "it is generated",
    "The next build would undo an edit. If the fault is there, mend the generator; if its input "
    "is what is wrong, say so with CONTRADICTION. Do not make up for it in other code.",
    can_be_opened=True,
    is_under_test=True,
)
_COMMITTED_MIGRATION = Closed(
    "it is a committed migration",
    "A database that has had it never runs it again, so write a new migration that follows it.",
    can_be_opened=True,
    is_under_test=True,
)


@dataclass(frozen=True)
class Access(ReadAccess):
    testware: Testware
    open_tests: frozenset[str] = frozenset()  # the test files that --lats-update-tests opens
    _closed: dict[str, Closed | None] = field(default_factory=dict, repr=False, compare=False)

    def closed(self, path: str) -> Closed | None:
        """Why a file may not be changed or created. None if it may."""
        if path in self.open_tests:
            return None
        if closed := self._closed_by_kind(path):
            return closed
        if self.named and not self._is_under_target(path):
            named = ", ".join(map(str, self.named))
            return Closed(f"--lats-target names only {named}", is_under_test=True)
        return None

    def can_edit(self, path: str) -> bool:
        return self.closed(path) is None

    def check_edit(self, path: str) -> None:
        """Raise Rejected unless this file may be changed or created."""
        if refusal := self.edit_refusal(path):
            raise Rejected(refusal)

    def edit_refusal(self, path: str) -> str | None:
        """The model gets this as its next turn, and the user sees it if the task ends there."""
        if refusal := malformed(path):
            return refusal
        closed = self.closed(path)
        if closed is None:
            return None
        sentences = [f"{path} may not be edited: {closed.why}.", closed.instead]
        sentences.append(f"Send the whole reply again without {path}.")
        if closed.can_be_opened:
            sentences.append(f"Only the user can open it, with --lats-target={path}.")
        return " ".join(filter(None, sentences))

    def is_project_code(self, path: str) -> bool:
        """Whether a file is code under test, even if it is generated or off --lats-target."""
        closed = self._closed_by_kind(path)
        return closed is None or closed.is_under_test

    def doubt(self, path: str) -> str | None:
        """Why an existing file is closed, if naming it with --lats-target would open it."""
        closed = self._closed_by_kind(path) if path in self.project.sources else None
        return closed.why if closed and closed.can_be_opened else None

    def allows(self, target: Target) -> bool:
        """Whether a definition, a constant or a file's top level may be edited."""
        within = not self.named or any(map(target.within, self.named))
        return target.path in self.open_tests or (within and self.can_edit(target.path))

    def with_open_tests(self, paths: Iterable[str]) -> "Access":
        """Open those of these files that are test modules, written by hand and fit to be shown."""
        opened = set()
        for path in filter(self.testware.is_test, paths):
            data = self.project.sources.get(path)
            has_hooks = PurePosixPath(path).name == "conftest.py" or self.testware.is_plugin(path)
            if data and self.can_read(path) and not has_hooks and not has_generated_header(data):
                opened.add(path)
        return replace(self, open_tests=frozenset(opened))

    def _closed_by_kind(self, path: str) -> Closed | None:
        if path not in self._closed:
            closed = self._always_closed(path)
            if closed is None and not self._is_named(path):
                closed = self._closed_unless_named(path)
            self._closed[path] = closed
        return self._closed[path]

    def _always_closed(self, path: str) -> Closed | None:
        if malformed(path):
            return Closed("it is not a plain path within the project")
        if why := _kind_never_edited(path) or self._wrong_place(path):
            return Closed(why)
        if self.testware.is_test(path) or self.testware.is_plugin(path):
            return Closed("it belongs to the tests", "Change the code under test.")
        if path not in self._entries:
            why = self._unfit_as_new(path)
            return Closed(why) if why else None
        if path.endswith(".py"):
            return None
        if self._is_given_as_settings(path):
            return Closed("it holds pytest's settings")
        if not self.can_read(path):
            return Closed("it is ignored by git, looks like a secret, or is not a small text file")
        return None

    def _closed_unless_named(self, path: str) -> Closed | None:
        data = self.project.sources.get(path, b"")
        if not path.endswith(".py") and not self._is_under_target(path):
            return Closed("it is not Python", can_be_opened=True)
        if path in self._ignored:
            return Closed("git ignores it", can_be_opened=True)
        if looks_like_secret(path, data):
            return Closed("it seems to hold a secret", can_be_opened=True)
        if path not in self.project.sources:
            return None
        if self.testware.is_shipped_plugin(path):
            return Closed("pytest loads it as a plugin", can_be_opened=True)
        if path.endswith(".py") and (evidence := self.testware.helper_evidence(path)):
            return Closed(f"it is a helper of the tests ({evidence})", can_be_opened=True)
        if is_migration(path, data):  # Django stamps these as generated, though people edit them
            return None if path in self._uncommitted else _COMMITTED_MIGRATION
        if has_generated_header(data) or path in self._marked_as_generated:
            return _GENERATED
        return None

    def _wrong_place(self, path: str) -> str | None:
        file = PurePosixPath(path)
        for place in reversed([file, *file.parents][:-1]):
            on_disk = self.project.root / place
            if on_disk.is_symlink():
                return f"{place} is a link, so edit the file that it leads to"
            if on_disk.exists() and str(place) not in self._entries:
                return (
                    f"{place} is an environment, a cache or otherwise outside the project's files"
                )
            if place != file and on_disk.is_file():
                return f"{place} is a file, not a folder"
        if (self.project.root / path).is_dir():
            return "it is a folder"
        return None

    def _unfit_as_new(self, path: str) -> str | None:
        file = PurePosixPath(path)
        if looks_like_secret(path, b""):
            return "its name is that of a secret"
        if not self._is_named(path) and ignored(self.project.root, [path]):
            return "git would ignore it, so choose another name"
        if file.name == "__init__.py" and self.testware.holds_tests(file.parent):
            return "it would change how pytest imports the tests"
        if file.suffix == ".py" and (other := self._shadowed_by(path)):
            return f"it would hide {other}, so choose another name"
        return None

    def _shadowed_by(self, path: str) -> str | None:
        """The module that a new file would be imported in place of."""
        stem = import_stem(path)
        folders = [str(self.project.root / stem.parent)]
        if stem.parent in self._import_roots:
            if stem.name in sys.stdlib_module_names:
                return f"the standard library's module {stem.name}"
            folders += [str(self.project.root / folder) for folder in sorted(self._import_roots)]
            folders += self.project.command.sys_path
        spec = PathFinder.find_spec(stem.name, folders)
        if spec is None:
            return None
        places = {Path(place) for place in spec.submodule_search_locations or ()}
        if spec.origin is None and places == {(self.project.root / path).parent}:
            return None  # an __init__.py for a folder that was a namespace package
        return f"the existing module {stem.name}"

    def _is_given_as_settings(self, path: str) -> bool:
        """Whether the command names the file with ``-c`` or ``--config-file``."""
        command = self.project.command
        given = [command.folder / arg.removeprefix("-c").rpartition("=")[2] for arg in command.args]
        return path.endswith((".ini", ".toml", ".cfg")) and self.project.root / path in given

    def _is_under_target(self, path: str) -> bool:
        return any(Target(path).within(Target(target.path)) for target in self.named)

    @cached_property
    def _uncommitted(self) -> set[str]:
        return new_files(self.project.root)

    @cached_property
    def _marked_as_generated(self) -> set[str]:
        """By .gitattributes, which is how a project tells GitHub."""
        root = self.project.root
        bare = tracked_files(root, ":(attr:linguist-generated)")
        return bare | tracked_files(root, ":(attr:linguist-generated=true)")

    @cached_property
    def _import_roots(self) -> set[PurePosixPath]:
        """The project's folders that may be on ``sys.path`` when the tests run."""
        project = self.project
        tests = filter(self.testware.is_test, project.sources)
        roots = {PurePosixPath(), *project.on_path, *map(project.import_base, tests)}
        if project.command.folder.is_relative_to(project.root):
            roots.add(PurePosixPath(project.command.folder.relative_to(project.root).as_posix()))
        return roots


def find_access(project: Project, test_files: Collection[str], named: Sequence[Target]) -> Access:
    """``test_files`` are those that pytest collected test functions from.

    Raises SettingsError if a named file turns out to be one that is never edited.
    """
    access = Access(project, tuple(named), Testware(project, frozenset(test_files)))
    for target in named:
        closed = access.closed(target.path)
        if closed and not (project.root / target.path).is_dir():
            raise SettingsError(
                f"--lats-target cannot be used: {target.path} may not be edited: {closed.why}."
            )
    return access


def _kind_never_edited(path: str) -> str | None:
    file = PurePosixPath(path.casefold())  # as macOS and Windows compare names
    folders = file.parent.parts
    installed = any(f in _INSTALLED or f.endswith((".dist-info", ".egg-info")) for f in folders)
    if installed or _BUILT.intersection(folders[:1]):
        return "it is an installed or built copy, so edit the source"
    if any(part.startswith(".") for part in file.parts):
        return "hidden files and folders belong to other tools"
    if file.name in _SETTINGS or "settings" in folders:
        return "it holds settings"
    if file.suffix in _LOADED_SUFFIXES or import_stem(str(file)).name in _STARTUP_MODULES:
        return "Python would load it by itself"
    return None
