"""The worker process: confine itself, start pytest, and fork once for each request.

A warm worker stops pytest just before it loads conftest.py, where none of the project's code has
run, and each fork goes on from there. A cold one forks before pytest starts. With no fork, the
worker serves one request itself.

Messages cross on two pipes of their own, since anything may print. What a run finds goes to the
events file, line by line, so that it outlasts a crash.
"""

import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pytest_lats.compat import no_warnings
from pytest_lats.worker import messages, wire
from pytest_lats.worker.confine import confine, limit_resources
from pytest_lats.worker.protocol import RunRequest, Selection
from pytest_lats.worker.session.paths import CopyPaths, module_origins
from pytest_lats.worker.session.rewriting import leave_unrewritten
from pytest_lats.worker.supervise import MAX_PROCESSES, empty_shared_memory, supervise

# On macOS the system's frameworks may crash in a fork, so a verification is never one.
_COLD_WORKERS_FORK = sys.platform != "darwin"


class Worker:
    """The worker's end of the pipes. Making one confines this process."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb", buffering=0)
        self.setup = setup = wire.decode_as(messages.Setup, self._read_line())
        self._paths = CopyPaths(setup.root, setup.origin)
        self._forks = hasattr(os, "fork") and (setup.warm or _COLD_WORKERS_FORK)
        self._events = os.open(setup.events_file, os.O_WRONLY | os.O_APPEND)
        self._confinement = confine(setup)
        self._pid = os.getpid()

    def emit(self, event: object) -> None:
        if os.getpid() == self._pid:  # not from a process that a test has forked
            os.write(self._events, wire.encode(event))

    def finish(self, status: int) -> NoReturn:
        self.emit(messages.Exited(status))
        os._exit(0)

    def serve(self) -> messages.Start:
        """Returns once for each request, in the process that is to carry it out."""
        # A candidate must not be able to interrupt us: process 1 ignores unhandled signals.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self._reply_ready()
        while True:
            gc.freeze()  # or a fork's collector would touch, and so copy, every page
            message = wire.decode(self._read_line())
            if isinstance(message, messages.Preload):
                _preload(message.modules)
                self._reply_ready()
                continue
            assert isinstance(message, messages.Start)
            if not self._forks:
                break
            alive, held = os.pipe()  # only the fork holds it open, so it closes as that ends
            child = os.fork()
            if child == 0:
                os.setsid()
                os.close(alive)
                self._requests.close()
                self._replies.close()
                break
            os.close(held)
            self._supervise(child, alive, message.timeout)
        if self._forks and sys.platform == "darwin" and not _has_proxy_variables():
            # Python would ask the system for its proxies, which can crash a fork (cpython#105912).
            os.environ["no_proxy"] = "*"
        self._enter_run()
        return message

    def start_probe(self, request: RunRequest) -> object:
        if request.probe is None:
            return None
        try:
            root = Path(self.setup.root)
            return request.probe.start(root, lambda event: self.emit(messages.Probed(event)))
        except Exception:
            self.emit(messages.ProbeCrashed(traceback.format_exc()))
            self.finish(1)

    def _supervise(self, child: int, alive: int, timeout: float) -> None:
        lifeline, own_pids = self._requests.fileno(), self._confinement.has_namespaces
        broken = supervise(child, alive, lifeline, timeout, self.setup.megabytes, own_pids=own_pids)
        os.close(alive)
        if self._confinement.has_own_shm:
            empty_shared_memory()
        self._reply(messages.Ended(broken))

    def _enter_run(self) -> None:
        self._pid = os.getpid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        limit_resources(self.setup.megabytes, MAX_PROCESSES)
        os.chdir(self.setup.folder)
        sys.dont_write_bytecode = False  # the copy's cache is ours alone
        # The finders remember what each folder held, and a candidate may have added a module.
        for path in list(sys.path_importer_cache):
            if str(path).startswith(self.setup.root):
                del sys.path_importer_cache[path]
        self.emit(messages.Began())

    def _reply_ready(self) -> None:
        has_imported_project = any(map(self._paths.holds, module_origins().values()))
        self._reply(messages.Ready(self._confinement, self._forks, has_imported_project))

    def _read_line(self) -> bytes:
        line = self._requests.readline()
        if not line:  # the executor has gone
            os._exit(0)
        return line

    def _reply(self, reply: object) -> None:
        try:
            self._replies.write(wire.encode(reply))
        except BrokenPipeError:
            os._exit(0)


def main() -> None:
    worker = Worker(*map(_open_pipe, sys.argv[1:]))
    setup = worker.setup

    import pytest

    from pytest_lats.worker.session.run import SessionRun
    from pytest_lats.worker.session.shortcuts import prepare_for_forks

    run = SessionRun(setup, worker.emit, worker.finish)

    def take_request() -> None:
        start = worker.serve()
        request = wire.decode_as(RunRequest, start.request)
        sys.path.extend(start.import_folders)
        if start.stranger:
            from pytest_lats.worker.stranger import become_stranger

            become_stranger(setup, start.stranger)
        os.environ.update(request.env)
        plugin = worker.start_probe(request)
        if request.tests is Selection.NO_SESSION:
            worker.finish(0)
        run.begin(start, request, plugin)

    class Pause:
        """A plugin. Its hook is the last moment at which none of the project's code has run."""

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(
            self, early_config: pytest.Config
        ) -> Generator[None, object, object]:
            leave_unrewritten("pytest_lats")
            run.register(early_config)
            if setup.warm:
                prepare_for_forks(early_config, setup.root)
                take_request()
            run.before_conftests(early_config)
            try:
                return (yield)
            except Exception:
                return None  # collection meets the broken conftest.py again, and reports it

    sys.path[:] = setup.sys_path
    sys.argv[:] = ["pytest", *setup.args]
    for name, value in setup.environ.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    if not setup.warm:
        take_request()
    status = pytest.main(list(setup.args), plugins=[Pause()])
    sys.stdout.flush()
    worker.finish(int(status))


def _has_proxy_variables() -> bool:
    return any(name.lower().endswith("_proxy") and value for name, value in os.environ.items())


def _open_pipe(argument: str) -> int:
    descriptor = int(argument)
    if sys.platform == "win32":
        import msvcrt

        descriptor = msvcrt.open_osfhandle(descriptor, 0)
    os.set_inheritable(descriptor, False)
    return descriptor


def _preload(modules: tuple[str, ...]) -> None:
    with no_warnings():
        for name in modules:
            with suppress(Exception, SystemExit):  # the tests will import it themselves
                importlib.import_module(name)


if __name__ == "__main__":
    main()
