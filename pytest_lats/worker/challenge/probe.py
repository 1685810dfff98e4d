"""The challenge's way into a run: record while the tests run, and make the calls afterwards."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_lats.compat import no_warnings
from pytest_lats.worker.alarm import Timeout, cpu_limit
from pytest_lats.worker.challenge.calling import Caller
from pytest_lats.worker.challenge.first_run import MOST_HANGS, FirstRun
from pytest_lats.worker.challenge.messages import CallEnding, Input, Obstacle, Place, Wanted
from pytest_lats.worker.challenge.recording import CallRecorder
from pytest_lats.worker.protocol import Emit


@dataclass(frozen=True)
class GivenInputs:
    inputs: tuple[Input, ...]
    seconds_for_a_call: float


@dataclass(frozen=True)
class ChallengeProbe:
    """Emits a ``CallResult`` for each input, and in the first run the ``Input`` before it."""

    work: Wanted | GivenInputs
    places: tuple[Place, ...]  # of this run's own patch
    seconds: float
    seconds_for_a_test: float
    has_tests: bool

    def start(self, root: Path, emit: Emit) -> object:
        plugin = _ChallengePlugin(self, root, emit)
        if not self.has_tests:
            plugin.make_calls()
        return plugin


class _ChallengePlugin:
    def __init__(self, probe: ChallengeProbe, root: Path, emit: Emit) -> None:
        self._probe, self._root, self._emit = probe, root, emit
        self._deadline = time.monotonic() + probe.seconds
        if isinstance(probe.work, Wanted):
            self._recorder = CallRecorder(root, probe.work.places)
        else:
            origins = {given.origin for given in probe.work.inputs if given.origin}
            self._recorder = CallRecorder(root, probe.places, only=origins)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = (item for item in session.items if isinstance(item, pytest.Function))
        self._recorder.test_files = {str(item.path) for item in tests}

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._recorder.watching(self._id(item)):
            yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._limited(), self._recorder.watching(self._id(item)):
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        self.make_calls()
        return result

    def make_calls(self) -> None:
        work = self._probe.work
        caller = Caller(self._root, self._probe.places, self._recorder.calls)
        with no_warnings():
            if isinstance(work, GivenInputs):
                self._answer(work, caller)
                return
            FirstRun(work, caller, self._emit, self._deadline).run(
                list(self._recorder.calls.values())
            )
        if self._recorder.could_not_copy:
            self._emit(Obstacle("the arguments that the tests pass cannot be copied"))

    def _answer(self, work: GivenInputs, caller: Caller) -> None:
        hangs = 0
        for index, given in enumerate(work.inputs):
            if hangs == MOST_HANGS or time.monotonic() > self._deadline:
                break
            result = caller.call(index, given, work.seconds_for_a_call)
            hangs += result.ending is CallEnding.HUNG
            self._emit(result)

    @contextmanager
    def _limited(self) -> Iterator[None]:
        """Only a test's calls matter here. Its failure would cost a report, and its hang the run."""
        ended = (Exception, Timeout, pytest.fail.Exception)
        with suppress(*ended), cpu_limit(self._probe.seconds_for_a_test):
            yield

    def _id(self, item: pytest.Item) -> str:
        return item.nodeid.replace(str(self._root), "")  # a parameter may be a path
