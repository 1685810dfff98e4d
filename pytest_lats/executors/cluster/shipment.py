"""What leaves home for a cluster: the project's files by their hashes, less keys and secrets."""

import hashlib
import os
import shlex
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeVar

from pytest_lats.errors import LatsError
from pytest_lats.executors.command import Command
from pytest_lats.executors.copies.placement import fixed_hash_seed
from pytest_lats.executors.copies.tree import File, Folder, Link, entry_of
from pytest_lats.executors.imports import Installation
from pytest_lats.executors.private_files import PrivateFiles, looks_like_secret
from pytest_lats.executors.project import LINKED, Project
from pytest_lats.redact import known_secrets, model_key_variables
from pytest_lats.settings import Settings

_Record = TypeVar("_Record")

MAX_BYTES = 10**9  # all of it is held in memory at home
_BUNDLE_BYTES = 16 * 10**6  # a larger message would hold up a worker's heartbeat
# Options whose values may be private, and which no run needs.
_HOME_OPTIONS = ("--lats-base-url", "--lats-hint")
_SENT_VARIABLES = ("PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "DJANGO_SETTINGS_MODULE")


@dataclass(frozen=True)
class Blob:
    digest: str
    is_executable: bool
    is_secret: bool  # named by --lats-send; a worker deletes it when the run ends


@dataclass(frozen=True)
class Manifest:
    """All that a worker learns of the project, but for the content of its files.

    Its paths are all ``portable``, since a WindowsPath cannot be unpickled on Linux.
    """

    root: PurePath  # at home
    command: Command  # with only the variables and the sys.path that make sense elsewhere
    installation: Installation
    settings: Settings  # only the limits on a run
    entries: Mapping[str, Blob | Folder | Link]


@dataclass(frozen=True)
class Shipment:
    manifest: Manifest
    contents: Mapping[Blob, bytes]
    withheld: tuple[str, ...]  # the paths that stay at home
    secrets: tuple[bytes, ...]

    def holds_secret(self, data: bytes) -> bool:
        return any(secret in data for secret in self.secrets)

    def bundles(self, blobs: Iterable[Blob]) -> Iterator[tuple[Blob, ...]]:
        """Groups that are each small enough for one message."""
        bundle: list[Blob] = []
        size = 0
        for blob in blobs:
            bundle.append(blob)
            size += len(self.contents[blob])
            if size >= _BUNDLE_BYTES:
                yield tuple(bundle)
                bundle, size = [], 0
        if bundle:
            yield tuple(bundle)


def pack(project: Project, settings: Settings) -> Shipment:
    """A secret is sent only if --lats-send names it, and a model's key never."""
    keys = (*_keys_in(project.command.environ), *_keys_in(os.environ))
    secrets = (*keys, *map(os.fsencode, known_secrets()))
    private_paths = PrivateFiles(project).paths
    entries: dict[str, Blob | Folder | Link] = {}
    contents: dict[Blob, bytes] = {}
    withheld = []
    size = 0
    for path in project.entries:
        entry = entry_of(project, path)
        if not isinstance(entry, File):
            if PurePosixPath(path).name != LINKED:
                entries[path] = entry
            continue
        file = project.root / path
        try:
            status = file.stat()
            size += status.st_size
            if size > MAX_BYTES:
                raise LatsError(
                    f"{project.root} holds over {MAX_BYTES // 10**9} GB, too much to send to a "
                    "cluster; link its data from a place that the workers have too."
                )
            data = file.read_bytes() if entry.data is None else entry.data
        except FileNotFoundError:  # the user has deleted it since the start
            continue
        is_secret = path in private_paths and looks_like_secret(path, data)
        is_secret = is_secret or any(secret in data for secret in secrets)
        is_named = any(file.is_relative_to(place.resolve()) for place in settings.send)
        if (is_secret and not is_named) or any(key in data for key in keys):
            withheld.append(path)
            continue
        is_executable = bool(status.st_mode & stat.S_IXUSR)
        blob = Blob(hashlib.sha256(data).hexdigest(), is_executable, is_secret)
        entries[path], contents[blob] = blob, data
    limits = Settings(
        max_time=settings.max_time,
        max_memory=settings.max_memory,
        allow_network=settings.allow_network,
        allow_write=settings.allow_write,
    )
    manifest = Manifest(
        portable(project.root),
        with_paths(_command(project, keys), portable),
        with_paths(project.installation, portable),
        with_paths(limits, portable),
        entries,
    )
    return Shipment(manifest, contents, tuple(withheld), secrets)


def portable(path: PurePath) -> PurePosixPath:
    return PurePosixPath(path.as_posix().removeprefix(path.drive))


def with_paths(record: _Record, convert: Callable[[PurePath], PurePath]) -> _Record:
    """A dataclass with each of its paths converted, those in tuples too."""

    def converted(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(converted, value))
        return convert(value) if isinstance(value, PurePath) else value

    changes = {each.name: converted(getattr(record, each.name)) for each in fields(record)}  # type: ignore[arg-type]
    return replace(record, **changes)  # type: ignore[type-var]


def _keys_in(environ: Mapping[str, str]) -> list[bytes]:
    values = (os.fsencode(environ[name].strip()) for name in model_key_variables(environ))
    return [value for value in values if len(value) >= 8]  # not a placeholder such as "none"


def _command(project: Project, keys: Sequence[bytes]) -> Command:
    command = project.command
    copied = {project.root, *(project.root / path for path in project.entries)}
    environ = {name: command.environ[name] for name in _SENT_VARIABLES if name in command.environ}
    added = shlex.split(command.environ.get("PYTEST_ADDOPTS", ""))
    environ["PYTEST_ADDOPTS"] = shlex.join(_without_private(added, keys))
    python_path = command.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = ((command.folder / each).resolve() for each in python_path if each)
    if inside := [str(portable(folder)) for folder in folders if folder in copied]:
        environ["PYTHONPATH"] = ":".join(inside)
    args = command.args_from(project.root)
    on_path = (folder for folder in map(Path, command.sys_path) if folder in copied)
    return replace(
        command,
        args=tuple(_portable_argument(arg, command) for arg in _without_private(args, keys)),
        environ=environ | fixed_hash_seed(project),
        sys_path=tuple(str(portable(folder)) for folder in on_path),
    )


def _portable_argument(arg: str, command: Command) -> str:
    file, separator, test = arg.partition("::")
    if "\\" in file and os.path.exists(command.folder / file):  # noqa: PTH110 - never raises
        return f"{portable(Path(file))}{separator}{test}"
    return arg


def _without_private(args: Sequence[str], keys: Sequence[bytes]) -> Iterator[str]:
    for before, arg in zip(["", *args], args, strict=False):
        if before in _HOME_OPTIONS or arg.partition("=")[0] in _HOME_OPTIONS:
            continue
        hidden = os.fsencode(arg)
        for key in keys:
            hidden = hidden.replace(key, b"withheld")
        yield os.fsdecode(hidden)
