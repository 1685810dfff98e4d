"""Settings: a flag beats a ``LATS_*`` variable, which beats ``[tool.pytest-lats]``."""

import difflib
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomli

from pytest_lats.errors import SettingsError

STRATEGIES = ("lats", "sample", "reflexion", "greedy")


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


def load(flags: Mapping[str, object], start: Path) -> Settings:
    """Merge ``flags`` with the environment and the pyproject.toml at or above ``start``."""
    table, file = _table(start)
    values: dict[str, Any] = {}
    for name, (parse, wanted) in _KINDS.items():
        key, variable = name.replace("_", "-"), f"LATS_{name.upper()}"
        if flags.get(name) is not None:
            raw, origin, base = flags[name], f"--lats-{key}", Path.cwd()
        elif os.environ.get(variable, "").strip():
            raw, origin, base = os.environ[variable], variable, Path.cwd()
        elif key in table:
            raw, origin, base = table[key], f"{key} in [tool.pytest-lats]", file.parent
        else:
            continue
        try:
            values[name] = _anchored(parse(raw), base)
        except (TypeError, ValueError):
            # An address may hold a password.
            got = "" if name == "base_url" else f", not {raw!r}"
            raise SettingsError(f"{origin} must be {wanted}{got}.") from None
    outputs = [values[name] for name in ("patch", "report", "html") if name in values]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise SettingsError("--lats-patch, --lats-report and --lats-html each need their own file.")
    return Settings(**values)


def _table(start: Path) -> tuple[dict[str, object], Path]:
    files = (folder / "pyproject.toml" for folder in (start, *start.parents))
    file = next((file for file in files if file.is_file()), None)
    if file is None:
        return {}, start
    try:
        found = tomli.loads(file.read_text("utf-8-sig")).get("tool", {}).get("pytest-lats", {})
    except ValueError as error:
        raise SettingsError(f"{file} is not valid TOML in UTF-8; correct it ({error}).") from None
    if not isinstance(found, dict):
        raise SettingsError(f"tool.pytest-lats in {file} must be a table: [tool.pytest-lats].")
    table = {key.replace("_", "-"): value for key, value in found.items()}
    known = [name.replace("_", "-") for name in _KINDS]
    for key in sorted(table.keys() - known):
        close = difflib.get_close_matches(key, known, n=1)
        remedy = f"did you mean {close[0]}?" if close else "remove it."
        if key.endswith("key"):
            remedy = "keys come only from the environment, so set LATS_API_KEY."
        raise SettingsError(f"[tool.pytest-lats] has no setting {key!r}: {remedy}")
    return table, file


def _anchored(value: object, base: Path) -> object:
    if isinstance(value, tuple):
        return tuple(_anchored(item, base) for item in value)
    return base / value if isinstance(value, Path) else value


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _text(raw: object) -> str:
    _require(isinstance(raw, str) and raw.strip())
    return str(raw).strip()


def _from_zero(raw: object) -> float:
    number = float(str(raw))
    _require(math.isfinite(number) and number >= 0)
    return number


def _positive(raw: object) -> float:
    number = _from_zero(raw)
    _require(number > 0)
    return number


def _count(raw: object) -> int:
    number = _positive(raw)
    _require(number.is_integer())
    return int(number)


def _up_to(parse: Callable[[object], float], most: float) -> Callable[[object], float]:
    """Timers and memory limits overflow, and a huge number only means "no limit"."""
    return lambda raw: min(parse(raw), most)


def _switch(raw: object) -> bool:
    word = str(raw).strip().lower()
    _require(word in ("1", "true", "yes", "on", "0", "false", "no", "off"))
    return word in ("1", "true", "yes", "on")


def _one_of(*choices: str) -> tuple[Callable[[object], str], str]:
    def parse(raw: object) -> str:
        return choices[choices.index(_text(raw).lower())]

    return parse, f"one of {', '.join(choices)}"


def _several(parse: Callable[[object], object]) -> Callable[[object], tuple[object, ...]]:
    return lambda raw: tuple(map(parse, raw if isinstance(raw, list) else str(raw).split(",")))


def _url(raw: object) -> str:
    parts = urlsplit(_text(raw))
    _require(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    _require(not parts.username)
    return _text(raw).rstrip("/").removesuffix("/chat/completions")


def _price(raw: object) -> tuple[object, ...]:
    pair = _several(_from_zero)(raw)
    _require(len(pair) == 2)
    return pair


def _target(raw: object) -> str:
    path, _, name = _text(raw).partition("::")
    _require(path)
    return f"{path}::{name.replace('::', '.')}" if name else path


def _path(raw: object) -> Path:
    return Path(os.path.expanduser(_text(raw)))  # noqa: PTH111 - `~x` may be a plain name


def _output(raw: object) -> Path:
    path = _path(raw)
    # `--lats-patch tests/test_x.py` must not overwrite the test that it meant to select.
    _require(not path.is_dir() and path.suffix != ".py")
    _require(not any(parent.is_file() for parent in path.parents))
    return path


_COUNT = (_count, "a whole number above 0")
_SECONDS = (_up_to(_positive, 1e6), "a number of seconds above 0")
_SWITCH = (_switch, "true or false")
_OUTPUT = (_output, "the path of a file to write (no folder or .py file)")
_KINDS: dict[str, tuple[Callable[[object], object], str]] = {
    "model": (_text, "a model's name, local or none"),
    "base_url": (_url, "an address with no password, such as http://localhost:11434/v1"),
    "window": _COUNT,
    "price": (_price, "dollars per million prompt and completion tokens, such as 0.25,2"),
    "cache": _one_of("on", "off", "replay"),
    "cache_dir": (_path, "a folder's path"),
    "target": (_several(_target), "PATH or PATH::QUALNAME, such as src/cart.py::Cart.total"),
    "hint": (_text, "some words for the model"),
    "prompts": _one_of("small", "large"),
    "effort": _one_of("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    "strategy": _one_of(*STRATEGIES),
    "n": _COUNT,
    "iterations": _COUNT,
    "c": (_from_zero, "a number from 0 up"),
    "max_tokens": _COUNT,
    "max_time": _SECONDS,
    "max_cost": (_positive, "a number of dollars above 0, such as 0.50"),
    "timeout": _SECONDS,
    "workers": _COUNT,
    "cluster": (_text, "a Dask scheduler's address, such as tcp://scheduler:8786"),
    "send": (_several(_path), "a path or a list of paths"),
    "max_memory": (_up_to(_count, 10**9), "a whole number of megabytes above 0"),
    "allow_network": _SWITCH,
    "allow_write": (_several(_path), "a path or a list of paths"),
    "no_edits": _SWITCH,
    "no_challenge": _SWITCH,
    "apply": _SWITCH,
    "review": _SWITCH,
    "patch": _OUTPUT,
    "report": _OUTPUT,
    "html": _OUTPUT,
}
