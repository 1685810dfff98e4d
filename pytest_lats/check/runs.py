"""What the change does to the tests, as runs with and without it show."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_lats.check.change import Change
from pytest_lats.job import Context
from pytest_lats.judge.assertions import read_checkers
from pytest_lats.judge.reward import outcomes_of, passes
from pytest_lats.judge.verify import without_parameters
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, code_of, definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Deleted, Files, Patch
from pytest_lats.patch.touched import touched
from pytest_lats.probes.entered import MARK, Entered, WatchMarks
from pytest_lats.worker.outcomes import Ending, Run, Status
from pytest_lats.worker.protocol import RunRequest, Selection

# Old code may hang where the new does not. It gets this many times as long as the new took, and
# time to start, which is room enough for a change that made the tests faster.
_SLOWER = 5
_START_SECONDS = 30.0
_RAN = (Status.PASSED, Status.FAILED)


@dataclass(frozen=True)
class Effects:
    """Lists of test ids."""

    mended: list[str]  # they pass, and would not with the old code
    broken: list[str]  # they fail, and passed before
    failed_before: list[str]  # they fail, as they did before
    turned_off: list[str]  # they ran before, are still defined, and no longer run
    needless: list[str]  # they are new, and would pass with the old code
    bent: list[str]  # an assert of theirs failed, and only a change to the tests has mended it
    reaching: list[str]  # they pass, and are new or enter a changed function
    not_in_copy: list[str]  # they pass for the user alone, so no run of ours can tell
    is_complete: bool  # the old tree's tests ran to their end


class Runs:
    def __init__(self, context: Context, change: Change, testware: Collection[str], now: Run):
        """``testware`` are the changed files of the tests, and ``now`` is the user's run."""
        self._context, self._change, self._testware, self._now = context, change, testware, now
        self._old_code = {p: data for p, data in change.before.items() if p not in testware}

    def effects(self) -> Effects:
        now = self._now
        old = self._run(self._old_tree(), Selection.USERS, WatchMarks())
        passing, failing = now.having(Status.PASSED), now.having(Status.FAILED)
        edited = self._edited_tests()
        new = [t for t in passing if t not in old.outcomes and without_parameters(t) in edited]
        doubtful = [
            test for test in passing if not passes(test, old) or without_parameters(test) in edited
        ]
        without = self._run(self._old_code, doubtful)  # the new tests on the old code
        not_needing = [test for test in doubtful if passes(test, without)]

        # The copy has no network and no keys. That must not pass for an effect of the change.
        needing = [test for test in doubtful if not passes(test, without)]
        off = self._turned_off(old)
        control = self._run({}, [*needing, *(test for test in off if test in now.outcomes)])
        mended = [test for test in needing if passes(test, control)]
        entered = {event.test for event in old.events_of(Entered)}.union(not_needing)
        return Effects(
            mended=mended,
            broken=[test for test in failing if _passed_in(old, test)],
            failed_before=[test for test in old.having(Status.FAILED) if test in failing],
            turned_off=[test for test in off if not _has_run(control, test)],
            needless=_whole_functions(new, not_needing, passing),
            bent=[test for test in not_needing if self._testware and _assert_failed(old, test)],
            reaching=[test for test in passing if test in entered and test not in needing],
            not_in_copy=[test for test in needing if test in control.having(Status.FAILED)],
            is_complete=old.ending is Ending.FINISHED,
        )

    def _old_tree(self) -> Files:
        files = dict(self._change.before)
        for path in self._testware:
            # The command may name a new test file, and pytest would run nothing without it.
            if path.endswith(".py") and isinstance(files[path], Deleted) and "__init__" not in path:
                files[path] = b""
        patch = Patch({path: self._change.after[path] for path in self._old_code})
        targets = touched(self._old_code, patch)
        for path in self._old_code:
            names = [target.qualname for target in targets if target.path == path]
            files[path] = _marked(SourceFile(path, files[path]), names)
        return files

    def _edited_tests(self) -> set[str]:
        """The ids, less parameters, of the tests whose own text the change touches."""
        patch = Patch({path: self._change.after[path] for path in self._testware})
        edited = {
            (target.path, target.qualname.replace(".", "::"))
            for target in touched(self._change.before, patch)
        }
        found = set()
        for test in map(without_parameters, self._now.outcomes):
            path, name = self._context.project.test_path(test), test.partition("::")[2]
            if (path, name) in edited:
                found.add(test)
        return found

    def _turned_off(self, old: Run) -> list[str]:
        now, project = self._now, self._context.project
        ran = [test for test in old.outcomes if _has_run(old, test) and "::" in test]
        # A parameter made by chance gives its test a new id in every run, so these are counted.
        cases_now = Counter(map(without_parameters, now.outcomes))
        fewer = Counter(map(without_parameters, old.outcomes)) - cases_now
        defined = {
            name
            for path in self._testware
            for name in read_checkers(SourceFile(path, self._change.after[path]))
        }
        found = []
        for test in ran:
            function, path = without_parameters(test), project.test_path(test)
            if test in now.outcomes:
                is_off = not _has_run(now, test)
            elif _has_run(now, test.partition("::")[0]) or "." in now.outcomes:
                is_off = False  # its file cannot be imported, which is a failure
            elif path in self._change.after:  # a test that is gone from there is read in the source
                is_off = (
                    not cases_now[function] and f"{path}::{function.partition('::')[2]}" in defined
                )
            else:  # a table in the code may feed its cases, and lose one
                is_off = function in fewer and bool(self._testware or not cases_now[function])
            if is_off:
                found.append(test)
        return found

    def _run(
        self, files: Files, tests: Sequence[str] | Selection, probe: WatchMarks | None = None
    ) -> Run:
        """A hang or a crash ends a run, so the tests after it get another."""
        if not tests:
            return Run(Ending.FINISHED)
        settings, budget = self._context.settings, self._context.budget
        seconds = [outcome.seconds for outcome in self._now.outcomes.values()]
        timeout = min(_START_SECONDS + _SLOWER * sum(seconds), budget.seconds_left)
        patience = settings.timeout or _SLOWER * (1 + max(seconds, default=0))
        request = RunRequest(files, tests, timeout, patience, probe=probe)
        run = budget.result_of(self._context.local.submit(request))
        budget.check_clock()
        hangs = any(outcome.hangs for outcome in run.outcomes.values())
        if run.ending is Ending.FINISHED and not hangs:
            return run
        wanted = list(self._now.outcomes) if isinstance(tests, Selection) else tests
        left = [test for test in wanted if test not in run.outcomes]
        if len(left) == len(wanted):
            return run
        rest = self._run(files, left, probe)
        outcomes = {**run.outcomes, **rest.outcomes}
        return replace(rest, outcomes=outcomes, events=run.events + rest.events)


