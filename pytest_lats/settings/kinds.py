"""What each setting may be, and how it is read from text or TOML."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit


@dataclass(frozen=True)
class SettingKind:
    parse: Callable[[object], object]  # raises ValueError for what is not wanted
    wanted: str
    may_hold_a_password: bool = False


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _text(raw: object) -> str:
    _require(isinstance(raw, str) and raw.strip() and "\0" not in raw)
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


def _one_of(*choices: str) -> SettingKind:
    def parse(raw: object) -> str:
        word = _text(raw).lower()
        _require(word in choices)
        return word

    return SettingKind(parse, f"one of {', '.join(choices)}")


def _several(parse: Callable[[object], object]) -> Callable[[object], tuple[object, ...]]:
    def parse_each(raw: object) -> tuple[object, ...]:
        items = raw if isinstance(raw, list) else _text(raw).split(",")
        return tuple(parse(item) for item in items)

    return parse_each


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


_COUNT = SettingKind(_count, "a whole number above 0")
_SECONDS = SettingKind(_up_to(_positive, 1e6), "a number of seconds above 0")
_SWITCH = SettingKind(_switch, "true or false")
_PATHS = SettingKind(_several(_path), "a path or a list of paths")
_OUTPUT = SettingKind(_output, "the path of a file to write (no folder or .py file)")
KINDS = {
    "model": SettingKind(_text, "a model's name, local, command:COMMAND or none"),
    "base_url": SettingKind(
        _url,
        "an http:// or https:// address with no password, such as http://localhost:11434/v1",
        may_hold_a_password=True,
    ),
    "window": _COUNT,
    "price": SettingKind(
        _price, "dollars per million prompt and completion tokens, such as 0.25,2"
    ),
    "cache": _one_of("on", "off", "replay"),
    "cache_dir": SettingKind(_path, "a folder's path"),
    "target": SettingKind(
        _several(_target), "PATH or PATH::QUALNAME, such as src/cart.py::Cart.total"
    ),
    "since": SettingKind(_text, "a branch, a tag or a commit"),
    "update_tests": _SWITCH,
    "hint": SettingKind(_text, "some words for the model"),
    "prompts": _one_of("small", "large"),
    "effort": _one_of("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    "strategy": _one_of("lats", "sample", "reflexion", "greedy"),
    "n": _COUNT,
    "iterations": _COUNT,
    "c": SettingKind(_from_zero, "a number from 0 up"),
    "max_tokens": _COUNT,
    "max_time": _SECONDS,
    "max_cost": SettingKind(_positive, "a number of dollars above 0, such as 0.50"),
    "timeout": _SECONDS,
    "workers": _COUNT,
    "cluster": SettingKind(_text, "a Dask scheduler's address, such as tcp://scheduler:8786"),
    "send": _PATHS,
    "max_memory": SettingKind(_up_to(_count, 10**9), "a whole number of megabytes above 0"),
    "allow_network": _SWITCH,
    "allow_write": _PATHS,
    "no_edits": _SWITCH,
    "no_challenge": _SWITCH,
    "apply": _SWITCH,
    "review": _SWITCH,
    "patch": _OUTPUT,
    "report": _OUTPUT,
    "html": _OUTPUT,
}
