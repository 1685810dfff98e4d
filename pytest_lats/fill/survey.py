"""The survey: the failing tests, and enough passing ones to rank by, run with coverage."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from pytest_lats.errors import LatsError
from pytest_lats.fill.first_run import FirstRun, compared, fails_differently
from pytest_lats.job import Context
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import find_access
from pytest_lats.tasks.changes import recent_lines
from pytest_lats.tasks.outdated import with_outdated_tests
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.sampling import sample_passing
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status
from pytest_lats.worker.protocol import RunRequest, Selection

_PASSING_SECONDS = 3.0  # that the traced passing tests took in the user's run
_START_SECONDS = 2.0


def planner_for(
    survey: Run, context: Context, first: FirstRun, files: Files, named: Sequence[Target]
) -> Planner:
    """``survey`` is a run of the project with ``files``."""
    project = context.project
    places = [outcome.place for outcome in survey.outcomes.values() if outcome.place]
    tests = {*first.test_files, *(place.path for place in places if place.function)}
    access = find_access(project, tests, named)
    if context.settings.update_tests and context.asks_large_model:
        access = with_outdated_tests(access, first.failed, context.settings.hint)
    sources = Sources(project.sources, access).with_files(files)
    recent = recent_lines(project.root) if survey.having(Status.FAILED) else {}
    return Planner(project, access, sources, survey, recent, context.budget.check_clock)


def survey_failures(
    context: Context, first: FirstRun, files: Files, failing: Collection[str]
) -> Run:
    outcomes = first.run.outcomes
    tests = tests_to_trace(first.run, failing)
    is_everything = {*tests} >= {*first.failed, *first.run.having(Status.PASSED)}
    if "." in failing or (is_everything and not first.last_failed):
        return survey_selection(context, files)
    if first.last_failed:
        # No passing test has been timed, so those in the same files get a moment to finish.
        own = sum(outcomes[test].seconds for test in failing if test in outcomes)
        beside = list(dict.fromkeys(test.partition("::")[0] for test in sorted(failing)))
        run = _trace(context, files, beside, _START_SECONDS + _PASSING_SECONDS + 2 * own)
        if run.ending == Ending.FINISHED:
            return run
    return _finished(_trace(context, files, tests, context.budget.seconds_left))


def tests_to_trace(users: Run, failing: Collection[str]) -> list[str]:
    """The failing tests and a sample of the passing ones, in the order of the user's run."""
    seconds = {test: users.outcomes[test].seconds for test in users.having(Status.PASSED)}
    chosen = {*failing, *sample_passing(failing, seconds, _PASSING_SECONDS)}
    return [*(test for test in users.outcomes if test in chosen), *(chosen - users.outcomes.keys())]


def survey_selection(context: Context, files: Files) -> Run:
    return _finished(_trace(context, files, Selection.USERS, context.budget.seconds_left))


def with_second_chance(context: Context, first: FirstRun, survey: Run) -> Run:
    """Run what failed only in the copy once more: a test that lost a race can still guard code."""
    doubtful = first.fails_only_in_copy(survey)
    if not doubtful or sum(each.seconds for each in doubtful) > _PASSING_SECONDS:
        return survey
    again = _trace(context, {}, [each.id for each in doubtful], context.budget.seconds_left)
    passed = {test: again.outcomes[test] for test in again.having(Status.PASSED)}
    return replace(survey, outcomes={**survey.outcomes, **passed})


def unrepeated(context: Context, first: FirstRun, survey: Run) -> dict[str, list[str]]:
    """The user's failures that the copy does not repeat, by the reason to give."""
    found = defaultdict(list)
    unlike = []
    for test in first.failed:
        outcome = survey.outcomes.get(test)
        if reason := first.difference(test, outcome):
            found[reason].append(test)
        elif outcome and first.compares_other_values(outcome):
            unlike.append(outcome)
    if unlike:
        # Values that are drawn by chance differ in every run, and are no sign of a difference.
        again = _trace(context, {}, [each.id for each in unlike], context.budget.seconds_left)
        for outcome in unlike:
            if outcome.failure and _values(again.outcomes.get(outcome.id)) == _values(outcome):
                found[fails_differently(outcome.failure)].append(outcome.id)
    return found


def _values(outcome: Outcome | None) -> list[str]:
    return compared(outcome.failure.message) if outcome and outcome.failure else []


def _trace(context: Context, files: Files, tests: Sequence[str] | Selection, timeout: float) -> Run:
    settings, budget = context.settings, context.budget
    budget.check_clock()
    patience = settings.timeout or settings.max_time / 4
    request = RunRequest(files, tests, min(timeout, budget.seconds_left), patience, coverage=True)
    run = context.local.submit(request).result()
    budget.check_clock()
    return run


def _finished(run: Run) -> Run:
    if run.ending == Ending.MEMORY:
        advice = "raise --lats-max-memory, or deselect that test"
    elif run.ending != Ending.FINISHED:
        advice = "deselect that test, or check the set-up with `pytest-lats doctor`"
    elif run.outcomes or run.exit_status in (0, 5):
        return run
    else:
        advice = "check the set-up with `pytest-lats doctor`"
    last = [*run.outcomes][-1:] or run.output.strip().split("\n")[-1:]
    raise LatsError(
        f"The tests did not finish in a copy of the project ({run.ending}, at {last[0]}); {advice}."
    )
