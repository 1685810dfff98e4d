"""Where to expand next, and how far. The four strategies differ only here."""

from dataclasses import dataclass, field
from typing import TypeVar

from pytest_lats.search.tree import Node, select

T = TypeVar("T")

# A repair's prompt also holds the failed program and its failure.
_REPAIR_COST = 2.0
# A model that hands a failed program back unchanged will most likely do so again.
_REPEAT_COST = 6.0
# A small model's repairs pass no more often than its fresh tries, so they wait until those stall.
_SMALL_MODEL_DEBT = 5.0


@dataclass
class _Arm:
    """The record of one way to spend a request: widening at the root, or deepening."""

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
    _paid: int = 0
    _best: float = 0.0
    _barren: set[int] = field(default_factory=set)
    _widen: _Arm = field(default_factory=_Arm)
    _deepen: _Arm = field(default_factory=_Arm)

    @property
    def _tries(self) -> int:
        return 1 if self.strategy == "greedy" else self.n * self.iterations

    def expect_little_of_repairs(self) -> None:
        self._deepen.cost += _SMALL_MODEL_DEBT

    def has_iterations(self) -> bool:
        """Every strategy but ``greedy`` may pay for ``n * iterations`` tries."""
        return self._paid < self._tries

    def choose(self, root: Node[T], latest: Node[T]) -> tuple[Node[T], int]:
        """The node to expand, and the most children to ask it for."""
        node = root
        if self.strategy == "reflexion":
            node = latest
        elif self.strategy == "lats" and (0 in self._barren or self._deepening_pays()):
            node = select(root, self.c)
        if node.id in self._barren:
            node = root
        alone = not self._paid or self.strategy == "reflexion"
        return node, 1 if alone else min(self.n, self._tries - self._paid)

    def record(self, parent: Node[T], child: Node[T] | None, *, paid: bool) -> bool:
        """Take note of one answer. Returns whether the expansion should go on."""
        reward, widened = child.reward if child else 0.0, parent.parent is None
        best, self._best = max(self._best, parent.reward), max(self._best, reward)
        if not paid:
            return True
        self._paid += 1
        if widened:
            self._widen.gains += reward > best and self._paid > 1
            self._widen.cost += 1.0
        else:
            self._deepen.gains += reward > parent.reward
            self._deepen.cost += _REPAIR_COST if child else _REPEAT_COST
        # A repair that sets a record is a better place to go on from than its parent.
        return self.strategy != "lats" or widened or (self._deepening_pays() and reward <= best)

    def give_up_on(self, node: Node[T]) -> bool:
        """Note that a node has no children left to give. Returns whether any other may."""
        again = node.id in self._barren
        self._barren.add(node.id)
        return not again

    def _deepening_pays(self) -> bool:
        return self._deepen.rate > self._widen.rate
