"""The probes that try a model's tests, as they are written, in a real pytest session."""

import functools
import os
import tempfile
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_lats.probes.suite.cases import ModuleAddress
from pytest_lats.probes.suite.existing import SessionLoop, filename_of, measure
from pytest_lats.probes.suite.replay import forget_the_command
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import loaded_neighbours
from pytest_lats.probes.suite.running.state import ProcessState
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.apart import forked
from pytest_lats.worker.protocol import Emit

# Processor seconds for one test. It will be run for hundreds of mutants, so a slower one is no use.
_PATIENCE = 3.0
_LONGEST_MESSAGE = 500  # characters: enough for both sides of most failed comparisons
_WAIT = 20.0  # seconds on the clock, for a test that sleeps or blocks


@dataclass(frozen=True)
class Ending:
    """How one test ended. The defaults are for one that never did."""

    id: str
    fault: str = "it hangs or ends the process"  # empty if it passed
    left: frozenset[str] = frozenset()  # what it left changed in the process


@dataclass(frozen=True)
class CheckWritten:
    """Emits the Ending of each test, and an ExistingTest for each that came to an end.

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
                alone = functools.partial(_check, loop, meter, state, item)
                events, finished = forked(alone, min(deadline.left, _WAIT))
                for event in events if finished else [Ending(item.nodeid)]:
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
    fault = ""
    if refused:
        what = min(refused)
        fault = "it writes outside tmp_path" if what == effects.FILES else f"it uses {what}"
    elif loop.failed:
        fault = _explained(loop.error, str(item.path))
    elif loop.skipped:
        fault = "it is skipped"
    emit(Ending(item.nodeid, fault, frozenset(each.what for each in state.restore())))


def _explained(error: BaseException | None, test_file: str) -> str:
    if error is None:
        return "it fails"
    lines = [f.line for f in traceback.extract_tb(error.__traceback__) if f.filename == test_file]
    place = f"`{lines[-1]}`" if lines else "it"
    return f"{place} fails with {type(error).__name__}: {str(error)[:_LONGEST_MESSAGE]}"


@dataclass(frozen=True)
class RunElsewhere:
    """Runs the tests as someone would who starts pytest by another command, in another folder."""

    def start(self, root: Path, emit: Emit) -> object:
        return self

    def pytest_collection_finish(self) -> None:
        forget_the_command(0)
        os.chdir(tempfile.mkdtemp())
