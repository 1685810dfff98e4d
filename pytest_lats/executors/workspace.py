"""A project may be one package of several that are developed together, as in a uv workspace."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

_REQUIREMENTS = ("pyproject.toml", "setup.cfg", "setup.py", "requirements.txt")


def widen_to_workspace(root: Path, sys_path: Sequence[str]) -> Path:
    """The top of the workspace or repository, if the project depends on another package in it.

    A fault may lie in that package, and a patch kept from it could only offset the fault.
    """
    top = next(filter(_is_top, (root, *root.parents)), root)
    if top in (root, Path.home()):
        return root
    declared = {_normal(word) for word in re.findall(r"[\w.-]+", _requirements(root))}
    for name, folder in _editable_installs(sys_path):
        is_sibling = folder.is_relative_to(top) and not folder.is_relative_to(root)
        if is_sibling and name in declared and name != "pytest-lats":
            return top
    return root


def _is_top(folder: Path) -> bool:
    return (folder / ".git").exists() or "[tool.uv.workspace]" in _text(folder / "pyproject.toml")


def _requirements(root: Path) -> str:
    return "\n".join(_text(root / name) for name in _REQUIREMENTS)


def _editable_installs(sys_path: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Each one's name and folder, from the record that PEP 610 has installers leave."""
    for site in sys_path:
        for file in Path(site).glob("*.dist-info/direct_url.json"):
            record = json.loads(_text(file) or "{}")
            if record.get("dir_info", {}).get("editable"):
                path = re.sub(r"^/(?=\w:)", "", unquote(urlsplit(record["url"]).path))  # /C:/...
                yield _normal(file.parent.name.partition("-")[0]), Path(path).resolve()


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8", "replace")
    except OSError:
        return ""
