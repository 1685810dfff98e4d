"""The probe that runs cases against mutants, each swapped into the live function."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.probes.suite.cases import Case, ModuleAddress, Mutant
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.module import PATIENT, ModuleUnderTest, compiled
from pytest_lats.probes.swap import FunctionSource, Swap, live_functions
from pytest_lats.probes.values.apart import forked
from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.protocol import Emit

_MOST_HANGS = 2  # for one mutant: each costs as much as a hundred other runs
_BATCH = 40  # mutants in one process, so that one which never returns is not waited for long


@dataclass(frozen=True)
class Killed:
    mutant: int
    by: tuple[int, ...] | None  # the places of the cases; None if it cannot be swapped in


@dataclass(frozen=True)
class _Underway:
    by: int


class Swaps:
    def __init__(self, filename: str) -> None:
        self._live = live_functions(Path(filename))
        self._made: dict[FunctionSource, Swap] = {}

    def of(self, mutant: Mutant) -> Swap | None:
        """None where its function does not exist in this process."""
        if mutant.function not in self._made:
            self._made[mutant.function] = Swap(mutant.function, self._live)
        swap = self._made[mutant.function]
        return swap if swap.codes else None


@dataclass(frozen=True)
class TryMutants:
    address: ModuleAddress
    cases: tuple[Case, ...]  # the most readable first
    mutants: tuple[Mutant, ...]
    seconds: float
    enough: int  # cases that kill one mutant, after which no more are tried

    def start(self, root: Path, emit: Emit) -> None:
        deadline, module = Deadline(self.seconds), ModuleUnderTest(root, self.address)
        swaps = Swaps(module.filename)
        for case in self.cases:  # now, so that no forked process has to
            for source in ("\n".join(case.imports), *case.statements):
                compiled(source)
        left = list(self.mutants)
        while left and not deadline.has_passed:
            batch = left[:_BATCH]
            work = functools.partial(self._try_all, module, swaps, batch, deadline)
            events, finished = forked(work, min(deadline.left, 15.0))
            verdicts = [event for event in events if isinstance(event, Killed)]
            last = events[-1] if events else None
            if not finished and not verdicts and not deadline.has_passed:
                # It never came back from this case, as the test would not.
                verdicts = [Killed(batch[0].id, (last.by,) if isinstance(last, _Underway) else ())]
            for verdict in verdicts:
                emit(verdict)
            del left[: len(verdicts)]

    def _try_all(
        self,
        module: ModuleUnderTest,
        swaps: Swaps,
        mutants: Sequence[Mutant],
        deadline: Deadline,
        emit: Emit,
    ) -> None:
        for mutant in mutants:
            if deadline.has_passed:
                return
            places = (at for at, case in enumerate(self.cases) if mutant.reached_by(case.covers))
            order = sorted(places, key=lambda at: (self.cases[at].decorator, at))
            swap = swaps.of(mutant)
            if swap is None:
                emit(Killed(mutant.id, None))
                continue
            with swap.to(mutant.source):
                killers = self._killers(module, order, emit if mutant is mutants[0] else None)
            module.restore()
            is_spoilt = bool(killers) and module.check(self.cases[killers[0]], PATIENT).error
            if is_spoilt and mutant is not mutants[0]:
                return  # by an earlier mutant, perhaps: this one goes first in a new process
            emit(Killed(mutant.id, tuple(killers)))
            if is_spoilt:
                return

    def _killers(self, module: ModuleUnderTest, order: list[int], emit: Emit | None) -> list[int]:
        killers, hangs = [], 0
        for at in order:
            if emit:
                emit(_Underway(at))
            error = module.check(self.cases[at], 0.02 + 10 * self.cases[at].seconds).error
            if error:
                killers.append(at)
            hangs += isinstance(error, Timeout | MemoryError)
            if hangs == _MOST_HANGS or len(killers) == self.enough:
                break
        return killers