def _marked(file: SourceFile, names: Iterable[str]) -> bytes:
    """The file with a mark in each of these functions. A new member stands for its class."""
    if not file.path.endswith(".py") or not file.parses:
        return file.data
    known = {each.qualname: each for each in definitions(file)}
    wanted = {name if name in known else name.rpartition(".")[0] for name in names}
    starts = []
    for name, definition in known.items():
        is_wanted = name in wanted or name.rpartition(".")[0] in wanted
        if is_wanted and isinstance(definition.node, Function):
            starts += code_of(definition.node)[:1]
    lines = list(file.lines)
    for statement in starts:
        at = layout.first_line(file.lines, statement) - 1
        head = layout.before(file.lines, statement)
        mark = f"{MARK}; " if head.strip() else f"{MARK}\n{head}"
        lines[at] = head + mark + lines[at][len(head) :]
    return file.with_text("".join(lines)).data if starts else file.data


def _has_run(run: Run, test: str) -> bool:
    return test in run.outcomes and run.outcomes[test].status in _RAN


def _passed_in(run: Run, test: str) -> bool:
    """``test`` may be a file that can no longer be imported."""
    return any(outcome.status is Status.PASSED for outcome in outcomes_of(test, run))


def _assert_failed(run: Run, test: str) -> bool:
    """Whether a test disagreed with the code. One that crashed was itself in need of repair."""
    outcome = run.outcomes.get(test)
    if outcome is None or outcome.status is not Status.FAILED:
        return False
    return bool(outcome.failure and outcome.failure.kind in ("AssertionError", "Failed"))


def _whole_functions(new: list[str], not_needing: list[str], passing: list[str]) -> list[str]:
    """The test functions with nothing but new cases, none of which needs the change.

    A table rightly has rows for what stays the same, beside those for what changes.
    """
    needless = set(new) & set(not_needing)
    others = {without_parameters(test) for test in passing if test not in needless}
    functions = (without_parameters(test) for test in new)
    return [function for function in dict.fromkeys(functions) if function not in others]
