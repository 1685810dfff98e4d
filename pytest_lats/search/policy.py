"""Where to expand next, and how far. The four strategies differ only here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pytest_lats.search.tree import Node, select

T = TypeVar("T")

# A repair's prompt also holds the failed program and its failure.
_REPAIR_COST = 2.0
# A model that hands a failed program back unchanged will most likely do so again.
_REPEAT_COST = 6.0
# A small model's repairs pass no more often than its fresh tries, so they wait until those stall.
_SMALL_MODEL_DEBT = 5.0
# A sweep reads a function once and writes it once, a line at a time, as one fresh try does.
_SWEEP_COST = 1.0
# One candidate for a worker to run, and one that the model is writing.
_AWAITED_PER_WORKER = 2


@dataclass
class _Arm:
    """The record of one way to spend a request: widening at the root, deepening, or sweeping."""

    gains: int = 0
    cost: float = 0.0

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
    _asked: int = 0
    _replayed: int = 0
    _best: float = 0.0
    _barren: set[int] = field(default_factory=set)
    _further: list[Node[Any]] = field(default_factory=list)  # and not yet expanded
    _widen: _Arm = field(default_factory=_Arm)
    _deepen: _Arm = field(default_factory=_Arm)
    _sweep: _Arm = field(default_factory=_Arm)
    _swept: Counter[int] = field(default_factory=Counter)  # by node

    @property
    def _tries(self) -> int:
        return self._replayed + (1 if self.strategy == "greedy" else self.n * self.iterations)

    def allow_another_try(self) -> None:
        """A stored reply steers the search as it first did, so a rerun takes the same path."""
        self._replayed += 1

    def expect_little_of_repairs(self) -> None:
        self._deepen.cost += _SMALL_MODEL_DEBT

    def has_iterations(self) -> bool:
        """Every strategy but ``greedy`` may pay for ``n * iterations`` tries."""
        return self._asked < self._tries

    def wants_more(self, awaited: int) -> bool:
        """Whether to open an expansion while this many children are awaited."""
        if not awaited:
            return True
        if self.width == 1 or self._goes_alone() or self._asked + awaited >= self._tries:
            return False
        return awaited < _AWAITED_PER_WORKER * self.width

    def choose(self, root: Node[T], latest: Node[T]) -> tuple[Node[T], int]:
        """The node to expand, and the most children to ask it for."""
        node = root
        if self.strategy == "reflexion":
            node = latest
        elif self._further:
            node = self._further.pop()
        elif self.strategy == "lats" and (root.id in self._barren or self._deepening_pays()):
            node = select(root, self.c)
        if node.id in self._barren:
            node = root
        if self._goes_alone():
            return node, 1
        return node, min(self.n, self._tries - self._asked - root.awaited)

    def record(self, parent: Node[T], child: Node[T] | None, *, asked: bool) -> bool:
        """Take note of one answer. Returns whether the expansion should go on."""
        reward = child.reward if child else 0.0
        best, self._best = max(self._best, parent.reward), max(self._best, reward)
        further = child is not None and child.further and self.strategy == "lats"
        if child and further:
            self._further.append(child)
        if not asked:
            return True
        self._asked += 1
        widened = parent.parent is None
        if widened:
            self._widen.cost += 1.0
            if reward > best and self._asked > 1:
                self._widen.gains += 1
        else:
            self._deepen.cost += _REPAIR_COST if child else _REPEAT_COST
            if further or reward > parent.reward:
                self._deepen.gains += 1
        if self.strategy != "lats" or self.width > 1:  # on a cluster the rest is under way
            return True
        if further:
            return False
        if widened:
            return True
        # A repair that sets a record is a better place to go on from than its parent.
        return reward <= best and (parent.further or self._deepening_pays())

    def choose_to_sweep(self, nodes: Sequence[Node[T]]) -> Node[T] | None:
        """The node to get children of one line from, if those have paid as well as any."""
        if self.strategy != "lats" or not self.has_iterations():
            return None
        if self._sweep.rate <= self._widen.rate:
            return None
        root = nodes[0]
        better = (node for node in nodes if node.further or root.reward < node.reward < 1)
        return max([root, *better], key=lambda node: node.reward - self._swept[node.id])

    def record_sweep(self, node: Node[T], children: Sequence[Node[T]]) -> None:
        """A sweep is one try, however many children it has."""
        self._asked += 1
        self._swept[node.id] += 1
        self._sweep.cost += _SWEEP_COST
        if any(child.further or child.reward > node.reward for child in children):
            self._sweep.gains += 1

    def give_up_on(self, node: Node[T]) -> bool:
        """Note that a node has no children left to give. Returns whether any other may."""
        again = node.id in self._barren
        self._barren.add(node.id)
        return not again or bool(self._further)

    def _goes_alone(self) -> bool:
        """The first try is often the only one needed."""
        return not self._asked or self.strategy == "reflexion"

    def _deepening_pays(self) -> bool:
        return self._deepen.rate > self._widen.rate
