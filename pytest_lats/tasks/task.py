"""A task: where to look, and the tests that judge it."""

from dataclasses import dataclass

from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect, TaskKind

NO_SUSPECT = (
    "It runs no function that may be edited and names no constant, so the fault may lie in a test "
    "or in the settings: look there, or name the code to change with --lats-target."
)


@dataclass(frozen=True)
class Task:
    """The targets are where to look first. What may be edited is for ``Access`` to say."""

    kind: TaskKind
    targets: tuple[Target, ...] = ()  # what to write; for a repair, the suspects, likeliest first
    failing: tuple[str, ...] = ()
    suspects: tuple[Suspect, ...] = ()
    skipped: str | None = None  # why it is not to be searched
    warnings: tuple[str, ...] = ()  # to show beside any patch
    parts: "tuple[Task, ...]" = ()  # the tasks that were put together as this one

    @property
    def needs_reading(self) -> bool:
        """Whether only a model that can read the project could find the place."""
        return not self.targets and self.skipped is None

    @property
    def unwritten(self) -> list[Target]:
        """The stubs to fill and the definitions to create."""
        writing = [part for part in self.parts or [self] if part.kind != TaskKind.REPAIR]
        return list(dict.fromkeys(target for part in writing for target in part.targets))

    @property
    def repairs(self) -> "list[Task]":
        return [part for part in self.parts or [self] if part.kind == TaskKind.REPAIR]
