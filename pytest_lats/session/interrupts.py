"""Ending work from outside it: a test that hangs, and signals."""

import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

import pytest

from pytest_lats.worker.alarm import cpu_limit


class HangGuard:
    """The bug to fix may be an endless loop, and then pytest would never hand over to us."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        in_main = threading.current_thread() is threading.main_thread()
        with cpu_limit(self._seconds if in_main else None):
            return (yield)


@contextmanager
def on_signals(to_cancel: list[Callable[[], None]]) -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP end the search in good order, so it keeps what it has found."""

    def interrupt(*_: object) -> None:
        for cancel in to_cancel:
            cancel()

    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [signal.SIGINT, signal.SIGTERM]
        # Under nohup it is ignored, and Windows has none.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
