"""Which function of a node gets a sweep or a new tail next, and which of its lines are suspect."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_lats.fill.evaluation import Evaluation
from pytest_lats.fill.views import Views
from pytest_lats.patch.target import Target
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.lines import Sweeper
from pytest_lats.proposers.model.tails import TailWriter
from pytest_lats.proposers.small_edits.ranking import line_scores
from pytest_lats.search.tree import Node


@dataclass
class SmallCandidates:
    writer: Sweeper | TailWriter
    views: Views
    _done: Counter[tuple[int, Target]] = field(default_factory=Counter)  # by node

    def of(self, node: Node[Evaluation]) -> Iterator[Candidate]:
        """One try, at the likeliest suspect among those that have had the fewest."""
        view = self.views.of(node)
        suspects = [target for place in view.places for target in place]
        if not suspects:
            return
        target = min(suspects, key=lambda each: self._done[node.id, each])
        self._done[node.id, target] += 1
        scores = self._scores(node, target.path)
        yield from self.writer.candidates(view, target, scores, self._done[node.id, target])

    def _scores(self, node: Node[Evaluation], path: str) -> dict[int, float]:
        """By coverage, with the lines of a traceback as suspect as any."""
        trace, failing = self.views.trace(node), self.views.of(node).failing
        traced = [trace.outcomes[each.id] for each in failing if each.id in trace.outcomes]
        frames = [frame for each in traced if each.failure for frame in each.failure.frames]
        scores = line_scores(trace, traced).get(path, {})
        return scores | {frame.line: 1.0 for frame in frames if frame.path == path}
