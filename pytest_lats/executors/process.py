"""The controller's end of one worker process."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_lats.errors import LatsError
from pytest_lats.executors.copy import Copy
from pytest_lats.redact import model_key_variables
from pytest_lats.settings import Settings
from pytest_lats.worker.confine import MAX_FILE_BYTES
from pytest_lats.worker.outcomes import Check, Failure, Frame, Outcome, Run

_START_SECONDS = 120.0
_GRACE_SECONDS = 10.0
_NOT_INHERITED = (
    *("LATS_", "COV_CORE_", "COVERAGE_PROCESS_", "PYTEST_XDIST_"),
    *("PYTEST_CURRENT_TEST", "PYTHONPYCACHEPREFIX"),
)
_ENDINGS = {
    "timeout": "The test did not finish within the time limit; it may loop or wait forever.",
    "memory": "The test used more memory than the limit allows.",
    "processes": "The test started more processes than the limit allows.",
    "output": "The test printed more than the limit allows.",
    "crashed": "The interpreter exited or crashed in the middle of the test.",
}


class RunnerError(LatsError):
    """A fault of the runner's own, which must never be scored as a candidate's."""


class WorkerProcess:
    def __init__(
        self, copy: Copy, settings: Settings, *, warm: bool, env: Mapping[str, str]
    ) -> None:
        self.warm = warm
        self._events, self._output = (copy.folder.with_suffix(s) for s in (".events", ".output"))
        self._events.touch()
        self._ready: dict[str, Any] | None = None
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        command = copy.project.command
        folder = copy.translate(str(command.folder))
        if not command.folder.is_relative_to(copy.project.root):
            folder = str(copy.root)
        # The keys are left out from the start: a deleted variable stays in /proc/self/environ.
        keys = model_key_variables(command.environ)
        inherited = {
            name: value
            for name, value in {**command.environ, **env}.items()
            if name not in keys and not name.startswith(_NOT_INHERITED)
        }
        with self._output.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pytest_lats.worker.main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd=folder,
                env=inherited | dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(copy.temp)),
                start_new_session=True,  # Ctrl-C is for the controller to handle
            )
        threading.Thread(target=self._listen, daemon=True).start()
        self._send(
            _placement(copy, inherited)
            | {"folder": folder, "events": str(self._events), "warm": warm}
            | {"megabytes": settings.max_memory, "network": settings.allow_network}
            | {"writable": [str(path) for path in (copy.folder, *settings.allow_write)]}
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ready(self) -> dict[str, Any]:
        """Wait for the start: what is ``in_force``, and whether it ``forks`` or is ``early``."""
        self._ready = self._ready or self._reply(_START_SECONDS)
        if self._ready is None:
            raise RunnerError(f"pytest did not start in a copy of the project: {self._last_line()}")
        return self._ready

    def preload(self, modules: list[str]) -> bool:
        """Import the tests' dependencies once. False where that brought the project in too."""
        self._send({"preload": modules})
        reply = self._reply(_START_SECONDS)
        return reply is not None and not reply["early"]

    def run(self, request: dict[str, Any]) -> tuple[Run, list[str]]:
        """Returns the run, and the outside modules that it imported where that was asked."""
        forks = self.ready()["forks"]
        os.truncate(self._events, 0)
        os.truncate(self._output, 0)
        started = time.monotonic()
        self._send(request)
        reply = self._reply(request["timeout"] + (_GRACE_SECONDS if forks else 0))
        seconds = time.monotonic() - started
        if reply is None:
            reply = {"broke": "timeout" if seconds >= request["timeout"] else ""}
            self.close(patience=0)
        events = []
        for line in self._events.read_bytes().splitlines():
            with suppress(ValueError):  # the last line of a killed run may be cut
                events.append(dict(json.loads(line)))
        last = {key: value for event in events for key, value in event.items()}
        if "fault" in last or ("begin" not in last and not reply["broke"]):
            raise RunnerError(f"The runner failed: {last.get('fault') or self._last_line()}")
        flooded = self._output.stat().st_size >= MAX_FILE_BYTES
        cut = reply["broke"] or ("output" if flooded else "crashed")
        ending = "finished" if "end" in last and "internal" not in last else cut
        output = last.get("internal") or self._tail()
        return _read_run(events, last, ending, seconds, output), last.get("modules", [])

    def hang_up(self) -> None:
        """Tell the worker to end its candidate and itself. Safe from any thread."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.close()
        if self._ready and not self._ready["forks"]:
            self._kill()

    def close(self, patience: float = 3.0) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience if self._ready else 0)
        self._kill()
        self._process.wait()

    def _kill(self) -> None:
        if sys.platform == "win32":
            tree = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
            subprocess.run(tree, capture_output=True, check=False)
        elif self.alive or (self._ready and not self._ready["forks"]):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, 9)

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # a dead worker shows as a missing reply
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._replies.put(json.loads(line))
        self._replies.put(None)

    def _reply(self, seconds: float) -> dict[str, Any] | None:
        try:
            return self._replies.get(timeout=seconds)
        except queue.Empty:
            return None

    def _tail(self) -> str:
        with self._output.open("rb") as file:
            file.seek(max(0, self._output.stat().st_size - 4000))
            return file.read().decode(errors="replace")

    def _last_line(self) -> str:
        return self._tail().strip().rpartition("\n")[2] or "it gave no reason."


def _placement(copy: Copy, environ: dict[str, str]) -> dict[str, Any]:
    """The user's command, with every path into the project pointed at the copy."""
    project, command = copy.project, copy.project.command
    installed = [copy.translate(str(folder)) for folder in project.installation.folders]
    moved = {
        name: os.pathsep.join(map(copy.translate, value.split(os.pathsep)))
        for name, value in environ.items()
        if str(project.root) in value
    }
    if installed:
        theirs = moved.get("PYTHONPATH") or environ.get("PYTHONPATH")
        moved["PYTHONPATH"] = os.pathsep.join([theirs, *installed] if theirs else installed)
    sys_path = [copy.translate(entry) for entry in command.sys_path]
    first_site = next((n for n, e in enumerate(sys_path) if e.endswith("-packages")), len(sys_path))
    sys_path[first_site:first_site] = installed
    args = list(command.args)
    if not command.folder.is_relative_to(project.root):
        paths = (command.folder / arg.partition("::")[0] for arg in args)
        args = [
            os.path.normpath(command.folder / arg) if path.exists() else arg
            for arg, path in zip(args, paths, strict=True)
        ]
    return {
        "root": str(copy.root),
        "origin": str(project.root),
        "environ": moved,
        "sys_path": sys_path,
        "args": [copy.translate(arg) for arg in (f"--rootdir={command.rootdir}", *args)],
    }


