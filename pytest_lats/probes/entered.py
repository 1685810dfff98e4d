"""Which tests enter certain functions, at no cost to the other code.

Tracing a whole suite would take two or three times as long as running it. So ``MARK`` is put at
the start of each of those functions, and the probe looks after each test whether one has run.
"""

import sys
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_lats.worker.protocol import Emit
from pytest_lats.worker.session.ids import users_id

MARK = '__import__("sys").lats_entered = True'


@dataclass(frozen=True)
class Entered:
    test: str


@dataclass(frozen=True)
class WatchMarks:
    def start(self, root: Path, emit: Emit) -> object:
        class Plugin:
            @pytest.hookimpl(wrapper=True)
            def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
                result = yield
                if vars(sys).pop("lats_entered", False):
                    emit(Entered(users_id(item)))
                return result

        return Plugin()
