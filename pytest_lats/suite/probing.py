"""Sends the probes about one module to the executor, as many at once as it can run."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from pytest_lats.executors.executor import Executor
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.probes.suite.cases import Case, ModuleAddress
from pytest_lats.probes.suite.replay import Replay, Replayed
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import Probe, RunRequest, Selection

T = TypeVar("T")

_GRACE = 2.5  # seconds for a probe to notice its own deadline and report
_ZONES = ("EAST-13", "WEST+12")  # never on one date, which exposes a date read on import


@dataclass(frozen=True)
class Prober:
    executor: Executor
    local: LocalExecutor

    def run(
        self, probes: Iterable[Probe], seconds: float, tests: Sequence[str] | None = None
    ) -> list[Run]:
        """``seconds`` is what each probe was told that it has."""
        selection = Selection.NO_SESSION if tests is None else tests
        requests = (RunRequest({}, selection, seconds + _GRACE, probe=probe) for probe in probes)
        futures = [self.executor.submit(request) for request in requests]
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def dealt(self, items: Sequence[T], least: int) -> list[tuple[T, ...]]:
        """One hand for each run that can go at once, if each then has ``least`` items."""
        hands = min(self.executor.capacity, math.ceil(len(items) / least))
        return [tuple(items[at::hands]) for at in range(hands)]

    def replay(
        self, address: ModuleAddress, cases: Sequence[Case], seeds: Sequence[int], seconds: float
    ) -> list[list[bool]]:
        """For each case, whether it passed in each new interpreter that got as far as it."""
        each_gets = seconds / math.ceil(len(seeds) / self.local.capacity)

        def run(seed: int) -> Run:
            probe = Replay(address, tuple(cases), seed, each_gets)
            env = {"PYTHONHASHSEED": str(seed), "TZ": _ZONES[seed % 2]}
            timeout = each_gets + _GRACE
            return self.local.verify(
                {}, Selection.NO_SESSION, timeout=timeout, env=env, probe=probe
            )

        results: list[list[bool]] = [[] for _ in cases]
        with ThreadPoolExecutor(self.local.capacity) as threads:
            for finished in threads.map(run, seeds if cases else ()):
                for event in finished.events_of(Replayed):
                    results[event.at].append(event.passed)
        return results
