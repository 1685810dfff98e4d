"""Language Agent Tree Search (Zhou et al., arXiv:2310.04406), with no simulation step."""

from collections.abc import Generator, Hashable
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from pytest_lats.errors import Stop, StopReason
from pytest_lats.search.policy import Policy
from pytest_lats.search.tree import Node, backpropagate

T = TypeVar("T")


@dataclass(frozen=True)
class Child(Generic[T]):
    """One answer to a request for children."""

    state: T | None  # None where the answer held no candidate
    key: Hashable = None  # equal for candidates that are the same; None where all differ
    free: bool = False  # it cost nothing, so it does not use up an iteration
    replayed: bool = False  # free only because an earlier run has paid for it


class Problem(Protocol[T]):
    """What the loop needs from a job. Any method may raise ``Stop``."""

    def expand(self, node: Node[T], n: int) -> Generator[Child[T], None, None]:
        """Up to ``n`` paid children and any free ones. The loop closes it once it has enough.

        A child that was paid for is at once expanded with ``n`` 0, for its free children.
        """

    def evaluate(self, state: T) -> float:
        """The reward, in [0, 1]."""

    def reflect(self, node: Node[T]) -> str:
        """What went wrong, for a node that is about to be expanded."""

    def accept(self, node: Node[T]) -> bool:
        """Whether the search is over, now that this node has been scored."""


class Search(Generic[T]):
    def __init__(self, problem: Problem[T], start: T, reward: float, policy: Policy) -> None:
        self.problem = problem
        self.policy = policy
        self.root = Node(0, start, reward)
        self.nodes = [self.root]
        self._seen: dict[Hashable, Node[T]] = {}

    def run(self) -> Stop:
        """Search until there is a reason to stop, and return that reason."""
        try:
            while self.policy.has_iterations():
                node, n = self.policy.choose(self.root, self.nodes[-1])
                if node is not self.root and node.reflection is None:
                    node.reflection = self.problem.reflect(node)
                self._expand(node, n)
        except Stop as stop:
            return stop
        return Stop(StopReason.ITERATIONS)

    def _expand(self, node: Node[T], n: int) -> None:
        answered = False
        with closing(self.problem.expand(node, n)) as children:
            for child in children:
                answered = True
                new = self._add(node, child)
                if new and self.problem.accept(new):
                    raise Stop(StopReason.SOLVED)
                goes_on = self.policy.record(node, new, paid=not child.free)
                if new and n and (child.replayed or not child.free):
                    self._expand(new, 0)
                if not goes_on:
                    break
        if n and not answered and not self.policy.give_up_on(node):
            raise Stop(StopReason.EXHAUSTED)

    def _add(self, parent: Node[T], child: Child[T]) -> Node[T] | None:
        twin = self._seen.get(child.key)
        if child.state is None or twin:
            # It counts as a visit, so that UCT grows less keen to ask here again.
            backpropagate(parent, twin.reward if twin else 0.0)
            return None
        reward = self.problem.evaluate(child.state)
        if not 0 <= reward <= 1:
            raise ValueError(f"a reward must lie in [0, 1], not {reward!r}")
        node = Node(len(self.nodes), child.state, reward, parent)
        parent.children.append(node)
        self.nodes.append(node)
        if child.key is not None:
            self._seen[child.key] = node
        backpropagate(node, reward)
        return node
