"""The search's loop: select, reflect, expand, evaluate and backpropagate."""

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from pytest_lats.errors import Stop, StopReason
from pytest_lats.search.policy import Policy
from pytest_lats.search.tree import Node, await_children, backpropagate

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Child(Generic[T_co]):
    """One answer to a request for children."""

    state: T_co | None  # None where the answer held no candidate
    key: Hashable = None  # equal for candidates that are the same; None where all differ
    is_replayed: bool = False  # an earlier run has paid for it, so it does not use up a try
    further: bool = False  # it got past its parent's failure


class Expansion(Protocol[T_co]):
    """A node's children, in order. A generator will do; other kinds may start work at once."""

    def __iter__(self) -> Iterator[Child[T_co]]: ...

    def close(self) -> None: ...


class Problem(Protocol[T]):
    """What the loop needs from a job. Any method may raise ``Stop``."""

    def expand(self, node: Node[T], n: int) -> Expansion[T]:
        """Up to ``n`` children. The loop closes the expansion once it has enough."""

    def evaluate(self, state: T) -> float:
        """The reward, in [0, 1]."""

    def reflect(self, node: Node[T]) -> str:
        """What went wrong, for a node that is about to be expanded."""

    def accept(self, node: Node[T]) -> bool:
        """Whether the search is over, now that this node has been scored."""


@dataclass(frozen=True)
class _OpenExpansion(Generic[T]):
    node: Node[T]
    n: int
    children: Expansion[T]


class Search(Generic[T]):
    def __init__(self, problem: Problem[T], start: T, reward: float, policy: Policy) -> None:
        self.problem = problem
        self.policy = policy
        self.root = Node(0, start, reward)
        self.nodes = [self.root]
        self.by_key: dict[Hashable, Node[T]] = {}
        self._open: deque[_OpenExpansion[T]] = deque()

    def run(self) -> Stop:
        """Search until there is a reason to stop, and return that reason."""
        try:
            while self.policy.has_tries_left():
                self._open_expansions()
                self._finish_oldest_expansion()
        except Stop as stop:
            return stop
        finally:
            while self._open:
                self._close_oldest_expansion()
        return Stop(StopReason.ITERATIONS)

    def add(self, parent: Node[T], child: Child[T]) -> Node[T] | None:
        """Evaluate a child and backpropagate its reward. None if it is no new candidate."""
        twin = self.by_key.get(child.key)
        if child.state is None or twin:
            # It counts as a visit, so that UCT grows less keen to ask here again.
            backpropagate(parent, twin.reward if twin else 0.0)
            return None
        reward = self.problem.evaluate(child.state)
        if not 0 <= reward <= 1:
            raise ValueError(f"a reward must lie in [0, 1], not {reward!r}")
        node = Node(len(self.nodes), child.state, reward, parent, further=child.further)
        parent.children.append(node)
        self.nodes.append(node)
        if child.key is not None:
            self.by_key[child.key] = node
        backpropagate(node, reward)
        if self.problem.accept(node):
            raise Stop(StopReason.SOLVED)
        return node

    def _open_expansions(self) -> None:
        """One, or on a cluster several.

        They are scored in the order of opening, so the search does not depend on timing.
        """
        while self.policy.wants_more(self.root.awaited):
            node, n = self.policy.choose(self.nodes)
            if node is not self.root and node.reflection is None:
                node.reflection = self.problem.reflect(node)
            self._open.append(_OpenExpansion(node, n, self.problem.expand(node, n)))
            await_children(node, n)

    def _finish_oldest_expansion(self) -> None:
        node, was_answered = self._open[0].node, False
        for child in self._open[0].children:
            was_answered = True
            self.policy.record(node, self.add(node, child), is_replayed=child.is_replayed)
            if not self.policy.stays_at(node, self.nodes):
                break
        self._close_oldest_expansion()
        if not was_answered:
            if node is self.root and not node.is_open:  # it was chosen for want of another
                raise Stop(StopReason.EXHAUSTED)
            node.is_open = False

    def _close_oldest_expansion(self) -> None:
        expansion = self._open.popleft()
        expansion.children.close()
        await_children(expansion.node, -expansion.n)
