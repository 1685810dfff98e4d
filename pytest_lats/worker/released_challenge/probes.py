"""The challenge's two ways into the confined child."""

import sys
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import pytest

from pytest_lats.worker.released_challenge.recording import Frozen, Recorder

Emit = Callable[[Any], None]


class AfterTests:
    """A probe for a pytest session, whose calls of the function are the examples."""

    def __init__(self, payload: Mapping[str, Any], emit: Emit) -> None:
        self._payload, self._emit = payload, emit
        name = payload["qualname"].removesuffix(".setter").removesuffix(".getter")
        self._recorder = Recorder(payload["path"], name)
        self._deadline = time.monotonic() + payload["seconds"]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        with self._recorder.watching():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        calls = list(self._recorder.calls.values())
        if self._recorder.reached and not calls:
            self._emit({"note": "the arguments that the tests pass cannot be copied"})
        else:
            _hold(self._payload, self._emit, calls, self._deadline)
        return result


def from_hints(payload: Mapping[str, Any], emit: Emit) -> None:
    """A probe for a function that has no tests."""
    _hold(payload, emit, [], time.monotonic() + payload["seconds"])


def _hold(payload: Mapping[str, Any], emit: Emit, calls: Sequence[Frozen], deadline: float) -> None:
    # Hypothesis is a pytest plugin, so pytest would rewrite all of it, with no cache it may write
    # to. That takes five times as long as a plain import.
    sys.meta_path[:] = [f for f in sys.meta_path if not type(f).__module__.startswith("_pytest")]
    from pytest_lats.worker.released_challenge.trial import Trial

    Trial(payload, emit, deadline).hold(calls)
