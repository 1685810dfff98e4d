"""One task's candidates, and the tests that they are run against."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from pytest_lats.executors.pool import Files
from pytest_lats.job import Context
from pytest_lats.judge.reward import Frozen
from pytest_lats.patch.diff import diff
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.merge import merge
from pytest_lats.patch.splice import fingerprint
from pytest_lats.patch.target import Target
from pytest_lats.proposers import reflections
from pytest_lats.result import CheckResult, NodeResult
from pytest_lats.tasks.task import Branch, Sources, Task
from pytest_lats.worker.outcomes import Frame, Outcome, Run

_MAX_CHECKS_SHOWN = 60


@dataclass(eq=False)
class Candidate:
    """A whole program: the project with these files changed."""

    files: Mapping[str, SourceFile]
    branch: Branch
    origin: str  # start, model, edit or hook
    parent: "Candidate | None" = None
    note: str = ""
    run: Run | None = None
    reward: float = 0.0
    objection: str = ""  # what is wrong with it that no test shows
    doubt: str = ""  # the challenge's, which does not keep it from winning
    cheats: bool = False
    tokens: int = 0

    @property
    def edited(self) -> set[Target]:
        return {*self.branch, *self.parent.edited} if self.parent else set()

    @property
    def key(self) -> tuple[tuple[str, str], ...]:
        return tuple((path, fingerprint(file)) for path, file in sorted(self.files.items()))


@dataclass
class Arena:
    context: Context  # with this task's share of the budget
    task: Task
    sources: Sources
    accepted: Files  # the changes of earlier tasks
    frozen: Frozen
    start: Candidate
    scaffold: Files = field(default_factory=dict)  # generated tests, never part of a patch
    candidates: list[Candidate] = field(default_factory=list)

    def file(self, candidate: Candidate, path: str) -> SourceFile:
        return candidate.files.get(path) or self.sources[path]

    def program(self, candidate: Candidate) -> dict[str, bytes]:
        return {**self.accepted, **{path: file.data for path, file in candidate.files.items()}}

    def seconds_of(self, candidate: Candidate) -> float:
        """How long the tests took on a candidate, leaving out any that hang."""
        return sum(outcome.seconds for outcome in self.outcomes(candidate) if not outcome.hangs)

    @property
    def patience(self) -> float:
        """The processor time for one test. A stub fails at once, so its tests' cost is unknown."""
        least = 2.0 if self.task.kind == "repair" else 5.0
        return self.context.settings.timeout or least + 10 * self.seconds_of(self.start)

    def execute(self, candidate: Candidate) -> Run:
        self.context.budget.check_clock()
        startup = self.start.run.seconds if self.start.run else 0.0
        timeout = (self.context.settings.timeout or 2 * self.patience) + 1 + 2 * startup
        left = self.context.budget.seconds_left
        run = self.context.runner.run(
            {**self.program(candidate), **self.scaffold},
            [*self.frozen.tests, *self.scaffold],
            timeout=min(timeout, left),
            patience=self.patience,
        )
        if run.ending == "timeout" and left < timeout:
            self.context.budget.check_clock()  # the cap on time ended it, and not its own slowness
        return run

    def diff(self, candidate: Candidate) -> str:
        """The candidate's own change, as a patch on the project as the user has it."""
        original = self.context.runner.project.sources
        own = {}
        for path, file in candidate.files.items():
            alone = file.data
            if path in self.accepted:
                alone = merge(self.accepted[path], file.data, original.get(path, b"")) or alone
            own[path] = alone
        return diff(original, own)

    def outcomes(self, candidate: Candidate) -> Iterable[Outcome]:
        return candidate.run.outcomes.values() if candidate.run else ()

    def traceback(self, candidate: Candidate, limit: int = 3) -> str:
        return reflections.traceback_of(self.outcomes(candidate), self._line_at(candidate), limit)

    def reflection(self, candidate: Candidate) -> str:
        found = reflections.reflect(self.outcomes(candidate), self._line_at(candidate))
        passes = "It passes these tests, but perhaps only by luck." * (candidate.reward == 1)
        return candidate.objection or candidate.doubt or passes or found

    def describe(self, candidate: Candidate, node: NodeResult) -> NodeResult:
        checks = [
            CheckResult(outcome.id, text, passed or outcome.status == "passed")
            for outcome in self.outcomes(candidate)
            for text, passed in [(c.text, c.passed) for c in outcome.checks] or [("", False)]
        ]
        return replace(
            node,
            reward=candidate.reward,
            origin=candidate.origin,
            note=candidate.objection or candidate.note,
            tokens=candidate.tokens,
            diff=self.diff(candidate),
            checks=tuple(sorted(checks, key=lambda check: check.passed)[:_MAX_CHECKS_SHOWN]),
            traceback=self.traceback(candidate),
        )

    def _line_at(self, candidate: Candidate) -> reflections.LineAt:
        def line_at(frame: Frame) -> str:
            if not (self.sources.editable(frame.path) or frame.path in candidate.files):
                return ""
            lines = self.file(candidate, frame.path).lines
            return "".join(lines[frame.line - 1 : frame.line]).strip()

        return line_at
