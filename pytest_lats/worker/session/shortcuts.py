"""Work that pytest would repeat in every fork, and that a warm worker can do once or leave out.

None of it may change how a test ends. A verification takes no shortcut.
"""

import tempfile
from contextlib import suppress
from types import ModuleType
from typing import Any

import pytest
from _pytest import fixtures

from pytest_lats.compat import no_warnings

# Plugins for options that a run never has, or that only remember it for the next run.
_UNUSED = (
    "pastebin",
    "stepwise",
    "setuponly",
    "setupplan",
    "lfplugin",
    "nfplugin",
    "xdist.looponfail",
    "lats",
)
_OWN_MODULES = ("_pytest.", "pytest_lats.", "__main__")


def prepare_for_forks(config: pytest.Config, root: str) -> None:
    _search_for_fixtures_once(config)  # first, since pytest searches a blocked plugin too
    for name in _UNUSED:
        config.pluginmanager.set_blocked(name)
    tempfile.gettempdir()  # the first call writes a file, to see whether it can
    # It may fail, as where the project shadows coverage.py. Only a traced run has to know.
    with no_warnings(), suppress(Exception):
        from pytest_lats.worker.tracing import lines, recorder  # noqa: F401

        # The first one resolves the path of every module. A fork cannot use this one itself.
        lines.new_measurement(root)


def _search_for_fixtures_once(config: pytest.Config) -> None:
    """pytest looks at every name of every plugin, which is a third of the cost of a short run."""
    modules = [each for each in config.pluginmanager.get_plugins() if type(each) is ModuleType]
    sizes = {module: len(vars(module)) for module in modules}
    with_fixtures = {module: slim for module in modules if (slim := _only_fixtures(module))}
    search = fixtures.FixtureManager.parsefactories

    def search_if_needed(manager: Any, *args: Any, **options: Any) -> None:
        holder = args[0] if args else options.get("holder")  # which depends on pytest's version
        if _is_plain_object(holder):
            return
        # A module that has added to itself since is searched as usual.
        if type(holder) is ModuleType and len(vars(holder)) == sizes.get(holder):
            if holder not in with_fixtures:
                return
            if args:
                args = (with_fixtures[holder], *args[1:])
            else:
                options["holder"] = with_fixtures[holder]
        search(manager, *args, **options)

    fixtures.FixtureManager.parsefactories = search_if_needed  # type: ignore[method-assign, assignment]


def _only_fixtures(module: ModuleType) -> ModuleType | None:
    found = {name: each for name, each in vars(module).items() if fixtures.getfixturemarker(each)}
    if not found:
        return None
    slim = ModuleType(module.__name__)
    vars(slim).update(found)
    return slim


def _is_plain_object(holder: object) -> bool:
    """Whether it is one of pytest's plugin objects or ours, and has no fixture.

    A node with an ``obj`` is no plugin: it stands for a test module or a test class.
    """
    kind = type(holder)
    if hasattr(kind, "obj") or not kind.__module__.startswith(_OWN_MODULES):
        return False
    return not any(fixtures.getfixturemarker(getattr(kind, name, None)) for name in vars(kind))
