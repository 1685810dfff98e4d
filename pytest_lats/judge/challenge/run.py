"""Try the patches that pass the tests on inputs that the tests do not have.

Each program gets a run of the same tests: every patch, every witness, and in a repair the old code.
The first run records the tests' calls and makes new ones like them. The others answer those.
"""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace

from pytest_lats.executors.executor import Executor, RunnerError
from pytest_lats.executors.project import Project
from pytest_lats.judge.challenge.findings import Finding, evidence, ranking
from pytest_lats.judge.challenge.places import changed_code
from pytest_lats.judge.challenge.rows import InputRow
from pytest_lats.judge.challenge.weighing import (
    weigh,
    without_guesses,
    without_luck,
    without_unseen,
)
from pytest_lats.patch.patch import Files, Patch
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
from pytest_lats.worker.outcomes import Ending, Run, Status
from pytest_lats.worker.protocol import RunRequest, Selection

__all__ = ["Finding", "challenge", "evidence", "ranking"]

_MOST_FAILING = 12
_MOST_TESTS = 40
_MOST_WITNESSES = 8
_MOST_MODULES = 6
_LEAST_SECONDS = 0.3
_NO_TIME = "no time was left to try generated inputs; raise --lats-max-time"
_OUT_OF_TIME = Run(Ending.TIMEOUT)


@dataclass(frozen=True)
class _Version:
    files: Files
    places: tuple[ChangedPlace, ...] = ()


def challenge(
    executor: Executor,
    project: Project,
    *,
    accepted: Files,
    before: Files,
    patches: Sequence[Patch],
    witnesses: Sequence[Patch],
    failing: Sequence[str],
    passing: Sequence[str],
    is_repair: bool,
    strict: Collection[int] = (),
    edits_tried: int = 0,
    seconds: float,
) -> list[Finding]:
    """One finding for each patch, in order, within ``seconds``.

    Every patch passes ``failing`` and ``passing``. ``witnesses`` fail some test, but may vote.
    ``accepted`` lies under each of them. The patches at ``strict`` are small edits, the
    survivors of ``edits_tried``.
    """
    deadline = time.monotonic() + seconds
    if seconds < _LEAST_SECONDS or not patches:
        return [Finding(note=_NO_TIME)] * len(patches)
    changes = [changed_code(before, patch) for patch in patches]
    programs = [
        _Version({**accepted, **patch.files}, changed.places)
        for patch, changed in zip(patches, changes, strict=True)
    ]
    programs += [_Version({**accepted, **each.files}) for each in witnesses[:_MOST_WITNESSES]]
    chosen = _evenly(failing, _MOST_FAILING)
    tests = chosen + _evenly(passing, _MOST_TESTS - len(chosen))
    places = tuple(dict.fromkeys(place for changed in changes for place in changed.places))
    wanted = Wanted(
        places,
        _modules(project, before, places),
        tuple(failing),
        tuple(dict.fromkeys(value for changed in changes for value in changed.constants)),
        is_repair,
    )
    # The old code's path through the changed functions tells which inputs are like the failure.
    old_lines = tuple(dict.fromkeys(line for changed in changes for line in changed.old_lines))
    if is_repair:  # It goes before the other patches and the witnesses, in case time runs out.
        programs.insert(1, _Version(accepted, old_lines))
    try:
        runs = _run_all(executor, programs, tests, wanted, deadline)
    except RunnerError as error:
        return [Finding(note=f"the tests could not be run again: {error}".rstrip("."))] * len(
            patches
        )
    old_run = runs.pop(1) if is_repair else _OUT_OF_TIME

    rows = _rows(runs[: len(patches)], runs[len(patches) :], old_run)
    findings = weigh(rows, changes, failing=set(failing), is_repair=is_repair, strict=strict)
    if is_repair:
        findings = without_luck(findings, rows, changes, strict)
        findings = without_guesses(findings, changes, strict)
        findings = without_unseen(findings, rows, strict, edits_tried)
    return [
        _with_reason(finding, run, runs[0], has_tests=bool(tests))
        for finding, run in zip(findings, runs, strict=False)
    ]


