"""The challenge's way into a run: record while the tests run, and make the calls afterwards."""

import threading
import time
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from pytest_lats.compat import no_warnings
from pytest_lats.probes.challenge.calling import Caller
from pytest_lats.probes.challenge.messages import (
    Callee,
    CallEnding,
    ChangedPlace,
    Input,
    Obstacle,
    Wanted,
)
from pytest_lats.probes.challenge.planning import InputPlan
from pytest_lats.probes.challenge.recording import CallRecorder
from pytest_lats.probes.values.apart import forked
from pytest_lats.worker.alarm import Timeout, cpu_limit
from pytest_lats.worker.protocol import Emit
from pytest_lats.worker.session.ids import users_id

_MOST_HANGS = 3  # each of which is waited for; after that a function is called no more
# A call hangs if it takes this many times as long as the function's slowest tested call. The one
# that it is made from is no measure, since it may have been given another's argument.
_SLOWER, _LEAST_CALL_SECONDS = 20, 0.1
_TESTS_SECONDS = 0.7  # of processor time for the failing tests, and again for the others


@dataclass(frozen=True)
class ChallengeProbe:
    """Emits a ``CallResult`` for each input. The first run emits the inputs before that."""

    work: Wanted | tuple[Input, ...]
    places: tuple[ChangedPlace, ...]  # of this run's own program
    seconds: float
    seconds_for_a_test: float
    has_tests: bool
    stub_hints: Mapping[str, str]  # return hints by function, which a patch cannot change
    with_decorators: frozenset[str]  # functions that are called through those; see `Caller`

    def start(self, root: Path, emit: Emit) -> object:
        plugin = _ChallengePlugin(self, root, emit)
        if not self.has_tests:
            plugin.make_calls()
        return plugin


class _ChallengePlugin:
    def __init__(self, probe: ChallengeProbe, root: Path, emit: Emit) -> None:
        self._probe, self._root, self._emit = probe, root, emit
        self._deadline = time.monotonic() + probe.seconds
        self._spent = {True: 0.0, False: 0.0}  # on failing tests, and on the others
        if isinstance(probe.work, Wanted):
            self._recorder = CallRecorder(root, probe.work.places)
        else:
            needed = {each.origin for each in probe.work if each.origin and not each.is_source}
            self._recorder = CallRecorder(root, probe.places, only=needed)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = (item for item in session.items if isinstance(item, pytest.Function))
        self._recorder.test_files = {str(item.path) for item in tests}

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        spent = self._spent[self._is_failing(item)]
        is_late = time.monotonic() > self._deadline - self._probe.seconds / 2
        if isinstance(self._probe.work, Wanted) and (spent > _TESTS_SECONDS or (spent and is_late)):
            pytest.skip("the challenge has enough calls")
        with self._recorder.watching(users_id(item)):
            yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        began = time.process_time()
        # Only a test's calls matter here. Its failure would cost a report, and its hang the run.
        with (
            suppress(Exception, Timeout, pytest.fail.Exception),
            cpu_limit(self._probe.seconds_for_a_test),
            self._recorder.watching(users_id(item)),
        ):
            yield
        self._spent[self._is_failing(item)] += time.process_time() - began

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        self.make_calls()
        return result

    def make_calls(self) -> None:
        probe, work = self._probe, self._probe.work
        caller = Caller(
            self._root, probe.places, self._recorder.calls, probe.stub_hints, probe.with_decorators
        )
        with no_warnings():
            self._answer(self._plan(work, caller) if isinstance(work, Wanted) else work, caller)

    def _plan(self, wanted: Wanted, caller: Caller) -> list[Input]:
        """In a process of its own, so that this one has made the same calls as every other run."""
        seconds = 0.6 * (self._deadline - time.monotonic())  # The rest is for the answers.

        def plan(emit: Emit) -> None:
            recorded = list(self._recorder.calls.values())
            InputPlan(wanted, caller, emit, time.monotonic() + 0.8 * seconds).make(recorded)

        events: list[object] = []
        # A fork has none of the threads that an import started, and a call may wait for one.
        if sum(not thread.daemon for thread in threading.enumerate()) > 1:
            plan(events.append)
            finished = True
        else:
            events, finished = forked(plan, seconds)
        if not finished:
            events.append(Obstacle.SLOW)
        if self._recorder.could_not_copy:
            events.append(Obstacle.NO_COPY)
        for event in events:
            self._emit(event)
        return [event for event in events if isinstance(event, Input)]

    def _answer(self, inputs: Sequence[Input], caller: Caller) -> None:
        hangs: Counter[Callee] = Counter()
        for index, given in enumerate(inputs):
            if time.monotonic() > self._deadline:
                break
            if hangs[given.callee] < _MOST_HANGS:
                slowest = max(each.seconds for each in inputs if each.callee == given.callee)
                seconds = max(_LEAST_CALL_SECONDS, _SLOWER * slowest)
                result = caller.call(given, seconds)
                if result.ending is CallEnding.HUNG and not hangs[given.callee]:
                    # One pause, such as a collection of garbage, must not condemn a patch.
                    result = caller.call(given, seconds)
                if result.ending is CallEnding.HUNG:
                    hangs[given.callee] += 1
                self._emit(replace(result, index=index))

    def _is_failing(self, item: pytest.Item) -> bool:
        work = self._probe.work
        return isinstance(work, Wanted) and users_id(item) in work.failing
