"""What every job is given, and how its tree goes into the result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from pluggy import HookRelay

from pytest_lats.errors import LatsError
from pytest_lats.executors.pool import Runner
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.result import NodeResult, Progress
from pytest_lats.search.policy import Policy
from pytest_lats.search.tree import Node
from pytest_lats.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    settings: Settings
    runner: Runner
    model: Model | None
    budget: Budget
    say: Callable[[str], None]
    progress: Callable[[Progress], None]
    collected: tuple[str, ...] = ()  # the tests that the user's command selected
    hook: HookRelay | None = None

    @property
    def proposes(self) -> bool:
        """Whether the project has a proposer of its own."""
        return bool(self.hook and self.hook.pytest_lats_propose.get_hookimpls())

    def adjusted(self, targets: list[str], diff: Callable[[], str], reward: float) -> float:
        """The reward after the project's own hook, which cannot make failing tests a pass."""
        if not (self.hook and self.hook.pytest_lats_reward.get_hookimpls()):
            return reward
        new = self.hook.pytest_lats_reward(targets=targets, diff=diff(), reward=reward)
        if new is None:
            return reward
        if not isinstance(new, int | float) or not 0 <= new <= 1:
            raise LatsError(f"pytest_lats_reward must return a number from 0 to 1, not {new!r}.")
        return float(new if reward == 1 else min(new, 0.99))

    def policy(self) -> Policy:
        settings = self.settings
        return Policy(settings.strategy, settings.n, settings.iterations, settings.c)


def node_results(
    nodes: Iterable[Node[T]], describe: Callable[[T, NodeResult], NodeResult]
) -> tuple[NodeResult, ...]:
    """The tree for the report. ``describe`` adds what only the job knows about a state."""
    results = []
    for node in nodes:
        parent = node.parent.id if node.parent else None
        bare = NodeResult(
            node.id, parent, node.reward, node.visits, node.value, node.reflection or ""
        )
        result = describe(node.state, bare)
        results.append(result if node.parent else replace(result, origin="start"))
    return tuple(results)
