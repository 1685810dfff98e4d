"""Work in a throwaway process, so that its state, its crash or its hang ends with it."""

import json
import math
import os
import select
import signal
import time
from collections.abc import Callable
from typing import Any

from pytest_lats.worker import wire

Emit = Callable[[Any], None]


def forked(
    work: Callable[[Emit], None], seconds: float, on_event: Emit = lambda _: None
) -> tuple[list[Any], bool]:
    """As ``apart``, for events that are our own messages and not plain JSON.

    ``on_event`` gets each as it comes, so that it is not lost if this process is ended too.
    """
    events = []

    def encoded(send: Emit) -> None:
        work(lambda event: send(wire.encode(event).decode()))

    def decode(line: str) -> None:
        events.append(wire.decode(line.encode()))
        on_event(events[-1])

    return events, _stream(encoded, seconds + 1, time.time() + seconds, decode)


def apart(work: Callable[[Emit], None], cpu: float, deadline: float) -> tuple[list[Any], bool]:
    """What ``work`` emitted, and whether it finished within ``cpu`` seconds and the deadline."""
    events: list[Any] = []
    return events, _stream(work, cpu, deadline, events.append)


def _stream(work: Callable[[Emit], None], cpu: float, deadline: float, on_event: Emit) -> bool:
    """Hand on each event as it comes. Returns whether ``work`` finished."""
    if not hasattr(os, "fork"):
        work(on_event)
        return True
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.close(reader)
        _work(work, writer, cpu)
    os.close(writer)
    rest = b""
    try:
        while True:
            ready, _, _ = select.select([reader], [], [], max(0, deadline - time.time()))
            if not ready or not (chunk := os.read(reader, 1 << 16)):
                return False
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                if line == b"end":
                    return True
                if line.startswith(b"fault "):
                    raise RuntimeError(json.loads(line.removeprefix(b"fault ")))
                on_event(json.loads(line))
    finally:
        os.close(reader)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _work(work: Callable[[Emit], None], writer: int, cpu: float) -> None:
    import resource  # absent where there is no fork

    try:
        # The alarm cannot interrupt one long operation, such as 9 ** 9 ** 9. The kernel can.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
        limit = math.ceil(cpu) if hard == resource.RLIM_INFINITY else min(hard, math.ceil(cpu))
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
        with os.fdopen(writer, "w", buffering=1) as pipe:
            try:
                work(lambda event: print(json.dumps(event), file=pipe))
                pipe.write("end\n")
            except MemoryError:
                pass
            except Exception:  # ours, since a case's own errors are caught where it runs
                import traceback

                pipe.write(f"fault {json.dumps(traceback.format_exc())}\n")
    finally:
        os._exit(0)
