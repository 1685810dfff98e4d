"""Choosing among the tests' calls, and making new ones up."""

import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

from pytest_lats.probes.challenge import inputs
from pytest_lats.probes.challenge.calling import Caller, guarded
from pytest_lats.probes.challenge.messages import Callee, CallEnding, Input, Obstacle, Wanted
from pytest_lats.probes.challenge.recording import RecordedCall
from pytest_lats.probes.challenge.untested import untested_calls
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.calls import Examples
from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.protocol import Emit

_Item = TypeVar("_Item")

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


@dataclass(frozen=True)
class _Repeated:
    call: inputs.TestedCall
    returned: bool
    ran_change: bool


class InputPlan:
    """Emits each ``Input``, and an ``Obstacle`` for each call that it has to leave out."""

    def __init__(self, wanted: Wanted, caller: Caller, emit: Emit, deadline: float) -> None:
        self._wanted, self._caller, self._emit, self._deadline = wanted, caller, emit, deadline
        self._chance = Random(0)
        self._known: set[object] = set()
        self._cost = 0.0

    def make(self, recorded: Sequence[RecordedCall]) -> None:
        repeated = self._repeat(_in_order_of_interest(recorded, self._wanted))
        calls = [each.call for each in repeated if each.returned]
        by_callee: dict[Callee, list[inputs.TestedCall]] = {}
        for call in calls:
            by_callee.setdefault(call.input.callee, []).append(call)
        examples = {key: Examples([call.plain for call in own]) for key, own in by_callee.items()}

        # Those that ran the change have the best chance of doing so again.
        favoured = [each.call for each in repeated if each.returned and each.ran_change]
        drawn = [
            inputs.variations(call, examples[call.input.callee], self._chance)
            for call in (*favoured, *calls, *favoured)
            if call.plain
        ]
        # Each kind leaves a part of the time to the kinds that follow.
        self._add(_in_turn(drawn), _MOST_DRAWN, share=0.75)
        if self._wanted.has_old_code:
            firsts = [call for own in by_callee.values() for call in own[:2]]
            edges = [inputs.edge_cases(c, self._wanted.constants, self._chance) for c in firsts]
            self._add(_in_turn(edges), _MOST_EDGES, share=0.95)
        untested = untested_calls(self._wanted, recorded, calls, self._chance)
        self._add(_in_turn(untested), _MOST_UNTESTED, share=1.0)

    def _repeat(self, recorded: Iterable[RecordedCall]) -> list[_Repeated]:
        """Make the tests' calls again, and keep those that give the same result each time."""
        kept: list[_Repeated] = []
        half_way = (time.monotonic() + self._deadline) / 2
        for each in itertools.islice(recorded, _MOST_TESTED * _TRIES):
            if len(kept) == _MOST_TESTED or self._is_spent(0.25) or time.monotonic() > half_way:
                break
            try:
                call = guarded(functools.partial(inputs.tested_call, each))
            except _STOPPED:
                self._emit(Obstacle.NO_COPY)
                continue
            # Inside the project, another patch may have other objects at that point.
            can_be_repeated = each.is_from_test or call.input.is_source
            if not can_be_repeated or not self._is_new(call.input):
                continue
            if checked := self._checked(call.input):
                given, returned, ran_change = checked
                self._keep(given)
                kept.append(_Repeated(replace(call, input=given), returned, ran_change))
        return kept

    def _checked(self, given: Input) -> tuple[Input, bool, bool] | None:
        """The input with its cost, whether the call returns, and whether it runs the change."""
        began = time.monotonic()
        first, seen = self._caller.call_and_watch(given, 4 * _SLOWEST_CALL)
        if first.ending is CallEnding.HUNG or time.monotonic() - began > 8 * _SLOWEST_CALL:
            self._emit(Obstacle.SLOW)
            return None
        began = time.process_time()
        again = self._caller.call(given, _SLOWEST_CALL)
        cost = time.process_time() - began
        if again.ending is CallEnding.HUNG:
            self._emit(Obstacle.SLOW)
        elif again.ending is CallEnding.ACTED:
            self._emit(Obstacle.ACTS)
        elif again.ending is CallEnding.NOT_MADE:
            self._emit(Obstacle.NOT_REPEATABLE)
        elif again.key != first.key or effects.CHANCE in seen:
            self._emit(Obstacle.VARIES)
        else:
            given = replace(given, seconds=cost, reads_clock=effects.CLOCK in seen)
            return given, again.returned, bool(again.reached)
        return None

    def _add(self, drawn: Iterator[Input | None], most: int, share: float) -> None:
        """Keep new inputs, until they would take ``share`` of the time for all calls."""
        count = 0
        for _ in range(most * _TRIES):
            if count == most or self._is_spent(share):
                break
            try:
                given = guarded(lambda: next(drawn, None), 2.0)
            except _STOPPED:  # A class of the project's acted or hung as an argument was built.
                continue
            if given is None or not self._is_new(given):
                continue
            if given.origin is None:  # There is no tested call to vouch for it.
                checked = self._checked(given)
                if checked is None:
                    self._cost += _ALL_CALLS / 10
                    continue
                given = checked[0]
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


def _in_order_of_interest(calls: Sequence[RecordedCall], wanted: Wanted) -> Iterator[RecordedCall]:
    """Calls that ran the change first, shared out between functions and failing and other tests."""
    for ran_change in (True, False):
        groups: dict[tuple[bool, bool, str], dict[str, list[RecordedCall]]] = {}
        for call in calls:
            test, function, _ = call.id
            if call.ran_change == ran_change:
                key = not call.is_from_test, test not in wanted.failing, function
                groups.setdefault(key, {}).setdefault(test, []).append(call)
        yield from _in_turn([_in_turn(groups[key].values()) for key in sorted(groups)])


def _in_turn(streams: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    """One item from each in turn. It goes on after one of them has raised, and drops that one."""
    return _Turns([iter(stream) for stream in streams])


class _Turns(Iterator[_Item]):
    def __init__(self, waiting: list[Iterator[_Item]]) -> None:
        self._waiting = waiting

    def __next__(self) -> _Item:
        while self._waiting:
            stream = self._waiting.pop(0)
            for item in stream:
                self._waiting.append(stream)
                return item
        raise StopIteration
