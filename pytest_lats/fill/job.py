"""The fill job: take the failures that fit one prompt, search, keep what is verified, look again.

Each task starts from the changes accepted so far and is verified with them, so the patch is
verified as a whole.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pytest_lats.errors import LatsError, Stop, StopReason
from pytest_lats.fill.backlog import Backlog
from pytest_lats.fill.baseline import Unfit
from pytest_lats.fill.estimate import advice_on_cap
from pytest_lats.fill.first_run import FLAKY, FirstRun
from pytest_lats.fill.judges.tested import cannot_guard
from pytest_lats.fill.ledger import Ledger
from pytest_lats.fill.notes import Notes
from pytest_lats.fill.patience import GaveWay, Patience
from pytest_lats.fill.resume import EarlierPatch, resume
from pytest_lats.fill.solve import Solution, leaves_room_for_edits, solve, takes_edits
from pytest_lats.fill.survey import (
    planner_for,
    survey_failures,
    survey_selection,
    unrepeated,
    with_second_chance,
)
from pytest_lats.fill.verdict import names_of
from pytest_lats.job import Context
from pytest_lats.judge.reward import passes
from pytest_lats.judge.verify import Gate
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.result import TaskKind, TaskResult, Verdict
from pytest_lats.tasks.diagnosis.run import diagnose
from pytest_lats.tasks.outdated import STAY_CLOSED
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import NO_SUSPECT, Task
from pytest_lats.tasks.together import that_fit, together
from pytest_lats.worker.outcomes import Ending, Run, Status

_FINAL = (StopReason.MODEL_ERROR, StopReason.RUNNER_ERROR, StopReason.INTERRUPTED)
_SPENT = (StopReason.MAX_TOKENS, StopReason.MAX_COST)


class Fill:
    def __init__(
        self,
        context: Context,
        first: FirstRun,
        named: Sequence[Target],
        to_resume: EarlierPatch | None,
        order: Mapping[str, int],
    ) -> None:
        """``order`` puts first what the last run did not reach."""
        self.context, self._first, self._named = context, first, named
        self.to_resume = to_resume  # until this run has got as far as resuming it
        self.offered: dict[str, bytes] = {}  # model-written test files
        self.error: str | None = None
        self.gate: Gate | None = None
        self._backlog = Backlog(order, dict.fromkeys(first.failed))
        self._ledger, self._notes = Ledger(), Notes(first)
        self._done: set[Target] = set()
        self._has_searched = False
        self._has_unlisted_stubs = False

    @property
    def results(self) -> list[TaskResult]:
        return self._ledger.results

    @property
    def notes(self) -> list[str]:
        return self._notes.lines

    @property
    def files(self) -> Files:
        """Every accepted change."""
        return self.gate.files if self.gate else {}

    @property
    def is_clean(self) -> bool:
        """Whether, with those changes, the user's command passes and nothing is left unfilled."""
        if self.gate is None or self._notes.fails_only_in_copy or self._has_unlisted_stubs:
            return False
        if self.context.project.installation.copies:
            return False
        return self.gate.is_clean and all(result.verdict.applies for result in self.results)

    def run(self) -> None:
        try:
            if self._first.failed:
                self._take_failing_tests()
            self._take_untested_stubs()
        except Stop as stop:
            self._list_not_reached(stop.reason)
            if stop.reason in _FINAL or not self._has_searched or self._has_unlisted_stubs:
                self.error = stop.detail or "The search was interrupted."
        except LatsError as error:
            if self._has_searched:
                self._list_not_reached(StopReason.RUNNER_ERROR)
            self.error = str(error)

    def _take_failing_tests(self) -> None:
        backlog = self._backlog
        planner = self._start()
        surveyed = self.files
        while backlog.tasks:
            self.context.budget.check_clock()
            due = backlog.tasks if self.context.asks_large_model else backlog.tasks[:1]
            failing = backlog.still_waiting(due)
            # An accepted patch has moved lines, and may have changed how the other tests fail.
            is_stale = surveyed is not self.files or failing.keys() - planner.survey.outcomes.keys()
            if is_stale or any(test not in failing for task in due for test in task.failing):
                if is_stale and failing:
                    planner, surveyed = self._survey(failing), self.files
                backlog.remove(due)
                backlog.plan(failing, planner)
            else:
                self._take(that_fit(backlog.may_go_together(due)), planner)

    def _start(self) -> Planner:
        """Set aside the failures that the copy does not repeat, and plan the others."""
        context, first, backlog = self.context, self._first, self._backlog
        survey = survey_failures(context, first, {}, first.failed)
        survey = with_second_chance(context, first, survey)
        reasons = unrepeated(context, first, survey)
        for reason, tests in reasons.items():
            self._skip(Task(TaskKind.REPAIR, failing=tuple(tests)), reason)
        self._notes.after_first_survey(survey)
        for name in context.project.installation.copies:
            self._notes.add(
                f"Your tests import an installed copy of {name}: install it again after applying."
            )
        flaky = reasons.get(FLAKY, ())
        self.gate = Gate(context.local, first.run, first.command, flaky, context.budget)
        planner = self._planner(survey)
        if context.settings.update_tests and not planner.access.open_tests:
            self._notes.add(STAY_CLOSED)
        resumed = self.to_resume and resume(self.to_resume, context, self.gate, planner.access)
        self.to_resume = None
        if resumed:
            self._done.update(Target.parse(name) for task in resumed for name in task.targets)
            self._ledger.results += resumed
            self._notes.add(
                "This run went on from the last one's patch, which its own includes. "
                "To start afresh, delete the report."
            )
            planner = self._survey(backlog.waiting)
        backlog.plan(backlog.waiting, planner)
        is_billed = context.asks_large_model and not context.own_proposer
        cap = context.settings.max_tokens
        if is_billed and (advice := advice_on_cap(backlog.tasks, planner, cap)):
            context.say(advice)
        return planner

    def _take_untested_stubs(self) -> None:
        context, first = self.context, self._first
        untested = self._planner(Run(Ending.FINISHED)).unreached(first.stub_files, self._done)
        if not untested.tasks:
            self._notes.add(*untested.notes)
            return
        if self._ledger.open() and self.gate and _has_uncollected(self.gate.selected):
            self._list_stubs_that_remain()  # tests that cannot be collected may well run them
            return
        # Only a survey of every test can show that none of them runs a stub.
        self.gate = self.gate or Gate(context.local, first.run, first.command, (), context.budget)
        self._has_unlisted_stubs = True
        planner = self._planner(survey_selection(context, self.files))
        self._notes.after_run(planner.survey)
        untested = planner.unreached(first.stub_files, self._done)
        self._notes.add(*untested.notes)
        self._backlog.add(untested.tasks)
        self._has_unlisted_stubs = False
        while self._backlog.tasks:
            context.budget.check_clock()
            task = self._backlog.tasks[0]
            if self._done >= {*task.targets}:  # the patch for an earlier stub has written it too
                self._backlog.remove([task])
            else:
                self._take([task], replace(planner, sources=planner.sources.with_files(self.files)))

    def _take(self, tasks: Sequence[Task], planner: Planner) -> None:
        """Search these tasks as one. They stay in the backlog if they are not reached."""
        fit = [each for task in tasks if (each := self._unless_skipped(task, planner))]
        self._backlog.remove(tasks)
        if not fit:
            return
        self._backlog.add(fit)
        task = fit[0]
        if task.failing and self.context.asks_large_model:
            task = together(fit, planner)
        try:
            solution = self._solve(task, planner, waiting=len(self._backlog.tasks) - len(fit))
        except Unfit as unfit:
            self._skip(replace(task, failing=unfit.tests), str(unfit))
            if set(task.failing) == set(unfit.tests):  # otherwise the rest are planned again
                self._close(fit)
            return
        self._record(task, fit, solution)
        if parts := self._parts_to_edit(task, solution, planner):
            self._edit_each(parts, planner)
            if not self._still_failing(task):
                return
        if solution.stop.reason in _FINAL:
            raise solution.stop

    def _parts_to_edit(self, task: Task, solution: Solution, planner: Planner) -> list[Task]:
        """The repairs in a task of several parts at which the model has failed."""
        if solution.winner or not leaves_room_for_edits(solution.stop):
            return []
        return [part for part in task.parts if takes_edits(part, self.context, planner)]

    def _edit_each(self, parts: Sequence[Task], planner: Planner) -> None:
        """Give each part the small edits that it would have had alone. The model is not asked."""
        assert self.gate
        context, surveyed = self.context, self.files
        for at, part in enumerate(parts):
            part = replace(part, failing=self._still_failing(part))
            if not part.failing:
                continue
            if surveyed is not self.files:  # an accepted edit has moved lines
                left = [test for each in parts[at:] for test in self._still_failing(each)]
                planner, surveyed = self._survey(left), self.files
            waiting = len(self._backlog.tasks) + len(parts) - at - 1
            patience = Patience(context.budget.child(), waiting)
            try:
                edited = solve(
                    part, context, patience, planner, self.gate, self._first, only_edits=True
                )
            except Unfit:
                continue
            if edited.winner:
                self._record(part, [part], edited)
            elif edited.result.verdict is Verdict.SUSPECT:  # other misses tell nothing new
                self._ledger.add_miss(edited.result)
            if edited.stop.reason in _FINAL:
                raise edited.stop

    def _still_failing(self, task: Task) -> tuple[str, ...]:
        assert self.gate
        return tuple(test for test in task.failing if not passes(test, self.gate.selected))

    def _unless_skipped(self, task: Task, planner: Planner) -> Task | None:
        """The task, less any tests that fail for a reason outside the code."""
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
        if not reason:
            return task
        self._skip(task, reason)
        self._done.update(task.targets)
        return None

    def _reason_to_skip(self, task: Task, planner: Planner) -> str | None:
        if task.skipped:
            return task.skipped
        if task.needs_reading and not self.context.asks_large_model:
            return f"{NO_SUSPECT} {planner.survey.coverage_gap}".strip()
        # Such a test guards the task's code for the user, and could not do so for us.
        for outcome in self._notes.fails_only_in_copy.values():
            if planner.uses(outcome, [Target.parse(name) for name in names_of(task)]):
                return cannot_guard(outcome.id)
        return None

    def _solve(self, task: Task, planner: Planner, waiting: int) -> Solution:
        assert self.gate
        context, model = self.context, self.context.model
        if model and not context.own_proposer:
            if not self._has_searched and (notice := model.spending_notice()):
                context.say(notice)
            model.fetch(context.budget)  # its progress bar goes before our live line
        patience = Patience(context.budget.child(), waiting)
        tries = self._backlog.tries_used(task)
        solution = solve(task, context, patience, planner, self.gate, self._first, tries)
        result = solution.result
        is_untried = len(result.nodes) == 1 and not (result.screened or result.tokens)
        is_untried &= not self._parts_to_edit(task, solution, planner)  # which need no tokens
        if self._has_searched and is_untried and solution.stop.reason in _SPENT:
            raise solution.stop
        self._has_searched = True
        return solution

    def _record(self, task: Task, parts: Sequence[Task], solution: Solution) -> None:
        result, winner, backlog = solution.result, solution.winner, self._backlog
        self.offered |= solution.offer
        if winner is None:
            self._ledger.add_miss(result)
            if task.failing:  # what its best try wrote is run by those tests, and is not untested
                self._done.update(map(Target.parse, result.targets))
            comes_back = task.failing and not backlog.has_given_way(task)
            if isinstance(solution.stop, GaveWay) and comes_back:
                backlog.remove(parts)
                backlog.give_way(task, solution.tries)
            elif solution.stop.reason is StopReason.CONTRADICTION and len(parts) > 1:
                backlog.take_apart(parts)  # the model may be able to do all but one
            else:
                self._close(parts)
            return
        assert self.gate
        verification = winner.verification
        self.gate.accept({**self.files, **winner.patch.files}, verification)
        self._notes.after_verifying(verification)
        self._done.update(map(Target.parse, result.targets))
        # The patch settles every test that it mends, whether or not that has had its turn.
        mended = [test for test in backlog.waiting if passes(test, verification.selected)]
        backlog.stop_waiting_for(mended)
        self._ledger.add_change(result, mended, verification.selected)
        if self.context.settings.strategy == "greedy":  # they have had their one try
            backlog.stop_waiting_for(result.unfinished)
        if not backlog.still_waiting(parts):  # otherwise the job looks again at what a gain leaves
            self._close(parts)

    def _close(self, tasks: Sequence[Task]) -> None:
        self._backlog.remove(tasks)
        for task in tasks:
            self._backlog.stop_waiting_for(task.failing)
            self._done.update(task.targets)

    def _skip(self, task: Task, reason: str, stop: StopReason | None = None) -> None:
        self._backlog.stop_waiting_for(task.failing)
        self._ledger.skip(task, reason, stop)

    def _list_not_reached(self, stop: StopReason) -> None:
        backlog = self._backlog
        backlog.stop_waiting_for([test for each in self._ledger.open() for test in each.tests])
        for task in [*backlog.tasks, Task(TaskKind.REPAIR, failing=tuple(backlog.waiting))]:
            failing = tuple(backlog.still_waiting([task]))
            if not failing and (task.failing or not task.targets):
                continue
            if task.kind != TaskKind.REPAIR:  # a kept gain has written some of these
                task = replace(task, targets=tuple(t for t in task.targets if t not in self._done))
            reason, why = (task.skipped, None) if task.skipped else ("Not reached.", stop)
            self._skip(replace(task, failing=failing), reason, why)
        if self.files:
            self._list_stubs_that_remain()

    def _list_stubs_that_remain(self) -> None:
        """Those that no task names, since no test has got as far as them."""
        named = {Target.parse(name) for result in self.results for name in result.targets}
        planner = replace(self._planner(Run(Ending.FINISHED)), check_clock=lambda: None)
        untested = planner.unreached(self._first.stub_files, self._done | named)
        stubs = [str(task.targets[0]) for task in untested.tasks if task.kind == TaskKind.DOCSTRING]
        if stubs:
            self._notes.add(f"Still to be written, besides: {', '.join(stubs)}.")
        self._notes.add(*untested.notes)

    def _survey(self, failing: Collection[str]) -> Planner:
        """With the accepted changes, under which more tests pass than in the user's run."""
        assert self.gate
        first = replace(self._first, run=self.gate.selected) if self.files else self._first
        return self._planner(survey_failures(self.context, first, self.files, failing))

    def _planner(self, survey: Run) -> Planner:
        return planner_for(survey, self.context, self._first, self.files, self._named)

    def final_count(self) -> str:
        """For a patch that leaves tests failing."""
        if not (self.gate and self.files):
            return ""
        passing, failing = map(self.gate.selected.having, (Status.PASSED, Status.FAILED))
        if not failing:
            return ""
        before = len(self._first.run.having(Status.PASSED))
        return (
            f"Your tests with the patch: {len(passing):,} passing, up from {before:,}, and "
            f"{len(failing):,} still failing."
        )


def _has_uncollected(run: Run) -> bool:
    return any("::" not in test for test in run.having(Status.FAILED))
