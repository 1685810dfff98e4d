"""The fill job: survey the failures, then take one task after another.

Each task starts from the changes accepted so far and is verified with them, so the patch is
verified as a whole.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.errors import LatsError, Stop, StopReason
from pytest_lats.executors.pool import Files
from pytest_lats.fill.attempt import Attempt
from pytest_lats.fill.documented import Consensus
from pytest_lats.fill.editing import Editor
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.fill.freezing import FLAKY, Unfit, freeze
from pytest_lats.fill.winners import Winners
from pytest_lats.job import Context
from pytest_lats.judge.reward import Frozen
from pytest_lats.judge.verify import Gate
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.diff import patched
from pytest_lats.patch.merge import merge
from pytest_lats.patch.target import Target
from pytest_lats.result import TaskResult, Verdict
from pytest_lats.tasks.changes import recent_lines
from pytest_lats.tasks.plan import Planner
from pytest_lats.tasks.task import Sources, Task
from pytest_lats.worker.outcomes import OPT_OUTS, Outcome, Run

_FINAL = (StopReason.MODEL_ERROR, StopReason.RUNNER_ERROR, StopReason.INTERRUPTED)


@dataclass
class Fill:
    context: Context
    first: FirstRun
    named: Sequence[Target]
    results: list[TaskResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    offered: dict[str, bytes] = field(default_factory=dict)  # model-written test files
    error: str | None = None
    gate: Gate | None = None
    _handled: set[str] = field(default_factory=set)  # failing tests that have had their task
    _flaky: set[str] = field(default_factory=set)
    _declined: bool = False
    _done: set[Target] = field(default_factory=set)
    _blind: list[Outcome] = field(default_factory=list)  # pass for the user, but not in the copy

    @property
    def files(self) -> Files:
        """Every accepted change."""
        return self.gate.files if self.gate else {}

    @property
    def is_clean(self) -> bool:
        """Whether, with those changes, nothing is left failing or unfilled."""
        failing = set(self.gate.selected.having("failed") if self.gate else self.first.failed)
        failing -= {*self.first.skipped, *(outcome.id for outcome in self._blind)}
        return not (failing or self._declined) and all(r.verdict.applies for r in self.results)

    def keep_only(self, accepted: Mapping[int, str]) -> None:
        """After a review: keep these diffs, by the index of their task, if they hold together."""
        assert self.gate
        offered = {at: r.diff for at, r in enumerate(self.results) if r.verdict.applies}
        if accepted == offered:
            return
        self._declined = accepted.keys() != offered.keys()
        settings, original = self.context.settings, self.context.runner.project.sources
        # The time that the user took to read is not the search's.
        self.gate.start_over(Budget(settings.max_tokens, settings.max_time))
        files = _combined(original, accepted.values())
        tests = [test for at in accepted for test in self.results[at].tests]
        problem = "They change the same lines." if files is None else None
        if files:
            verification = self.gate.check(files, Frozen(dict.fromkeys(tests, 1)))
            if not (problem := verification.problem):
                self.gate.accept(files, verification)
        if problem:
            self.error = f"The accepted changes do not hold together, so none is written. {problem}"
        for at in offered.keys() - accepted.keys():
            self.notes.append(f"{', '.join(self.results[at].targets)} was skipped in the review.")
        for at, chosen in accepted.items():
            if chosen != offered[at]:
                self.results[at] = replace(self.results[at], diff=chosen, winner=None, evidence=())

    def run(self) -> None:
        try:
            self._run()
        except Stop as stop:
            self.error = stop.detail or "The search was interrupted."
        except LatsError as error:
            self.error = str(error)

    def _run(self) -> None:
        planner = self._planner(Run("finished"))
        if not self.first.failed and not planner.unreached(self.first.scope, ()):
            return
        survey = self._survey()
        self._compare_with_first_run(survey)
        survey, budget = self._steady(survey), self.context.budget
        self.gate = Gate(self.context.runner, survey, self.first.narrowed, budget)
        planner = self._planner(survey)
        while True:
            failing = [
                outcome
                for outcome in planner.survey.outcomes.values()
                if outcome.status == "failed" and outcome.id not in self._handled
            ]
            tasks = planner.tasks(failing) or planner.unreached(self.first.scope, self._done)
            if not tasks:
                return
            task, before = tasks[0], self.gate.files
            self._handled.update(task.failing)
            self._done.update(task.targets)
            searches = sum(not other.skipped for other in tasks)
            # A task may take half as much again as an even share; what it leaves goes to the rest.
            share = budget.share(min(1.0, 1.5 / max(searches, 1)))
            self._take(task, planner, replace(self.context, budget=share))
            if self.gate.files is not before:
                left = set(self.gate.selected.having("failed")) - self._handled
                self._credit(planner.survey)
                planner = self._planner(self._survey()) if left else self._settled(planner)

    def _survey(self) -> Run:
        context = self.context
        context.budget.check_clock()
        patience = context.settings.timeout or context.settings.max_time / 4
        run = context.runner.run(
            self.files,
            "selected",
            timeout=context.budget.seconds_left,
            patience=patience,
            coverage=True,
        )
        context.budget.check_clock()
        if run.ending != "finished" or (self.first.failed and not run.outcomes):
            last = [*run.outcomes][-1:] or run.output.strip().split("\n")[-1:]
            raise LatsError(
                f"The tests did not finish in a copy of the project ({run.ending}, at {last[0]}); "
                "deselect that test, or see --lats-max-memory and --lats-allow-write."
            )
        return self._steady(run)

    def _planner(self, survey: Run) -> Planner:
        project = self.context.runner.project
        # A module with doctests is still source.
        places = [outcome.place for outcome in survey.outcomes.values() if outcome.place]
        tests = {place.path for place in places if place.function}
        sources = Sources({**project.sources, **self.files}, tests)
        recent = recent_lines(project.root) if survey.having("failed") else {}
        return Planner(project, sources, survey, self.named, recent)

    def _settled(self, planner: Planner) -> Planner:
        """The planner for what is left once no test fails: a new survey only if it is needed."""
        if planner.unreached(self.first.scope, self._done):
            return self._planner(self._survey())
        self._handled.update(planner.survey.outcomes)
        return planner

    def _compare_with_first_run(self, survey: Run) -> None:
        unrepeated = self.first.unrepeated(survey)
        for reason, tests in unrepeated.items():
            self._skip(Task("repair", (), tuple(tests)), reason)
            self._handled.update(tests)
        self._flaky = set(unrepeated.get(FLAKY, ()))
        self._blind, unseen = self.first.blind(survey), self.first.unseen(survey)
        blind = [outcome.id for outcome in self._blind]
        self._handled.update(blind, unseen)
        self._note(blind, f"cannot pass in the private copy, so it checks no patch; {OPT_OUTS}.")
        self._note(
            [test for test in unseen if test not in blind and test not in self.first.skipped],
            "fails in the private copy, but your own run did not reach it, so it is left alone.",
        )
        self.notes += [
            f"Your tests import an installed copy of {name}: install it again after applying."
            for name in self.context.runner.project.installation.copies
        ]

    def _note(self, tests: Sequence[str], text: str) -> None:
        more = f" (and {len(tests) - 1} more)" if len(tests) > 1 else ""
        if tests and (note := f"{tests[0]}{more} {text}") not in self.notes:
            self.notes.append(note)

    def _steady(self, survey: Run) -> Run:
        """A flaky test neither judges a candidate nor blocks one."""
        steady = {test: o for test, o in survey.outcomes.items() if test not in self._flaky}
        return replace(survey, outcomes=steady)

    def _credit(self, survey: Run) -> None:
        """A fix may also mend failures that looked like another task's."""
        assert self.gate
        mended = set(self.gate.selected.having("passed")) - self._handled
        also = [test for test in survey.having("failed") if test in mended]
        self.results[-1] = replace(self.results[-1], tests=(*self.results[-1].tests, *also))

    def _take(self, task: Task, planner: Planner, context: Context) -> None:
        assert self.gate
        if reason := self._reason_to_skip(task, planner):
            return self._skip(task, reason)
        judge: Consensus | Winners
        editor = None
        try:
            if task.kind == "docstring":
                judge = Consensus(context, task, planner.sources, self.gate)
                arena = judge.arena
            else:
                arena = freeze(task, planner, context, self.files)
                judge = Winners(arena, self.gate)
                editor = None if context.settings.no_edits else Editor(arena, planner.survey)
            context.runner.prepare_to_verify()
            if context.model and not context.proposes:
                # A first download draws its own progress bar, so it goes before our live line.
                context.budget.wait_for(context.model.warm)
        except Unfit as unfit:
            self._handled -= set(task.failing) - set(unfit.tests)  # they get a task of their own
            return self._skip(replace(task, failing=unfit.tests), str(unfit))
        except Stop as early:
            self._skip(task, early.detail or "The search was interrupted.")
            return self._end_if_final(early)
        result, winner, stop = Attempt(arena, judge, editor).run()
        if isinstance(judge, Consensus):
            result = replace(result, details=judge.details)
            self.offered |= judge.offer
        self.results.append(result)
        if winner:
            self.gate.accept(arena.program(winner.candidate), winner.verification)
            failed = winner.verification.whole.having("failed")
            self._note(
                [test for test in failed if test not in self.gate.selected.outcomes],
                "is outside your selection, and fails in the private copy with or without the "
                "patch. If it passes for you, it has not checked the patch: run it after applying.",
            )
        return self._end_if_final(stop)

    def _reason_to_skip(self, task: Task, planner: Planner) -> str | None:
        context = self.context
        if task.skipped:
            return task.skipped
        asks = context.model or context.proposes
        if not asks and (task.kind != "repair" or context.settings.no_edits):
            return "Only a model can write this: set --lats-model."
        # Such a test guards the task's code for the user, and could not do so for us.
        for outcome in self._blind:
            if planner.uses(outcome, task.targets):
                return f"{outcome.id} uses it, but cannot pass in the private copy; {OPT_OUTS}."
        return None

    def _skip(self, task: Task, reason: str) -> None:
        targets = tuple(map(str, task.branches[0] if task.branches else ()))
        self.results.append(
            TaskResult(targets, task.failing, Verdict.SKIPPED, reason, kind=task.kind)
        )

    def _end_if_final(self, stop: Stop) -> None:
        if stop.reason in _FINAL:
            raise stop


def _combined(original: Files, diffs: Iterable[str]) -> Files | None:
    files: dict[str, bytes] = {}
    for path, data in (change for diff in diffs for change in patched(original, diff).items()):
        base = original.get(path, b"")
        if (merged := merge(base, files.get(path, base), data)) is None:
            return None
        files[path] = merged
    return files
