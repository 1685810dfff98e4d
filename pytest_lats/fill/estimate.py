"""Whether the cap on tokens is plainly too small for a job, before any of it is spent."""

import math
from collections.abc import Sequence

from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.task import Task
from pytest_lats.tasks.together import stubs_beside

# Billed tokens for a large model that is mostly right the first time. docs/benchmarks.md has the
# measurements, on emptied libraries and on real changes.
_A_STUB, _A_REPAIR = 350, 2000
_MARGIN = 2  # for the tries that miss


def advice_on_cap(tasks: Sequence[Task], planner: Planner, cap: int) -> str:
    """Empty where the cap may well be enough."""
    searched = [task for task in tasks if not task.skipped]
    needed = list(dict.fromkeys(target for task in searched for target in task.unwritten))
    failing = [test for task in searched for test in task.failing]
    stubs = len(needed) + len(stubs_beside(needed, failing, planner))
    repairs = sum(len(task.repairs) for task in searched)
    least = stubs * _A_STUB + repairs * _A_REPAIR
    if least <= cap or stubs + repairs == 1:
        return ""
    figure = math.ceil(least * _MARGIN / 10_000) * 10_000
    return (
        f"{cap:,} tokens will not be enough for this much work: pass --lats-max-tokens={figure} "
        "to finish in one run. What is verified by the cap is kept, and a rerun goes on from there."
    )
