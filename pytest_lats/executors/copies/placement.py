"""The user's command and environment, moved into a private copy."""

import os
from collections.abc import Mapping
from pathlib import Path

from pytest_lats.executors.copies.copy import Copy
from pytest_lats.executors.project import Project
from pytest_lats.redact import model_key_variables
from pytest_lats.settings import Settings
from pytest_lats.worker.messages import Setup

_NOT_INHERITED = (
    *("LATS_", "COV_CORE_", "COVERAGE_PROCESS_", "PYTEST_XDIST_"),
    *("PYTEST_CURRENT_TEST", "PYTHONPYCACHEPREFIX", "COVERAGE_FILE"),
    # Set in a git hook, they would lead a test's git to the user's own repository.
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"),
)
_HASH_SEED = "PYTHONHASHSEED"


def fixed_hash_seed(project: Project) -> dict[str, str]:
    """For runs that are compared with each other: sets have the same order in all of them."""
    users = project.command.environ.get(_HASH_SEED, "")
    return {_HASH_SEED: users if users.isdigit() else "0"}


def worker_environ(copy: Copy, extra: Mapping[str, str]) -> dict[str, str]:
    """What a worker starts with. A key deleted later would stay in /proc/self/environ."""
    environ = copy.project.command.environ
    keys = model_key_variables(environ)
    inherited = {
        name: value
        for name, value in {**environ, **extra}.items()
        if name not in keys and not name.startswith(_NOT_INHERITED)
    }
    return inherited | dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(copy.temp))


def worker_setup(
    copy: Copy, settings: Settings, environ: Mapping[str, str], events: Path, *, warm: bool
) -> Setup:
    project, command = copy.project, copy.project.command
    installed = [copy.translate(str(folder)) for folder in project.installation.folders]
    starts_inside = command.folder.is_relative_to(project.root)
    return Setup(
        root=str(copy.root),
        origin=str(project.root),
        folder=copy.translate(str(command.folder)) if starts_inside else str(copy.root),
        users_rootdir=str(command.rootdir),
        suite_folder=copy.translate(str(command.suite_folder(project.root))),
        args=_arguments(copy),
        environ=_moved_variables(copy, environ, installed),
        sys_path=_sys_path(copy, installed),
        events_file=str(events),
        warm=warm,
        megabytes=settings.max_memory,
        network=settings.allow_network,
        own_folders=(str(copy.top), str(copy.temp)),
        allowed_paths=tuple(map(str, settings.allow_write)),
    )


def _arguments(copy: Copy) -> tuple[str, ...]:
    command = copy.project.command
    args = command.args_from(copy.project.root)
    # Last, so that they replace the user's own, which may be relative to a folder outside.
    ours = [f"--rootdir={command.rootdir}"]
    if command.inifile:
        ours += ["-c", str(command.inifile)]
    end = args.index("--") if "--" in args else len(args)
    return tuple(map(copy.translate, [*args[:end], *ours, *args[end:]]))


def _moved_variables(
    copy: Copy, environ: Mapping[str, str], installed: list[str]
) -> dict[str, str | None]:
    moved: dict[str, str | None] = {
        name: os.pathsep.join(map(copy.translate, value.split(os.pathsep)))
        for name, value in environ.items()
        if str(copy.project.root) in value
    }
    if installed:
        theirs = moved.get("PYTHONPATH") or environ.get("PYTHONPATH")
        moved["PYTHONPATH"] = os.pathsep.join([theirs, *installed] if theirs else installed)
    if _HASH_SEED in environ:  # it has done its work, and a test's children are the user's affair
        moved[_HASH_SEED] = copy.project.command.environ.get(_HASH_SEED)
    return moved


def _sys_path(copy: Copy, installed: list[str]) -> tuple[str, ...]:
    entries = [copy.translate(entry) for entry in copy.project.command.sys_path]
    sites = (at for at, entry in enumerate(entries) if entry.endswith("-packages"))
    first_site = next(sites, len(entries))
    return (*entries[:first_site], *installed, *entries[first_site:])
