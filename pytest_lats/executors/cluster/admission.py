"""Give a worker the project, and find out whether its results can be trusted."""

import asyncio
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_lats.executors.cluster import remote
from pytest_lats.executors.cluster.connection import DaskConnection
from pytest_lats.executors.cluster.environment import (
    describe_environment,
    differing_tests,
    greet,
    imported_packages,
    incompatibility,
    listed,
)
from pytest_lats.executors.cluster.shipment import Blob, Shipment
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.worker import wire
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import RunRequest

_LEAST_SECONDS = 60.0  # for a worker to take the project and run its tests
_SLOWEST_BYTES_A_SECOND = 10**6  # a home connection's upload


class WorkerRefused(Exception):
    """The message says what differs and what to do, as the end of a sentence."""


@dataclass(frozen=True)
class AdmittedWorker:
    threads: int
    confinement: str
    lacks: frozenset[str]  # packages that the project imports, though its tests did without


class Admission:
    """All of its methods run in the connection's event loop."""

    def __init__(
        self,
        connection: DaskConnection,
        shipment: Shipment,
        unchanged: RunRequest,
        local: LocalExecutor,
    ) -> None:
        self.run_id = uuid.uuid4().hex
        self.bytes_sent = 0  # of the content of files
        self._client, self._shipment = connection.client, shipment
        self._unchanged, self._local = unchanged, local
        self._packages = imported_packages(local.project.sources, local.project.entries)
        self._here = describe_environment(self._packages)
        self._home_runs: list[asyncio.Future[Run]] = []
        self._uploads: dict[tuple[Blob, ...], Any] = {}
        self._uploaded_to: dict[tuple[Blob, ...], str] = {}
        self._upload_turn = asyncio.Lock()
        self._leases: dict[str, Any] = {}

    async def home_run(self, number: int = 0) -> Run:
        """The unchanged tests at home, run once for all workers."""
        if number == len(self._home_runs):
            self._home_runs.append(asyncio.wrap_future(self._local.submit(self._unchanged)))
        return await asyncio.shield(self._home_runs[number])

    async def admit(self, address: str, threads: int) -> AdmittedWorker:
        """Raises ``WorkerRefused`` unless the unchanged tests end there as they do at home."""
        trial = asyncio.ensure_future(self._try_out(address, threads))
        try:
            home = await self.home_run()
            size = sum(map(len, self._shipment.contents.values()))
            # The tests run there on a cold start, and on every thread at once, so more slowly.
            seconds = _LEAST_SECONDS + 3 * home.seconds + size / _SLOWEST_BYTES_A_SECOND
            worker, runs = await asyncio.wait_for(trial, seconds)
        except asyncio.TimeoutError:
            raise WorkerRefused("the unchanged tests take far longer there than here") from None
        finally:
            trial.cancel()
        differing: dict[str, str] = {}
        for run in runs:
            differing |= differing_tests(home, run)
        # A test that differs between two runs at home is no fault of the worker's.
        flaky = differing_tests(home, await self.home_run(1)) if differing else {}
        for test, how in differing.items():
            if test not in flaky:
                raise WorkerRefused(f"{how}; {self._remedy(worker)}")
        return worker

    def release(self, address: str) -> None:
        """The worker ends what it runs for us, and cleans up."""
        if lease := self._leases.pop(address, None):
            lease.release()

    async def _try_out(self, address: str, threads: int) -> tuple[AdmittedWorker, list[Run]]:
        def on_worker(function: Callable[..., object], *args: object, actor: bool = False) -> Any:
            return self._client.submit(
                function, self.run_id, *args, workers=[address], pure=False, actor=actor
            )

        # Not a task: a worker that cannot import a task's function drops its connection.
        try:
            found = await self._client.run(greet, self._packages, workers=[address])
        except (ImportError, AttributeError):
            raise WorkerRefused("it lacks this version of pytest-lats; install it there") from None
        if reason := incompatibility(self._here, found[address]):
            raise WorkerRefused(reason)
        lease = self._leases[address] = on_worker(remote.arrive, actor=True)
        await lease
        manifest = await self._upload((), address)
        for bundle in self._shipment.bundles(await on_worker(remote.find_missing, manifest)):
            await on_worker(remote.store, await self._upload(bundle, address))
        await on_worker(remote.open_project, manifest)
        # One for each thread: that warms them all, and shows if they trip over each other.
        request = wire.encode(self._unchanged)
        tasks = [on_worker(remote.run, f"unchanged-{n}", request) for n in range(threads)]
        runs = []
        for reply in await self._client.gather(tasks):
            if reply.run is None:
                raise WorkerRefused(reply.fault.rstrip("."))
            runs.append(wire.decode_as(Run, reply.run))
        lacks = self._here.importable - found[address].importable
        return AdmittedWorker(threads, await on_worker(remote.get_confinement), lacks), runs

    async def _upload(self, bundle: tuple[Blob, ...], address: str) -> Any:
        """Send files, or for none the manifest. Other workers then fetch it from the first."""
        async with self._upload_turn:
            sent = self._uploads.get(bundle)
            if sent is None or self._uploaded_to[bundle] not in self._leases:
                contents = {blob: self._shipment.contents[blob] for blob in bundle}
                self.bytes_sent += sum(map(len, contents.values()))
                value = contents if bundle else self._shipment.manifest
                [sent] = await self._client.scatter([value], workers=[address], hash=False)
                self._uploads[bundle], self._uploaded_to[bundle] = sent, address
            return sent

    def _remedy(self, worker: AdmittedWorker) -> str:
        if worker.lacks:
            return f"install what the project imports there ({listed(worker.lacks)})"
        if self._shipment.withheld:
            return (
                f"if the tests need {listed(self._shipment.withheld)}, which stayed at home, "
                "see --lats-send"
            )
        if worker.threads > 1:
            return "start it in this project's environment, with --nthreads 1 if tests share a port"
        return "start it in this project's environment, with the variables that the tests need"
