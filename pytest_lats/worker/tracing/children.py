"""The lines that a test's child processes run.

A child may be killed, may leave through ``os._exit``, or may outlive its test, so it appends each
line to a log as soon as it has first run it. A new interpreter loads this file as its
``sitecustomize``, and may be of another environment: import only the standard library here.
"""

# ruff: noqa: PTH100, PTH117, PTH123
# Importing pathlib would slow the start of every child.

import importlib
import mmap
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType

_Tracer = Callable[[FrameType, str, object], "_Tracer | None"]
_EPOCH_BYTES = 8


class ChildLog:
    """The parent's end. From its making on, every child of this process is traced."""

    def __init__(self, folder: str, root: str) -> None:
        self._folder, self._root = folder, root
        with open(__file__, "rb") as source, open(f"{folder}/sitecustomize.py", "wb") as hook:
            hook.write(source.read() + f"\n_start_up({folder!a}, {root!a})\n".encode())
        # The log begins with a number, which changes whenever a child should report afresh.
        self._log = open(f"{folder}/lines", "w+b", buffering=0)  # noqa: SIM115
        self._log.write(bytes(_EPOCH_BYTES))
        self._epoch = mmap.mmap(self._log.fileno(), _EPOCH_BYTES)
        self._unread = b""
        os.environ["PYTHONPATH"] = self._with_hook(os.environ.get("PYTHONPATH"))
        self._keep_hook_in_popen()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: _trace(folder, root))

    def take(self) -> list[tuple[str, int]]:
        """The files and lines that children have run since the last call."""
        *records, self._unread = (self._unread + self._log.read()).split(b"\0")
        if records:
            self._epoch[:] = self._log.tell().to_bytes(_EPOCH_BYTES, "big")
        parts = (record.partition(b" ") for record in records)
        return [(os.fsdecode(file), int(line)) for line, _, file in parts]

    def _with_hook(self, python_path: str | bytes | None) -> str:
        folders = os.fsdecode(python_path).split(os.pathsep) if python_path else []
        return os.pathsep.join(dict.fromkeys([self._folder, *folders]))

    def _keep_hook_in_popen(self) -> None:
        """Tests often give a child a PYTHONPATH or a whole environment of its own."""
        import functools
        import subprocess

        start: Callable[..., None] = subprocess.Popen.__init__

        @functools.wraps(start)
        def with_hook(*args: object, env: "dict[str, str] | None" = None, **more: object) -> None:
            env = dict(os.environ if env is None else env)
            env["PYTHONPATH"] = self._with_hook(env.get("PYTHONPATH"))
            start(*args, env=env, **more)

        subprocess.Popen.__init__ = with_hook  # type: ignore[method-assign, assignment]


def _trace(folder: str, root: str) -> None:
    path = f"{folder}/lines"
    with open(path, "rb") as log:
        epoch = mmap.mmap(log.fileno(), _EPOCH_BYTES, access=mmap.ACCESS_READ)
    reported: set[tuple[bytes, str, int]] = set()

    def on_line(frame: FrameType, event: str, _: object) -> _Tracer:
        place = (epoch[:], frame.f_code.co_filename, frame.f_lineno)
        if event == "line" and place not in reported:
            reported.add(place)
            _append(path, f"{place[2] or 0} {os.path.abspath(place[1])}\0")
        return on_line

    def on_call(frame: FrameType, *_: object) -> "_Tracer | None":
        file = frame.f_code.co_filename
        if file.startswith((root, ".")) or (file.endswith(".py") and not os.path.isabs(file)):
            return on_line
        return None

    threading.settrace(on_call)
    sys.settrace(on_call)


def _append(path: str, record: str) -> None:
    # Opened each time, since a daemon closes what it has inherited.
    try:
        log = os.open(path, os.O_WRONLY | os.O_APPEND)
    except OSError:  # the run is over, or the child has given up its rights
        return
    os.write(log, os.fsencode(record))
    os.close(log)


def _start_up(folder: str, root: str) -> None:
    """Trace this interpreter, and load the sitecustomize that this one stands in front of."""
    _trace(folder, root)
    sys.path.remove(folder)
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
