"""The fill job: survey the failures, then take one task after another.

Each task starts from the changes accepted so far and is verified with them, so the patch is
verified as a whole.
"""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.errors import LatsError, Stop, StopReason
from pytest_lats.fill.baseline import Unfit
from pytest_lats.fill.first_run import FLAKY, FirstRun, error_of
from pytest_lats.fill.judges.tested import cannot_guard
from pytest_lats.fill.solve import Solution, solve
from pytest_lats.fill.survey import (
    survey_failures,
    survey_selection,
    unrepeated,
    with_second_chance,
)
from pytest_lats.fill.verdict import names_of
from pytest_lats.job import Context
from pytest_lats.judge.reward import passes
from pytest_lats.judge.verify import Gate, Verification
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.result import TaskKind, TaskResult, Verdict
from pytest_lats.tasks.access import find_access
from pytest_lats.tasks.changes import recent_lines
from pytest_lats.tasks.diagnosis.run import diagnose
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.task import NO_SUSPECT, Task
from pytest_lats.worker.outcomes import OPT_OUTS, Ending, Outcome, Run, Status

_FINAL = (StopReason.MODEL_ERROR, StopReason.RUNNER_ERROR, StopReason.INTERRUPTED)
_SPENT = (StopReason.MAX_TOKENS, StopReason.MAX_COST)
_EVEN_SHARES = 1.5  # that a task may take; what it leaves goes to the rest
_LEAST_SECONDS, _LEAST_TOKENS = 20.0, 12_000  # of a share: any thinner, and no task would finish
_ONE_TRY, _THREE_WIDE_PROMPTS = 1000, 30_000  # tokens


