"""The tree: nodes, UCT and backpropagation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Node(Generic[T]):
    id: int
    state: T
    reward: float
    parent: "Node[T] | None" = field(default=None, repr=False)
    children: "list[Node[T]]" = field(default_factory=list, repr=False)
    visits: int = 0
    value: float = 0.0  # q: the mean reward of this node and those below it
    reflection: str | None = None  # None until the node is about to be expanded
    further: bool = False  # it got past its parent's failure, whatever its reward says
    is_open: bool = True  # it may be expanded
    awaited: int = 0  # children asked for, here or below, that have not been scored yet

    def lineage(self) -> "Iterator[Node[T]]":
        """This node, then its ancestors up to the root."""
        node: Node[T] | None = self
        while node:
            yield node
            node = node.parent


def uct(node: Node[T], c: float) -> float:
    """An awaited child counts as a visit with no reward: a virtual loss."""
    visits = node.visits + node.awaited
    if not visits or node.parent is None:
        return math.inf
    value = node.value * node.visits / visits
    return value + c * math.sqrt(math.log(node.parent.visits + node.parent.awaited) / visits)


def select(root: Node[T], c: float) -> Node[T]:
    """Walk down by UCT to a node that has no child as good as itself.

    So the search backs out of a step that made things worse. Only where every first try did so is
    one of them taken, since a mistake is often cheaper to mend than the try is to repeat.
    """
    node = root
    while True:
        children = [child for child in node.children if child.is_open]
        promising = [child for child in children if child.reward >= node.reward]
        if node is root and not promising:
            promising = children
        if not promising:
            return node
        node = max(promising, key=lambda child: (uct(child, c), child.further))


def backpropagate(node: Node[T], reward: float) -> None:
    for ancestor in node.lineage():
        ancestor.visits += 1
        ancestor.value += (reward - ancestor.value) / ancestor.visits


def rescore(node: Node[T], state: T, reward: float) -> None:
    """Replace a node's reward, and with it the part that it has in its ancestors' values."""
    if node.parent:  # the root's own reward is no visit
        for ancestor in node.lineage():
            ancestor.value += (reward - node.reward) / ancestor.visits
    node.state, node.reward, node.reflection = state, reward, None


def await_children(node: Node[T], count: int) -> None:
    for ancestor in node.lineage():
        ancestor.awaited += count
