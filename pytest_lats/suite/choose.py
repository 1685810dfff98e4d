"""The few, small cases that achieve all that a pool of cases does."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set

from pytest_lats.worker.suite.cases import Case, Origin

Gains = Mapping[str, Set[object]]  # by a case's key: the goals that it adds to the user's tests

# What a reader pays for a case beyond its length: an input that a person chose reads best.
_BURDEN = {
    Origin.DOCSTRING: 0.3,
    Origin.SHOWN: 0.5,
    Origin.MODEL: 0.5,
    Origin.DRAWN: 1.0,
    Origin.NUDGED: 1.2,
    Origin.ODD: 2.0,
}


# What makes a string look like noise: an escape, a stray blank or capital, a run of one letter.
_NOISE = re.compile(r"\\|  |' '|[(,] ?' |[^,] '[,)]|[a-z][A-Z]|([a-z])\1\1")


def noise(case: Case) -> int:
    generated = case.origin in (Origin.DRAWN, Origin.NUDGED, Origin.ODD)
    return len(_NOISE.findall(case.key.replace(case.subject, ""))) if generated else 0


def cost(case: Case) -> float:
    text = case.key + (case.expected or "")
    clutter = 5 * noise(case) + sum(len(digits) for digits in re.findall(r"\d{3,}", text))
    slow = 50 * (case.seconds > 0.01)
    return (len(text) + clutter + slow + 10 * len(case.setup)) * _BURDEN[case.origin]


def choose(pool: Sequence[Case], gains: Gains, fixed: Sequence[Case] = ()) -> list[Case]:
    """``fixed``, and a cover of the remaining goals in which every case is needed."""
    met = set().union(*(gains[case.key] for case in fixed))
    left = {case.key: gains[case.key] - met for case in pool}
    ranked = sorted((case for case in pool if left[case.key]), key=lambda c: (cost(c), c.key))
    # A row costs a reader something however short it is, so one rich case beats several bare ones.
    burden = {case.key: cost(case) + 60 * _BURDEN[case.origin] for case in ranked}
    chosen: list[Case] = []
    wanted = set().union(*left.values())
    while wanted:
        chosen.append(max(ranked, key=lambda c: len(left[c.key] & wanted) / burden[c.key]))
        wanted -= left[chosen[-1].key]
    # Each case gives way to the smallest that does what only it does, which may be nothing.
    for _ in range(2):
        for case in sorted(chosen, key=cost, reverse=True):
            counts = Counter(goal for each in chosen for goal in left[each.key])
            own = {goal for goal in left[case.key] if counts[goal] == 1}
            chosen.remove(case)
            if own:
                chosen.append(next(other for other in ranked if own <= left[other.key]))
    return [*fixed, *sorted(chosen, key=lambda case: (len(case.key), case.key))]
