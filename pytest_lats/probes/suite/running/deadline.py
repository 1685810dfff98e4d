"""Deadlines that a frozen clock does not stop."""

import functools
import time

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
