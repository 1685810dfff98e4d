"""Notice what a case leaves behind in the process and in the project's modules, and undo it."""

import collections
import decimal
import locale
import logging
import os
import random
import signal
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

ENVIRONMENT = "the environment"

_CONTAINERS = {list, dict, set, collections.deque, collections.defaultdict}
_CONTAINERS |= {collections.OrderedDict, collections.Counter}
_LARGEST = 5000  # items of a container that is worth comparing after each case
_MISSING = object()


@dataclass(frozen=True)
class Leftover:
    """``what`` was left changed. Where it is ``holder.name``, monkeypatch can put it back."""

    what: str
    holder: Any = None
    name: str = ""


@dataclass
class _Setting:
    what: str
    read: Callable[[], Any]
    write: Callable[[Any], object]

    def __post_init__(self) -> None:
        self.saved = self.read()


class ProcessState:
    def __init__(self, modules: Iterable[ModuleType]) -> None:
        """The first of ``modules`` is under test. Caches elsewhere may fill."""
        self._caches: set[tuple[int, str]] = set()  # by the id of their holder, and their name
        self._settings = _settings()
        self._namespaces: list[tuple[Any, dict[str, Any]]] = []
        self._containers: dict[int, tuple[Leftover, Any, Any]] = {}
        modules = list(modules)
        self._tested, self._names = modules[0], {module.__name__ for module in modules}
        for module in modules:
            self._watch(module, module.__name__)

    def _watch(self, holder: Any, home: str) -> None:
        self._namespaces.append((holder, dict(vars(holder))))
        for name, value in list(vars(holder).items()):
            kind = type(value)
            # What is private and starts empty is taken for a cache, or an object made on first use.
            is_empty = value is None or (kind in _CONTAINERS and not value)
            if holder is not self._tested and name.startswith("_") and is_empty:
                self._caches.add((id(holder), name))
            if self._may_change(holder, name):
                continue
            if kind in _CONTAINERS and len(value) <= _LARGEST:
                leftover = Leftover(f"`{name}`", holder, name)
                self._containers.setdefault(id(value), (leftover, value, value.copy()))
            elif isinstance(holder, ModuleType) and self._has_state(value, home):
                self._watch(value, home)

    def _has_state(self, value: Any, home: str) -> bool:
        """Whether it is a class of that module, or an object of one of the project's classes."""
        if issubclass(type(value), type):
            return bool(value.__module__ == home)
        try:
            return type(value).__module__ in self._names and isinstance(vars(value), dict)
        except Exception:  # it has slots, or hides its attributes
            return False

    def _may_change(self, holder: Any, name: str) -> bool:
        is_pythons_own = name.startswith("__") or (name[:1] == "_" == name[-1:])
        return is_pythons_own or (id(holder), name) in self._caches

    def accept_settings(self) -> None:
        """Take the process's settings as they are now to be the right ones."""
        self._settings = _settings()

    def restore(self) -> list[Leftover]:
        left = []
        for setting in self._settings:
            if setting.read() != setting.saved:
                setting.write(setting.saved)
                left.append(Leftover(setting.what))
        for holder, saved in self._namespaces:
            if _differs(vars(holder), saved):
                left += self._rebind(holder, saved)
        for leftover, container, saved in self._containers.values():
            if _differs(container, saved):
                container.clear()
                (container.extend if hasattr(container, "extend") else container.update)(saved)
                left.append(leftover)
        return left

    def _rebind(self, holder: Any, saved: dict[str, Any]) -> list[Leftover]:
        left = []
        for name in sorted({*vars(holder), *saved}):
            old, new = saved.get(name, _MISSING), vars(holder).get(name, _MISSING)
            if old is new:
                continue
            is_cached = old is _MISSING and not issubclass(type(holder), type | ModuleType)
            if is_cached or self._may_change(holder, name) or _is_import_or_freezing(old, new):
                saved[name] = new
            elif old is _MISSING:
                delattr(holder, name)
                left.append(Leftover(f"`{name}`"))
            else:
                setattr(holder, name, old)
                left.append(Leftover(f"`{name}`", holder, name))
        return left


def _is_import_or_freezing(old: object, new: object) -> bool:
    homes = (getattr(value, "__module__", None) for value in (old, new) if callable(value))
    return type(new) is ModuleType or "freezegun.api" in homes


def _differs(live: Any, saved: Any) -> bool:
    try:
        return bool(live != saved)  # which is quick: identical items are not compared
    except Exception:
        return True


def _settings() -> list[_Setting]:
    root = logging.getLogger()
    return [
        _Setting("the working folder", os.getcwd, os.chdir),
        _Setting(ENVIRONMENT, os.environ.copy, _set_environment),
        _Setting("decimal's context", _decimal_settings, _set_decimal),
        _Setting("sys.path", lambda: list(sys.path), lambda old: setattr(sys, "path", list(old))),
        _Setting("the recursion limit", sys.getrecursionlimit, sys.setrecursionlimit),
        _Setting(
            "the locale",
            lambda: locale.setlocale(locale.LC_ALL),
            lambda old: locale.setlocale(locale.LC_ALL, old),
        ),
        _Setting("the seed of `random`", random.getstate, random.setstate),
        _Setting("logging's level", lambda: root.level, root.setLevel),
        _Setting("logging's level", lambda: root.manager.disable, logging.disable),
        _Setting(
            "logging's handlers",
            lambda: list(root.handlers),
            lambda old: setattr(root, "handlers", list(old)),
        ),
        _Setting(
            "the handler of Ctrl-C",
            lambda: signal.getsignal(signal.SIGINT),
            lambda old: signal.signal(signal.SIGINT, old),
        ),
    ]


def _set_environment(saved: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(saved)


def _decimal_settings() -> tuple[int, str, dict[Any, bool]]:
    context = decimal.getcontext()
    return context.prec, context.rounding, dict(context.traps)


def _set_decimal(saved: tuple[int, str, dict[Any, bool]]) -> None:
    context = decimal.getcontext()
    context.prec, context.rounding, context.traps = saved
