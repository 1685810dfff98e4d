"""Sends the probes about one module to the executor, as many at once as it can run.

Whatever may end up in a test is first found by a stranger, who has another name and home, and
decoys for the user's private values. It is kept only if it holds for the user too.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.executor import Executor, Interrupted
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.patch.patch import Files
from pytest_lats.probes.suite.cases import Case, ModuleAddress
from pytest_lats.probes.suite.replay import Replay, Replayed
from pytest_lats.worker.outcomes import Ending, Run
from pytest_lats.worker.protocol import Probe, RunRequest, Selection

T = TypeVar("T")

_GRACE = 2.5  # seconds for a probe to notice its own deadline and report
_ZONES = ("EAST-13", "WEST+12")  # never on one date, which exposes a date read on import


@dataclass(frozen=True)
class Prober:
    executor: Executor
    local: LocalExecutor

    def run(
        self,
        probes: Iterable[Probe],
        seconds: float,
        tests: Sequence[str] | Selection = Selection.NO_SESSION,
        files: Files | None = None,
        *,
        stranger: bool = False,
        may_be_cut: bool = False,
    ) -> list[Run]:
        """``seconds`` is what each probe was told that it has.

        With ``may_be_cut``, an interrupt raises nothing, and each run has what it had done by then.
        """
        request = RunRequest(files or {}, tests, seconds + _GRACE, stranger=stranger)
        futures = [self.executor.submit(replace(request, probe=probe)) for probe in probes]
        result = _even_if_interrupted if may_be_cut else Future.result
        try:
            return list(map(result, futures))
        finally:
            for future in futures:
                future.cancel()

    def batches(self, items: Sequence[T], least: int) -> list[tuple[T, ...]]:
        """One for each run that can go at once, if each then has ``least`` items."""
        count = min(self.executor.capacity, math.ceil(len(items) / least))
        return [tuple(items[at::count]) for at in range(count)]

    def replay(
        self, address: ModuleAddress, cases: Sequence[Case], seeds: Sequence[int], seconds: float
    ) -> list[list[bool]]:
        """For each case, whether it passed in each new interpreter that got as far as it."""
        each_gets = seconds / math.ceil(len(seeds) / self.local.capacity)

        def run(seed: int) -> Run:
            probe = Replay(address, tuple(cases), seed, each_gets)
            return self._in_new_interpreter(seed, {}, Selection.NO_SESSION, probe, each_gets)

        results: list[list[bool]] = [[] for _ in cases]
        with ThreadPoolExecutor(self.local.capacity) as threads:
            for finished in threads.map(run, seeds if cases else ()):
                for event in finished.events_of(Replayed):
                    results[event.at].append(event.passed)
        return results

    def run_elsewhere(
        self, files: Files, tests: Sequence[str], probe: Probe, seconds: float
    ) -> Iterator[Run]:
        """The tests in two new interpreters, forwards and backwards."""
        yield self._in_new_interpreter(1, files, tests, probe, seconds / 2)
        yield self._in_new_interpreter(2, files, tests[::-1], probe, seconds / 2)

    def _in_new_interpreter(
        self,
        seed: int,
        files: Files,
        tests: Sequence[str] | Selection,
        probe: Probe,
        seconds: float,
    ) -> Run:
        """As the user for an odd seed, and as a stranger for an even one."""
        env = {"PYTHONHASHSEED": str(seed), "TZ": _ZONES[seed % 2]}
        return self.local.verify(
            files, tests, timeout=seconds + _GRACE, env=env, probe=probe, stranger=seed % 2 == 0
        )


def _even_if_interrupted(future: Future[Run]) -> Run:
    try:
        return future.result()
    except Interrupted as stop:
        return stop.run
    except Stop as stop:
        if stop.reason is not StopReason.INTERRUPTED:
            raise
        return Run(Ending.CRASHED)  # it had not begun