def _run_all(
    executor: Executor,
    programs: Sequence[_Version],
    tests: Sequence[str],
    wanted: Wanted,
    deadline: float,
) -> list[Run]:
    """A run for each program."""

    def request(
        program: _Version, work: Wanted | tuple[Input, ...], seconds: float, for_a_test: float
    ) -> RunRequest:
        probe = ChallengeProbe(work, program.places, 0.8 * seconds, for_a_test, bool(tests))
        return RunRequest(program.files, tests or Selection.NO_SESSION, seconds, probe=probe)

    leader, *others = programs
    seconds = (deadline - time.monotonic()) * (0.6 if others else 1.0)
    [first] = _runs(executor, [request(leader, wanted, seconds, seconds / 4)], deadline)
    inputs = tuple(first.events_of(Input))
    seconds = deadline - time.monotonic()
    if not inputs or seconds < _LEAST_SECONDS:
        return [first] + [_OUT_OF_TIME] * len(others)

    # The first run skips tests once it has enough calls, and the others must see the same.
    skipped = set(first.having(Status.SKIPPED))
    tests = [test for test in tests if test not in skipped] or tests
    # The old code may hang in a test, and so may a witness.
    for_a_test = 0.3 + 3 * max((outcome.seconds for outcome in first.outcomes.values()), default=0)
    requests = [request(program, inputs, seconds, for_a_test) for program in others]
    return [first, *_runs(executor, requests, deadline)]


def _was_cut_short(run: Run) -> bool:
    return run.ending not in (Ending.FINISHED, Ending.TIMEOUT)


def _runs(executor: Executor, requests: Sequence[RunRequest], deadline: float) -> list[Run]:
    futures = [executor.submit(request) for request in requests]
    try:
        wait(futures, timeout=max(deadline - time.monotonic(), 0))
        return [future.result() if future.done() else _OUT_OF_TIME for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _rows(patches: Sequence[Run], witnesses: Sequence[Run], old: Run) -> list[InputRow]:
    inputs = patches[0].events_of(Input)

    def column(run: Run) -> list[CallResult]:
        results = {result.index: result for result in run.events_of(CallResult)}
        return [results.get(at, CallResult(CallEnding.NOT_MADE)) for at in range(len(inputs))]

    ours, theirs, olds = [*map(column, patches)], [*map(column, witnesses)], column(old)
    return [
        InputRow(
            given, tuple(each[at] for each in ours), tuple(each[at] for each in theirs), olds[at]
        )
        for at, given in enumerate(inputs)
    ]


def _with_reason(finding: Finding, run: Run, first: Run, *, has_tests: bool) -> Finding:
    """The finding, with a note on why the patch's run answered few inputs or none."""
    inputs = first.events_of(Input)
    if _was_cut_short(run) and inputs:
        note = f"a new input ended its run ({run.ending.value})"
        return replace(finding, inputs=0, reached_change=False, note=note)
    if finding.inputs:
        return finding
    obstacles = first.events_of(Obstacle)
    if any(result.ending is CallEnding.ACTED for result in run.events_of(CallResult)):
        obstacles.append(Obstacle.ACTS)
    if obstacles and first.ending is Ending.FINISHED:
        note = obstacles[0].value
    elif _was_cut_short(first):
        note = f"the run with generated inputs ended early ({first.ending.value})"
    elif first.ending is Ending.TIMEOUT or (inputs and run.ending is Ending.TIMEOUT):
        note = "the tests take too long to run again with generated inputs"
    elif any(given.kind is not InputKind.TESTED for given in inputs):
        note = "the function could not be called on any new input"
    elif inputs:
        note = "the tests' calls have no argument that can be varied"
    elif has_tests:
        note = "the tests make no call to the project's functions in their own process"
    else:
        note = "there is no type hint and no tested call to make inputs from"
    return replace(finding, note=note)


def _modules(project: Project, files: Files, places: Sequence[ChangedPlace]) -> dict[str, str]:
    """The changed modules, and a few that use a changed constant of theirs, by path."""
    modules = {p.path: project.module(p.path) for p in places if p.path.endswith(".py")}
    wanted = [
        (modules[place.path].rpartition(".")[2].encode(), name.encode())
        for place in places
        for name in place.read_as
    ]
    users = [
        path
        for path, data in files.items()
        if path.endswith(".py")
        and not is_test_file(path)
        and any(module in data and name in data for module, name in wanted)
    ]
    return modules | {path: project.module(path) for path in users[:_MOST_MODULES]}


def _evenly(tests: Sequence[str], most: int) -> list[str]:
    if len(tests) <= most:
        return list(tests)
    return [tests[at * len(tests) // most] for at in range(most)]
