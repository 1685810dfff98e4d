"""The search as a library, for any task whose answers are text."""

import math
import numbers
import warnings
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pytest_lats import settings as configuration
from pytest_lats.errors import LatsError, SettingsError, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, open_model
from pytest_lats.proposers import prompts
from pytest_lats.proposers.replies import read_rating, without_thinking
from pytest_lats.search.loop import Child, Search
from pytest_lats.search.policy import Policy
from pytest_lats.search.tree import Node

ValueFn = Callable[[str, str], float]
ProposeFn = Callable[[str, str | None, str | None], str]


class LatsResult(NamedTuple):
    answer: str
    value: float
    nodes_explored: int


def run_lats(
    task: str,
    value_fn: ValueFn | None = None,
    n_expand: int | None = None,
    iterations: int | None = None,
    c: float | None = None,
    solved_threshold: float = 0.9,
    *,
    propose_fn: ProposeFn | None = None,
) -> LatsResult:
    """Search for the best answer to ``task``, scoring at most ``n_expand * iterations``.

    ``value_fn(task, candidate)`` gives a number in [0, 1]; without it, the model rates each
    candidate. ``propose_fn(task, previous, reflection)`` gives one candidate, fresh where
    ``previous`` is None; without it, the model does. With both, no model is used. The model, the
    caps, and the arguments left as None come from the plugin's settings.
    """
    flags = {"n": n_expand, "iterations": iterations, "c": c}
    for name, value in (("n_expand", n_expand), ("iterations", iterations)):
        if value is not None and not (isinstance(value, int) and value > 0):
            raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
    if c is not None and not 0 <= c < math.inf:
        raise ValueError(f"c must be a number from 0 up, not {c!r}")
    return search(task, flags, lambda _: None, value_fn, propose_fn, solved_threshold)


def search(
    task: str,
    flags: Mapping[str, object],
    notify: Callable[[str], None],
    value_fn: ValueFn | None = None,
    propose_fn: ProposeFn | None = None,
    threshold: float = 0.9,
) -> LatsResult:
    if not task.strip():
        raise ValueError("the task is empty")
    settings = configuration.load(flags, Path.cwd())
    model = None if value_fn and propose_fn else open_model(settings, notify)
    if model is None and not (value_fn and propose_fn):
        raise SettingsError("This needs a model: set LATS_MODEL to something other than none.")
    budget = Budget(settings.max_tokens, settings.max_time, settings.max_cost)
    problem = _Answers(task, model, budget, value_fn, propose_fn, threshold)
    policy = Policy(settings.strategy, settings.n, settings.iterations, settings.c)
    tree = Search(problem, "", 0.0, policy)
    try:
        stop = tree.run()
    finally:
        if model:
            model.close()
    nodes = tree.nodes[1:]
    if not nodes:
        who = "propose_fn" if propose_fn else "The model"
        raise LatsError(stop.detail or f"{who} gave no answer.")
    if stop.reason is StopReason.MODEL_ERROR:
        warnings.warn(f"The search ended early: {stop.detail}", RuntimeWarning, stacklevel=3)
    best = max(nodes, key=lambda node: (node.value, node.reward))
    return LatsResult(best.state, best.value, len(nodes))


@dataclass
class _Answers:
    task: str
    model: Model | None
    budget: Budget
    value_fn: ValueFn | None
    propose_fn: ProposeFn | None
    threshold: float

    def expand(self, node: Node[str], n: int) -> Generator[Child[str], None, None]:
        previous = node.state if node.parent else None
        for _ in range(n):
            if self.propose_fn:
                self.budget.check_clock()
                answer = self.propose_fn(self.task, previous, node.reflection)
                yield Child(answer, answer)
            else:
                answer = self._ask(prompts.for_answer(self.task, previous, node.reflection))
                yield Child(answer or None, answer)

    def evaluate(self, state: str) -> float:
        if self.value_fn is None:
            return read_rating(self._ask(prompts.for_answer_rating(self.task, state))) or 0.0
        value = self.value_fn(self.task, state)
        if not isinstance(value, numbers.Real) or not 0 <= value <= 1:
            raise ValueError(f"value_fn must return a number in [0, 1], not {value!r}")
        return float(value)

    def reflect(self, node: Node[str]) -> str:
        if self.propose_fn:
            return f"It scored {node.reward:.2f} out of 1."
        return self._ask(prompts.for_critique(self.task, node.state))

    def accept(self, node: Node[str]) -> bool:
        return node.reward >= self.threshold

    def _ask(self, prompt: Prompt) -> str:
        assert self.model
        return without_thinking(self.model.ask(prompt, self.budget).text).strip()
