"""Drop each part of a passing patch that no test needs."""

from collections.abc import Collection
from dataclasses import replace

from pytest_lats.fill.evaluation import Evaluation, Evaluator
from pytest_lats.judge.reward import passes
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.shrink import smaller

_SECONDS = 15.0  # of runs, which sets how many there may be
_FEWEST_RUNS, _MOST_RUNS = 4, 40


def shrunk(
    whole: Evaluation, evaluator: Evaluator, failing: Collection[str], budget: Budget
) -> Evaluation:
    """``failing`` are tests outside the task. A part that mends one of them stays too."""
    before = evaluator.start.files
    if next(smaller(before, whole.patch, budget.check_clock), None) is None:
        return whole
    mended = []
    if failing:
        run = evaluator.run(whole.patch, list(failing))
        mended = [test for test in failing if passes(test, run)]

    def still_mends(patch: Patch) -> bool:
        if not mended:
            return True
        run = evaluator.run(patch, mended)
        return all(passes(test, run) for test in mended)

    seconds = max(whole.run.seconds, 0.01)
    runs = max(_FEWEST_RUNS, min(_MOST_RUNS, int(_SECONDS / seconds)))
    reserved = budget.seconds_left / 2  # for the challenge and the gate
    best, parts = whole, smaller(before, whole.patch, budget.check_clock)
    for _ in range(runs):
        patch = next(parts, None)
        if patch is None or budget.seconds_left - seconds < reserved:
            break
        less = evaluator.evaluate(replace(whole.candidate, patch=patch))
        if less.reward == 1 and still_mends(patch):
            best, parts = less, smaller(before, patch, budget.check_clock)
    return best
