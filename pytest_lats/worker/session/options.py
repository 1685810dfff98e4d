"""Turn the user's command into one that runs the tests that were asked for, and only that."""

import glob
from argparse import Namespace
from collections.abc import Generator, Mapping, Sequence

import pytest

from pytest_lats.worker.protocol import Selection
from pytest_lats.worker.session.paths import CopyPaths

# Options that would stop early, spread out, wait for a person, write elsewhere or search again.
_OVERRIDES: dict[str, object] = {
    **dict.fromkeys(["lf", "failedfirst", "stepwise", "stepwise_skip", "stepwise_reset"], False),
    **dict.fromkeys(["usepdb", "trace", "looponfail", "distload"], False),
    **dict.fromkeys(["lats_fill", "lats_apply", "lats_review"], False),
    **dict.fromkeys(["xmlpath", "basetemp", "pastebin", "htmlpath", "lats_suite"], None),
    **dict.fromkeys(["report_log", "log_file", "debug", "cov_source", "lats_target"], None),
    "numprocesses": 0,
    "maxfail": 0,
    "no_cov": True,
    "continue_on_collection_errors": True,
    "collectonly": False,
    "showlocals": False,
    "tbstyle": "no",
    "color": "no",
    "verbose": 0,
    "no_header": True,
}


class Options:
    """A plugin."""

    def __init__(
        self, tests: Sequence[str] | Selection, paths: CopyPaths, *, instrument: bool
    ) -> None:
        self._tests, self._paths, self._instrument = tests, paths, instrument

    def before_conftests(self, config: pytest.Config) -> None:
        self._override(config.known_args_namespace)
        if self._tests is Selection.WHOLE_SUITE:
            config.known_args_namespace.file_or_dir = _whole_suite(config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        self._override(config.option)
        if self._tests is Selection.WHOLE_SUITE:
            _drop_filters(config)
            config.args = _whole_suite(config)
        elif not isinstance(self._tests, Selection):
            _drop_filters(config)
            files = dict.fromkeys(test.partition("::")[0] for test in self._tests)
            config.args = [str(config.rootpath / file) for file in files]
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if isinstance(self._tests, Selection):
            return
        wanted = {test: place for place, test in enumerate(self._tests)}
        places = {item: _place_among(self._paths.test_id(item.nodeid), wanted) for item in items}
        items[:] = [item for item in items if places[item] is not None]
        if not self._instrument:
            items.sort(key=lambda item: places[item] or 0)

    def _override(self, options: Namespace) -> None:
        for name, value in _OVERRIDES.items():
            if hasattr(options, name):
                setattr(options, name, value)
        if self._instrument:
            options.doctest_continue_on_failure = True
            options.assertmode = "rewrite"


def _drop_filters(config: pytest.Config) -> None:
    option = config.option
    option.keyword, option.pyargs = "", False
    # `-m "not slow"` rules tests out for a reason; `-m fast` only picks some for now.
    typed = any(str(arg).startswith("-m") for arg in config.invocation_params.args)
    if typed and not option.markexpr.startswith("not "):
        option.markexpr = ""


def _whole_suite(config: pytest.Config) -> list[str]:
    root = config.rootpath
    patterns = config.getini("testpaths")
    found = [path for p in patterns for path in glob.glob(p, root_dir=root, recursive=True)]  # noqa: PTH207
    return [str(root / path) for path in found or ["."]]


def _place_among(test: str, wanted: Mapping[str, int]) -> int | None:
    """The place of a test, or else of the nearest class, file or folder that holds it."""
    holders = [test[:at] for at, character in enumerate(test) if character in ":/"]
    names = (test, *reversed(holders), ".")
    return next((wanted[name] for name in names if name in wanted), None)
