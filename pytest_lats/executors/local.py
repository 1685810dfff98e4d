"""The executor on this machine: a few private copies, each with its worker."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from tempfile import NamedTemporaryFile
from typing import TypeVar

from pytest_lats.errors import Stop, StopReason
from pytest_lats.executors.copies.copy import Copy, remove
from pytest_lats.executors.copies.folder import explain_failure, is_full, make_folder
from pytest_lats.executors.copies.tree import Tree, read_tree
from pytest_lats.executors.executor import RunnerError, end_alike
from pytest_lats.executors.private_files import PrivateFiles
from pytest_lats.executors.process import WorkerLost, WorkerProcess
from pytest_lats.executors.project import Project
from pytest_lats.executors.workers import Workers
from pytest_lats.patch.patch import Files
from pytest_lats.settings import Settings
from pytest_lats.worker import wire
from pytest_lats.worker.messages import Confinement, Start, Stranger
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import Probe, RunRequest, Selection

_Self = TypeVar("_Self", bound="LocalExecutor")
_CLOSING_SECONDS = 10  # for cancelled runs to end by themselves, before their workers are killed
_BY_THE_GUARD = ", as far as Python's own calls go"


@dataclass
class _Slot:
    """A copy and its workers. One run has it at a time."""

    copy: Copy
    worker: WorkerProcess | None = None
    spare: WorkerProcess | None = None  # started ahead, for the next verification


class LocalExecutor:
    """An ``Executor``, which also does what only the user's own machine may, such as ``verify``.

    Slots are made as they are needed, up to ``capacity``.
    """

    lookahead = 1  # this machine's processors are not spent on what may not be needed

    def __init__(self, project: Project, settings: Settings, tree: Tree | None = None) -> None:
        """``tree`` says what to copy, where that is not to be read from the project's root."""
        self.project = project
        self._given_tree = tree
        self._private = None if tree else PrivateFiles(project)
        if self._private:
            self._private.learn_settings()
        self.capacity = settings.workers
        self._settings = settings
        self._workers = Workers(settings)
        self._folder = make_folder()
        self._numbers = itertools.count()
        self._threads = ThreadPoolExecutor(settings.workers)
        self._slots: list[_Slot] = []
        self._idle: list[_Slot] = []
        self._busy = 0
        self._turn = threading.Condition()
        self._warming: Future[None] | None = None
        self._has_overlapped = False

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        self._threads.shutdown(wait=False)
        with self._turn:
            self._turn.wait_for(lambda: not self._busy, timeout=_CLOSING_SECONDS)
        for process in list(self._workers.processes):
            process.close()
        for slot in self._slots:
            slot.copy.close()
        remove(self._folder)

    def submit(self, request: RunRequest) -> Future[Run]:
        # The future is never marked as running, so that it can be cancelled at any time.
        future: Future[Run] = Future()
        self._workers.start_clock()
        self._threads.submit(self._settle, future, request)
        return future

    def verify(
        self,
        files: Files,
        tests: Sequence[str] | Selection,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        probe: Probe | None = None,
        stranger: bool = False,
    ) -> Run:
        """Run tests in a new interpreter, with nothing instrumented or preloaded.

        Tests that are given by id run in the order given.
        """
        request = RunRequest(files, tests, timeout, probe=probe, stranger=stranger)
        self._workers.start_clock()
        return _once_more_if_lost(lambda: self._run_cold(request, env or {}))

    def warm_up(self) -> None:
        """Make a copy and start its worker in the background. The first run meets any fault."""
        self._warming = self._threads.submit(self._start_first_worker)

    def prepare_to_verify(self) -> None:
        """Start the next verification's interpreter now, while something else is awaited."""
        with self._slot() as slot:
            slot.spare = slot.spare or self._workers.start(slot.copy, {}, warm=False)

    def rerun(self, request: RunRequest, before: Run) -> Run:
        """Run tests again, and give up preloading imports if that is what makes them differ."""
        run = self.submit(request).result()
        if end_alike(run, before) or not self._workers.stop_preloading():
            return run
        return self.submit(request).result()

    def check_side_by_side(self, request: RunRequest, before: Run) -> bool:
        """Run a request on every worker at once. If they trip over each other, go on with one."""
        for _ in range(2):  # the first round starts them, so only the second surely overlaps
            futures = [self.submit(request) for _ in range(self.capacity)]
            runs = [future.result() for future in futures]
            if not all(end_alike(run, before) for run in runs):
                self.capacity = 1
                return False
        self._has_overlapped = True
        return True

    @property
    def may_overlap(self) -> bool:
        if self._has_overlapped:
            return True
        # Sealed runs share nothing that they could trip over.
        if self.in_force is None or self._settings.allow_write:
            return False
        return self.in_force.limits_writes and self.in_force.blocks_network

    def cancel(self) -> None:
        """End every run, now and later, with ``Stop``. Safe in a signal handler."""
        self._workers.cancel()

    @property
    def is_cancelled(self) -> bool:
        return self._workers.is_cancelled

    @property
    def in_force(self) -> Confinement | None:
        return self._workers.in_force

    @property
    def confinement(self) -> str:
        """What is in force, for the user. Empty until something has run."""
        if self.in_force is None:
            return ""
        name, writes, network = "sandbox", "writes only to a private copy", "no network"
        if self._settings.allow_write:
            writes += " and allowed paths"
        if not self.in_force.limits_writes:
            name = "guard"
            writes += _BY_THE_GUARD
        if self._settings.allow_network:
            network = "network open"
        elif not self.in_force.blocks_network:
            network += _BY_THE_GUARD
        limits = "time, memory, output and process limits"
        if not hasattr(os, "fork"):
            limits = "a time limit"
        return f"{name} ({writes}; {limits}; {network})"

    @cached_property
    def _tree(self) -> Tree:
        return self._given_tree or read_tree(self.project)

    @cached_property
    def _stranger(self) -> Stranger:
        assert self._private, "only home knows which files are private"
        with NamedTemporaryFile("w", encoding="utf-8", dir=self._folder, delete=False) as file:
            file.write(self._private.public_text)
        return Stranger(tuple(self._private.paths), file.name)

    def _start_first_worker(self) -> None:
        with self._slot() as slot:
            slot.worker = self._workers.ready(slot.copy, slot.worker, 0)

    def _settle(self, future: Future[Run], request: RunRequest) -> None:
        try:
            run = _once_more_if_lost(lambda: self._run_request(request, future))
        except Exception as error:
            if future.set_running_or_notify_cancel():
                future.set_exception(error)
        else:
            if future.set_running_or_notify_cancel():
                future.set_result(run)

    def _run_request(self, request: RunRequest, future: Future[Run]) -> Run:
        if future.cancelled():
            raise Stop(StopReason.INTERRUPTED)
        if self._warming:  # which is sooner done than a second copy
            wait([self._warming])
        with self._slot(request.timeout) as slot:
            slot.copy.lay(request.files, request.removed)
            worker = slot.worker = self._workers.ready(slot.copy, slot.worker, request.timeout)

            def end_if_cancelled(_: object) -> None:
                if future.cancelled():
                    worker.hang_up()

            future.add_done_callback(end_if_cancelled)
            return self._run(worker, self._start_message(slot.copy, request, instrument=True))

    def _run_cold(self, request: RunRequest, env: Mapping[str, str]) -> Run:
        with self._slot(request.timeout) as slot:
            start = self._start_message(slot.copy, request, instrument=False)
            slot.copy.lay(request.files)
            if env or not slot.spare:
                worker = self._workers.start(slot.copy, env, warm=False)
            else:
                worker, slot.spare = slot.spare, None
            try:
                self._workers.wait_until_ready(worker, request.timeout)
                return self._run(worker, start)
            finally:
                self._workers.stop(worker)

    def _start_message(self, copy: Copy, request: RunRequest, *, instrument: bool) -> Start:
        return Start(
            wire.encode(replace(request, files={})),
            request.timeout,
            instrument=instrument,
            list_imports=instrument and not request.files,
            import_folders=self._import_folders(copy, request),
            stranger=self._stranger if request.stranger else None,
        )

    def _import_folders(self, copy: Copy, request: RunRequest) -> tuple[str, ...]:
        if request.tests is not Selection.NO_SESSION:
            return ()
        modules = (path for path in (*self.project.sources, *request.files) if path.endswith(".py"))
        bases = {self.project.import_base(path) for path in modules}
        return tuple(str(copy.root / base) for base in sorted(bases))

    @contextmanager
    def _slot(self, timeout: float = 0) -> Iterator[_Slot]:
        with self._turn:
            self._turn.wait_for(lambda: self._busy < self.capacity)
            self._workers.raise_if_cancelled()
            self._busy += 1
            slot = self._idle.pop() if self._idle else None
        try:
            if slot is None:
                slot = _Slot(self._new_copy(timeout))
                self._slots.append(slot)
            yield slot
        except TimeoutError:
            detail = (
                "pytest had not started in a copy of the project in time; raise --lats-max-time."
            )
            raise Stop(StopReason.MAX_TIME, detail) from None
        except OSError as error:
            raise explain_failure(error) from error
        except RunnerError as error:
            self._workers.raise_if_cancelled()  # a cancelled worker looks like a broken one
            if is_full():
                raise explain_failure(error) from error
            raise
        finally:
            with self._turn:
                if slot:
                    self._idle.append(slot)
                self._busy -= 1
                self._turn.notify_all()

    def _new_copy(self, timeout: float) -> Copy:
        with self._workers.starting(timeout) as seconds:
            deadline = time.monotonic() + seconds

            def check_stop() -> None:
                self._workers.raise_if_cancelled()
                if time.monotonic() > deadline:
                    raise TimeoutError

            temp = self._folder / str(next(self._numbers))
            return Copy(self.project, self._tree, temp, check_stop)

    def _run(self, worker: WorkerProcess, start: Start) -> Run:
        run = self._workers.run(worker, start)
        if self._private:
            self._private.learn_loaded(run.files_seen)
        return run


def _once_more_if_lost(attempt: Callable[[], Run]) -> Run:
    """Something else may have killed the worker, as the kernel does when memory runs short."""
    with suppress(WorkerLost):
        return attempt()
    try:
        return attempt()
    except WorkerLost as lost:
        if lost.run is None:
            raise
        return lost.run  # twice under one candidate, which must be what kills it
