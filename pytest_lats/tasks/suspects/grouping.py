"""Which failures share a cause.

Each failure is put down to the function of the likeliest line that it ran, by the Ochiai formula.
A helper that passing tests run too scores low, so it seldom unites two bugs.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.spectrum import PassingTests, failures_by_line, ochiai
from pytest_lats.worker.outcomes import Outcome


def group(
    sources: Sources, failing: Sequence[Outcome], passing: PassingTests
) -> list[list[Outcome]]:
    """The failures, split by likely cause, in their first order."""
    best_scores: dict[int, float] = defaultdict(float)
    causes: dict[int, Hashable] = {}
    for (path, line), tests in sorted(failures_by_line(failing, sources).items()):
        score = ochiai(len(tests), len(passing.at((path, line), sources)), len(failing))
        for index in tests:
            if score > best_scores[index]:
                best_scores[index] = score
                causes[index] = path, sources.outline(path).name_at(line)
    groups = defaultdict(list)
    for index, outcome in enumerate(failing):
        missing = outcome.failure.missing if outcome.failure else None
        groups[missing or causes.get(index) or _symptom(outcome)].append(outcome)
    return list(groups.values())


def _symptom(outcome: Outcome) -> Hashable:
    """For a test that ran none of the code: the line that stopped an import, or its function."""
    if outcome.failure and outcome.failure.frames and not outcome.collected:
        return outcome.failure.frames[-1]
    return outcome.id.partition("[")[0]
