"""Where to expand next, and how far. The four strategies differ only here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pytest_lats.search.tree import Node, select

T = TypeVar("T")

# Costs are in tokens, as a share of those that the first try took.
# A try of a few tokens still takes a run of the tests, and one of the search's tries.
_LEAST_COST = 0.2
# A model that hands a failed program back unchanged will most likely do so again.
_REPEAT_COST = 6.0
# One candidate for a worker to run, and one that the model is writing.
_AWAITED_PER_WORKER = 2


@dataclass
class _Arm:
    """The record of one way to spend a try: widening, deepening, or a kind of small child."""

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
    repairs_misses: bool = True  # otherwise `lats` leaves the root only for a node that got further
    _asked: int = 0
    _replayed: int = 0
    _best: float = 0.0
    _barren: set[int] = field(default_factory=set)
    _further: list[Node[Any]] = field(default_factory=list)  # and not yet expanded
    _widen: _Arm = field(default_factory=_Arm)
    _deepen: _Arm = field(default_factory=_Arm)
    _small: defaultdict[int, _Arm] = field(default_factory=lambda: defaultdict(_Arm))  # by kind
    _small_tries: Counter[tuple[int, int]] = field(default_factory=Counter)  # by kind and node
    _first_tokens: int = 0

    @property
    def _tries(self) -> int:
        return self._replayed + (1 if self.strategy == "greedy" else self.n * self.iterations)

    def allow_another_try(self) -> None:
        """A stored reply steers the search as it first did, so a rerun takes the same path."""
        self._replayed += 1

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

    def note(self, child: Node[T] | None) -> None:
        """Take note of a child, whatever it cost."""
        if child:
            self._best = max(self._best, child.reward)
            if child.further and self.strategy == "lats":
                self._further.append(child)

    def record(self, parent: Node[T], child: Node[T] | None, tokens: int) -> bool:
        """Take note of one answer. Returns whether the expansion should go on."""
        reward, best = child.reward if child else 0.0, max(self._best, parent.reward)
        further = child is not None and child.further and self.strategy == "lats"
        self.note(child)
        self._asked += 1
        self._first_tokens = self._first_tokens or tokens
        cost = self._cost(tokens, is_new=child is not None)
        widened = parent.parent is None
        if widened:
            self._widen.cost += cost
            if reward > best and self._asked > 1:
                self._widen.gains += 1
        else:
            self._deepen.cost += cost if child else _REPEAT_COST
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

    def choose_small(self, kinds: int, nodes: Sequence[Node[T]]) -> tuple[int, Node[T]] | None:
        """A kind of small child and its parent, if that kind has paid better than fresh tries."""
        if self.strategy != "lats" or not kinds or not self.has_iterations():
            return None
        kind = max(range(kinds), key=lambda each: self._small[each].rate)
        if self._small[kind].rate <= self._widen.rate:
            return None
        root = nodes[0]
        if not self._small_tries[kind, root.id]:
            return kind, root  # what passes there is the smallest patch
        parents = [root, *(node for node in nodes if node.further or _has_gained(node, root))]
        return kind, max(parents, key=lambda node: node.reward - self._small_tries[kind, node.id])

    def record_small(
        self, kind: int, parent: Node[T], children: Sequence[Node[T]], tokens: int
    ) -> None:
        """That is one try, however many children it has."""
        self._asked += 1
        self._small_tries[kind, parent.id] += 1
        self._small[kind].cost += self._cost(tokens, is_new=bool(children))
        if any(child.further or child.reward > parent.reward for child in children):
            self._small[kind].gains += 1

    def give_up_on(self, node: Node[T]) -> bool:
        """Note that a node has no children left to give. Returns whether any other may."""
        again = node.id in self._barren
        self._barren.add(node.id)
        return not again or bool(self._further)

    def _cost(self, tokens: int, *, is_new: bool) -> float:
        """A try that gave nothing new counts as no cheaper than the first."""
        return max(tokens / max(self._first_tokens, 1), _LEAST_COST if is_new else 1.0)

    def _goes_alone(self) -> bool:
        """The first try is often the only one needed."""
        return not self._asked or self.strategy == "reflexion"

    def _deepening_pays(self) -> bool:
        return self.repairs_misses and self._deepen.rate > self._widen.rate


def _has_gained(node: Node[T], root: Node[T]) -> bool:
    """One that only equals its parent most often has a line that does nothing."""
    return node.parent is not None and max(root.reward, node.parent.reward) < node.reward < 1
