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
    """Walk down by UCT to a leaf, or to a node that is better than all its children.

    A node with the full reward has no failure to learn from, so it is passed over.
    """
    node = root
    while children := [child for child in node.children if child.reward < 1]:
        if node is not root and all(child.reward < node.reward for child in children):
            break
        node = max(children, key=lambda child: (uct(child, c), child.further))
    return node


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
