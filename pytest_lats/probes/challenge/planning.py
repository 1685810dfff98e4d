"""Choose among the tests' calls, and make new inputs up.

The tests' own calls are made twice first. One that acts on the world, varies or is slow is left
out, and nothing is made from it. The rest are varied, then taken to their edges, and last come
calls to functions that no test calls. Every program will answer every input, so each kind stops
at a count, or at its share of the processor time.
"""

import functools
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

from pytest_lats.probes.challenge import inputs
from pytest_lats.probes.challenge.calling import Caller, guarded
from pytest_lats.probes.challenge.messages import (
    Callee,
    CallEnding,
    CallResult,
    Input,
    Obstacle,
    Wanted,
)
from pytest_lats.probes.challenge.recording import RecordedCall
from pytest_lats.probes.challenge.untested import untested_calls
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.calls import Examples
from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.protocol import Emit

# Inputs of each kind. A difference that shows on one input in twenty is then nearly always found,
# and all the calls of a quick function take about as long as pytest takes to start.
_MOST_TESTED = 48
_MOST_DRAWN = 80
_MOST_EDGES = 40
_MOST_UNTESTED = 60
_TRIES = 4  # draws for each input that is wanted, since many repeat an earlier one
_SLOWEST_CALL = 0.5  # seconds; a call that takes longer would leave no time for others
_ALL_CALLS = 1.5  # seconds of processor time, which each program will need
_STOPPED = (Exception, SystemExit, Timeout, effects.Refused)
_OBSTACLES = {
    CallEnding.HUNG: Obstacle.SLOW,
    CallEnding.ACTED: Obstacle.ACTS,
    CallEnding.NOT_MADE: Obstacle.NOT_REPEATABLE,
}


class InputPlan:
    """Emits each ``Input``, and an ``Obstacle`` for each call that it has to leave out."""

    def __init__(self, wanted: Wanted, caller: Caller, emit: Emit, deadline: float) -> None:
        self._wanted, self._caller, self._emit, self._deadline = wanted, caller, emit, deadline
        self._chance = Random(0)
        self._known: set[object] = set()
        self._cost = 0.0

    def make(self, recorded: Sequence[RecordedCall]) -> None:
        calls, favoured = self._repeat(_in_order_of_interest(recorded, self._wanted))
        by_callee: dict[Callee, list[inputs.TestedCall]] = {}
        for call in calls:
            by_callee.setdefault(call.input.callee, []).append(call)
        examples = {key: Examples([call.plain for call in own]) for key, own in by_callee.items()}

        # Those that ran the change have the best chance of doing so again.
        drawn = [
            inputs.variations(call, examples[call.input.callee], self._chance)
            for call in (*favoured, *calls, *favoured)
            if call.plain
        ]
        self._add(drawn, _MOST_DRAWN, share=0.75)
        if self._wanted.has_old_code:
            firsts = [call for own in by_callee.values() for call in own[:2]]
            edges = [inputs.edge_cases(c, self._wanted.constants, self._chance) for c in firsts]
            self._add(edges, _MOST_EDGES, share=0.95)
        untested = untested_calls(self._wanted, recorded, calls, self._chance)
        self._add(untested, _MOST_UNTESTED, share=1.0)

    def _repeat(
        self, recorded: Sequence[RecordedCall]
    ) -> tuple[list[inputs.TestedCall], list[inputs.TestedCall]]:
        """Keep the calls that can be repeated. Gives those that return, and that run the change."""
        calls, favoured, count = [], [], 0
        half_way = (time.monotonic() + self._deadline) / 2
        for each in recorded[: _MOST_TESTED * _TRIES]:
            if count == _MOST_TESTED or self._is_spent(0.25) or time.monotonic() > half_way:
                break
            try:
                call = guarded(functools.partial(inputs.tested_call, each))
            except _STOPPED:
                self._emit(Obstacle.NO_COPY)
                continue
            # Inside the project, another patch may have other objects at that point.
            can_be_repeated = each.is_from_test or call.input.is_source
            if can_be_repeated and self._is_new(call.input) and (tried := self._tried(call.input)):
                call.input, result = tried
                self._keep(call.input)
                count += 1
                if result.returned:
                    calls.append(call)
                    if result.reached:
                        favoured.append(call)
        return calls, favoured

    def _tried(self, given: Input) -> tuple[Input, CallResult] | None:
        """The input with its cost, and its result, if it gives the same one twice."""
        began = time.monotonic()
        first = self._caller.call(given, 4 * _SLOWEST_CALL, closely=True)  # which is slower
        if first.ending is CallEnding.HUNG or time.monotonic() - began > 8 * _SLOWEST_CALL:
            self._emit(Obstacle.SLOW)
            return None
        began = time.process_time()
        again = self._caller.call(given, _SLOWEST_CALL)
        cost = time.process_time() - began
        if again.ending in _OBSTACLES:
            self._emit(_OBSTACLES[again.ending])
            return None
        if again.key != first.key or effects.CHANCE in first.depended_on:
            self._emit(Obstacle.VARIES)
            return None
        return replace(given, seconds=cost, reads_clock=effects.CLOCK in first.depended_on), again

    def _add(self, streams: Iterable[Iterator[Input | None]], most: int, share: float) -> None:
        """Keep new inputs from each stream in turn, up to ``share`` of the time for all calls."""
        waiting, count = deque(streams), 0
        for _ in range(most * _TRIES):
            if not waiting or count == most or self._is_spent(share):
                break
            try:
                given = guarded(waiting[0].__next__)
            except _STOPPED:  # It is used up, or a class of the project's acted or hung.
                waiting.popleft()
                continue
            waiting.rotate(-1)
            if given is None or not self._is_new(given):
                continue
            if given.origin is None:  # There is no tested call to vouch for it.
                tried = self._tried(given)
                if tried is None:
                    self._cost += _ALL_CALLS / 10  # so that ten such end it
                    continue
                given = tried[0]
            self._keep(given)
            count += 1

    def _keep(self, given: Input) -> None:
        self._emit(given)
        self._cost += given.seconds

    def _is_new(self, given: Input) -> bool:
        key = given.callee, given.arguments, None if given.is_source else given.origin
        is_new = key not in self._known
        self._known.add(key)
        return is_new

    def _is_spent(self, share: float) -> bool:
        return self._cost > share * _ALL_CALLS or time.monotonic() > self._deadline


def _in_order_of_interest(calls: Sequence[RecordedCall], wanted: Wanted) -> list[RecordedCall]:
    """Calls that ran the change first, shared out between functions and failing and other tests."""
    turns: Counter[object] = Counter()
    places = {}
    for call in sorted(calls, key=lambda call: call.id[2]):  # Each test's first call is first.
        test, function, _ = call.id
        group = call.ran_change, not call.is_from_test, test not in wanted.failing, function
        turns[group] += 1
        places[call.id] = not call.ran_change, turns[group], group
    return sorted(calls, key=lambda call: places[call.id])
