"""The runner: a few private copies, each with its worker, behind one interface."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.copy import Copy, remove
from pytest_lats.executors.copy import Files as Files
from pytest_lats.executors.process import RunnerError, WorkerProcess
from pytest_lats.executors.project import Project
from pytest_lats.settings import Settings
from pytest_lats.worker.outcomes import Run

# Node ids or paths; None for the project's whole suite; "selected" for the user's own command.
Tests = Sequence[str] | Literal["selected"] | None


@dataclass(frozen=True)
class Probe:
    """Code of ours to run in the confined process, as ``function(payload, emit)``."""

    entry: str  # "module:function"
    payload: Any = None


@dataclass
class _Slot:
    copy: Copy
    worker: WorkerProcess | None = None
    spare: WorkerProcess | None = None  # started ahead, for the next verification
    preloaded: int = 0


class Runner:
    def __init__(self, project: Project, settings: Settings) -> None:
        self.project = project
        self.workers = settings.workers
        self._settings = settings
        self._folder = Path(tempfile.mkdtemp(prefix="pytest-lats-")).resolve()
        self._slots: list[_Slot] = []
        self._idle: list[_Slot] = []
        self._busy = 0
        self._turn = threading.Condition()
        self._processes: set[WorkerProcess] = set()
        self._warm = hasattr(os, "fork")
        self._modules: dict[str, None] | None = {}  # to preload; None once that proved unsafe
        self._in_force: list[str] | None = None
        self._cancelled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        with self._turn:
            self._turn.wait_for(lambda: not self._busy, timeout=10)
        for process in list(self._processes):
            process.close()
        for slot in self._slots:
            slot.copy.close()
        remove(self._folder)

    def run(
        self,
        files: Files,
        tests: Tests,
        *,
        timeout: float,
        patience: float | None = None,
        coverage: bool = False,
        probe: Probe | None = None,
    ) -> Run:
        """Run instrumented tests. ``patience`` is the processor time that one test may take."""
        with self._slot() as slot:
            request = _request(tests, timeout, probe, patience=patience, coverage=coverage)
            return self._on_worker(slot, files, request | {"list_modules": not files})

    def call(self, files: Files, probe: Probe, *, timeout: float) -> Run:
        """Run a probe with the project importable, and no pytest session."""
        bases = {self.project.import_base(path) for path in {*self.project.sources, *files}}
        with self._slot() as slot:
            paths = [str(slot.copy.root / base) for base in sorted(bases)]
            request = {"timeout": timeout, "probe": (probe.entry, probe.payload), "paths": paths}
            return self._on_worker(slot, files, request)

    def verify(
        self, files: Files, tests: Tests, *, timeout: float, env: Mapping[str, str] | None = None
    ) -> Run:
        """Run tests in a new interpreter, with nothing instrumented or preloaded."""
        with self._slot() as slot:
            slot.copy.lay(files)
            if env or not slot.spare:
                worker = self._start(slot, warm=False, env=env)
            else:
                worker, slot.spare = slot.spare, None
            try:
                return self._finish(worker, _request(tests, timeout, None, instrument=False))
            finally:
                self._stop(worker)

    def prepare_to_verify(self) -> None:
        """Start the next verification's interpreter now, while something else is awaited."""
        with self._slot() as slot:
            slot.spare = slot.spare or self._start(slot, warm=False)

    def rerun(
        self, files: Files, tests: Sequence[str], before: Run, *, timeout: float, patience: float
    ) -> Run:
        """Run tests again, and give up preloading imports if that is what makes them differ."""
        run = self.run(files, tests, timeout=timeout, patience=patience)
        if _same(run, before) or not self._modules:
            return run
        self._modules = None
        return self.run(files, tests, timeout=timeout, patience=patience)

    def can_share(self, run: Callable[[], Run], before: Run) -> bool:
        """Make every worker do ``run`` at once, and go on with one if they trip over each other."""
        with ThreadPoolExecutor(self.workers) as threads:
            for _ in range(2):  # the first round starts them, so only the second surely overlaps
                runs = list(threads.map(lambda _: run(), range(self.workers)))
                if not all(_same(result, before) for result in runs):
                    self.workers = 1
                    return False
        return True

    def cancel(self) -> None:
        """End every run, now and later, with ``Stop``. Safe in a signal handler."""
        self._cancelled = True
        for process in list(self._processes):
            process.hang_up()

    @property
    def confinement(self) -> str:
        """What is in force, for the user. Empty until something has run."""
        if self._in_force is None:
            return ""
        parts = ["a private copy", "time, memory, output and process limits"]
        if not hasattr(os, "fork"):
            parts[1] = "a time limit"
        if "landlock" in self._in_force:
            allowed = " and allowed paths" if self._settings.allow_write else ""
            parts[0] = f"writes only to a private copy{allowed}"
        parts.append("no network" if "network" in self._in_force else "network open")
        return f"{'sandbox' if 'landlock' in self._in_force else 'isolation'} ({'; '.join(parts)})"

    @contextmanager
    def _slot(self) -> Iterator[_Slot]:
        with self._turn:
            self._turn.wait_for(lambda: self._busy < self.workers)
            self._check()
            self._busy += 1
            slot = self._idle.pop() if self._idle else None
        try:
            if slot is None:
                slot = _Slot(Copy(self.project, Path(tempfile.mkdtemp(dir=self._folder))))
                self._slots.append(slot)
            yield slot
        except OSError as error:
            raise RunnerError(f"The private copy of the project failed: {error}.") from error
        except RunnerError:
            self._check()  # a cancelled worker looks like a broken one
            raise
        finally:
            with self._turn:
                self._idle += [slot] if slot else []
                self._busy -= 1
                self._turn.notify_all()

    def _on_worker(self, slot: _Slot, files: Files, request: dict[str, Any]) -> Run:
        slot.copy.lay(files)
        return self._finish(self._worker(slot), request)

    def _worker(self, slot: _Slot) -> WorkerProcess:
        """The slot's worker: as warm as is safe for this project."""
        worker = slot.worker
        tainted = slot.preloaded and self._modules is None
        if worker is None or not worker.alive or worker.warm != self._warm or tainted:
            if worker:
                self._stop(worker)
            worker = slot.worker = self._start(slot, warm=self._warm)
            slot.preloaded = 0
        ready = worker.ready()
        if worker.warm and (ready["early"] or not ready["forks"]):
            self._warm = False  # a plugin has imported the project, so each run must start anew
            return self._worker(slot)
        if worker.warm and self._modules and slot.preloaded < len(self._modules):
            modules = list(self._modules)
            slot.preloaded = len(modules)
            if not worker.preload(modules):
                self._modules = None
                return self._worker(slot)
        return worker

    def _finish(self, worker: WorkerProcess, request: dict[str, Any]) -> Run:
        run, modules = worker.run(request)
        self._check()
        self._in_force = worker.ready()["in_force"]
        if self._modules is not None:
            self._modules.update(dict.fromkeys(modules))
        return run

    def _start(
        self, slot: _Slot, *, warm: bool, env: Mapping[str, str] | None = None
    ) -> WorkerProcess:
        worker = WorkerProcess(slot.copy, self._settings, warm=warm, env=env or {})
        self._processes.add(worker)
        self._check()
        return worker

    def _stop(self, worker: WorkerProcess) -> None:
        worker.close()
        self._processes.discard(worker)

    def _check(self) -> None:
        if self._cancelled:
            raise Stop(StopReason.INTERRUPTED)


def _request(tests: Tests, timeout: float, probe: Probe | None, **more: object) -> dict[str, Any]:
    return {
        "tests": tests if tests is None or isinstance(tests, str) else list(tests),
        "timeout": timeout,
        "probe": probe and (probe.entry, probe.payload),
        "instrument": True,
        "coverage": False,
        "patience": None,
        "list_modules": False,
        **more,
    }


def _same(run: Run, before: Run) -> bool:
    common = run.outcomes.keys() & before.outcomes.keys()
    alike = (run.outcomes[test].status == before.outcomes[test].status for test in common)
    return bool(common) and all(alike)
