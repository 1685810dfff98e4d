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


def forked(work: Callable[[Emit], None], seconds: float) -> tuple[list[Any], bool]:
    """As ``apart``, for events that are our own messages and not plain JSON."""

    def encoded(send: Emit) -> None:
        work(lambda event: send(wire.encode(event).decode()))

    lines, finished = apart(encoded, seconds + 1, time.time() + seconds)
    return [wire.decode(line.encode()) for line in lines], finished


def apart(work: Callable[[Emit], None], cpu: float, deadline: float) -> tuple[list[Any], bool]:
    """What ``work`` emitted, and whether it finished within ``cpu`` seconds and the deadline."""
    events: list[Any] = []
    if not hasattr(os, "fork"):
        work(events.append)
        return events, True
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.close(reader)
        _work(work, writer, cpu)
    os.close(writer)
    data = b""
    try:
        while not data.endswith(b"end\n"):
            ready, _, _ = select.select([reader], [], [], max(0, deadline - time.time()))
            if not ready or not (chunk := os.read(reader, 1 << 16)):
                break
            data += chunk
    finally:
        os.close(reader)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    lines = data.split(b"\n")[:-1]
    if lines and lines[-1].startswith(b"fault "):
        raise RuntimeError(json.loads(lines[-1].removeprefix(b"fault ")))
    return [json.loads(line) for line in lines if line != b"end"], lines[-1:] == [b"end"]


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
