"""Each node's program with its suspects, which are ranked again once a node has got further."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.judge.progress import RunOf, gets_further
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changed_lines
from pytest_lats.proposers.model.view import Place, View
from pytest_lats.result import TaskKind
from pytest_lats.search.tree import Node
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.task import Task
from pytest_lats.worker.outcomes import Outcome, Run

MOST_PLACES = 5  # suspects that a small model is asked about, and that the report lists


@dataclass
class Views:
    task: Task
    evaluator: Evaluator
    planner: Planner
    _views: dict[int, View] = field(default_factory=dict)
    _traces: dict[int, Run] = field(default_factory=dict)

    def of(self, node: Node[Evaluation]) -> View:
        view = self._views.get(node.id)
        if view is None or view.run is not node.state.run:  # it has been run again
            view = self._views[node.id] = self._make(node)
        return view

    def sources(self, evaluation: Evaluation) -> Sources:
        return self.evaluator.start.with_files(evaluation.patch.files)

    def trace(self, node: Node[Evaluation]) -> Run:
        """A run of the node's own program, with coverage."""
        if node.parent is None:
            return self.planner.survey
        if node.id not in self._traces:
            self._traces[node.id] = self.evaluator.run(node.state.patch, coverage=True)
        return self._traces[node.id]

    def gets_further(self, parent: Node[Evaluation], child: Evaluation) -> bool:
        if self.task.kind == TaskKind.DOCSTRING or not parent.reward <= child.reward < 1:
            return False
        return gets_further(
            RunOf(parent.state.run, self.sources(parent.state)),
            RunOf(child.run, self.sources(child)),
            changed_lines(self.evaluator.start.files, child.patch),
            is_repair=self.task.kind == TaskKind.REPAIR,
        )

    def _make(self, node: Node[Evaluation]) -> View:
        task, state = self.task, node.state
        sources = self.sources(state)
        failing = [] if task.kind == TaskKind.DOCSTRING else _failing(state.run)
        if node.parent is None:
            ranked = [Target.parse(suspect.target) for suspect in task.suspects]
            places = _places(task.targets) if task.kind == TaskKind.REPAIR else [task.targets]
            unwritten = [] if task.kind == TaskKind.REPAIR else list(task.targets)
            return View(
                node.id, state.patch, sources, state.run, failing, places, ranked, unwritten
            )
        parent = self.of(node.parent)
        failing = failing or list(parent.failing)  # it passes, and was refused for another reason
        places, ranked = list(parent.places), list(parent.ranked)
        has_gained = task.kind == TaskKind.REPAIR and node.parent.reward < node.reward < 1
        if node.further or has_gained:
            trace = self.trace(node)
            suspects = self.planner.rank(_failing(trace), sources, trace.import_lines)
            found = [Target.parse(suspect.target) for suspect in suspects]
            ranked = list(dict.fromkeys([*found, *ranked]))
            places = list(dict.fromkeys([*_places(found), *places]))[: MOST_PLACES + 1]
        else:
            # What it has changed is the likeliest cause of how it fails.
            touched = self.evaluator.touched(state.patch)
            places.sort(key=lambda place: not any(target in touched for target in place))
        touched = self.evaluator.touched(state.patch)
        ranked = list(dict.fromkeys([*touched, *ranked]))
        unwritten = [target for target in parent.unwritten if target not in touched]
        view = View(node.id, state.patch, sources, state.run, failing, places, ranked, unwritten)
        return replace(view, turns=state.candidate.turns, parent=parent)


def _places(suspects: Sequence[Target]) -> list[Place]:
    return [(target,) for target in suspects[:MOST_PLACES]]


def _failing(run: Run) -> list[Outcome]:
    return [outcome for outcome in run.outcomes.values() if outcome.failure]
