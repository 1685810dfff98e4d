"""Watch a candidate's processes from its worker, and end every one of them."""

import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pytest_lats.worker.outcomes import Ending

MAX_PROCESSES = 256  # more than a pool on a large machine, and far less than a fork bomb
_POLL_SECONDS = 0.1  # each look reads every process's status, so it must not be constant


def supervise(
    child: int, alive: int, lifeline: int, timeout: float, megabytes: int, *, own_pids: bool
) -> Ending | None:
    """Wait for ``child``. Returns the limit that it broke, if any.

    ``alive`` is a pipe that closes when the child ends; ``lifeline`` one that closes when the
    controller does.
    """
    deadline = time.monotonic() + timeout
    try:
        while True:
            wait = max(0.0, min(_POLL_SECONDS, deadline - time.monotonic()))
            ready = select.select([alive, lifeline], [], [], wait)[0]
            if lifeline in ready or _has_ended(child, is_ending=alive in ready):
                return None
            family = _descendants()
            if time.monotonic() >= deadline:
                return Ending.TIMEOUT
            if len(family) > MAX_PROCESSES:
                return Ending.PROCESSES
            if max(family.values(), default=0) > megabytes * 2**20:
                return Ending.MEMORY
    finally:
        _end_all(child, own_pids)


def empty_shared_memory() -> None:
    """Only for a worker whose /dev/shm is its own: one candidate leaves nothing for the next."""
    for entry in Path("/dev/shm").iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry, ignore_errors=True)
        else:
            entry.unlink()


def _has_ended(child: int, *, is_ending: bool) -> bool:
    # The pipe closes a moment before the status is there, and a grandchild may hold it open.
    # So we look for up to 50 ms, and then go back to watching the limits.
    for _ in range(100 if is_ending else 1):
        pid, _status = os.waitpid(child, os.WNOHANG)
        if pid:
            return True
        time.sleep(0.0005)
    return False


def _end_all(child: int, own_pids: bool) -> None:
    with suppress(ChildProcessError):  # raised once we have no children left
        while True:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child, signal.SIGKILL)
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            # For process 1 of a namespace, -1 means the rest of that namespace and nothing else.
            for pid in [-1] if own_pids and os.getpid() == 1 else _descendants():
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            os.waitpid(-1, 0)


def _descendants() -> dict[int, int]:
    """The resident bytes of each process below this one."""
    children = defaultdict(list)
    if sys.platform == "linux":
        me = int(Path("/proc/self").readlink().name)
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):
                # proc(5): after the name come the state, the parent, and at 21 the resident pages.
                fields = file.read_bytes().rpartition(b")")[2].split()
                size = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
                children[int(fields[1])].append((int(file.parent.name), size))
    else:
        me = os.getpid()
        with subprocess.Popen(["ps", "-Ao", "pid=,ppid=,rss="], stdout=subprocess.PIPE) as ps:
            for line in ps.communicate()[0].splitlines():
                pid, parent, kilobytes = map(int, line.split())
                if pid != ps.pid:
                    children[parent].append((pid, kilobytes * 1024))
    family, queue = {}, [me]
    while queue:
        for pid, size in children.pop(queue.pop(), []):
            family[pid] = size
            queue.append(pid)
    return family
