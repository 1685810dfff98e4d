"""Interrupt code that spins, so that the traceback shows where."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Timeout(BaseException):
    """Not an Exception, so that a candidate's ``except Exception`` lets it through."""


@contextmanager
def cpu_limit(seconds: float | None) -> Iterator[None]:
    """Count processor time: a busy machine does not trip it, and SIGALRM stays the tests' own.

    Where the platform has no such timer, only the runner's limit on the whole run applies.
    """
    if not seconds or not hasattr(signal, "setitimer"):
        yield
        return

    def ring(*_: object) -> None:
        raise Timeout(f"still running after {seconds:.3g} s; it may loop forever")

    handler = signal.signal(signal.SIGPROF, ring)
    timer = signal.setitimer(signal.ITIMER_PROF, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *timer)
        signal.signal(signal.SIGPROF, handler)
