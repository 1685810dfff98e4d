"""What a patch is tried against, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from pytest_lats.executors.executor import Executor
from pytest_lats.executors.project import Project
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.definitions import Definition, find, is_stub
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.target import Target
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import RunRequest

_PATIENCE = 5.0  # seconds of processor time for an example or a suggested test, which is one call


@dataclass(frozen=True)
class Trial:
    executor: Executor
    project: Project
    budget: Budget
    before: Files  # all of the starting code, which may differ from the project's files
    failing: Sequence[str]  # the tests that the patch mends
    passing: Sequence[str] = ()  # others that reach the code
    challenge: bool = True  # whether to call the code on generated inputs
    # Under `--lats-check`. The user asks what the tests miss, and has the last word on docstrings.
    is_users_own: bool = False

    @cached_property
    def start(self) -> Files:
        """What turns the project's files into the starting code."""
        return Patch.between(self.project.sources, self.before).files

    @property
    def tests(self) -> list[str]:
        return [*self.failing, *self.passing]

    @property
    def seconds(self) -> float:
        """The most that one step may take, so that time is left for the others and the gate."""
        return self.budget.seconds_left / 3

    def files(self, patch: Patch) -> Files:
        return {**self.start, **patch.files}

    def run(self, request: RunRequest) -> Run:
        return self.budget.result_of(self.executor.submit(request))

    def id_for(self, name: str) -> str:
        """The id for a file of tests that we write. It lies beside the user's, to import alike."""
        beside = self.tests[0].partition("::")[0] if self.tests else ""
        return str(PurePosixPath(beside).parent / name)

    def run_written(self, patch: Patch, file_id: str, text: bytes) -> Run:
        files = {**self.files(patch), self.project.test_path(file_id): text}
        return self.run(RunRequest(files, [file_id], self.seconds, _PATIENCE))

    def stub(self, target: Target) -> Definition | None:
        """The definition, if it was a function left to be written."""
        file = SourceFile(target.path, self.before.get(target.path, b""))
        definition = find(file, target.qualname) if file.is_python and file.parses else None
        return definition if definition and is_stub(definition) else None
