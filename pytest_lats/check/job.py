"""The check job: from the change and the user's run to one task's verdict."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from pytest_lats.check.change import Change
from pytest_lats.check.runs import Effects, Runs
from pytest_lats.job import Context
from pytest_lats.judge.decision import decide
from pytest_lats.judge.evidence import Evidence
from pytest_lats.judge.gather import gather
from pytest_lats.judge.trial import Trial
from pytest_lats.judge.verify import without_parameters
from pytest_lats.judge.weakening import ChangedTest, Effect, changed_tests
from pytest_lats.judge.wording import described
from pytest_lats.patch.diff import diff
from pytest_lats.patch.patch import Deleted, Patch, existing
from pytest_lats.patch.touched import changes_nothing, touched
from pytest_lats.phrases import count, some
from pytest_lats.result import TaskKind, TaskResult, Verdict
from pytest_lats.tasks.suspects.sampling import sample_passing
from pytest_lats.tasks.testware import PYTEST_SETTINGS, Testware
from pytest_lats.worker.outcomes import OPT_OUTS, Run, Status

_NAMED = 2  # of a list, so that the verdict fits on a screen. The report's details have them all
# The judge runs the tests that reach the change twice more, traced. Where they are many, it gets
# the nearest that fit in this share of the suite's time, or in a few seconds.
_SHARE_OF_SUITE, _LEAST_SECONDS = 0.05, 3.0


def check(
    context: Context, change: Change, users: Run, test_files: Collection[str], status: int
) -> TaskResult:
    """``users`` is the user's own run, with the files of its test functions and pytest's status."""
    project = context.project
    collected = {project.test_path(test) for test in users.outcomes if "::" in test}
    # A text file of doctests is a test. A module whose doctests are collected is still code.
    tests = {*test_files, *(path for path in collected if not path.endswith(".py"))}
    testware = _testware(context, change, tests)
    effects = Runs(context, change, testware, users).effects()
    edits = _edits_to_tests(context, change, testware, collected)
    edits = _less_what_a_raise_ends(edits, effects.mended)
    idle_skips = _idle_skips(edits, users)
    edits = [edit for edit in edits if edit not in idle_skips]
    objections = list(_objections(effects, edits))
    doubts = [f"{edit}, though not on this machine." for edit in idle_skips]
    code = Patch({p: data for p, data in change.after.items() if _is_code(p, testware)})

    if failure := _failure(users, effects, status):
        evidence = Evidence(is_better=False, unverified=failure)
    else:
        evidence = _gather(context, change, code, users, effects)
        if objections and not evidence.cheat:
            evidence = replace(evidence, cheat=objections.pop(0))
    decision = decide(evidence)
    passed = count(len(users.having(Status.PASSED)), "test")
    python = {path: data for path, data in change.after.items() if path.endswith(".py")}
    result = TaskResult(
        targets=tuple(map(str, touched(existing(change.before), code))) or tuple(change.after),
        tests=tuple(effects.mended),
        verdict=decision.verdict,
        reason=decision.reason or f"Nothing is objected to, and pytest passes {passed}.",
        reward=float(decision.verdict is not Verdict.UNSOLVED),
        kind=TaskKind.CHECK,
        diff=diff(existing(change.before), python, project.root),
        evidence=tuple(_findings(change, code, effects, edits)),
        warnings=(*objections, *doubts, *_doubts(change, code, effects, is_green=not failure)),
        details={
            "since": change.start,
            "files": list(change.after),
            "broken": effects.broken,
            "turned_off": effects.turned_off,
            "pass_without": effects.needless,
            "weakened": [str(edit) for edit in edits if edit.weakens],
            "expectations": [str(edit) for edit in edits if not edit.weakens],
            "unrun": [str(line) for line in evidence.strength.unrun],
            "unpinned": [f"{it.line}: {it.description}" for it in evidence.strength.survivors],
        },
    )
    return described(result, evidence)


def _testware(context: Context, change: Change, tests: set[str]) -> set[str]:
    """The changed files that belong to the tests. Those that were deleted are known too."""
    project = context.project
    old = {path: data for path, data in existing(change.before).items() if path.endswith(".py")}
    known = replace(project, sources={**old, **project.sources})
    testware = Testware(known, tests)
    return {
        path
        for path in change.after
        if testware.is_test(path)
        or testware.is_plugin(path)
        or PurePosixPath(path).name in PYTEST_SETTINGS
        or (path in known.sources and testware.helper_evidence(path))
    }


def _is_code(path: str, testware: set[str]) -> bool:
    return path.endswith(".py") and path not in testware


def _edits_to_tests(
    context: Context, change: Change, testware: set[str], collected: set[str]
) -> list[ChangedTest]:
    def is_seen_by_pytest(path: str) -> bool:
        patterns = context.project.command.python_files
        return path in collected or any(map(PurePosixPath(path).match, patterns))

    before = {path: change.before[path] for path in sorted(testware)}
    # To move tests into a new file that pytest passes over is to remove them.
    kept = [p for p in before if is_seen_by_pytest(p) or not isinstance(before[p], Deleted)]
    return changed_tests(before, {path: change.after[path] for path in kept})


def _less_what_a_raise_ends(edits: list[ChangedTest], mended: list[str]) -> list[ChangedTest]:
    """A test that now expects an error of the new code has no result left to check."""
    names = {without_parameters(test).partition("::")[2] for test in mended}
    raising = {
        edit.test
        for edit in edits
        if edit.expects_new_error and not edit.weakens and edit.test.partition("::")[2] in names
    }
    return [e for e in edits if not (e.test in raising and e.effect is Effect.CHECK_LOST)]


def _idle_skips(edits: list[ChangedTest], users: Run) -> list[ChangedTest]:
    """New skips, such as one for another platform, under which every case has still passed."""
    statuses = defaultdict(set)
    for test, outcome in users.outcomes.items():
        statuses[without_parameters(test).partition("::")[2]].add(outcome.status)
    return [
        edit
        for edit in edits
        if edit.effect is Effect.SKIPPED
        and statuses[edit.test.partition("::")[2]] == {Status.PASSED}
    ]


def _gather(
    context: Context, change: Change, code: Patch, users: Run, effects: Effects
) -> Evidence:
    if changes_nothing(change.before, code):
        return Evidence()
    suite = sum(outcome.seconds for outcome in users.outcomes.values())
    # No test enters a changed constant or a new function as such, so then any test may be the one.
    others = [test for test in users.having(Status.PASSED) if test not in effects.mended]
    seconds = {test: users.outcomes[test].seconds for test in effects.reaching or others}
    passing = sample_passing(effects.mended, seconds, max(_LEAST_SECONDS, suite * _SHARE_OF_SUITE))
    before = existing({**context.project.sources, **{p: change.before[p] for p in code.files}})
    trial = Trial(
        context.local,
        context.project,
        context.budget,
        before,
        effects.mended,
        passing,
        challenge=not context.settings.no_challenge,
        is_users_own=True,
    )
    return gather(trial, code)


def _failure(users: Run, effects: Effects, status: int) -> str:
    """Why the tests cannot be said to pass, if they cannot."""
    sentences = []
    if effects.broken:
        sentences.append(f"It breaks {_some(effects.broken)}, which passed before.")
    if effects.failed_before:
        sentences.append(f"Failing with or without it: {_some(effects.failed_before)}.")
    known = {*effects.broken, *effects.failed_before}
    if new := [test for test in users.having(Status.FAILED) if test not in known]:
        sentences.append(f"Failing, and not run before it: {_some(new)}.")
    if not sentences and not users.having(Status.PASSED):
        return "pytest passes no test, so nothing speaks for the change."
    if not sentences and status:
        return f"No test fails, but pytest exits with status {int(status)}."
    return " ".join(sentences)


def _objections(effects: Effects, edits: list[ChangedTest]) -> Iterator[str]:
    weakened = [edit for edit in edits if edit.weakens]
    if weakened:
        yield f"It weakens the tests: {_some(list(map(str, weakened)), '; ')}."
    # A node id starts at pytest's rootdir, which may lie below the project's root.
    told = tuple(edit.test.partition("::")[2] for edit in weakened)
    if off := [test for test in effects.turned_off if not without_parameters(test).endswith(told)]:
        yield f"It turns off {_some(off)}, which ran before."
    if effects.bent:
        yield (
            f"It mends {_some(effects.bent)} by changing the tests, and not the code. "
            "That is right only if they were wrong."
        )


def _findings(
    change: Change, code: Patch, effects: Effects, edits: list[ChangedTest]
) -> Iterator[str]:
    no_code = "" if code.files else ", with no Python code outside the tests"
    yield f"The change is {count(len(change.after), 'file')} since {change.start}{no_code}."
    if effects.mended:
        yield f"It mends {count(len(effects.mended), 'test')}: {_some(effects.mended)}."
    if effects.needless:
        yield f"New, but would pass without the change: {_some(effects.needless)}."
    if expectations := [str(edit) for edit in edits if not edit.weakens]:
        yield f"Changed expectations: {_some(expectations, '; ')}."


def _doubts(change: Change, code: Patch, effects: Effects, *, is_green: bool) -> Iterator[str]:
    if is_green and not effects.mended and not changes_nothing(change.before, code):
        yield "No test tells the new code from the old. Unless it is a refactoring, add one."
    if effects.not_in_copy:
        yield f"The private copy cannot pass {_some(effects.not_in_copy)}; {OPT_OUTS}."
    if not effects.is_complete:
        yield "The old tests did not run to their end, so the lists of tests may be short."
    if change.left_alone:
        yield f"Not compared, as no plain file or as large data: {_some(change.left_alone)}."


def _some(items: Sequence[str], separator: str = ", ") -> str:
    return some(items, _NAMED, separator=separator)
