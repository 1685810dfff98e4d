"""Which failures share a cause.

This is a greedy set cover. A line explains the failing tests that ran it, at a cost that grows
with the passing tests that ran it too, so a much-used helper does not unite two bugs.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.spectrum import PassingTests, Spectrum
from pytest_lats.worker.outcomes import Outcome

_FAULT_COST = 3.0  # the evidence, in nats, that it takes to believe in one more fault


@dataclass(frozen=True)
class _Cause:
    tests: frozenset[int]  # indexes of the failures that it explains
    cost: float


def group(
    sources: Sources,
    failing: Sequence[Outcome],
    passing: PassingTests,
    check_clock: Callable[[], None],
) -> list[list[Outcome]]:
    """The failures, split by likely cause, in their first order."""
    spectrum = Spectrum.of(sources, failing, passing, check_clock)
    costs: dict[frozenset[int], float] = {}
    for place, tests in spectrum.failing.items():
        cost = _FAULT_COST + _surprise(len(tests), spectrum.passing[place])
        costs[tests] = min(cost, costs.get(tests, cost))
    alike = defaultdict(set)
    for index, outcome in enumerate(failing):
        alike[_symptom(sources, outcome)].add(index)
    costs |= {frozenset(tests): _FAULT_COST + 1 for tests in alike.values()}
    causes = _cover(costs, len(failing), check_clock)
    # Greed picks the cheap parts of one cause first, so see whether a wider cause does better.
    for tests, cost in sorted(costs.items(), key=lambda item: (len(item[0]), item[1])):
        check_clock()
        parts = Counter(causes[index] for index in tests)
        covered = [part for part, count in parts.items() if count == len(part.tests)]
        if sum(part.cost for part in covered) > cost:
            wider = _Cause(frozenset().union(*(part.tests for part in covered)), cost)
            causes.update(dict.fromkeys(wider.tests, wider))
    groups = sorted(sorted(cause.tests) for cause in set(causes.values()))
    return [[failing[index] for index in each] for each in groups]


def _cover(
    costs: Mapping[frozenset[int], float], count: int, check_clock: Callable[[], None]
) -> dict[int, _Cause]:
    """The cause of each failure."""
    heap = [(cost / len(tests), sorted(tests), cost) for tests, cost in costs.items()]
    heapq.heapify(heap)
    causes: dict[int, _Cause] = {}
    while len(causes) < count:
        check_clock()
        _, explained, cost = heapq.heappop(heap)
        remaining = [index for index in explained if index not in causes]
        if remaining == explained:
            causes.update(dict.fromkeys(explained, _Cause(frozenset(explained), cost)))
        elif remaining:
            heapq.heappush(heap, (cost / len(remaining), remaining, cost))
    return causes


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
