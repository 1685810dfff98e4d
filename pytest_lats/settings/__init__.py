"""Settings: a flag beats a ``LATS_*`` variable, which beats ``[tool.pytest-lats]``.

`load` takes each setting from the first of those that gives it, and has `kinds.py` check the value,
so that a bad one is refused in the same words wherever it was written. `table.py` finds the table.
A near miss in a name is refused too, as to ignore it would drop a cap in silence.

To add a setting, give it a field here, a kind in `kinds.py`, and a flag in `plugin.py`.
"""

import difflib
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_lats.errors import SettingsError
from pytest_lats.settings.kinds import KINDS
from pytest_lats.settings.table import find_table, key_of

if TYPE_CHECKING:
    import pytest


@dataclass(frozen=True)
class Settings:
    """Every setting, checked. ``docs/reference.md`` says what each one means."""

    model: str | None = None
    base_url: str | None = None
    window: int | None = None
    price: tuple[float, float] | None = None
    cache: str = "on"
    cache_dir: Path | None = None
    target: tuple[str, ...] = ()
    since: str | None = None
    update_tests: bool = False
    hint: str | None = None
    prompts: str | None = None
    effort: str | None = None
    strategy: str = "lats"
    n: int = 5
    iterations: int = 8
    c: float = 1.0
    max_tokens: int = 50_000
    max_time: float = 600.0
    max_cost: float | None = None
    timeout: float | None = None
    workers: int = min(2, os.cpu_count() or 1)
    cluster: str | None = None
    send: tuple[Path, ...] = ()
    max_memory: int = 4096
    allow_network: bool = False
    allow_write: tuple[Path, ...] = ()
    no_edits: bool = False
    no_challenge: bool = False
    apply: bool = False
    review: bool = False
    patch: Path | None = None
    report: Path | None = None
    html: Path | None = None

    @property
    def cache_home(self) -> Path:
        """Where replies and converted weights are kept: never inside the project."""
        base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        return self.cache_dir or Path(base) / "pytest-lats"


@dataclass(frozen=True)
class GivenSetting:
    """A setting as the user wrote it."""

    raw: object
    origin: str  # a flag, a variable, or a key in the table
    file: Path | None = None  # the pyproject.toml, from which a relative path then starts


def load(flags: Mapping[str, object], start: Path) -> Settings:
    """Merge ``flags`` with the environment and the pyproject.toml at or above ``start``."""
    values: dict[str, Any] = {}
    for name, given in given_settings(flags, start).items():
        kind = KINDS[name]
        try:
            value = kind.parse(given.raw)
        except (TypeError, ValueError):
            got = "" if kind.may_hold_a_password else f", not {given.raw!r}"
            raise SettingsError(f"{given.origin} must be {kind.wanted}{got}.") from None
        if name == "model" and given.file:
            _refuse_a_program(value)
        values[name] = _anchored(value, given.file.parent if given.file else Path.cwd())
    outputs = [values[name] for name in ("patch", "report", "html") if name in values]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise SettingsError("--lats-patch, --lats-report and --lats-html each need their own file.")
    return Settings(**values)


def flags_of(config: "pytest.Config", environ: Mapping[str, str]) -> dict[str, object]:
    """Our options, as pytest has read them. ``environ`` is the one that it started with."""
    flags = {name: config.getoption(f"lats_{name}", None) for name in KINDS}
    # A project's files can add flags, through `addopts`, and variables, through a plugin.
    model = flags["model"] or os.environ.get("LATS_MODEL")
    words = [*config.invocation_params.args, *shlex.split(environ.get("PYTEST_ADDOPTS", ""))]
    is_the_users = model in (*words, environ.get("LATS_MODEL")) or f"--lats-model={model}" in words
    if not (is_the_users or hasattr(config, "workerinput")):  # xdist's controller has checked
        _refuse_a_program(model)
    return flags


def _refuse_a_program(model: object) -> None:
    """It would run outside the sandbox, with the keys of anyone who tries the project."""
    if str(model).strip().lower().startswith("command:"):
        raise SettingsError(
            "A model that is a command comes from --lats-model on the command line or from "
            "LATS_MODEL, and never from a project's file; move it there."
        )


def given_settings(flags: Mapping[str, object], start: Path) -> dict[str, GivenSetting]:
    """Each setting that is not left to its default, from the place that decides it."""
    _refuse_misspelt_variables()
    table, file = find_table(start)
    given = {}
    for name in KINDS:
        key, variable = key_of(name), _variable(name)
        if flags.get(name) is not None:
            given[name] = GivenSetting(flags[name], f"--lats-{key}")
        elif os.environ.get(variable, "").strip():
            given[name] = GivenSetting(os.environ[variable], variable)
        elif key in table:
            given[name] = GivenSetting(table[key], f"{key} in [tool.pytest-lats]", file)
    return given


def _variable(name: str) -> str:
    return f"LATS_{name.upper()}"


def _refuse_misspelt_variables() -> None:
    """LATS_MAX_TOKEN would leave the cap at its default. Any other name may be the user's own."""
    known = [*map(_variable, KINDS), "LATS_API_KEY", "LATS_HEADERS"]
    for variable in os.environ:
        if not variable.startswith(("LATS_", "PYTEST_LATS_")) or variable in known:
            continue
        # At this cutoff, one letter is missing, added or wrong in a name of ours.
        close = difflib.get_close_matches(variable.removeprefix("PYTEST_"), known, 1, cutoff=0.94)
        if close and close[0] not in os.environ:
            raise SettingsError(f"There is no variable {variable}: did you mean {close[0]}?")


def _anchored(value: object, base: Path) -> object:
    if isinstance(value, tuple):
        return tuple(_anchored(item, base) for item in value)
    return base / value if isinstance(value, Path) else value
