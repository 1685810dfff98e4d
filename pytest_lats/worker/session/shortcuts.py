"""Work that pytest would repeat in every fork, and whose answer a warm worker already knows."""

from types import ModuleType
from typing import Any

import pytest
from _pytest import fixtures

# Plugins for options that a run never has.
_UNUSED = ("pastebin", "stepwise", "setuponly", "setupplan", "xdist.looponfail", "lats")


def prepare_for_forks(config: pytest.Config) -> None:
    """pytest searches each plugin for fixtures, which is a third of the cost of a short run.

    So the modules are searched once, here. The objects that pytest and we register need a glance.
    """
    for name in _UNUSED:
        config.pluginmanager.set_blocked(name)
    modules = [each for each in config.pluginmanager.get_plugins() if type(each) is ModuleType]
    searched = {module: (len(vars(module)), _only_fixtures(module)) for module in modules}
    search = fixtures.FixtureManager.parsefactories

    def search_if_needed(manager: Any, *args: Any, **options: Any) -> None:
        holder = args[0] if args else options.get("holder")  # which depends on pytest's version
        if type(holder) is ModuleType and holder in searched:
            size, known = searched[holder]
            if len(vars(holder)) == size:  # or the plugin has added to itself since
                if args:
                    args = (known, *args[1:])
                else:
                    options["holder"] = known
        elif _is_plain_object(holder):
            return
        search(manager, *args, **options)

    fixtures.FixtureManager.parsefactories = search_if_needed  # type: ignore[method-assign, assignment]


def _only_fixtures(module: ModuleType) -> ModuleType:
    slim = ModuleType(module.__name__)
    for name, value in vars(module).items():
        if fixtures.getfixturemarker(value):
            setattr(slim, name, value)
    return slim


def _is_plain_object(holder: object) -> bool:
    """One of pytest's or ours with no fixture, and no node for a test module or class."""
    if isinstance(holder, pytest.Module | pytest.Class):
        return False
    kind = type(holder)
    if not kind.__module__.startswith(("_pytest.", "pytest_lats.")):
        return False
    return not any(fixtures.getfixturemarker(getattr(kind, name, None)) for name in vars(kind))
