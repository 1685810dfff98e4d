"""A node's program, as it is shown to a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.executors.project import Project
from pytest_lats.llm.prompt import Turn
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Outcome, Run

Place = tuple[Target, ...]  # what a small model is asked to write in one reply


@dataclass(frozen=True, eq=False)
class View:
    node: int
    patch: Patch  # from the task's starting code
    sources: Sources  # with that patch
    run: Run
    failing: Sequence[Outcome]  # the user's tests that fail here, or else in its parent
    places: Sequence[Place]  # likeliest first
    ranked: Sequence[Target]  # all that the failing tests run or name, likeliest first
    unwritten: Sequence[Target] = ()  # the stubs and missing names that those tests need
    causes: int = 1  # how many separate faults the failures seem to have
    turns: tuple[Turn, ...] = ()  # the conversation that made the node
    parent: "View | None" = None

    def is_written(self, path: str, project: Project) -> bool:
        """Whether this candidate, or an earlier task, has written the file."""
        data = self.sources.files.get(path)
        return data is not None and data != project.sources.get(path)

    def may_show(self, path: str, access: Access) -> bool:
        return self.is_written(path, access.project) or access.can_read(path)

    def lineage(self) -> Iterator["View"]:
        """The root's view first, and this one last."""
        if self.parent:
            yield from self.parent.lineage()
        yield self
