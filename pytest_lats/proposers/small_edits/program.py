"""The program that is being edited, and an edit at its place in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pytest_lats.judge.reward import passes
from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.proposers.small_edits.edits import Edit
from pytest_lats.worker.outcomes import Run

Order = tuple[float, str, tuple[int, int], str]


@dataclass(frozen=True)
class Program:
    before: Files  # the task's starting code
    patch: Patch  # the node that is being edited
    fixed: Files  # what earlier tasks changed, to lay under every run
    run: Run  # that node's
    tests: Sequence[str]  # the task's

    @cached_property
    def failing(self) -> list[str]:
        return failing_tests(self.run, self.tests)

    @property
    def first(self) -> Sequence[str]:
        """The tests that are likeliest to rule an edit out."""
        return self.failing or self.tests


def failing_tests(run: Run, tests: Sequence[str]) -> list[str]:
    """Those that did not run and pass. A file stands for the tests in it."""
    return [test for test in tests if not passes(test, run)]


@dataclass(frozen=True, eq=False)
class RankedEdit:
    """``weight`` is the edit's prior, scaled by how suspect its place is."""

    weight: float
    file: SourceFile
    edit: Edit
    function: Definition | None = field(repr=False)  # None for a value that is set at import

    @property
    def order(self) -> Order:
        """Likeliest first, with no ties."""
        return -self.weight, self.file.path, self.edit.span, self.edit.text

    @property
    def files(self) -> dict[str, bytes]:
        return {self.file.path: self.edit.apply(self.file).data}

    def patch(self, program: Program) -> Patch:
        """The program with this edit, as a patch on the task's starting code."""
        return program.patch.then(Patch(self.files)).against(program.before)
