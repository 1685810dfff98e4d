"""What may be read and what may be edited. Every path from a model or a patch is checked here."""

import site
import sys
import sysconfig
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath, PureWindowsPath

from pytest_lats.errors import Rejected, SettingsError
from pytest_lats.executors.private_files import ignored, looks_like_secret
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import MAX_BYTES
from pytest_lats.patch.target import Target
from pytest_lats.tasks.modules import import_stem
from pytest_lats.tasks.testware import PYTEST_SETTINGS, Testware

_SETTINGS = {*PYTEST_SETTINGS, "setup.py", "noxfile.py", "settings.py", "pyvenv.cfg"}
_BUILT = {"build", "dist"}  # at the project's root
_INSTALLED = {"site-packages", "dist-packages", "node_modules", "__pycache__"}
_STARTUP_MODULES = {"sitecustomize", "usercustomize"}
_LOADED_SUFFIXES = {".pth", ".pyc", ".pyd", ".so", ".egg-link"}
_MAX_NAME_BYTES = 255


@dataclass(frozen=True)
class Access:
    project: Project
    testware: Testware
    named: tuple[Target, ...]  # by --lats-target; empty where the whole project may be edited
    _refusals: dict[str, str | None] = field(default_factory=dict, repr=False, compare=False)

    def check_edit(self, path: str) -> None:
        """Raise Rejected unless this file may be changed or created."""
        if refusal := self.edit_refusal(path):
            raise Rejected(refusal)

    def can_edit(self, path: str) -> bool:
        return self.edit_refusal(path) is None

    def edit_refusal(self, path: str) -> str | None:
        if refusal := self._protection(path):
            return refusal
        if self.named and not self._is_under_target(path):
            return f"{path} may not be edited: --lats-target names only {self._named_text}."
        return None

    def is_project_code(self, path: str) -> bool:
        """Whether a file could be edited if --lats-target did not narrow the choice."""
        return self._protection(path) is None

    def doubt(self, path: str) -> str | None:
        """Why a file may not be edited, if naming it with --lats-target would change that."""
        if path not in self.project.sources or self.is_project_code(path):
            return None
        return None if self._never_edited(path) else self._doubt(path)

    def allows(self, target: Target) -> bool:
        """Whether a definition, a constant or a file's top level may be edited."""
        within = not self.named or any(map(target.within, self.named))
        return within and self.can_edit(target.path)

    def readable(self) -> Sequence[str]:
        """The files that ``read`` gives."""
        return self._readable

    def can_read(self, path: str) -> bool:
        try:
            self.read(path)
        except Rejected:
            return False
        return True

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

    def library_file(self, path_or_module: str) -> Path | None:
        """The source of an installed or standard module, by its dotted name or its path."""
        forms = [path_or_module.rpartition("site-packages/")[2]]
        if not path_or_module.endswith(".py"):
            stem = path_or_module.replace(".", "/")
            forms = [f"{stem}/__init__.py", f"{stem}.py"]
        if any(".." in Path(form).parts or not form.isprintable() for form in forms):
            return None
        for folder in self._library_folders:
            for file in (folder / form for form in forms):
                if file.is_relative_to(folder) and _is_library_source(file):
                    return file
        return None

    def _protection(self, path: str) -> str | None:
        if path not in self._refusals:
            self._refusals[path] = _malformed(path) or self._find_protection(path)
        return self._refusals[path]

    def _find_protection(self, path: str) -> str | None:
        if refusal := self._never_edited(path):
            return refusal
        if not path.endswith(".py"):
            return self._text_protection(path)
        if not self._is_named(path) and (doubt := self._doubt(path)):
            return f"{path} may not be edited: {doubt}. --lats-target={path} opens it to edits."
        return None

    def _never_edited(self, path: str) -> str | None:
        is_new = path not in self._entries
        if reason := _kind_never_edited(path) or self._wrong_place(path):
            return f"{path} may not be edited: {reason}."
        if self.testware.is_test(path) or self.testware.is_plugin(path):
            return f"{path} may not be edited: it belongs to the tests. Change the code under test."
        if is_new and (reason := self._unfit_as_new(path)):
            return f"{path} may not be created: {reason}."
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

    def _text_protection(self, path: str) -> str | None:
        if not self._is_under_target(path):
            return (
                f"{path} may not be edited: it is not Python. "
                f"--lats-target={path} opens it to edits."
            )
        command = self.project.command
        given = (
            command.folder / each.removeprefix("-c").rpartition("=")[2] for each in command.args
        )
        if path.endswith((".ini", ".toml", ".cfg")) and self.project.root / path in given:
            return f"{path} may not be edited: it holds pytest's settings."
        if path in self._entries:
            try:
                self.read(path)
            except Rejected as refusal:
                return str(refusal).replace("be read", "be edited")
        return None

    def _doubt(self, path: str) -> str | None:
        """Why a Python file is left alone unless the user names it."""
        if path in self._ignored:
            return "git ignores it"
        if looks_like_secret(path, self.project.sources.get(path, b"")):
            return "it seems to hold a secret"
        if self.testware.is_shipped_plugin(path):
            return "pytest loads it as a plugin"
        if evidence := self.testware.helper_evidence(path):
            return f"it is a helper of the tests ({evidence})"
        return None

    def _content(self, path: str) -> bytes:
        data = self.project.sources.get(path)
        if data is None:
            try:
                with (self.project.root / path).open("rb") as file:
                    data = file.read(8192)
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

    @property
    def _named_text(self) -> str:
        return ", ".join(map(str, self.named))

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

    @cached_property
    def _library_folders(self) -> list[Path]:
        on_path = [Path(folder) for folder in self.project.command.sys_path]
        usual = [sysconfig.get_path("stdlib"), *site.getsitepackages()]
        return [*map(Path, usual), *(folder for folder in on_path if folder.name in _INSTALLED)]


def find_access(project: Project, test_files: Collection[str], named: Sequence[Target]) -> Access:
    """``test_files`` are those that pytest collected test functions from.

    Raises SettingsError if a named file turns out to be one that is never edited.
    """
    access = Access(project, Testware(project, frozenset(test_files)), tuple(named))
    for target in named:
        if not (project.root / target.path).is_dir() and (why := access.edit_refusal(target.path)):
            raise SettingsError(f"--lats-target cannot be used: {why}")
    return access


def _malformed(path: str) -> str | None:
    parts = path.split("/")
    if path.startswith(("/", "~")) or PureWindowsPath(path).drive or ".." in parts:
        return f"{path!r} is not a path within the project; give it from the project's root."
    too_long = any(len(part.encode(errors="replace")) > _MAX_NAME_BYTES for part in parts)
    if (
        too_long
        or len(path) > 1000
        or "\\" in path
        or {"", "."} & set(parts)
        or _has_controls(path)
    ):
        return f"{path[:200]!r} is not a plain path; write it like package/module.py."
    return None


def _has_controls(text: str) -> bool:
    return any(character < " " or character == "\x7f" for character in text)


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


def _is_library_source(file: Path) -> bool:
    try:
        return file.stat().st_size <= MAX_BYTES and not looks_like_secret("", file.read_bytes())
    except OSError:
        return False
