"""Run the challenge: each program gets a run of the same tests, and answers the same inputs.

The patch's run goes first. It records the tests' calls and makes new ones like them.

These runs are a stranger's, with decoys in place of the user's secrets, so no input holds one.
A result is shown only as far as the user's own run gives the same: see ``Challenge.shown``.
"""

import ast
import re
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from pytest_lats.executors.executor import RunnerError
from pytest_lats.judge.challenge.places import changed_code
from pytest_lats.judge.challenge.rows import Row
from pytest_lats.judge.reward import passes
from pytest_lats.judge.trial import Trial
from pytest_lats.patch.definitions import Function
from pytest_lats.patch.files import changes
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import touched, touched_existing
from pytest_lats.probes.challenge.messages import (
    CallEnding,
    CallResult,
    ChangedPlace,
    Input,
    InputKind,
    Obstacle,
    Wanted,
)
from pytest_lats.probes.challenge.probe import ChallengeProbe
from pytest_lats.probes.challenge.recording import is_test_file
from pytest_lats.redact import HIDDEN
from pytest_lats.worker.outcomes import Ending, Run, Status
from pytest_lats.worker.protocol import RunRequest, Selection

# More tests seldom make other calls, and each is run once for every program.
_MOST_FAILING, _MOST_TESTS = 12, 40
_MOST_MODULES = 6  # that use a changed constant, each of which has to be imported
_MOST_SECONDS = 30.0  # for one run. The probe's own limits on processor time mostly end it in two
_LEAST_SECONDS = 0.3  # in which pytest can start
_NEW, _OLD, _FIRST_RIVAL = range(3)  # the programs' numbers


class Challenge:
    """After ``run``, ``rows`` holds the results, or ``obstacle`` says why there are none."""

    def __init__(self, trial: Trial, patch: Patch, rivals: Sequence[Patch] = ()) -> None:
        self.trial, self.patch, self.rivals = trial, patch, rivals
        self._programs = [patch, Patch(), *rivals]
        self.changed = changed_code(trial.before, patch)
        self.rows: list[Row] = []
        self.obstacle = ""  # the end of a sentence
        self.stub_hints: dict[str, str] = {}
        targets = touched(trial.before, patch)
        stubs = {target: stub for target in targets if (stub := trial.stub(target))}
        for target, stub in stubs.items():
            if isinstance(stub.node, Function) and stub.node.returns:
                self.stub_hints[target.qualname] = ast.unparse(stub.node.returns)
        self.has_old_code = not stubs or bool({*touched_existing(trial.before, patch)} - {*stubs})
        self._tests = _evenly(trial.failing, _MOST_FAILING)
        self._tests += _evenly(trial.passing, _MOST_TESTS - len(self._tests))
        self._inputs: tuple[Input, ...] = ()
        self._seconds_for_a_test = _MOST_SECONDS / 4
        self._as_user: dict[int, list[CallResult]] = {}

    def run(self) -> "Challenge":
        if self.trial.seconds < _LEAST_SECONDS:
            self.obstacle = "no time was left to try generated inputs; raise --lats-max-time"
            return self
        try:
            self._run()
        except RunnerError as error:
            self.obstacle = f"the tests could not be run again: {error}".rstrip(".")
        return self

    def shown(self, result: CallResult) -> CallResult:
        """The result, less each word that is another in the user's run, and so is private."""
        if not result.returned:
            return result
        if result.program not in self._as_user:
            run = self._result(self._submit(result.program, self._inputs, stranger=False))
            self._as_user[result.program] = self._column(result.program, run)
        users = self._as_user[result.program][result.index]
        if users.key == result.key:
            return result
        shown, effects = _shared(result.shown, users.shown), _shared(result.effects, users.effects)
        return replace(result, shown=shown, effects=effects, source=None)

    def passes(self, program: int, test: str) -> bool:
        file_id = self.trial.id_for("test_lats_suggested.py")
        run = self.trial.run_written(self._programs[program], file_id, test.encode())
        return passes(file_id, run)

    def _run(self) -> None:
        first = self._result(self._submit(_NEW, self._wanted()))
        self._inputs = tuple(first.events_of(Input))
        new = self._column(_NEW, first)
        answered = (given for given, result in zip(self._inputs, new, strict=True) if result.key)
        if all(given.kind is InputKind.TESTED for given in answered):
            self.obstacle = _why_no_inputs(first, has_tests=bool(self._tests))
        if not self._inputs:
            return
        # The first run skips tests once it has enough calls, and the others must see the same.
        skipped = set(first.having(Status.SKIPPED))
        self._tests = [test for test in self._tests if test not in skipped] or self._tests
        slowest = max((outcome.seconds for outcome in first.outcomes.values()), default=0)
        self._seconds_for_a_test = 0.3 + 3 * slowest  # The old code may hang in a test.
        numbers = range(_OLD if self.has_old_code else _FIRST_RIVAL, len(self._programs))
        deadline = time.monotonic() + self.trial.seconds
        futures = {number: self._submit(number, self._inputs) for number in numbers}
        runs = {}
        try:
            for number, future in futures.items():
                if time.monotonic() < deadline:
                    runs[number] = self._result(future)
        finally:
            for future in futures.values():
                future.cancel()
        others = [
            self._column(number, runs.get(number, Run(Ending.TIMEOUT)))
            for number in range(_OLD, len(self._programs))
        ]
        for given, ours, old, *rivals in zip(self._inputs, new, *others, strict=True):
            self.rows.append(Row(given, ours, old, tuple(rivals)))

    def _wanted(self) -> Wanted:
        """Inputs are aimed at what the rivals change too, since that is where they may differ."""
        trial = self.trial
        rivals = [changed_code(trial.before, rival) for rival in self.rivals]
        every = [self.changed, *rivals]
        places = tuple(dict.fromkeys(place for each in every for place in each.places))
        constants = tuple(dict.fromkeys(value for each in every for value in each.constants))
        modules = _modules(trial, places)
        return Wanted(places, modules, tuple(trial.failing), constants, self.has_old_code)

    def _submit(
        self, program: int, work: Wanted | tuple[Input, ...], *, stranger: bool = True
    ) -> Future[Run]:
        seconds = min(_MOST_SECONDS, self.trial.seconds)
        places = self.changed.places if program == _NEW else ()
        probe = ChallengeProbe(
            work,
            places,
            0.8 * seconds,  # which leaves it time to send what it has
            self._seconds_for_a_test,
            bool(self._tests),
            self.stub_hints,
            self.changed.lost_decorator,
        )
        files, tests = self.trial.files(self._programs[program]), self._tests
        request = RunRequest(
            files, tests or Selection.NO_SESSION, seconds, probe=probe, stranger=stranger
        )
        return self.trial.executor.submit(request)

    def _result(self, future: Future[Run]) -> Run:
        return self.trial.budget.result_of(future)

    def _column(self, program: int, run: Run) -> list[CallResult]:
        column = [CallResult(CallEnding.NOT_MADE)] * len(self._inputs)
        for result in run.events_of(CallResult):
            column[result.index] = replace(result, program=program)
        return column


