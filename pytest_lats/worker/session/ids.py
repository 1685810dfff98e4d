"""A test has the same node id in the user's run and in every private copy."""

import os
from collections.abc import Callable, Generator
from pathlib import Path

import pytest

from pytest_lats.worker.session.paths import CopyPaths

COPY_PATHS = pytest.StashKey[CopyPaths]()


def users_id(item: pytest.Item) -> str:
    """A test's id as the user's own run has it. It differs where a parameter is a path."""
    return item.config.stash[COPY_PATHS].to_origin(item.nodeid)


class RootedIds:
    """A plugin. pytest calls such a test ``::test_add``; this calls it ``../test_m.py::test_add``.

    ``to_users_path`` says where a collected file lies in the user's own tree.
    """

    def __init__(self, rootdir: Path, to_users_path: Callable[[str], str] = str) -> None:
        self._rootdir, self._to_users_path = rootdir, to_users_path

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        collectors = yield
        if file_path.is_relative_to(parent.config.rootpath):
            return collectors
        path = os.path.relpath(self._to_users_path(str(file_path)), self._rootdir)
        return [_renamed(each, Path(path).as_posix()) for each in collectors]


def _renamed(collector: pytest.Collector, nodeid: str) -> pytest.Collector:
    kind = type(collector)
    if any("__init__" in vars(base) for base in kind.__mro__ if base not in pytest.File.__mro__):
        return collector  # it may need arguments that we do not know
    assert collector.parent
    return kind.from_parent(collector.parent, path=collector.path, nodeid=nodeid)
