"""Starts worker processes, each as warm as is safe for the project.

A warm worker has started pytest and imported the tests' dependencies, and forks for each run. Both
savings are given up, for good, as soon as one is seen to bring the project's own code in early:
every fork would then run that old code, whatever the candidate.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.copies.copy import Copy
from pytest_lats.executors.copies.placement import fixed_hash_seed
from pytest_lats.executors.executor import Interrupted
from pytest_lats.executors.process import WorkerLost, WorkerProcess
from pytest_lats.settings import Settings
from pytest_lats.worker.messages import Confinement, Ready, Start
from pytest_lats.worker.outcomes import Run

_LEAST_START_SECONDS = 3.0  # so that a verification can still start once the cap has passed


class Workers:
    """All of one executor's worker processes, and what has been learned of how to start them."""

    def __init__(self, settings: Settings) -> None:
        self.processes: set[WorkerProcess] = set()
        self.in_force: Confinement | None = None  # known once a worker has started
        self.is_cancelled = False
        self._settings = settings
        self._first_request: float | None = None  # when the cap on time began, at the latest
        self._slowest_start = 0.0
        self._can_be_warm = hasattr(os, "fork")
        self._can_preload = True
        self._modules: dict[str, None] = {}  # to preload, in the order of their import

    def start_clock(self) -> None:
        self._first_request = self._first_request or time.monotonic()

    def ready(self, copy: Copy, worker: WorkerProcess | None, timeout: float) -> WorkerProcess:
        """The copy's last worker if it is still fit, or else a new one."""
        if worker is None or not self._is_fit(worker):
            if worker:
                self.stop(worker)
            worker = self.start(copy, fixed_hash_seed(copy.project), warm=self._can_be_warm)
        ready = self.wait_until_ready(worker, timeout)
        if worker.warm and (ready.has_imported_project or not ready.forks):
            self._can_be_warm = False  # a plugin imports the project, so each run must start anew
            return self.ready(copy, worker, timeout)
        if worker.warm and self._can_preload and worker.preloaded < len(self._modules):
            modules = list(self._modules)
            worker.preloaded = len(modules)
            self._preload(worker, modules, timeout)
            return self.ready(copy, worker, timeout)
        return worker

    def start(self, copy: Copy, env: Mapping[str, str], *, warm: bool) -> WorkerProcess:
        worker = WorkerProcess(copy, self._settings, warm=warm, env=env)
        self.processes.add(worker)
        self.raise_if_cancelled()
        return worker

    def wait_until_ready(self, worker: WorkerProcess, timeout: float) -> Ready:
        with self.starting(timeout) as seconds:
            ready = worker.wait_until_ready(seconds)
        self.in_force = ready.confinement
        return ready

    def _preload(self, worker: WorkerProcess, modules: Sequence[str], timeout: float) -> None:
        with self.starting(timeout) as seconds:
            is_safe = worker.preload(modules, seconds)
        if not is_safe:
            self._can_preload = False
            worker.hang_up()

    def stop_preloading(self) -> bool:
        """Returns whether that changes anything."""
        was_preloading = self._can_preload and bool(self._modules)
        if was_preloading:
            self._can_preload = False
        return was_preloading

    def run(self, worker: WorkerProcess, start: Start) -> Run:
        try:
            run, modules = worker.run(start)
        except WorkerLost as lost:
            if self.is_cancelled and lost.run:  # a cancelled worker looks like a lost one
                raise Interrupted(lost.run) from None
            raise
        if self.is_cancelled:
            raise Interrupted(run)
        self._modules.update(dict.fromkeys(modules))
        return run

    def stop(self, worker: WorkerProcess) -> None:
        worker.close()
        self.processes.discard(worker)

    def cancel(self) -> None:
        self.is_cancelled = True
        for process in list(self.processes):
            process.hang_up()

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise Stop(StopReason.INTERRUPTED)

    @contextmanager
    def starting(self, timeout: float) -> Iterator[float]:
        """Gives the seconds that one step of a start may take.

        A slow start is no fault of a candidate's, so only the cap on time cuts it short.
        """
        started = time.monotonic()
        left = self._settings.max_time - (started - (self._first_request or started))
        yield max(left, timeout, 2 * self._slowest_start, _LEAST_START_SECONDS)
        self._slowest_start = max(self._slowest_start, time.monotonic() - started)

    def _is_fit(self, worker: WorkerProcess) -> bool:
        if worker.preloaded and not self._can_preload:
            return False
        return worker.is_usable and worker.warm == self._can_be_warm
