"""Turn the user's command into one that runs the tests that were asked for, and only that."""

import glob
import os
import tempfile
from argparse import Namespace
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

import pytest

from pytest_lats.worker.messages import Setup
from pytest_lats.worker.protocol import Selection
from pytest_lats.worker.session.ids import users_id
from pytest_lats.worker.session.paths import CopyPaths

# Options of pytest's and of common plugins, by the name under which each is stored.
_ALWAYS: dict[str, object] = {
    # They would stop early, or choose tests by what an earlier run left.
    **dict.fromkeys(["lf", "failedfirst", "stepwise", "stepwise_skip", "stepwise_reset"], False),
    **dict.fromkeys(["testmon", "testmon_noselect", "testmon_nocollect", "collectonly"], False),
    "no-testmon": True,
    "maxfail": 0,
    "continue_on_collection_errors": True,
    # They would spread out, wait for a person, or search again.
    **dict.fromkeys(["usepdb", "trace", "looponfail", "distload"], False),
    **dict.fromkeys(["lats_fill", "lats_check", "lats_apply", "lats_review"], False),
    "lats_suite": None,
    "lats_target": None,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    # They would write elsewhere, or write what nobody reads.
    **dict.fromkeys(["xmlpath", "pastebin", "htmlpath", "report_log", "log_file", "debug"], None),
    "allure_report_dir": None,
    "json_report": False,
    "cov_report": {"": None},
    "showlocals": False,
    "tbstyle": "no",
    "color": "no",
    "verbose": 0,
    "no_header": True,
}
_WITHOUT_PYTEST_COV: dict[str, object] = {"cov_source": None, "no_cov": True}
# They pick some of the tests, as -k, pytest-picked, pytest-split and pytest-shard do.
_WITHOUT_FILTERS: dict[str, object] = {
    "keyword": "",
    "pyargs": False,
    "picked": None,
    "splits": None,
    "group": None,
    "shard_id": 0,
    "num_shards": 1,
}
_INSTRUMENTED: dict[str, object] = {
    "doctest_continue_on_failure": True,
    "assertmode": "rewrite",
    "verbose": -1,  # asserts are explained as at 0, and less progress is printed
}


class Options:
    """A plugin. ``tests`` and ``instrument`` are set once the request is known."""

    tests: Sequence[str] | Selection
    instrument: bool

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._paths = CopyPaths(setup.root, setup.origin)

    def before_conftests(self, config: pytest.Config) -> None:
        self._override(config.known_args_namespace)
        if self.tests is Selection.WHOLE_SUITE:
            config.known_args_namespace.file_or_dir = self._whole_suite(config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        option = config.option
        self._override(option)
        # No longer than the user's own tmp_path, since a socket's path may have 104 bytes.
        option.basetemp = str(Path(tempfile.gettempdir(), "b"))
        # `-m "not slow"` rules tests out for a reason; `-m fast` only picks some for now.
        is_typed = any(str(arg).startswith("-m") for arg in config.invocation_params.args)
        only_picks = is_typed and not option.markexpr.startswith("not ")
        if only_picks and self.tests is not Selection.USERS:
            option.markexpr = ""
        if self.tests is Selection.WHOLE_SUITE:
            config.args = self._whole_suite(config)
        elif not isinstance(self.tests, Selection):
            files = dict.fromkeys(test.partition("::")[0] for test in self.tests)
            config.args = [self._argument(self._in_copy(file)) for file in files]
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        result = yield
        if not isinstance(self.tests, Selection):
            wanted = {test: place for place, test in enumerate(self.tests)}
            places = {}
            for item in items:
                place = _place_among(users_id(item), wanted)
                if place is not None:
                    places[item] = place
            items[:] = [item for item in items if item in places]
            if not self.instrument:  # a verification runs them in the order given
                items.sort(key=lambda item: places[item])
        return result

    def _override(self, options: Namespace) -> None:
        values = dict(_ALWAYS)
        if self.tests is not Selection.USERS:
            values |= _WITHOUT_FILTERS
        if not isinstance(self.tests, Selection):
            values["ignore_unknown_dependency"] = True  # or pytest-dependency would skip them
        # A threshold for coverage is part of what the user's own command checks.
        if self.instrument or self.tests is not Selection.USERS:
            values |= _WITHOUT_PYTEST_COV
        if self.instrument:
            values |= _INSTRUMENTED
            # Candidates are compared with each other, so each gets the same shuffle.
            if getattr(options, "randomly_seed", None) in ("default", "last"):
                values["randomly_seed"] = 0
            if str(getattr(options, "random_order_seed", "")).startswith("default:"):
                values["random_order_seed"] = "default:0"
        for name, value in values.items():
            if hasattr(options, name):
                setattr(options, name, value)

    def _in_copy(self, file: str) -> str:
        """The path of a node id's file or folder."""
        if file == ".":
            return self._setup.suite_folder
        return self._paths.to_copy(os.path.normpath(Path(self._setup.users_rootdir, file)))

    def _whole_suite(self, config: pytest.Config) -> list[str]:
        folder = Path(self._setup.suite_folder)
        found = [
            folder / path
            for pattern in config.getini("testpaths")
            for path in sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
        ]
        return [self._argument(path) for path in found or [folder]]

    def _argument(self, path: str | Path) -> str:
        """Relative, since pytest would take a [ in the project's name for a test's parameters."""
        return os.path.relpath(path, self._setup.folder)


def _place_among(test: str, wanted: Mapping[str, int]) -> int | None:
    """The place of a test, or else of the nearest function, class, file or folder that holds it."""
    holders = [test[:at] for at, character in enumerate(test) if character in ":/["]
    for name in (test, *reversed(holders), "."):
        if name in wanted:
            return wanted[name]
    return None
