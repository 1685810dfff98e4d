"""The probe that runs cases again, in a new interpreter with another hash seed and time zone."""

import functools
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from pytest_lats.probes.suite.cases import Case, ModuleAddress
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.module import PATIENT, ModuleUnderTest
from pytest_lats.probes.values.apart import forked
from pytest_lats.worker.protocol import Emit


def forget_the_command(seed: int) -> None:
    """Users start pytest in many ways, so no test may depend on how this process was started."""
    sys.argv[:] = [f"another-command-{seed}"]
    sys.modules["__main__"] = ModuleType("__main__")


@dataclass(frozen=True)
class Replayed:
    at: int
    passed: bool


@dataclass(frozen=True)
class Replay:
    address: ModuleAddress
    cases: tuple[Case, ...]
    seed: int  # of their order
    seconds: float

    def start(self, root: Path, emit: Emit) -> None:
        forget_the_command(self.seed)
        deadline, module = Deadline(self.seconds), ModuleUnderTest(root, self.address)
        order = random.Random(self.seed).sample(range(len(self.cases)), len(self.cases))
        order.sort(key=lambda at: self.cases[at].decorator)
        while order and not deadline.has_passed:
            events, _ = forked(functools.partial(self._run, module, order), deadline.left)
            for event in events:
                emit(event)
            order = order[len(events) + 1 :]  # less the one that ended the process, if any did

    def _run(self, module: ModuleUnderTest, order: Sequence[int], emit: Emit) -> None:
        for at in order:
            made = module.check(self.cases[at], PATIENT + 10 * self.cases[at].seconds)
            emit(Replayed(at, not (made.error or made.touched)))
