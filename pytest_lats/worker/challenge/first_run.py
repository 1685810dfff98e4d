"""The first run's work: choose among the tests' calls, make new ones up, and answer them all."""

import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import TypeVar

from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.challenge import inputs
from pytest_lats.worker.challenge.calling import Caller, guarded
from pytest_lats.worker.challenge.messages import (
    Callee,
    CallEnding,
    CallResult,
    Input,
    InputKind,
    Obstacle,
    Wanted,
)
from pytest_lats.worker.challenge.recording import RecordedCall
from pytest_lats.worker.challenge.untested import untested_calls
from pytest_lats.worker.protocol import Emit
from pytest_lats.worker.values import effects
from pytest_lats.worker.values.calls import Examples

_Item = TypeVar("_Item")

MOST_HANGS = 3  # after which a program is called no more
_MOST_TESTED = 48
_MOST_DRAWN = 80
_MOST_EDGES = 40
_MOST_UNTESTED = 60
_TRIES = 4  # draws for each input that is wanted, since many repeat an earlier one
_TESTED_SECONDS = 0.5  # a call that takes longer would leave no time for others
_CALLS_SECONDS = 2.0  # of processor time for all the calls, which each program will need again
_STOPPED = (Exception, SystemExit, Timeout, effects.Refused)
_ACTS = "it writes files, starts processes or opens connections"


def seconds_for_a_call(slowest: float) -> float:
    return max(0.1, 20 * slowest)


class FirstRun:
    def __init__(self, wanted: Wanted, caller: Caller, emit: Emit, deadline: float) -> None:
        self._wanted, self._caller, self._emit, self._deadline = wanted, caller, emit, deadline
        self._chance = Random(0)
        self._known: set[object] = set()
        self._count = self._hangs = 0
        self._slowest = self._spent = 0.0

    def run(self, recorded: Sequence[RecordedCall]) -> None:
        kept = self._repeat(_in_order_of_interest(recorded, self._wanted))
        calls = [call for call, result in kept if result.returned]
        # Those that ran the change have the best chance of doing so again.
        favoured = [call for call, result in kept if result.returned and result.reached]
        by_callee: dict[Callee, list[inputs.TestedCall]] = {}
        for call in calls:
            by_callee.setdefault(call.input.callee, []).append(call)
        examples = {key: Examples([c.plain for c in own]) for key, own in by_callee.items()}

        drawn = [
            inputs.variations(call, examples[call.input.callee], self._chance)
            for call in (*favoured, *calls, *favoured)
            if call.plain
        ]
        self._try(_in_turn(drawn), _MOST_DRAWN, share=0.7)
        if self._wanted.is_repair:
            constants = self._wanted.constants
            firsts = [call for own in by_callee.values() for call in own[:2]]
            edges = [inputs.edge_cases(call, constants, self._chance) for call in firsts]
            self._try(_in_turn(edges), _MOST_EDGES, share=0.9)
        untested = untested_calls(self._wanted, recorded, calls, self._chance)
        self._try(_in_turn(untested), _MOST_UNTESTED, share=1.0)

    def _repeat(
        self, recorded: Iterable[RecordedCall]
    ) -> list[tuple[inputs.TestedCall, CallResult]]:
        """Make the tests' calls again, and keep those that give the same result each time."""
        kept: list[tuple[inputs.TestedCall, CallResult]] = []
        half_way = (time.monotonic() + self._deadline) / 2
        for each in recorded:
            if len(kept) == _MOST_TESTED or self._is_spent(0.35) or time.monotonic() > half_way:
                break
            try:
                call = guarded(functools.partial(inputs.tested_call, each))
            except _STOPPED:
                self._emit(Obstacle("the arguments that the tests pass cannot be copied"))
                continue
            # Inside the project, another patch may have other objects at that point.
            can_be_repeated = each.is_from_test or all(a.is_source for a in call.input.arguments)
            if not can_be_repeated or not self._is_new(call.input):
                continue
            began = time.monotonic()
            result = self._caller.call(self._count, call.input, _TESTED_SECONDS)
            if result.ending is CallEnding.HUNG or time.monotonic() - began > 4 * _TESTED_SECONDS:
                self._emit(Obstacle("the tests' calls take too long to repeat"))
                continue
            again, seen = self._caller.call_and_watch(self._count, call.input, 4 * _TESTED_SECONDS)
            if result.ending is CallEnding.ACTED:
                self._emit(Obstacle(_ACTS))
            elif result.ending is CallEnding.NOT_MADE:
                self._emit(Obstacle("the tests' calls cannot be made again outside the tests"))
            elif again.key != result.key or effects.CHANCE in seen:
                self._emit(Obstacle("it gives different results for the same arguments"))
            else:
                call = replace(call, input=replace(call.input, is_unsteady=effects.CLOCK in seen))
                self._emit(call.input)
                self._note(result)
                self._slowest = max(self._slowest, result.seconds)
                kept.append((call, result))
        return kept

    def _try(self, drawn: Iterator[Input | None], most: int, share: float) -> None:
        """Answer new inputs, until ``share`` of the time for all calls is spent."""
        last = self._count + most
        for _ in range(most * _TRIES):
            if self._count == last or self._is_spent(share) or self._hangs >= MOST_HANGS:
                break
            try:
                given = guarded(lambda: next(drawn, None))
            except _STOPPED:  # A class of the project's acted or hung as an argument was built.
                continue
            if given is None or not self._is_new(given):
                continue
            if given.kind is InputKind.UNTESTED:
                _, seen = self._caller.call_and_watch(self._count, given, _TESTED_SECONDS)
                given = replace(given, is_unsteady=bool(seen & {effects.CLOCK, effects.CHANCE}))
            self._emit(given)  # first, since the call may end this process
            result = self._caller.call(self._count, given, seconds_for_a_call(self._slowest))
            self._note(result)
            if result.ending is CallEnding.ACTED:
                self._emit(Obstacle(_ACTS))

    def _note(self, result: CallResult) -> None:
        self._emit(result)
        self._count += 1
        self._spent += result.seconds
        self._hangs += result.ending is CallEnding.HUNG

    def _is_new(self, given: Input) -> bool:
        has_objects = not all(argument.is_source for argument in given.arguments)
        key = given.callee, given.arguments, given.origin if has_objects else None
        is_new = key not in self._known
        self._known.add(key)
        return is_new

    def _is_spent(self, share: float) -> bool:
        return self._spent > share * _CALLS_SECONDS or time.monotonic() > self._deadline


def _in_order_of_interest(
    recorded: Sequence[RecordedCall], wanted: Wanted
) -> Iterator[RecordedCall]:
    """Calls that ran the change first, shared out between functions and failing and other tests."""
    for ran_change in (True, False):
        groups: dict[tuple[bool, str], dict[str, list[RecordedCall]]] = {}
        for call in recorded:
            test, function, _ = call.id
            if call.ran_change == ran_change:
                group = groups.setdefault((test not in wanted.failing, function), {})
                group.setdefault(test, []).append(call)
        # A call from a test goes before the same call from inside the project.
        order = sorted(groups, key=lambda key: (key[1].endswith(":inner"), key[0]))
        yield from _in_turn([_in_turn(list(groups[key].values())) for key in order])


def _in_turn(streams: Sequence[Iterable[_Item]]) -> Iterator[_Item]:
    """One item from each in turn. Unlike a generator, it goes on after one of them has raised."""
    ended = object()
    rounds = itertools.zip_longest(*streams, fillvalue=ended)
    return filter(lambda item: item is not ended, itertools.chain.from_iterable(rounds))  # type: ignore[arg-type]
