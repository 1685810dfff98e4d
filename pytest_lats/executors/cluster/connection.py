"""A Dask client on a thread of its own, and what the scheduler last said of its workers."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from distributed import Client

from pytest_lats.compat import no_warnings
from pytest_lats.errors import SettingsError

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 4.0  # a wrong address should be reported before the tests have run
_ANSWER_SECONDS = 8.0  # a scheduler that is silent for this long is taken as lost
_CLOSE_SECONDS = 0.5  # a lost scheduler must not hold up the report


@dataclass(frozen=True)
class WorkerState:
    threads: int
    heartbeat: float  # by the scheduler's clock
    heard_at: float  # by ours
    tasks: frozenset[str]  # the keys of those that the scheduler has given it


class DaskConnection:
    """Every wait on Dask has a limit, so the client is the asynchronous one."""

    client: Any

    def __init__(self, address: str) -> None:
        self.address = address
        self.workers: dict[str, WorkerState] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._log = logging.getLogger("distributed")
        self._log_level = self._log.level
        self.client = None

    def __enter__(self) -> "DaskConnection":
        self._log.setLevel(logging.CRITICAL + 1)  # we report each fault in a sentence of our own
        self._loop.set_exception_handler(lambda *_: None)  # for Dask's tasks that we cut short
        self._thread.start()
        try:
            with no_warnings():
                self.start(
                    asyncio.wait_for(self._connect(), _CONNECT_SECONDS + _ANSWER_SECONDS)
                ).result()
        except Exception as error:
            self.__exit__()
            reason = str(error).partition("\n")[0].rstrip(".") or "it did not answer"
            raise SettingsError(
                f"No Dask scheduler was reached at {self.address} ({reason}); give --lats-cluster "
                "the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self.start(self._disconnect()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._log.setLevel(self._log_level)

    def start(self, work: Coroutine[object, object, _Result]) -> Future[_Result]:
        """Run a coroutine beside the client. Cancelling the future cancels it."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def refresh(self) -> None:
        """Ask after the workers. Raises ConnectionError if the scheduler is lost."""
        if self.client.status != "running":
            raise ConnectionError
        try:
            asking = self.client.scheduler.identity(n_workers=-1)
            identity = await asyncio.wait_for(asking, _ANSWER_SECONDS)
            tasks = await asyncio.wait_for(self.client.processing(), _ANSWER_SECONDS)
        except Exception as error:  # Dask has several ways to say so
            raise ConnectionError("it does not answer as a scheduler") from error
        workers = {}
        for address, found in identity["workers"].items():
            before = self.workers.get(address)
            heard_at = time.monotonic()
            if before and before.heartbeat == found["last_seen"]:
                heard_at = before.heard_at
            held = frozenset(tasks.get(address, ()))
            workers[address] = WorkerState(found["nthreads"], found["last_seen"], heard_at, held)
        self.workers = workers

    async def _connect(self) -> None:
        self.client = Client(  # type: ignore[no-untyped-call]
            self.address, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False
        )
        await self.client
        await self.refresh()

    async def _disconnect(self) -> None:
        if self.client is not None:
            with suppress(Exception):  # it may never have connected, or have lost the scheduler
                await asyncio.wait_for(self.client.close(), _CLOSE_SECONDS)
        rest = asyncio.all_tasks() - {asyncio.current_task()}
        for task in rest:
            task.cancel()
        if rest:
            await asyncio.wait(rest, timeout=_CLOSE_SECONDS)