@dataclass
class Fill:
    context: Context
    first: FirstRun
    named: Sequence[Target]
    order: Mapping[str, int]  # of tests and targets, so that a rerun goes on from the last run
    results: list[TaskResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    offered: dict[str, bytes] = field(default_factory=dict)  # model-written test files
    error: str | None = None
    gate: Gate | None = None
    _waiting: dict[str, None] = field(default_factory=dict)  # failing tests yet to have a task
    _queue: deque[Task] = field(default_factory=deque)
    _done: set[Target] = field(default_factory=set)
    _fails_only_in_copy: dict[str, Outcome] = field(default_factory=dict)
    _has_searched: bool = False
    _has_unlisted_stubs: bool = False

    @property
    def files(self) -> Files:
        """Every accepted change."""
        return self.gate.files if self.gate else {}

    @property
    def is_clean(self) -> bool:
        """Whether, with those changes, the user's command passes and nothing is left unfilled."""
        if self.gate is None or self._fails_only_in_copy or self._has_unlisted_stubs:
            return False
        if self.context.project.installation.copies:
            return False
        return self.gate.is_clean and all(result.verdict.applies for result in self.results)

    def run(self) -> None:
        self._waiting = dict.fromkeys(self.first.failed)
        try:
            self._run()
        except Stop as stop:
            self._list_not_reached(stop.reason)
            if stop.reason in _FINAL or not self._has_searched or self._has_unlisted_stubs:
                self.error = stop.detail or "The search was interrupted."
        except LatsError as error:
            if self._has_searched:
                self._list_not_reached(StopReason.RUNNER_ERROR)
            self.error = str(error)

    def _run(self) -> None:
        context, first = self.context, self.first
        if first.failed:
            survey = survey_failures(context, first, {}, first.failed)
            survey = with_second_chance(context, first, survey)
            flaky = self._compare_with_first_run(survey)
            self.gate = Gate(context.local, first.run, first.command, flaky, context.budget)
            self._take_failing_tests(self._planner(survey))
        # Only a survey of every test can show that none of them runs a stub.
        untested = self._planner(Run(Ending.FINISHED)).unreached(first.stub_files, self._done)
        if untested.tasks:
            self.gate = self.gate or Gate(
                context.local, first.run, first.command, (), context.budget
            )
            self._has_unlisted_stubs = True
            survey = survey_selection(context, self.files)
            self._note_what_fails_only_in_copy(survey)
            self._take_untested_stubs(self._planner(survey))
        else:
            self.notes += untested.notes

    def _take_failing_tests(self, planner: Planner) -> None:
        self._queue.extend(self._in_order(planner.tasks(self._outcomes(self._waiting, planner))))
        surveyed = self.files
        while self._queue:
            self.context.budget.check_clock()
            task = self._queue[0]
            failing = tuple(test for test in task.failing if test in self._waiting)
            is_stale = surveyed is not self.files or not planner.survey.outcomes.keys() >= {
                *failing
            }
            if failing and not task.skipped and (is_stale or failing != task.failing):
                if is_stale:  # an accepted patch has moved lines, and may have changed failures
                    surveyed = self.files
                    survey = survey_failures(self.context, self.first, surveyed, failing)
                    planner = self._planner(survey)
                again = planner.tasks(self._outcomes(failing, planner))
                self._queue.popleft()
                self._queue.extendleft(reversed(again))
                continue
            if failing:
                self._take(replace(task, failing=failing), planner)
            else:
                self._queue.popleft()

    def _take_untested_stubs(self, planner: Planner) -> None:
        untested = planner.unreached(self.first.stub_files, self._done)
        self.notes += untested.notes
        self._queue.extend(self._in_order(untested.tasks))
        self._has_unlisted_stubs = False
        while self._queue:
            self.context.budget.check_clock()
            sources = planner.sources.with_files(self.files)
            self._take(self._queue[0], replace(planner, sources=sources))

    def _take(self, task: Task, planner: Planner) -> None:
        """Deal with the task at the head of the queue. It stays there if it is not reached."""
        context = self.context
        reason = self._reason_to_skip(task, planner)
        if not reason and task.failing:
            timeout = context.budget.seconds_left / 4
            *excused, task = diagnose(task, planner, context.local, self.files, timeout)
            for other in excused:
                self._skip(other, other.skipped or "")
            reason = task.skipped
        if not reason and not context.can_propose(task.kind):
            reason = "Only a model can write this: set --lats-model."
        if reason:
            self._skip(task, reason)
            self._close(task)
            return
        try:
            solution = self._solve(task, planner)
        except Unfit as unfit:
            self._skip(replace(task, failing=unfit.tests), str(unfit))
            if set(task.failing) == set(unfit.tests):  # otherwise the rest are planned again
                self._close(task)
            return
        self._close(task)
        self._record(solution)
        if solution.stop.reason in _FINAL:
            raise solution.stop

    def _solve(self, task: Task, planner: Planner) -> Solution:
        assert self.gate
        context, model = self.context, self.context.model
        if model and not context.own_proposer:
            if not self._has_searched and (notice := model.spending_notice()):
                context.say(notice)
            model.fetch(context.budget)  # its progress bar goes before our live line
        share = self._share(task)
        solution = solve(task, context, share, planner, self.gate, self.first)
        result = solution.result
        is_untried = len(result.nodes) == 1 and not (result.screened or share.usage.requests)
        if self._has_searched and is_untried and solution.stop.reason in _SPENT:
            raise solution.stop
        self._has_searched = True
        return solution

    def _share(self, task: Task) -> Budget:
        searches = sum(not task.skipped for task in self._queue)
        model, cap = self.context.model, self.context.settings.max_tokens
        least_tokens = max(_ONE_TRY, min(_LEAST_TOKENS, cap // 4))
        if model and not self.context.own_proposer:
            if task.kind == TaskKind.REPAIR and not model.is_small:
                least_tokens = max(least_tokens, min(_THREE_WIDE_PROMPTS, cap * 3 // 5))
            least_tokens += model.reply_room(0)  # what it needs to think
        parts = max(1.0, searches / _EVEN_SHARES)
        return self.context.budget.share(parts, _LEAST_SECONDS, least_tokens)

    def _record(self, solution: Solution) -> None:
        result, winner = solution.result, solution.winner
        self.offered |= solution.offer
        if winner is None:
            self.results.append(result)
            return
        assert self.gate
        verification = winner.verification
        self.gate.accept({**self.files, **winner.patch.files}, verification)
        self._done.update(map(Target.parse, result.targets))
        # The patch settles every task whose tests it mends, whether or not it has had its turn.
        mended = [test for test in self._waiting if passes(test, verification.selected)]
        self._stop_waiting_for(mended)
        for earlier in list(self.results):
            if _is_open(earlier) and all(passes(t, verification.selected) for t in earlier.tests):
                self.results.remove(earlier)
                mended += earlier.tests
        self._queue = deque(t for t in self._queue if t.failing or not self._done >= {*t.targets})
        self.results.append(replace(result, tests=(*result.tests, *mended)))
        self._note_what_was_not_checked(verification)

    def _planner(self, survey: Run) -> Planner:
        context = self.context
        places = [outcome.place for outcome in survey.outcomes.values() if outcome.place]
        tests = {*self.first.test_files, *(place.path for place in places if place.function)}
        access = find_access(context.project, tests, self.named)
        sources = Sources({**context.project.sources, **self.files}, access)
        recent = recent_lines(context.project.root) if survey.having(Status.FAILED) else {}
        return Planner(context.project, access, sources, survey, recent, context.budget.check_clock)

    def _outcomes(self, tests: Collection[str], planner: Planner) -> list[Outcome]:
        """The failures of these tests. A file that is now collected gives way to its tests."""
        found = []
        for outcome in planner.survey.outcomes.values():
            is_ours = outcome.id in tests or outcome.id.partition("::")[0] in tests or "." in tests
            if is_ours and outcome.status == Status.FAILED:
                found.append(outcome)
        self._stop_waiting_for(list(tests))
        self._waiting.update(dict.fromkeys(outcome.id for outcome in found))
        return found

    def _in_order(self, tasks: Iterable[Task]) -> list[Task]:
        def turn(task: Task) -> int:
            names = [*task.failing, *map(str, task.targets), ""]
            return self.order.get(names[0], 0)

        return sorted(tasks, key=turn)

    def _reason_to_skip(self, task: Task, planner: Planner) -> str | None:
        if task.skipped:
            return task.skipped
        model = self.context.model
        can_read = self.context.own_proposer or (model and not model.is_small)
        if task.needs_reading and not can_read:
            return f"{NO_SUSPECT} {planner.survey.coverage_gap}".strip()
        # Such a test guards the task's code for the user, and could not do so for us.
        for outcome in self._fails_only_in_copy.values():
            if planner.uses(outcome, [Target.parse(name) for name in names_of(task)]):
                return cannot_guard(outcome.id)
        return None

    def _compare_with_first_run(self, survey: Run) -> Collection[str]:
        """Skip the failures that the copy does not repeat. Returns those that are flaky."""
        reasons = unrepeated(self.context, self.first, survey)
        for reason, tests in reasons.items():
            self._skip(Task(TaskKind.REPAIR, failing=tuple(tests)), reason)
        self._note_what_fails_only_in_copy(survey)
        if "." not in self.first.failed:  # which is a conftest.py that failed, so nothing ran
            unseen = [t for t in self.first.never_ran(survey) if t not in self._fails_only_in_copy]
            self._note(
                unseen, "fails in the private copy but was not in your run, so it is left alone."
            )
        for name in self.context.project.installation.copies:
            self.notes.append(
                f"Your tests import an installed copy of {name}: install it again after applying."
            )
        return reasons.get(FLAKY, ())

    def _note_what_fails_only_in_copy(self, run: Run) -> None:
        found = self.first.fails_only_in_copy(run)
        new = {each.id: each for each in found if each.id not in self._fails_only_in_copy}
        self._fails_only_in_copy |= new
        for outcome in list(new.values())[:1]:
            error = error_of(outcome.failure) if outcome.failure else f"it is {outcome.status}"
            why = f"cannot pass in the private copy ({error}), so it checks no patch"
            self._note(list(new), f"{why}; {OPT_OUTS}. Run it after applying.")

    def _note_what_was_not_checked(self, verification: Verification) -> None:
        self._note_what_fails_only_in_copy(verification.selected)
        failed = verification.whole.having(Status.FAILED)
        self._note(
            [test for test in failed if test not in verification.selected.outcomes],
            "is outside your selection, and fails in the private copy with or without the "
            "patch. If it passes for you, it has not checked the patch: run it after applying.",
        )
        notes = [verification.selected.coverage_shortfall]
        if self.first.command.ruled_out:
            notes.append(
                "Tests that your options rule out were not run, so they did not check the patch."
            )
        self.notes += [note for note in notes if note and note not in self.notes]

    def _note(self, tests: Sequence[str], text: str) -> None:
        more = f" (and {len(tests) - 1} more)" if len(tests) > 1 else ""
        if tests and (note := f"{tests[0]}{more} {text}") not in self.notes:
            self.notes.append(note)

    def _list_not_reached(self, stop: StopReason) -> None:
        unplanned = Task(TaskKind.REPAIR, failing=tuple(self._waiting))
        for task in [*self._queue, unplanned]:
            failing = tuple(test for test in task.failing if test in self._waiting)
            if failing or (task.targets and not task.failing):
                reason, why = (task.skipped, None) if task.skipped else ("Not reached.", stop)
                self._skip(replace(task, failing=failing), reason, why)

    def _skip(self, task: Task, reason: str, stop: StopReason | None = None) -> None:
        self._stop_waiting_for(task.failing)
        self.results.append(
            TaskResult(
                names_of(task), task.failing, Verdict.SKIPPED, reason, kind=task.kind, stop=stop
            )
        )

    def _close(self, task: Task) -> None:
        self._queue.popleft()
        self._stop_waiting_for(task.failing)
        self._done.update(task.targets)

    def _stop_waiting_for(self, tests: Iterable[str]) -> None:
        for test in tests:
            self._waiting.pop(test, None)


def _is_open(result: TaskResult) -> bool:
    """Whether a task's tests were searched, and still fail."""
    return bool(result.nodes and result.tests) and not result.verdict.applies
