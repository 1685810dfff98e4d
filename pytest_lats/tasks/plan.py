"""The planner, as the fill job calls it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_lats.executors.project import Project
from pytest_lats.patch.target import Target
from pytest_lats.tasks import planner, task
from pytest_lats.tasks.access import find_access
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Outcome, Run

_latest: list[planner.Planner] = []


class Planner:
    def __init__(
        self,
        project: Project,
        sources: task.Sources,
        survey: Run,
        named: Sequence[Target],
        recent: Mapping[str, Collection[int]],
    ) -> None:
        self.sources, self.survey = sources, survey
        access = find_access(project, sources._tests, named)
        files = Sources({path: file.data for path, file in sources._files.items()}, access)
        self._new = planner.Planner(project, access, files, survey, recent, lambda: None)
        self.unreached, self.uses = self._new.unreached, self._new.uses
        _latest[:] = [self._new]

    def tasks(self, failing: Sequence[Outcome]) -> list[task.Task]:
        return [self._narrowed(each) for each in self._new.tasks(failing)]

    def reaching(self, targets: Collection[Target]) -> list[Outcome]:
        return [self.survey.outcomes[test] for test in self._new.reaching(targets)]

    def _narrowed(self, found: task.Task) -> task.Task:
        if found.kind != "repair":
            return replace(found, suspects=())
        functions = self._new.sources.outline
        kept = [t for t in found.targets if t.qualname in functions(t.path).functions][:5]
        suspects = tuple(s for s in found.suspects if Target.parse(s.target) in kept)
        skipped = found.skipped or (None if kept else task.NO_SUSPECT)
        return replace(found, targets=tuple(kept), suspects=suspects, skipped=skipped)


def old_line_scores(files: Any, failing: Any, passing: Any) -> dict[str, dict[int, float]]:
    return _latest[0].line_scores(failing)
