"""The libraries around a project: which of them it depends on, and where their source is."""

import re
import site
import sysconfig
from itertools import chain
from pathlib import Path

from pytest_lats.executors.private_files import looks_like_secret
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import MAX_BYTES

_INSTALLED = ("site-packages", "dist-packages")  # other folders on sys.path may be private
_DECLARATIONS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "tox.ini", "noxfile.py"),
    *("*requirements*.txt", "*requirements*.in", "*/requirements*.txt", "requirements/*"),
    "environment.y*ml",
)


def is_declared(module: str, project: Project) -> bool:
    """Whether the project lists a distribution of this module's name among its dependencies."""
    name = re.escape(module.partition(".")[0]).replace("_", "[-_]")
    requirement = re.compile(
        rf"""
        (^[\s"'-]* | ^deps\s*=\s* | [\[(,]\s*["'])  # a line's start, or an item of a list
        (py|python-)? {name}                        # as PyYAML is to yaml
        \s* ([<>=~!\[;@\#"'] | $)                   # any version, extra or comment
        """,
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )
    for folder in {project.root, project.command.rootdir}:
        for file in chain.from_iterable(map(folder.glob, _DECLARATIONS)):
            if file.is_file() and requirement.search(file.read_text("utf-8-sig", "replace")):
                return True
    return False


def library_file(project: Project, path_or_module: str) -> Path | None:
    """The source of an installed or standard module, by its dotted name or its path.

    A model may read such a file beside the project's own.
    """
    forms = [path_or_module.rpartition("site-packages/")[2]]
    if not path_or_module.endswith(".py"):
        stem = path_or_module.replace(".", "/")
        forms = [f"{stem}/__init__.py", f"{stem}.py"]
    if any(".." in Path(form).parts or not form.isprintable() for form in forms):
        return None
    installed = (each for each in project.command.sys_path if Path(each).name in _INSTALLED)
    for folder in map(Path, [sysconfig.get_path("stdlib"), *site.getsitepackages(), *installed]):
        for file in (folder / form for form in forms):
            if file.is_relative_to(folder) and _may_be_shown(file):
                return file
    return None


def _may_be_shown(file: Path) -> bool:
    try:
        return file.stat().st_size <= MAX_BYTES and not looks_like_secret("", file.read_bytes())
    except OSError:
        return False
