"""Where the next try goes. The four strategies differ only here.

``sample`` always expands the root, ``reflexion`` the latest node, and ``greedy`` stops after one
try. ``lats`` has two ways to spend a try. It can widen the tree with a fresh child of the root, or
deepen it at the node that UCT selects. Models differ in which of those pays, so it keeps a record
of both and takes the one that has gained more often.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pytest_lats.search.tree import Node, select

T = TypeVar("T")

# In tries. A model that hands a failed program back unchanged will most likely do so again.
_REPEAT_COST = 6
# One candidate for a worker to run, and one that the model is writing.
_AWAITED_PER_WORKER = 2


@dataclass
class _Record:
    """What one way to spend a try has cost and gained."""

    gains: int = 0
    cost: int = 0

    @property
    def rate(self) -> float:
        return (self.gains + 1) / (self.cost + 1)


@dataclass
class Policy:
    strategy: str = "lats"
    n: int = 5
    iterations: int = 8
    c: float = 1.0
    width: int = 1  # how many candidates can be evaluated at once
    repairs_misses: bool = True  # otherwise `lats` leaves the root only for a node that got further
    paid: int = 0  # the tries that count against n * iterations
    _answered: int = 0
    _best: float = 0.0
    _expanded: set[int] = field(default_factory=set)
    _widen: _Record = field(default_factory=_Record)
    _deepen: _Record = field(default_factory=_Record)

    def has_tries_left(self) -> bool:
        return self._tries_left > 0

    def wants_more(self, awaited: int) -> bool:
        """Whether to open an expansion while this many children are awaited."""
        if not awaited:
            return True
        if self.width == 1 or self._goes_alone or awaited >= self._tries_left:
            return False
        return awaited < _AWAITED_PER_WORKER * self.width

    def choose(self, nodes: Sequence[Node[T]]) -> tuple[Node[T], int]:
        """The node to expand, and the most children to ask it for."""
        node = self._best_place(nodes)
        self._expanded.add(node.id)
        if self._goes_alone:
            return node, 1
        return node, min(self.n, self._tries_left - nodes[0].awaited)

    def record(self, parent: Node[T], child: Node[T] | None, *, is_replayed: bool) -> None:
        """Take note of one answer. A replayed one steers the search as it first did."""
        is_first = not self._answered
        self._answered += 1
        if not is_replayed:
            self.paid += 1
        reward = child.reward if child else 0.0
        if parent.parent is None:
            self._widen.cost += 1
            if reward > max(self._best, parent.reward) and not is_first:
                self._widen.gains += 1
        elif child is None:
            self._deepen.cost += _REPEAT_COST
        else:
            self._deepen.cost += 1
            if child.further or reward > parent.reward:
                self._deepen.gains += 1
        self._best = max(self._best, reward)

    def stays_at(self, node: Node[Any], nodes: Sequence[Node[Any]]) -> bool:
        """Whether an expansion goes on to its next child. On a cluster that is under way."""
        if self.width > 1 or self._best_place(nodes) is node:
            return True
        # A failure that has just been uncovered gets a whole expansion, unless a child gains.
        has_gained = any(child.further or child.reward > node.reward for child in node.children)
        return self.strategy == "lats" and node.further and not has_gained

    def _best_place(self, nodes: Sequence[Node[T]]) -> Node[T]:
        root = nodes[0]
        children = [node for node in nodes[1:] if node.is_open]
        if self.strategy == "reflexion" and children:
            return children[-1]
        if self.strategy != "lats":
            return root
        for node in reversed(children):
            if node.further and node.id not in self._expanded:
                return node
        deepening_pays = self.repairs_misses and self._deepen.rate > self._widen.rate
        if deepening_pays or not root.is_open:
            return select(root, self.c)
        return root

    @property
    def _tries_left(self) -> int:
        return (1 if self.strategy == "greedy" else self.n * self.iterations) - self.paid

    @property
    def _goes_alone(self) -> bool:
        """The first try is often the only one needed."""
        return not self._answered or self.strategy == "reflexion"
