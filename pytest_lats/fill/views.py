"""Each node's program with its suspects, which are ranked again once a node has got further."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.judge.progress import RunOf, gets_further
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changed_lines
from pytest_lats.proposers.model.view import Place, View
from pytest_lats.result import Origin, TaskKind
from pytest_lats.search.tree import Node
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.task import Task
from pytest_lats.tasks.together import beside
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
            view = (
                self._of_child(node, self.of(node.parent)) if node.parent else self._of_root(node)
            )
            self._views[node.id] = view
        return view

    def sources(self, evaluation: Evaluation) -> Sources:
        return self.evaluator.start.with_files(evaluation.patch.files)

    def trace(self, node: Node[Evaluation]) -> Run:
        """A run of the node's own program, with coverage."""
        if node.parent is None:
            return self.planner.survey
        if node.id not in self._traces:
            # Suspects are ranked from the failures. Only a second edit needs the passing tests.
            state = node.state
            failing = [outcome.id for outcome in _failing(state.run)]
            tests = failing if failing and state.candidate.origin != Origin.EDIT else None
            self._traces[node.id] = self.evaluator.run(state.patch, tests, coverage=True)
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

    def planner_at(self, node: Node[Evaluation]) -> Planner:
        return self.planner.at(self.sources(node.state), self.trace(node))

    def _of_root(self, root: Node[Evaluation]) -> View:
        task, state = self.task, root.state
        return View(
            root.id,
            state.patch,
            self.sources(state),
            state.run,
            failing=[] if task.kind == TaskKind.DOCSTRING else _failing(state.run),
            places=[place for part in task.parts or [task] for place in _places_of(part)],
            ranked=[Target.parse(suspect.target) for suspect in task.suspects],
            unwritten=task.unwritten,
            causes=len(task.repairs) + bool(task.unwritten),
        )

    def _of_child(self, node: Node[Evaluation], parent: View) -> View:
        state, sources = node.state, self.sources(node.state)
        touched = self.evaluator.touched(state.patch)
        failing = [] if self.task.kind == TaskKind.DOCSTRING else _failing(state.run)
        places, ranked = list(parent.places), list(parent.ranked)
        unwritten = [each for each in parent.unwritten if not any(map(each.within, touched))]
        # A small model that half fills a stub is asked about that stub again, and nothing else.
        may_move_on = self.task.kind == TaskKind.REPAIR or state.candidate.turns
        has_gained = node.parent is not None and node.parent.reward < node.reward < 1
        if failing and (node.further or (has_gained and may_move_on)):
            trace = self.trace(node)
            suspects = self.planner.rank(_failing(trace), sources, trace.import_lines)
            found = [Target.parse(suspect.target) for suspect in suspects]
            ranked = [*found, *ranked]
            places = list(dict.fromkeys([*_one_each(found), *places]))[: MOST_PLACES + 1]
            if state.candidate.turns:
                planner = self.planner_at(node)
                needed = planner.to_write(_failing(trace))
                tests = [outcome.id for outcome in failing]
                unwritten = [*needed, *beside(needed, tests, planner)]
        else:
            # What it has changed is the likeliest cause of how it fails.
            ranked = [*touched, *ranked]
            places.sort(key=lambda place: not any(target in touched for target in place))
        return replace(
            parent,
            node=node.id,
            patch=state.patch,
            sources=sources,
            run=state.run,
            failing=failing or parent.failing,  # it passes, and was refused for another reason
            places=places,
            ranked=list(dict.fromkeys([*ranked, *touched])),
            unwritten=unwritten,
            turns=state.candidate.turns,
            parent=parent,
        )


def _places_of(task: Task) -> list[Place]:
    return _one_each(task.targets) if task.kind == TaskKind.REPAIR else [task.targets]


def _one_each(suspects: Sequence[Target]) -> list[Place]:
    return [(target,) for target in suspects[:MOST_PLACES]]


def _failing(run: Run) -> list[Outcome]:
    return [outcome for outcome in run.outcomes.values() if outcome.failure]
