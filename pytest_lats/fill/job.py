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
from pytest_lats.fill.notes import Notes
from pytest_lats.fill.patience import Patience
from pytest_lats.fill.resume import EarlierPatch, resume
from pytest_lats.fill.solve import Solution, leaves_room_for_edits, solve, takes_edits
from pytest_lats.fill.state import FillState
from pytest_lats.fill.survey import (
    planner_for,
    survey_failures,
    survey_selection,
    unrepeated,
    with_second_chance,
)
from pytest_lats.fill.verdict import names_of
from pytest_lats.job import Context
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
        self.error: str | None = None
        backlog = Backlog(order, dict.fromkeys(first.failed))
        self.state = FillState(backlog, Notes(first), context.settings.strategy == "greedy")
        self._has_searched = False
        self._has_unlisted_stubs = False

    @property
    def results(self) -> list[TaskResult]:
        return self.state.ledger.results

    @property
    def notes(self) -> list[str]:
        return self.state.notes.lines

    @property
    def files(self) -> Files:
        """Every accepted change."""
        return self.state.files

    @property
    def is_clean(self) -> bool:
        """Whether, with those changes, the user's command passes and nothing is left unfilled."""
        state = self.state
        if state.gate is None or state.notes.fails_only_in_copy or self._has_unlisted_stubs:
            return False
        if self.context.project.installation.copies:
            return False
        return state.gate.is_clean and all(result.verdict.applies for result in self.results)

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
        backlog = self.state.backlog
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
        context, first, state = self.context, self._first, self.state
        backlog = state.backlog
        survey = survey_failures(context, first, {}, first.failed)
        survey = with_second_chance(context, first, survey)
        reasons = unrepeated(context, first, survey)
        for reason, tests in reasons.items():
            state.skip(Task(TaskKind.REPAIR, failing=tuple(tests)), reason)
        state.notes.after_first_survey(survey)
        for name in context.project.installation.copies:
            state.notes.add(
                f"Your tests import an installed copy of {name}: install it again after applying."
            )
        flaky = reasons.get(FLAKY, ())
        state.gate = Gate(context.local, first.run, first.command, flaky, context.budget)
        planner = self._planner(survey)
        if context.settings.update_tests and not planner.access.open_tests:
            state.notes.add(STAY_CLOSED)
        resumed = self.to_resume and resume(self.to_resume, context, state.gate, planner.access)
        self.to_resume = None
        if resumed:
            state.done.update(Target.parse(name) for task in resumed for name in task.targets)
            state.ledger.results += resumed
            state.notes.add(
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
        context, first, state = self.context, self._first, self.state
        untested = self._planner(Run(Ending.FINISHED)).unreached(first.stub_files, state.done)
        if not untested.tasks:
            state.notes.add(*untested.notes)
            return
        if state.ledger.open() and state.gate and _has_uncollected(state.gate.selected):
            self._list_stubs_that_remain()  # tests that cannot be collected may well run them
            return
        # Only a survey of every test can show that none of them runs a stub.
        state.gate = state.gate or Gate(context.local, first.run, first.command, (), context.budget)
        self._has_unlisted_stubs = True
        planner = self._planner(survey_selection(context, self.files))
        state.notes.after_run(planner.survey)
        untested = planner.unreached(first.stub_files, state.done)
        state.notes.add(*untested.notes)
        state.backlog.add(untested.tasks)
        self._has_unlisted_stubs = False
        while state.backlog.tasks:
            context.budget.check_clock()
            task = state.backlog.tasks[0]
            if state.done >= {*task.targets}:  # the patch for an earlier stub has written it too
                state.backlog.remove([task])
            else:
                self._take([task], replace(planner, sources=planner.sources.with_files(self.files)))

    def _take(self, tasks: Sequence[Task], planner: Planner) -> None:
        """Search these tasks as one. They stay in the backlog if they are not reached."""
        state = self.state
        fit = [each for task in tasks if (each := self._unless_skipped(task, planner))]
        state.backlog.remove(tasks)
        if not fit:
            return
        state.backlog.add(fit)
        task = fit[0]
        if task.failing and self.context.asks_large_model:
            task = together(fit, planner)
        try:
            solution = self._solve(task, planner, waiting=len(state.backlog.tasks) - len(fit))
        except Unfit as unfit:
            state.skip(replace(task, failing=unfit.tests), str(unfit))
            if set(task.failing) == set(unfit.tests):  # otherwise the rest are planned again
                state.close(fit)
            return
        state.record(task, fit, solution)
        if parts := self._parts_to_edit(task, solution, planner):
            self._edit_each(parts, planner)
            if not state.still_failing(task):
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
        assert self.state.gate
        context, surveyed = self.context, self.files
        for at, part in enumerate(parts):
            part = replace(part, failing=self.state.still_failing(part))
            if not part.failing:
                continue
            if surveyed is not self.files:  # an accepted edit has moved lines
                left = [test for each in parts[at:] for test in self.state.still_failing(each)]
                planner, surveyed = self._survey(left), self.files
            waiting = len(self.state.backlog.tasks) + len(parts) - at - 1
            patience = Patience(context.budget.child(), waiting)
            try:
                edited = solve(
                    part, context, patience, planner, self.state.gate, self._first, only_edits=True
                )
            except Unfit:
                continue
            if edited.winner:
                self.state.record(part, [part], edited)
            elif edited.result.verdict is Verdict.SUSPECT:  # other misses tell nothing new
                self.state.ledger.add_miss(edited.result)
            if edited.stop.reason in _FINAL:
                raise edited.stop

    def _unless_skipped(self, task: Task, planner: Planner) -> Task | None:
        """The task, less any tests that fail for a reason outside the code."""
        context = self.context
        reason = self._reason_to_skip(task, planner)
        if not reason and task.failing:
            timeout = context.budget.seconds_left / 4
            *excused, task = diagnose(task, planner, context.local, self.files, timeout)
            for other in excused:
                self.state.skip(other, other.skipped or "")
            reason = task.skipped
        # Only now, since diagnosis may know why no code ran: a built extension, for one.
        if not reason and task.needs_reading and not context.asks_large_model:
            reason = f"{NO_SUSPECT} {planner.survey.coverage_gap}".strip()
        if not reason and not context.can_propose(task.kind):
            reason = "Only a model can write this: set --lats-model."
        if not reason:
            return task
        self.state.skip(task, reason)
        self.state.done.update(task.targets)
        return None

    def _reason_to_skip(self, task: Task, planner: Planner) -> str | None:
        if task.skipped:
            return task.skipped
        # Such a test guards the task's code for the user, and could not do so for us.
        for outcome in self.state.notes.fails_only_in_copy.values():
            if planner.uses(outcome, [Target.parse(name) for name in names_of(task)]):
                return cannot_guard(outcome.id)
        return None

    def _solve(self, task: Task, planner: Planner, waiting: int) -> Solution:
        assert self.state.gate
        context, model = self.context, self.context.model
        if model and not context.own_proposer:
            if not self._has_searched and (notice := model.spending_notice()):
                context.say(notice)
            model.fetch(context.budget)  # its progress bar goes before our live line
        patience = Patience(context.budget.child(), waiting)
        tries = self.state.backlog.tries_used(task)
        solution = solve(task, context, patience, planner, self.state.gate, self._first, tries)
        result = solution.result
        is_untried = len(result.nodes) == 1 and not (result.screened or result.tokens)
        is_untried &= not self._parts_to_edit(task, solution, planner)  # which need no tokens
        if self._has_searched and is_untried and solution.stop.reason in _SPENT:
            raise solution.stop
        self._has_searched = True
        return solution

    def _list_not_reached(self, stop: StopReason) -> None:
        self.state.list_not_reached(stop)
        if self.files:
            self._list_stubs_that_remain()

    def _list_stubs_that_remain(self) -> None:
        """Those that no task names, since no test has got as far as them."""
        named = {Target.parse(name) for result in self.results for name in result.targets}
        planner = replace(self._planner(Run(Ending.FINISHED)), check_clock=lambda: None)
        untested = planner.unreached(self._first.stub_files, self.state.done | named)
        stubs = [str(task.targets[0]) for task in untested.tasks if task.kind == TaskKind.DOCSTRING]
        if stubs:
            self.state.notes.add(f"Still to be written, besides: {', '.join(stubs)}.")
        self.state.notes.add(*untested.notes)

    def _survey(self, failing: Collection[str]) -> Planner:
        """With the accepted changes, under which more tests pass than in the user's run."""
        assert self.state.gate
        first = replace(self._first, run=self.state.gate.selected) if self.files else self._first
        return self._planner(survey_failures(self.context, first, self.files, failing))

    def _planner(self, survey: Run) -> Planner:
        return planner_for(survey, self.context, self._first, self.files, self._named)


def _has_uncollected(run: Run) -> bool:
    return any("::" not in test for test in run.having(Status.FAILED))
