"""The executor's end of one worker process."""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pytest_lats.executors.copies.copy import Copy
from pytest_lats.executors.copies.placement import worker_environ, worker_setup
from pytest_lats.executors.events import last, read_run
from pytest_lats.executors.executor import RunnerError
from pytest_lats.settings import Settings
from pytest_lats.worker import messages, wire
from pytest_lats.worker.confine import MAX_FILE_BYTES
from pytest_lats.worker.outcomes import Ending, Run

_GRACE_SECONDS = 10.0  # for a worker to end a run's processes, after that run's own limit
_EXIT_SECONDS = 3.0  # for it to do so once we hang up; an interrupted user is waiting
_TAIL_BYTES = 4000  # of a run's output: room for pytest's last traceback
_NEXT_STEP = "`pytest-lats doctor` checks the set-up."
# `python -m` would put the project first on sys.path, where it could shadow what we import.
_BOOT = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module('pytest_lats.worker.main', run_name='__main__', alter_sys=True)"
)


class WorkerLost(RunnerError):
    """The worker itself has ended. ``run`` is what it had done by then, if it had begun."""

    def __init__(self, message: str, run: Run | None = None) -> None:
        super().__init__(message)
        self.run = run


class WorkerProcess:
    """Making one starts the process. A thread reads its replies, so each wait can have a limit."""

    def __init__(
        self, copy: Copy, settings: Settings, *, warm: bool, env: Mapping[str, str]
    ) -> None:
        self.warm = warm
        self.preloaded = 0  # how many of the tests' dependencies
        self._events = copy.temp.with_suffix(".events")
        self._output = copy.temp.with_suffix(".output")
        self._events.touch()
        self._ready: messages.Ready | None = None
        self._replies: queue.SimpleQueue[object] = queue.SimpleQueue()
        environ = worker_environ(copy, env)
        setup = worker_setup(copy, settings, environ, self._events, warm=warm)
        their_requests, requests = os.pipe()
        replies, their_replies = os.pipe()
        self._requests = os.fdopen(requests, "wb", buffering=0)
        threading.Thread(target=self._listen, args=[replies], daemon=True).start()
        try:
            with self._output.open("ab") as output:
                pipes = (their_requests, their_replies)
                self._process = _spawn(pipes, output.fileno(), setup.folder, environ)
        finally:
            os.close(their_requests)
            os.close(their_replies)
        self._send(setup)

    @property
    def is_usable(self) -> bool:
        return not self._requests.closed and self._process.poll() is None

    def wait_until_ready(self, seconds: float) -> messages.Ready:
        """Raises TimeoutError if the worker is still starting after ``seconds``."""
        if self._ready is None:
            reply = self._reply(seconds)
            if not isinstance(reply, messages.Ready):
                self.close(seconds=0)
                raise WorkerLost(
                    f"pytest did not start in a copy of the project ({self._last_line()}). "
                    + _NEXT_STEP
                )
            self._ready = reply
        return self._ready

    def preload(self, modules: Sequence[str], seconds: float) -> bool:
        """Import the tests' dependencies once. False where that brought the project in too."""
        self._send(messages.Preload(tuple(modules)))
        reply = self._reply(seconds)
        return isinstance(reply, messages.Ready) and not reply.has_imported_project

    def run(self, start: messages.Start) -> tuple[Run, tuple[str, ...]]:
        """Returns the run, and the outside modules that it imported where that was asked."""
        os.truncate(self._events, 0)
        os.truncate(self._output, 0)
        started = time.monotonic()
        self._send(start)
        broken_limit = self._wait_for_end(start.timeout)
        seconds = time.monotonic() - started
        events = []
        for line in self._events.read_bytes().splitlines():
            with suppress(ValueError):  # the last line of a killed run may be cut
                events.append(wire.decode(line))
        if crash := last(events, messages.ProbeCrashed):
            raise RunnerError(f"The runner failed: {crash.traceback}")
        if not last(events, messages.Began) and not broken_limit:
            raise WorkerLost(f"The runner failed ({self._last_line()}). {_NEXT_STEP}")
        if not broken_limit and self._output.stat().st_size >= MAX_FILE_BYTES:
            broken_limit = Ending.OUTPUT
        imported = last(events, messages.OutsideModules) or messages.OutsideModules(())
        run = read_run(events, broken_limit, seconds, self._tail())
        if self._is_listening and not self.is_usable and run.ending is Ending.CRASHED:
            raise WorkerLost("The worker ended in the middle of a run.", run)
        return run, imported.modules

    def hang_up(self) -> None:
        """Tell the worker to end its candidate and itself. Safe from any thread."""
        self._requests.close()
        if not self._is_listening:
            self._kill()

    def close(self, seconds: float = _EXIT_SECONDS) -> None:
        """Kill the worker if it has not ended by itself after ``seconds``."""
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._kill()
        self._process.wait()

    @property
    def _is_listening(self) -> bool:
        """Whether the worker would notice that its pipe has closed."""
        return self._ready is not None and self._ready.forks

    def _wait_for_end(self, timeout: float) -> Ending | None:
        """The limit that the run broke, if any."""
        try:
            # A worker that forks holds its run to the limit itself.
            reply = self._reply(timeout + _GRACE_SECONDS if self._is_listening else timeout)
        except TimeoutError:
            return Ending.TIMEOUT
        if isinstance(reply, messages.Ended):
            return reply.broken_limit
        self.close(seconds=0)
        return None

    def _kill(self) -> None:
        if sys.platform == "win32":
            tree = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
            subprocess.run(tree, capture_output=True, check=False)
        elif self._process.poll() is None or (self._ready and not self._ready.forks):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _send(self, message: object) -> None:
        data = memoryview(wire.encode(message))
        with suppress(OSError, ValueError):  # a dead worker shows as a missing reply
            while data:
                data = data[self._requests.write(data) :]

    def _listen(self, replies: int) -> None:
        with os.fdopen(replies, "rb") as lines:
            for line in lines:
                self._replies.put(wire.decode(line))
        self._replies.put(None)

    def _reply(self, seconds: float) -> object:
        """The next message, or None if the worker has ended."""
        try:
            return self._replies.get(timeout=max(0.0, min(seconds, threading.TIMEOUT_MAX)))
        except queue.Empty:
            self.close(seconds=0)
            raise TimeoutError from None

    def _tail(self) -> str:
        with self._output.open("rb") as file:
            file.seek(max(0, self._output.stat().st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace")

    def _last_line(self) -> str:
        return self._tail().strip().rpartition("\n")[2] or "it gave no reason"


def _spawn(
    pipes: Sequence[int], output: int, folder: str, environ: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    startup = None
    if sys.platform == "win32":
        import msvcrt

        names = [msvcrt.get_osfhandle(pipe) for pipe in pipes]
        for handle in names:
            os.set_handle_inheritable(handle, True)
        startup, pipes = subprocess.STARTUPINFO(lpAttributeList={"handle_list": names}), ()
    else:
        names = list(pipes)
    return subprocess.Popen(
        [sys.executable, "-c", _BOOT, *map(str, names)],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        cwd=folder,
        env=environ,
        pass_fds=pipes,
        startupinfo=startup,
        start_new_session=True,  # Ctrl-C is for the executor to handle
    )
