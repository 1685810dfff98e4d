"""Language Agent Tree Search (Zhou et al., arXiv:2310.04406), with no simulation step."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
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
    free: bool = False  # it cost nothing, so it does not use up an iteration
    further: bool = False  # it got past its parent's failure
    tokens: int = 1  # that it took when it was first drawn; where none are counted, all are equal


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


class SmallChildren(Protocol[T]):
    """A kind of child that differs from its parent in part of one function."""

    @property
    def tokens(self) -> int:
        """Those that this kind has taken so far."""

    def of(self, node: Node[T]) -> Iterable[Child[T]]:
        """What one try gives."""


@dataclass(frozen=True)
class _Open(Generic[T]):
    node: Node[T]
    n: int
    children: Expansion[T]


class Search(Generic[T]):
    def __init__(
        self,
        problem: Problem[T],
        start: T,
        reward: float,
        policy: Policy,
        free_children: Callable[[Node[T]], Iterable[Child[T]]] = lambda _: (),
        small: Sequence[SmallChildren[T]] = (),
    ) -> None:
        """``free_children`` gives those of a node that cost nothing and are not yet given.

        It is asked about each child that was paid for, about a node that is to be expanded, and
        about the root at the start and after each expansion.
        """
        self.problem = problem
        self.policy = policy
        self.root = Node(0, start, reward)
        self.nodes = [self.root]
        self._free_children = free_children
        self._small = small
        self._seen: dict[Hashable, Node[T]] = {}
        self._open: deque[_Open[T]] = deque()

    def run(self) -> Stop:
        """Search until there is a reason to stop, and return that reason."""
        try:
            self._add_free_children(self.root)
            while self.policy.has_iterations():
                self._open_expansions()
                self._finish_oldest_expansion()
                self._add_free_children(self.root)
                self._add_small_children()
        except Stop as stop:
            return stop
        finally:
            for expansion in self._open:
                expansion.children.close()
        return Stop(StopReason.ITERATIONS)

    def run_for_free(self) -> Stop | None:
        """Once nothing more can be paid for, give the root's free children a last turn."""
        try:
            self._add_free_children(self.root)
        except Stop as stop:
            return stop
        return None

    def _open_expansions(self) -> None:
        """They are scored in the order of opening, so the search does not depend on timing."""
        while self.policy.wants_more(self.root.awaited):
            node, n = self.policy.choose(self.root, self.nodes[-1])
            if node is not self.root:
                if node.reflection is None:
                    node.reflection = self.problem.reflect(node)
                self._add_free_children(node)
            self._open.append(_Open(node, n, self.problem.expand(node, n)))
            await_children(node, n)

    def _finish_oldest_expansion(self) -> None:
        expansion = self._open[0]
        node, answered = expansion.node, False
        for child in expansion.children:
            answered = True
            new = self._add(node, child)
            if child.free:
                self.policy.allow_another_try()
            goes_on = self.policy.record(node, new, child.tokens)
            if new:
                self._add_free_children(new)
            if not goes_on:
                break
        self._open.popleft().children.close()
        await_children(node, -expansion.n)
        if not answered and not self.policy.give_up_on(node):
            raise Stop(StopReason.EXHAUSTED)

    def _add_small_children(self) -> None:
        """For as long as they pay."""
        while chosen := self.policy.choose_small(len(self._small), self.nodes):
            kind, node = chosen
            small = self._small[kind]
            known, spent = len(self.nodes), small.tokens
            for child in small.of(node):
                self.policy.note(self._add(node, child))
            self.policy.record_small(kind, node, self.nodes[known:], small.tokens - spent)

    def _add_free_children(self, parent: Node[T]) -> None:
        for child in self._free_children(parent):
            self.policy.note(self._add(parent, child))

    def _add(self, parent: Node[T], child: Child[T]) -> Node[T] | None:
        twin = self._seen.get(child.key)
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
            self._seen[child.key] = node
        backpropagate(node, reward)
        if self.problem.accept(node):
            raise Stop(StopReason.SOLVED)
        return node
