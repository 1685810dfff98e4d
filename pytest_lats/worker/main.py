"""The worker process: confine itself, start pytest, and fork once for each request.

A warm worker stops pytest just before it loads conftest.py, where none of the project's code has
run, and each fork goes on from there. A cold one forks before pytest starts. With no fork, the
worker serves one request itself.

Requests and replies are lines of JSON. What a run finds goes to the events file, line by line,
so that it outlasts a crash.
"""

import gc
import importlib
import json
import os
import signal
import sys
import traceback
from collections.abc import Generator
from contextlib import suppress
from typing import Any, NoReturn

from pytest_lats.compat import no_warnings
from pytest_lats.worker.confine import confine, limit_resources
from pytest_lats.worker.supervise import MAX_PROCESSES, supervise

# Plugins for options that a run never has. Every fork would search each of them for fixtures.
_UNUSED = ("pastebin", "stepwise", "setuponly", "setupplan", "xdist.looponfail", "lats")


class Worker:
    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.spec: dict[str, Any] = self._read()
        self._events = os.open(self.spec["events"], os.O_WRONLY | os.O_APPEND)
        self._in_force = confine(self.spec["writable"], network=self.spec["network"])
        self._pid = os.getpid()

    def emit(self, **event: object) -> None:
        if os.getpid() == self._pid:  # not from a process that a test has forked
            os.write(self._events, json.dumps(event).encode() + b"\n")

    def finish(self, status: int) -> NoReturn:
        self.emit(end=status)
        os._exit(0)

    def serve(self) -> dict[str, Any]:
        """Returns once for each request, in the process that is to carry it out."""
        early = self.spec["warm"] and self._project_is_loaded()
        self._reply(in_force=self._in_force, early=early, forks=hasattr(os, "fork"))
        # A candidate must not be able to interrupt us: process 1 ignores unhandled signals.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        while True:
            gc.freeze()
            request: dict[str, Any] = self._read()
            if "preload" in request:
                self._preload(request["preload"])
                self._reply(early=self._project_is_loaded())
                continue
            if not hasattr(os, "fork"):
                break
            alive, held = os.pipe()
            child = os.fork()
            if child == 0:
                os.setsid()
                for end in (self._requests, self._replies):
                    end.close()
                os.close(alive)
                break
            os.close(held)
            limits = request["timeout"], self.spec["megabytes"]
            own_pids = "pids" in self._in_force
            broke, status = supervise(
                child, alive, self._requests.fileno(), *limits, own_pids=own_pids
            )
            os.close(alive)
            self._reply(broke=broke, status=status)
        self._enter()
        return request

    def _enter(self) -> None:
        self._pid = os.getpid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        limit_resources(self.spec["megabytes"], MAX_PROCESSES)
        os.chdir(self.spec["folder"])
        sys.dont_write_bytecode = False  # the copy's cache is ours alone
        for path in [path for path in sys.path_importer_cache if self._in_copy(path)]:
            del sys.path_importer_cache[path]
        self.emit(begin=True)

    def _preload(self, modules: list[str]) -> None:
        with no_warnings():
            for name in modules:
                with suppress(Exception, SystemExit):  # the tests will import it themselves
                    importlib.import_module(name)

    def _in_copy(self, path: object) -> bool:
        return isinstance(path, str) and path.startswith(self.spec["root"])

    def _project_is_loaded(self) -> bool:
        specs = (getattr(module, "__spec__", None) for module in list(sys.modules.values()))
        return any(self._in_copy(getattr(spec, "origin", None)) for spec in specs)

    def _read(self) -> Any:
        line = self._requests.readline()
        if not line:  # the controller has gone
            os._exit(0)
        return json.loads(line)

    def _reply(self, **reply: object) -> None:
        try:
            self._replies.write(json.dumps(reply).encode() + b"\n")
        except BrokenPipeError:
            os._exit(0)


def main() -> None:
    worker = Worker()
    spec = worker.spec

    import pytest

    from pytest_lats.worker.session import recorder

    def start(request: dict[str, Any]) -> recorder.Recorder:
        """Carry out a call, or prepare to record a pytest session."""
        probe = None
        if request["probe"]:
            entry, payload = request["probe"]
            module, _, name = entry.partition(":")
            sys.path += request.get("paths", [])
            try:
                function = getattr(importlib.import_module(module), name)
                probe = function(payload, lambda data: worker.emit(probe=data))
            except Exception:
                worker.emit(fault=traceback.format_exc())
                worker.finish(1)
        if "tests" not in request:
            worker.finish(0)
        return recorder.Recorder(spec, request, worker.emit, worker.finish, probe)

    class Pause:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(
            self, early_config: pytest.Config
        ) -> Generator[None, object, object]:
            for name in () if cold else _UNUSED:
                early_config.pluginmanager.set_blocked(name)
            session = cold or start(worker.serve())
            return (yield from session.attach(early_config))

    sys.path[:] = spec["sys_path"]
    sys.argv[:] = ["pytest", *spec["args"]]
    os.environ.update(spec["environ"])
    cold = None if spec["warm"] else start(worker.serve())
    status = pytest.main(spec["args"], plugins=[Pause()])
    sys.stdout.flush()
    worker.finish(int(status))


if __name__ == "__main__":
    main()