def _read_run(
    events: list[dict[str, Any]], last: dict[str, Any], ending: str, seconds: float, output: str
) -> Run:
    lines = {
        test: {path: frozenset(numbers) for path, numbers in found.items()}
        for test, found in last.get("lines", {}).items()
    }
    outcomes = {}
    for data in (event["outcome"] for event in events if "outcome" in event):
        outcome = _outcome(data)
        outcomes[outcome.id] = replace(outcome, lines=lines.get(outcome.id, {}))
    if "start" in last and last["start"] not in outcomes:
        kind = "Timeout" if ending == "timeout" else "Ended"
        failure = Failure(kind, _ENDINGS.get(ending, _ENDINGS["crashed"]))
        outcomes[last["start"]] = Outcome(last["start"], "failed", failure=failure)
    probed = tuple(event["probe"] for event in events if "probe" in event)
    return Run(ending, outcomes, probed, last.get("end"), seconds, output, lines.get("", {}))


def _outcome(data: dict[str, Any]) -> Outcome:
    if failure := data.get("failure"):
        failure["frames"] = tuple(Frame(*frame) for frame in failure["frames"])
        failure["missing"] = failure["missing"] and tuple(failure["missing"])
        data["failure"] = Failure(**failure)
    if "place" in data:
        data["place"] = Frame(*data["place"])
    data["checks"] = tuple(Check(*check) for check in data.get("checks", ()))
    return Outcome(**data)
