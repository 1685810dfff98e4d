"""What the user names with ``--lats-target``."""

from collections.abc import Sequence
from pathlib import Path

from pytest_lats.errors import SettingsError
from pytest_lats.executors.command import Command
from pytest_lats.executors.project import Project
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import find_access


def named_targets(specs: Sequence[str], start: Path, root: Path) -> list[Target]:
    """Each is a definition, a file or a folder: from the current folder, or else from the root."""
    targets = [_locate(spec, start, root) for spec in specs]
    # A wrong target is refused before the tests run, as far as its path alone can tell.
    paths = [Path(target.path) for target in targets]
    entries = {up.as_posix() for path in paths for up in (path, *path.parents)}
    existing = tuple(entry for entry in sorted(entries) if (root / entry).exists())
    access = find_access(Project(root, Command(start, root), existing, {}), (), targets)
    for target in targets:
        is_folder = (root / target.path).is_dir()
        if is_folder and access.testware.is_test(f"{target.path}/module.py"):
            raise SettingsError(
                f"--lats-target names {target.path}, but tests are never edited; "
                "name the code under test."
            )
    return targets


def _locate(spec: str, start: Path, root: Path) -> Target:
    given = Target.parse(spec)
    if not given.path or spec.endswith("::"):
        raise SettingsError(f"--lats-target takes PATH or PATH::NAME, not {spec!r}.")
    places = [(folder / given.path).resolve() for folder in (start, root)]
    place = next((place for place in places if place.exists()), places[0])
    if not place.is_relative_to(root):
        raise SettingsError(f"--lats-target must name a path in {root}, not {given.path}.")
    if given.qualname and (place.suffix != ".py" or place.is_dir()):
        raise SettingsError(
            f"--lats-target must name a .py file before '::', not {given.path}; "
            "name any other file, or a folder, by its path alone."
        )
    may_be_new = place.parent.is_dir() and place.suffix
    if not place.exists() and not may_be_new:
        raise SettingsError(
            f"--lats-target names {given.path}, which does not exist; "
            "give a path like package/module.py::function."
        )
    return Target(place.relative_to(root).as_posix(), given.qualname)
