"""When a task that gains nothing gives way to those that are waiting.

No share of the caps is fixed in advance. A task goes on for as long as it gains, and otherwise
until it has spent as much as would be left for each of the others. The job comes back to it once
they have had their turn.
"""

import math
from dataclasses import dataclass, field

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.result import Usage

# Any less, and under a tight cap no task would be finished.
_LEAST_SECONDS = 20.0


class GaveWay(Stop):
    """Unless the job comes back to the task, it is that cap which has ended it."""

    def __init__(self, cap: StopReason) -> None:
        detail = f"It gave way to the other tasks; raise --lats-{cap.value}, or rerun."
        super().__init__(cap, detail)


@dataclass
class Patience:
    budget: Budget  # counts what the task spends
    waiting: int  # how many other tasks
    _usage_at_gain: Usage = field(default_factory=Usage)
    _seconds_at_gain: float = 0.0

    def renew(self) -> None:
        self._usage_at_gain, self._seconds_at_gain = self.budget.usage, self.budget.seconds

    @property
    def seconds_left(self) -> float:
        if not self.waiting:
            return math.inf
        spent = self.budget.seconds - self._seconds_at_gain
        return max(_LEAST_SECONDS, (spent + self.budget.seconds_left) / (self.waiting + 1)) - spent

    def check(self) -> None:
        """Between tries, so that no reply is cut short. Raises GaveWay."""
        now, then = self.budget.usage, self._usage_at_gain
        if (now.tokens - then.tokens) * self.waiting > self.budget.tokens_left:
            raise GaveWay(StopReason.MAX_TOKENS)
        if ((now.cost or 0) - (then.cost or 0)) * self.waiting > self.budget.cost_left:
            raise GaveWay(StopReason.MAX_COST)
        if self.seconds_left <= 0:
            raise GaveWay(StopReason.MAX_TIME)
