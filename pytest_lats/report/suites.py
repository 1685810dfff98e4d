"""A generated suite's figures, read from its task's ``details``, and the table of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_lats.errors import LatsError
from pytest_lats.phrases import percent
from pytest_lats.report import wording
from pytest_lats.report.reading import build
from pytest_lats.result import TaskKind, TaskResult

COLUMNS = ("Module", "Verdict", "Tests", "Coverage", "Mutants killed", "Left out", "Possible bugs")


@dataclass(frozen=True)
class BeforeAndAfter:
    before: float
    after: float

    def __str__(self) -> str:
        return f"{percent(self.before)} -> {percent(self.after)}"


@dataclass(frozen=True)
class SurvivingMutant:
    line: int
    change: str


@dataclass(frozen=True)
class SuiteFigures:
    cases: int
    coverage: BeforeAndAfter
    mutation_score: BeforeAndAfter | None = None
    tests: int | None = None  # as pytest counts them; one test may hold several cases
    mutants: int = 0
    survivors: tuple[SurvivingMutant, ...] = ()
    missed_lines: tuple[int, ...] = ()
    possible_bugs: tuple[str, ...] = ()
    untested: Mapping[str, object] = field(default_factory=dict)  # why, by the function's name


def figures(task: TaskResult) -> SuiteFigures | None:
    """None for another kind of task, and for a module that was not measured."""
    if task.kind != TaskKind.SUITE:
        return None
    try:
        found: SuiteFigures = build(SuiteFigures, dict(task.details), "details")
    except LatsError:
        return None
    return found


def table(tasks: Sequence[TaskResult]) -> list[tuple[str, ...]]:
    """A row of ``COLUMNS`` for each suite that was reached."""
    suites = [task for task in tasks if task.kind == TaskKind.SUITE]
    return [_row(task) for task in suites if wording.was_reached(task)]


def _row(task: TaskResult) -> tuple[str, ...]:
    name, suite = wording.task_name(task), figures(task)
    if suite is None:
        return name, task.verdict, "-", "-", "-", "-", "-"
    killed = str(suite.mutation_score) if suite.mutants and suite.mutation_score else "-"
    left_out, bugs = str(len(suite.untested)), str(len(suite.possible_bugs))
    tests = f"{suite.tests or suite.cases:,}"
    return name, task.verdict, tests, str(suite.coverage), killed, left_out, bugs
