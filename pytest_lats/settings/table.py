"""Find and check ``[tool.pytest-lats]``."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path

import tomli

from pytest_lats.errors import SettingsError
from pytest_lats.settings.kinds import KINDS

_MEANT_FOR_US = re.compile(r"(tools?\.)?(pytest[-_. ]?(ini_options\.)?)?lats", re.IGNORECASE)


def key_of(name: str) -> str:
    return name.replace("_", "-")


def find_table(start: Path) -> tuple[dict[str, object], Path | None]:
    """The settings by their keys, and the file that holds them."""
    for file in _settings_files(start):
        table = _read_table(file)
        if table is not None:
            return _checked_keys(table), file
    return {}, None


def _settings_files(start: Path) -> list[Path]:
    """The nearest pyproject.toml, then those above it in its repository, as a workspace has."""
    files = [folder / "pyproject.toml" for folder in (start, *start.parents)]
    files = [file for file in files if file.is_file()]
    if not files:
        return []
    for folder in files[0].parents:
        if (folder / ".git").exists():
            return [file for file in files if file.is_relative_to(folder)]
    return files[:1]


def _read_table(file: Path) -> dict[str, object] | None:
    try:
        document = tomli.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{file} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise SettingsError(f"{file} is not valid TOML in UTF-8; correct it ({error}).") from None
    misnamed = _misnamed_table(document)
    if misnamed:
        raise SettingsError(
            f"{file} has [{misnamed}], which is not read: rename it to [tool.pytest-lats]."
        )
    tools = document.get("tool")
    table = tools.get("pytest-lats") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise SettingsError(f"tool.pytest-lats in {file} must be a table: [tool.pytest-lats].")
    return table


def _misnamed_table(table: Mapping[str, object], prefix: str = "") -> str | None:
    """A table that is meant for us. To ignore it would drop its caps in silence."""
    for key, value in table.items():
        name = prefix + key
        if not isinstance(value, dict) or name == "tool.pytest-lats":
            continue
        if _MEANT_FOR_US.fullmatch(name):
            return name
        inner = _misnamed_table(value, f"{name}.")
        if inner:
            return inner
    return None


def _checked_keys(table: Mapping[str, object]) -> dict[str, object]:
    known = [key_of(name) for name in KINDS]
    checked: dict[str, object] = {}
    for written, value in table.items():
        key = key_of(written)
        if key in checked:
            raise SettingsError(f"[tool.pytest-lats] sets {key} twice: remove one.")
        if key not in known:
            remedy = _remedy_for_key(key, known)
            raise SettingsError(f"[tool.pytest-lats] has no setting {key!r}: {remedy}")
        checked[key] = value
    return checked


def _remedy_for_key(key: str, known: list[str]) -> str:
    bare = key.lower().lstrip("-").removeprefix("lats-")
    if bare.endswith("key"):
        return "keys come only from the environment, so set LATS_API_KEY."
    if bare == "headers":
        return "like keys, they come only from the environment, so set LATS_HEADERS."
    if bare in ("fill", "suite", "check"):
        return f"a job is asked for on the command line, with --lats-{bare}."
    close = difflib.get_close_matches(bare, known, n=1)
    return f"did you mean {close[0]}?" if close else "remove it."
