"""Deadlines that a frozen clock does not stop, and typed events from a throwaway process."""

import functools
import time
from collections.abc import Callable

from pytest_lats.probes.values.apart import apart
from pytest_lats.worker.protocol import Emit
from pytest_lats.worker.wire import decode, encode

# freezegun replaces the function wherever a module holds it, but does not look inside this.
_now = functools.partial(time.monotonic)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = _now() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - _now())

    @property
    def has_passed(self) -> bool:
        return not self.left


def forked(work: Callable[[Emit], None], seconds: float) -> tuple[list[object], bool]:
    """What ``work`` emitted, and whether it finished in time."""

    def encoded(send: Callable[[str], None]) -> None:
        work(lambda event: send(encode(event).decode()))

    lines, finished = apart(encoded, seconds + 1, time.time() + seconds)
    return [decode(line.encode()) for line in lines], finished
