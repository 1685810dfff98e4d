"""What every job is given: the settings, the project, a place to run it, a model and a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_lats.errors import LatsError
from pytest_lats.executors.executor import Executor
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.judge.reward import NEARLY
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.result import Progress, TaskKind
from pytest_lats.search.policy import Policy
from pytest_lats.settings import Settings

if TYPE_CHECKING:
    from pluggy import HookRelay  # public since pluggy 1.3


@dataclass(frozen=True)
class Context:
    settings: Settings
    project: Project
    local: LocalExecutor  # for the baseline and the final verification
    executor: Executor  # for everything else: the same one, or a cluster
    model: Model | None
    budget: Budget
    say: Callable[[str], None]
    progress: Callable[[Progress], None]
    hook: "HookRelay"
    collected: tuple[str, ...] = ()  # the tests that the user's command selected

    @property
    def own_proposer(self) -> Callable[[list[str], str], str | None] | None:
        """The project's ``pytest_lats_propose``, if it has one."""
        propose = self.hook.pytest_lats_propose
        if not propose.get_hookimpls():
            return None
        return lambda targets, prompt: propose(targets=targets, prompt=prompt)

    @property
    def asks_large_model(self) -> bool:
        """Whether the first to be asked can hold a conversation. The project's hook can."""
        return bool(self.own_proposer or (self.model and not self.model.is_small))

    @property
    def asks_small_model(self) -> bool:
        return self.model is not None and not self.asks_large_model

    def can_propose(self, kind: TaskKind) -> bool:
        can_edit = kind == TaskKind.REPAIR and not self.settings.no_edits
        return bool(self.model or self.own_proposer or can_edit)

    @property
    def adjusts_rewards(self) -> bool:
        return bool(self.hook.pytest_lats_reward.get_hookimpls())

    def adjusted(self, targets: list[str], diff: str, reward: float) -> float:
        """The reward after the project's own hook, which cannot make failing tests a pass."""
        new = self.hook.pytest_lats_reward(targets=targets, diff=diff, reward=reward)
        if new is None:
            return reward
        if not isinstance(new, int | float) or not 0 <= new <= 1:
            raise LatsError(f"pytest_lats_reward must return a number from 0 to 1, not {new!r}.")
        return float(new if reward == 1 else min(new, NEARLY))

    def policy(self) -> Policy:
        """Only a cluster is kept busy with candidates that may turn out not to be needed."""
        settings = self.settings
        width = self.executor.lookahead
        return Policy(settings.strategy, settings.n, settings.iterations, settings.c, width)
