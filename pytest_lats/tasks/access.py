"""What may be read and what may be edited. Every path from a model or a patch is checked here.

There is one list of closed paths, in two parts. ``_always_closed`` holds what would let a patch
pass without mending anything, such as tests and settings. ``_closed_unless_named`` holds what is
seldom the place to edit, and which the user opens by naming the very file with --lats-target.
"""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath, PureWindowsPath

from pytest_lats.errors import Rejected, SettingsError
from pytest_lats.executors.private_files import ignored, looks_like_secret
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import MAX_BYTES
from pytest_lats.patch.target import Target
from pytest_lats.tasks.changes import new_files, tracked_files
from pytest_lats.tasks.generated import has_generated_header, is_migration
from pytest_lats.tasks.modules import import_stem
from pytest_lats.tasks.testware import PYTEST_SETTINGS, Testware

_SETTINGS = {*PYTEST_SETTINGS, "setup.py", "noxfile.py", "settings.py", "pyvenv.cfg"}
_BUILT = {"build", "dist"}  # at the project's root
_INSTALLED = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_STARTUP_MODULES = {"sitecustomize", "usercustomize"}
_LOADED_SUFFIXES = {".pth", ".pyc", ".pyd", ".so", ".egg-link"}
_MAX_NAME_BYTES = 255  # the limit of common file systems
_MAX_PATH = 1000  # characters; macOS allows 1,024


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
class Access:
    project: Project
    testware: Testware
    named: tuple[Target, ...]  # by --lats-target; empty where the whole project may be edited
    open_tests: frozenset[str] = frozenset()  # the test files that --lats-update-tests opens
    _closed: dict[str, Closed | None] = field(default_factory=dict, repr=False, compare=False)
    _can_read: dict[str, bool] = field(default_factory=dict, init=False, repr=False, compare=False)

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
        if malformed := _malformed(path):
            return malformed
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

    def readable(self) -> Sequence[str]:
        """The files that ``read`` gives."""
        return self._readable

    def can_read(self, path: str) -> bool:
        if path not in self._can_read:  # each prompt asks again for every excerpt
            try:
                self.read(path)
                self._can_read[path] = True
            except Rejected:
                self._can_read[path] = False
        return self._can_read[path]

    def read(self, path: str) -> bytes:
        """A text file as it was at the start. Raises Rejected if it may not be read."""
        if refusal := _malformed(path):
            raise Rejected(refusal)
        root = self.project.root.resolve()
        try:
            file = (root / path).resolve()
        except (OSError, RuntimeError):  # a loop of links
            raise Rejected(f"{path} is a link that leads nowhere.") from None
        if not file.is_relative_to(root):
            raise Rejected(f"{path} may not be read: it leads out of the project through a link.")
        real = file.relative_to(root).as_posix()
        if real not in self._entries or not (real in self.project.sources or file.is_file()):
            raise Rejected(f"{path} is not a file of the project; give a path from its root.")
        if self._is_named(path) and path in self.project.sources:
            return self.project.sources[path]  # the user asked for it to be edited, so shown
        if self._ignored.intersection([path, real]):
            raise Rejected(f"{path} may not be read: git ignores it.")
        data = self._content(real)
        if looks_like_secret(path, b"") or looks_like_secret(real, data):
            raise Rejected(f"{path} may not be read: it looks like a secret.")
        return data

    def _closed_by_kind(self, path: str) -> Closed | None:
        if path not in self._closed:
            closed = self._always_closed(path)
            if closed is None and not self._is_named(path):
                closed = self._closed_unless_named(path)
            self._closed[path] = closed
        return self._closed[path]

    def _always_closed(self, path: str) -> Closed | None:
        if _malformed(path):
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

    def _content(self, path: str) -> bytes:
        data = self.project.sources.get(path)
        if data is None:
            try:
                with (self.project.root / path).open("rb") as file:
                    data = file.read(8192)  # enough to tell binary data, which need not be read
                    if b"\0" not in data:
                        data += file.read(MAX_BYTES)
            except OSError as error:
                raise Rejected(f"{path} cannot be read: {error.strerror}.") from None
        if b"\0" in data:
            raise Rejected(f"{path} may not be read: it is not text.")
        if len(data) > MAX_BYTES:
            raise Rejected(f"{path} may not be read: it is over {MAX_BYTES // 10**6} MB.")
        return data

    def _is_named(self, path: str) -> bool:
        return any(target.path == path for target in self.named)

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
    def _entries(self) -> frozenset[str]:
        return frozenset(self.project.entries)

    @cached_property
    def _ignored(self) -> set[str]:
        return ignored(self.project.root, self.project.entries)

    @cached_property
    def _readable(self) -> tuple[str, ...]:
        return tuple(filter(self.can_read, self.project.entries))

    @cached_property
    def _import_roots(self) -> set[PurePosixPath]:
        """The project's folders that may be on ``sys.path`` when the tests run."""
        project = self.project
        folders = {project.root, project.root / "src", project.command.folder}
        folders.update(map(Path, project.command.sys_path), project.installation.folders)
        inside = (folder for folder in folders if folder.is_relative_to(project.root))
        roots = {PurePosixPath(folder.relative_to(project.root).as_posix()) for folder in inside}
        return roots | set(map(project.import_base, filter(self.testware.is_test, project.sources)))


def find_access(project: Project, test_files: Collection[str], named: Sequence[Target]) -> Access:
    """``test_files`` are those that pytest collected test functions from.

    Raises SettingsError if a named file turns out to be one that is never edited.
    """
    access = Access(project, Testware(project, frozenset(test_files)), tuple(named))
    for target in named:
        closed = access.closed(target.path)
        if closed and not (project.root / target.path).is_dir():
            raise SettingsError(
                f"--lats-target cannot be used: {target.path} may not be edited: {closed.why}."
            )
    return access


def _malformed(path: str) -> str | None:
    parts = path.split("/")
    if path.startswith(("/", "~")) or PureWindowsPath(path).drive or ".." in parts:
        return f"{path!r} is not a path within the project; give it from the project's root."
    too_long = any(len(part.encode(errors="replace")) > _MAX_NAME_BYTES for part in parts)
    has_odd_character = re.search(r"[\x00-\x1f\x7f\\]", path)
    if too_long or len(path) > _MAX_PATH or has_odd_character or {"", "."} & set(parts):
        return f"{path[:200]!r} is not a plain path; write it like package/module.py."
    return None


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
