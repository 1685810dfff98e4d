"""From a candidate to its evaluation: the one place where a reward is made."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from pytest_lats.errors import Stop
from pytest_lats.fill.baseline import Baseline
from pytest_lats.job import Context
from pytest_lats.judge.evidence import Evidence
from pytest_lats.judge.gather import Rivals, cheat_in, gather
from pytest_lats.judge.reward import NEARLY, TaskTests
from pytest_lats.judge.trial import Trial
from pytest_lats.judge.updates import UpdatedTests
from pytest_lats.patch.diff import diff
from pytest_lats.patch.merge import merge
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import program_key, touched
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.result import Origin, TaskKind
from pytest_lats.search.tree import Node, rescore
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status
from pytest_lats.worker.protocol import Probe, RunRequest

# Seconds of processor time for one test. A stub fails at once, so its tests' cost is unknown.
_LEAST_SECONDS, _LEAST_REPAIR_SECONDS = 5.0, 2.0


@dataclass(frozen=True)
class Evaluation:
    candidate: Candidate
    run: Run
    reward: float
    cheat: str = ""  # how it special-cases the tests, where that has cost it its reward

    @property
    def patch(self) -> Patch:
        return self.candidate.patch


Nodes = Sequence[Node[Evaluation]]


class Evaluator:
    """Runs one task's candidates, each on top of the changes of earlier tasks."""

    def __init__(
        self, context: Context, kind: TaskKind, start: Sources, accepted: Files, baseline: Baseline
    ) -> None:
        self._context, self._kind = context, kind
        self.start, self.accepted, self.tests = start, accepted, baseline.tests
        self.scaffold, self._unscored = dict(baseline.scaffold), baseline.unscored
        self.root = self._of_start(baseline.run)
        self._runs: dict[str, Future[Run]] = {}
        self._cheats: dict[str, str] = {}

    def evaluate(self, candidate: Candidate) -> Evaluation:
        run = self._result(self.submit(candidate.patch))
        reward, cheat = self.tests.reward(run), ""
        # An edit to the tests is checked at once, since a test that it removes does not pass.
        if reward == 1 or self._edited_tests(candidate.patch):
            cheat = self.cheat(candidate.patch)
        if cheat:
            reward = 0.0
        if self._context.adjusts_rewards:
            targets = [str(target) for target in self.touched(candidate.patch)]
            reward = self._context.adjusted(targets, self.diff(candidate.patch), reward)
        return Evaluation(candidate, run, reward, cheat)

    def evidence(self, patch: Patch, rivals: Rivals | None) -> Evidence:
        """All that the decision needs of a patch that passes, less the result of the gate."""
        if tests := self._edited_tests(patch):
            return UpdatedTests.of(self.trial, patch, tests).evidence(rivals)
        return gather(self.trial, patch, rivals)

    def _edited_tests(self, patch: Patch) -> list[str]:
        """There are none but under ``--lats-update-tests``."""
        start = self.start
        return [p for p in patch.files if start.editable(p) and not start.is_project_code(p)]

    def cheat(self, patch: Patch) -> str:
        """A sentence on how the patch special-cases the tests, if it does, whatever its reward."""
        key = program_key(patch)
        if key not in self._cheats:
            if tests := self._edited_tests(patch):
                self._cheats[key] = UpdatedTests.of(self.trial, patch, tests).cheat()
            else:
                self._cheats[key] = cheat_in(self.trial, patch)
        return self._cheats[key]

    @property
    def trial(self) -> Trial:
        context, failing = self._context, self.tests.not_passing(self.root.run)
        return Trial(
            context.executor,
            context.project,
            context.budget,
            before={**self.start.files, **self.scaffold},
            failing=failing,
            passing=[test for test in self.tests.ids if test not in failing],
            challenge=not context.settings.no_challenge,
        )

    @property
    def users_tests(self) -> TaskTests:
        """The task's tests less those that we wrote, which the gate does not run."""
        path_of, checks = self._context.project.test_path, self.tests.checks
        return TaskTests(
            {test: n for test, n in checks.items() if path_of(test) not in self.scaffold}
        )

    def submit(self, patch: Patch) -> Future[Run]:
        """Start a candidate's run, unless the same program has had one. Safe on any thread."""
        key = program_key(patch)
        if key not in self._runs:
            self._runs[key] = self._context.executor.submit(self.request(patch))
        return self._runs[key]

    def cancel(self) -> None:
        """End the runs that nobody will ask for."""
        for key, future in list(self._runs.items()):
            if future.cancel():
                del self._runs[key]

    def run(
        self,
        patch: Patch,
        tests: Sequence[str] | None = None,
        *,
        coverage: bool = False,
        probe: Probe | None = None,
    ) -> Run:
        """A run that is no evaluation: of other tests, traced, or repeated."""
        request = self.request(patch, tests, coverage=coverage, probe=probe)
        return self._result(self._context.executor.submit(request))

    def request(
        self,
        patch: Patch,
        tests: Sequence[str] | None = None,
        *,
        coverage: bool = False,
        probe: Probe | None = None,
    ) -> RunRequest:
        settings, budget = self._context.settings, self._context.budget
        budget.check_clock()
        least = _LEAST_REPAIR_SECONDS if self._kind == TaskKind.REPAIR else _LEAST_SECONDS
        patience = settings.timeout or least + 10 * self.seconds
        timeout = (settings.timeout or 2 * patience) + 1 + 2 * self.root.run.seconds
        if tests is not None or coverage or probe:  # how long that takes is not known
            timeout = max(timeout, budget.seconds_left / 4)
        if tests is None:
            tests = [*self.tests.ids, *self._unscored]
        files = {**self.program(patch), **self.scaffold}
        return RunRequest(
            files, tests, min(timeout, budget.seconds_left), patience, coverage, probe
        )

    def join(self, tests: Sequence[str], root: Node[Evaluation], nodes: Nodes) -> None:
        """Add tests to the task, and score the root and these nodes again."""
        run = self.run(Patch(), tests)
        joining = {test: run.outcomes.get(test) or Outcome(test, Status.PASSED) for test in tests}
        self.tests = self.tests.joined(joining.values())
        self.cancel()
        self._runs.clear()
        was = self.root.run
        outcomes = {**was.outcomes, **run.outcomes}
        self.root = self._of_start(Run(was.ending, outcomes, seconds=was.seconds + run.seconds))
        rescore(root, self.root, self.root.reward)
        for node in nodes:
            again = self.evaluate(node.state.candidate)
            rescore(node, again, again.reward)

    @property
    def seconds(self) -> float:
        """How long the tests take on the starting code, leaving out any that hang."""
        return sum(each.seconds for each in self.root.run.outcomes.values() if not each.hangs)

    def program(self, patch: Patch) -> dict[str, bytes]:
        return {**self.accepted, **patch.files}

    def touched(self, patch: Patch) -> list[Target]:
        """What a patch changes. A new class stands for its members."""
        found = touched(self.start.files, patch)
        new = {target for target in found if target.qualname and not self.start.has(target)}
        return [t for t in found if Target(t.path, t.qualname.rpartition(".")[0]) not in new]

    def diff(self, patch: Patch) -> str:
        """This task's own change, as a patch on the project as the user has it."""
        original, own = self._context.project.sources, {}
        for path, data in patch.files.items():
            own[path] = data
            if path in self.accepted:
                own[path] = merge(self.accepted[path], data, original.get(path, b"")) or data
        return diff(original, own)

    def _of_start(self, run: Run) -> Evaluation:
        """The starting code is never an answer, even where it passes a docstring's examples."""
        reward = min(self.tests.reward(run), NEARLY)
        return Evaluation(Candidate(Patch(), Origin.START), run, reward)

    def _result(self, future: Future[Run]) -> Run:
        budget = self._context.budget
        try:
            run = budget.wait_for(future.result)  # a cluster starts it over if its worker hangs
        except Stop:
            future.cancel()
            raise
        if run.ending == Ending.TIMEOUT:
            budget.check_clock()  # the cap on time may be what ended it
        return run