def _shared(text: str, other: str) -> str:
    words = re.split(r"(\W)", text)
    for start, end, _, _ in reversed(changes(words, re.split(r"(\W)", other))):
        words[start:end] = [HIDDEN]
    return "".join(words)


def _why_no_inputs(first: Run, *, has_tests: bool) -> str:
    inputs, obstacles = first.events_of(Input), first.events_of(Obstacle)
    if any(result.ending is CallEnding.ACTED for result in first.events_of(CallResult)):
        obstacles.append(Obstacle.ACTS)
    if first.ending is Ending.TIMEOUT:
        return "the tests take too long to run again with generated inputs"
    if first.ending is not Ending.FINISHED:
        return f"the run with generated inputs ended early ({first.ending.value})"
    if obstacles:
        return obstacles[0].value
    if any(given.kind is not InputKind.TESTED for given in inputs):
        return "the function could not be called on any new input"
    if inputs:
        return "the tests' calls have no argument that can be varied"
    if first.having(Status.FAILED):
        return "the tests cannot be set up without your private settings, which it may not see"
    if has_tests:
        return "the tests make no call to the project's functions in their own process"
    return "there is no type hint and no tested call to make inputs from"


def _modules(trial: Trial, places: Sequence[ChangedPlace]) -> dict[str, str]:
    """The changed modules, and a few that use a changed constant of theirs, by path."""
    module_of = trial.project.module
    modules = {each.path: module_of(each.path) for each in places if each.path.endswith(".py")}
    wanted = [
        (modules[place.path].rpartition(".")[2].encode(), name.encode())
        for place in places
        for name in place.read_as
    ]
    users = [
        path
        for path, data in trial.before.items()
        if path.endswith(".py")
        and not is_test_file(path)
        and any(module in data and name in data for module, name in wanted)
    ]
    return modules | {path: module_of(path) for path in users[:_MOST_MODULES]}


def _evenly(tests: Sequence[str], most: int) -> list[str]:
    if len(tests) <= most:
        return list(tests)
    return [tests[at * len(tests) // most] for at in range(most)]
