"""Which failures share a cause.

This is a greedy set cover. A line explains the failing tests that ran it, at a cost that grows
with the passing tests that ran it too, so a much-used helper does not unite two bugs.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.spectrum import PassingTests, failures_by_line
from pytest_lats.worker.outcomes import Outcome

_FAULT_COST = 3.0  # the evidence, in nats, that it takes to believe in one more fault: 20 to 1


def group(
    sources: Sources,
    failing: Sequence[Outcome],
    passing: PassingTests,
    check_clock: Callable[[], None],
) -> list[list[Outcome]]:
    """The failures, split by likely cause, in their first order."""
    # Each possible cause, as its cost and the indexes of the failures that it explains.
    causes = set()
    for place, tests in failures_by_line(failing, sources).items():
        surprise = _surprise(len(tests), len(passing.at(place, sources)))
        causes.add((_FAULT_COST + surprise, tuple(tests)))
    alike = defaultdict(list)
    for index, outcome in enumerate(failing):
        alike[_symptom(sources, outcome)].append(index)
    causes |= {(_FAULT_COST + 1, tuple(tests)) for tests in alike.values()}

    heap = sorted((cost / len(tests), tests, cost) for cost, tests in causes)
    groups, left = [], set(range(len(failing)))
    while left:
        check_clock()
        _, explained, cost = heapq.heappop(heap)
        remaining = tuple(index for index in explained if index in left)
        if remaining == explained:
            groups.append(explained)
            left.difference_update(explained)
        elif remaining:
            heapq.heappush(heap, (cost / len(remaining), remaining, cost))
    return [[failing[index] for index in each] for each in sorted(groups)]


def _surprise(failed: int, passed: int) -> float:
    """Minus the log of the chance of these results, if the line fails tests at some fixed rate."""
    return math.lgamma(failed + passed + 2) - math.lgamma(failed + 1) - math.lgamma(passed + 1)


def _symptom(sources: Sources, outcome: Outcome) -> Hashable:
    """Equal for failures that share a cause whatever their coverage says."""
    if failure := outcome.failure:
        if failure.missing:
            return failure.missing
        if inside := [frame for frame in failure.frames if sources.is_project_code(frame.path)]:
            return failure.kind, inside[-1]
    if any(outcome.lines[path] for path in sources.code_paths(outcome.lines)):
        return outcome.id
    return outcome.id.partition("[")[0]
