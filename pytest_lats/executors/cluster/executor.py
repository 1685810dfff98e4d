"""The executor on a cluster. Dask places and retries each task; this says which workers it may use.

Whatever goes wrong out there, a request ends with a run: on another worker, or else at home.
"""

import asyncio
import time
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_lats.errors import LatsError, Stop
from pytest_lats.executors.cluster import remote
from pytest_lats.executors.cluster.admission import Admission, AdmittedWorker, WorkerRefused
from pytest_lats.executors.cluster.connection import DaskConnection
from pytest_lats.executors.cluster.environment import listed
from pytest_lats.executors.cluster.shipment import Shipment
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.worker import wire
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import RunRequest, Selection

_POLL_SECONDS = 0.25  # half of a Dask worker's usual heartbeat
_SILENT_SECONDS = 10.0  # with no heartbeat, after which a worker is taken to hang
_GRACE_SECONDS = 30.0  # past a request's own limit, for its worker to start pytest again
_FIRST_WORKER_SECONDS = 15.0  # that requests wait for one, once home has run the unchanged tests


class ClusterExecutor:
    """Each worker that the scheduler lists is first on trial, and then admitted or refused.

    The coroutines, and whatever they call, run in the connection's event loop.
    """

    may_overlap = True  # a worker is admitted only if the tests pass on all its threads at once

    def __init__(
        self,
        connection: DaskConnection,
        shipment: Shipment,
        unchanged: RunRequest,
        local: LocalExecutor,
        say: Callable[[str], None],
    ) -> None:
        self.remote_runs = 0
        self.admission = Admission(connection, shipment, unchanged, local)
        self._connection, self._shipment, self._local, self._say = connection, shipment, local, say
        self._admitted: dict[str, AdmittedWorker] = {}
        self._on_trial: dict[str, asyncio.Task[None]] = {}
        self._refused: set[str] = set()
        self._told: set[str] = set()
        self._is_starting = bool(connection.workers)
        self._is_over = False
        self._threads = sum(worker.threads for worker in connection.workers.values())
        self._in_flight = 0
        self._changed = asyncio.Event()  # set when a waiting request may have a place
        self._tasks: set[asyncio.Task[None]] = set()
        if not connection.workers:
            say(f"{connection.address} has no workers yet, so candidates run here until one joins.")
        self._watching = connection.start(self._watch())

    @property
    def capacity(self) -> int:
        return self._threads or self._local.capacity

    @property
    def lookahead(self) -> int:
        return self.capacity

    def check_side_by_side(self, request: RunRequest, before: Run) -> bool:
        return True

    def submit(self, request: RunRequest) -> Future[Run]:
        is_baseline = not request.files and request.probe is None
        rest = wire.encode(replace(request, files={}))  # a probe may carry the project's code too
        texts = [*request.files.values(), *map(str.encode, request.env.values()), rest]
        # A baseline is what the others are compared with, so it runs where the gate will.
        # Only home has the private files that a stranger gets decoys for.
        if is_baseline or request.stranger or any(map(self._shipment.holds_secret, texts)):
            return self._local.submit(request)
        return self._connection.start(self._run(request))

    def close(self) -> None:
        """Closing the connection then makes every worker end its runs and clean up."""
        self._is_over = True
        self._watching.cancel()

    async def _run(self, request: RunRequest) -> Run:
        while workers := await self._wait_for_place(request):
            self._in_flight += 1
            try:
                reply = await self._run_remotely(request, workers)
            finally:
                self._in_flight -= 1
                self._changed.set()
            if reply is None:
                continue
            if reply.run is not None:
                self.remote_runs += 1
                return wire.decode_as(Run, reply.run)
            # If it fails at home too, then that is raised, and the worker is not to blame.
            run = await asyncio.wrap_future(self._local.submit(request))
            self._refuse(reply.worker, reply.fault.rstrip("."))
            return run
        return await asyncio.wrap_future(self._local.submit(request))

    async def _wait_for_place(self, request: RunRequest) -> list[str]:
        """The workers that may run a request, once one has a thread free. None: run it at home.

        Holding the rest back lets a late worker have its share, and a hang be told from a queue.
        """
        while not self._is_over:
            usable = {
                address: worker.threads
                for address, worker in self._admitted.items()
                if not (worker.lacks and request.tests is Selection.NO_SESSION)
            }
            if self._in_flight < sum(usable.values()):
                return list(usable)
            if not usable and not (self._is_starting and self._on_trial):
                break
            self._changed.clear()
            await self._changed.wait()
        return []

    async def _run_remotely(
        self, request: RunRequest, workers: list[str]
    ) -> remote.RemoteRun | None:
        """None if the request has to be sent again."""
        client, run_id = self._connection.client, self.admission.run_id
        number = uuid.uuid4().hex
        key = f"lats_run-{number}"
        task = client.submit(
            remote.run, run_id, number, wire.encode(request), key=key, workers=workers
        )
        answer = asyncio.ensure_future(_result_of(task))
        holder, since = None, time.monotonic()
        try:
            while not answer.done():
                await asyncio.wait([answer], timeout=_POLL_SECONDS)
                states = self._connection.workers
                now_held_by = next((each for each in states if key in states[each].tasks), None)
                if now_held_by != holder:
                    holder, since = now_held_by, time.monotonic()
                may_run_on = [holder] if holder else workers
                if time.monotonic() - since > 2 * request.timeout + _GRACE_SECONDS:
                    for address in may_run_on:
                        self._refuse(address, "it did not finish a candidate in time")
                if self._is_over or not any(each in self._admitted for each in may_run_on):
                    return None
            return answer.result()
        finally:
            if not answer.done():
                answer.cancel()
                self._in_background(self._cancel_remotely(number, workers))
            task.release()

    async def _cancel_remotely(self, number: str, workers: list[str]) -> None:
        with suppress(Exception):  # a worker or a scheduler that is gone has ended it already
            await self._connection.client.run(
                remote.cancel, self.admission.run_id, number, workers=workers
            )

    async def _watch(self) -> None:
        self._in_background(self._end_of_start())
        try:
            while not self._local.is_cancelled:
                self._look_at_workers()
                await asyncio.sleep(_POLL_SECONDS)
                await self._connection.refresh()
        except ConnectionError:
            self._say(f"The scheduler at {self._connection.address} was lost; the rest runs here.")
        finally:
            self._is_over = True
            for address in [*self._admitted, *self._on_trial]:
                self._remove(address)

    def _look_at_workers(self) -> None:
        states, now = self._connection.workers, time.monotonic()
        heard = {each for each, state in states.items() if now - state.heard_at < _SILENT_SECONDS}
        for address in [*self._admitted, *self._on_trial]:
            if address not in states:
                self._say(f"Worker {address} has left; what it was running will run again.")
                self._remove(address)
            elif address in self._admitted and address not in heard:
                self._say(f"Worker {address} has stopped answering; its candidates will run again.")
                self._remove(address)
        self._refused &= states.keys()  # one that is started again gets another trial
        for address in heard - {*self._admitted, *self._on_trial, *self._refused}:
            self._on_trial[address] = self._in_background(self._try(address))

    async def _try(self, address: str) -> None:
        try:
            worker = await self.admission.admit(address, self._connection.workers[address].threads)
        except Stop:
            self._remove(address)
        except (WorkerRefused, LatsError) as error:
            self._refuse(address, str(error).rstrip("."))
        except Exception as error:
            self._refuse(address, f"the project could not be set up there ({error!r})")
        else:
            del self._on_trial[address]
            self._admitted[address] = worker
            self._tell_of(address, worker)
            self._count_threads()

    def _tell_of(self, address: str, worker: AdmittedWorker) -> None:
        self._say_once(
            "admitted", f"Running candidates on the cluster at {self._connection.address}."
        )
        if worker.confinement != self._local.confinement:
            self._say_once(worker.confinement, f"On worker {address}: {worker.confinement}.")
        if worker.lacks:
            self._say_once(
                listed(worker.lacks),
                f"Worker {address} lacks {listed(worker.lacks)}, so it runs only your own tests.",
            )

    async def _end_of_start(self) -> None:
        if self._is_starting:
            with suppress(LatsError, Stop):
                home = await self.admission.home_run()
                await asyncio.sleep(_FIRST_WORKER_SECONDS + home.seconds)
        self._is_starting = False
        self._count_threads()

    def _refuse(self, address: str, reason: str) -> None:
        if address in self._admitted or address in self._on_trial:
            self._say_once(reason, f"Worker {address} is not used: {reason}.")
            self._refused.add(address)
            self._remove(address)

    def _remove(self, address: str) -> None:
        self._admitted.pop(address, None)
        if trial := self._on_trial.pop(address, None):
            trial.cancel()
        self.admission.release(address)
        self._count_threads()
        if not (self._admitted or self._on_trial or self._is_over):
            self._say_once("none", "No worker can be used, so candidates run here.")

    def _count_threads(self) -> None:
        states = self._connection.workers
        expected = [each for each in self._on_trial if each in states] if self._is_starting else []
        self._threads = sum(worker.threads for worker in self._admitted.values())
        self._threads += sum(states[each].threads for each in expected)
        self._changed.set()

    def _say_once(self, subject: str, text: str) -> None:
        """A hundred workers with the same fault make one line."""
        if subject not in self._told:
            self._told.add(subject)
            self._say(text)

    def _in_background(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)  # the loop itself keeps only a weak reference
        task.add_done_callback(self._tasks.discard)
        return task


async def _result_of(task: Any) -> remote.RemoteRun:
    try:
        reply: remote.RemoteRun = await task
    except Exception as error:  # such as Dask's giving up on a task whose workers keep dying
        return remote.RemoteRun("", None, repr(error))
    return reply
