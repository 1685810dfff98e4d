"""The probes that try a model's tests, as they are written, in a real pytest session."""

import functools
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_lats.probes.suite.cases import ModuleAddress
from pytest_lats.probes.suite.existing import SessionLoop, filename_of, measure
from pytest_lats.probes.suite.replay import forget_the_command
from pytest_lats.probes.suite.running.forks import Deadline, forked
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import loaded_neighbours
from pytest_lats.probes.suite.running.state import ProcessState
from pytest_lats.probes.values import effects
from pytest_lats.worker.protocol import Emit

# Processor seconds for one test. It will be run for hundreds of mutants, so a slower one is no use.
_PATIENCE = 3.0
_WAIT = 20.0  # seconds on the clock, for a test that sleeps or blocks


@dataclass(frozen=True)
class Effects:
    """What one test did besides passing or failing."""

    id: str
    refused: frozenset[str]  # see `effects`
    left: frozenset[str]  # what it left changed in the process


@dataclass(frozen=True)
class CheckWritten:
    """Emits an ExistingTest and the Effects of each test that comes to an end.

    Each runs alone, in a process of its own, so none can lean on another or harm it.
    """

    address: ModuleAddress
    seconds: float

    def start(self, root: Path, emit: Emit) -> object:
        deadline = Deadline(self.seconds)

        def work(loop: SessionLoop, items: Sequence[pytest.Item]) -> None:
            meter = Meter(filename_of(root, self.address))
            state = ProcessState(loaded_neighbours(self.address.name, root))
            loop.limit = _PATIENCE
            for item in items:
                if deadline.has_passed:
                    return
                alone = functools.partial(_check, loop, meter, state, item)
                for event in forked(alone, min(deadline.left, _WAIT))[0]:
                    emit(event)

        return SessionLoop(work)


def _check(
    loop: SessionLoop, meter: Meter, state: ProcessState, item: pytest.Item, emit: Emit
) -> None:
    folder = Path(tempfile.gettempdir()).resolve()
    with effects.watch(
        closely=False, may_read=True, folder=folder, variables=set(), below=str(item.path)
    ) as refused:
        measure(loop, meter, [item], emit)
    emit(Effects(item.nodeid, frozenset(refused), frozenset(each.what for each in state.restore())))


@dataclass(frozen=True)
class RunElsewhere:
    """Runs the tests as someone would who starts pytest by another command, in another folder."""

    def start(self, root: Path, emit: Emit) -> object:
        return self

    def pytest_collection_finish(self) -> None:
        forget_the_command(0)
        os.chdir(tempfile.mkdtemp())
