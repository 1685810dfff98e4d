"""The source of installed libraries, which a model may read beside the project's own files."""

import site
import sysconfig
from pathlib import Path

from pytest_lats.executors.private_files import looks_like_secret
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import MAX_BYTES

_INSTALLED = ("site-packages", "dist-packages")  # other folders on sys.path may be private


def library_file(project: Project, path_or_module: str) -> Path | None:
    """The source of an installed or standard module, by its dotted name or its path."""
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
