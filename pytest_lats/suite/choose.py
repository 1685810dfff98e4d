"""The few, small cases that achieve all that a pool of cases does."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.suite.measurements import Measurements
from pytest_lats.suite.writing.render import WrittenTest

Gains = Mapping[str, Set[object]]  # by a case's key: the goals that it adds to the user's tests

# What a reader pays for a case beyond its length: an input that a person chose reads best.
_BURDEN = {
    Provenance.DOCSTRING: 0.3,
    Provenance.SHOWN: 0.5,
    Provenance.MODEL: 0.5,
    Provenance.DRAWN: 1.0,
    Provenance.NUDGED: 1.6,
    Provenance.ODD: 3.0,
}
_EXAMPLES_KEPT = 5  # of an untested subject's, whether or not each adds to the score
_ANSWER = re.compile(r"True|False|[\w.]+\.[A-Z_]+")  # a function should be seen to give each
_STRING = re.compile(r"'((?:[^'\\]|\\.)*)'")
# What makes a string look like noise: an escape, a stray blank or capital, a run of one letter.
_NOISE = re.compile(r"\\[^n]|  |^ | $|[a-z][A-Z]|([a-z])\1\1|(.{3,})\2")
_EDGE = re.compile(r"(?<=[(=\[{ ])(?:(-)\d|0(?=[,)\]])|''|None|\[\])")


def noise(case: Case) -> int:
    if not case.provenance.is_generated:
        return 0
    return sum(len(_NOISE.findall(text)) for text in _STRING.findall(case.key))


def cost(case: Case) -> float:
    """What it takes to read, in characters. Noise, long numbers and steps count for more."""
    text = case.key + (case.expected or "")
    clutter = 8 * noise(case) + sum(len(digits) for digits in re.findall(r"\d{3,}", text))
    # `withdraw(150, 20)` says more than `withdraw(0, -1)`, where either would do.
    clutter += sum(8 if sign else 4 for sign in _EDGE.findall(case.key))
    slowness = 50 if case.seconds > 0.02 else 0
    return (len(text) + clutter + slowness + 20 * len(case.setup)) * _BURDEN[case.provenance]


def choose_suite(
    measured: Measurements,
    written: Sequence[WrittenTest],
    cases: Sequence[Case],
    untested: Set[str],
) -> list[Case]:
    """The cases to go with the user's tests and the model's. Neither runs the ``untested``."""
    score, extras = measured.score(written), measured.extra_mutants
    alive = {mutant.id for mutant in score.survivors}
    gains: dict[str, set[object]] = {}
    examples: dict[str, list[Case]] = defaultdict(list)
    typical = {case.subject: case for case in cases if case.is_typical}  # the last is the best
    for case in cases:
        kills = measured.kills[case.key]
        gain = gains[case.key] = {*(case.covers & score.missed), *(kills & alive)}
        is_plain = case.provenance is not Provenance.ODD
        # An extra mutant is too little reason for an ugly case, or for one with files to set up.
        if is_plain and not noise(case) and not case.fixtures:
            gain |= {id for id in kills & extras.keys() if extras[id].counts_for(case.subject)}
        own = case.covers & measured.own_goals(case.subject)
        # A function's branches are tested by calling it, and not only through its callers.
        gain |= {(case.subject, goal) for goal in own & score.missed if is_plain}
        if case.subject in untested and own:
            if case.documented:
                examples[case.subject].append(case)
            elif case is typical.get(case.subject) and not examples[case.subject]:
                # The same input may have been recorded again, with a check that kills more.
                twins = (each for each in cases if each.steps == case.steps)
                twins = (each for each in twins if each.unchanged == case.unchanged)
                best = max(twins, key=lambda each: len(measured.kills[each.key]))
                examples[case.subject].append(replace(best, subject=case.subject, is_typical=True))
            if not case.raises:  # a branch should be seen to work, and not only to pass an error on
                gain |= {("works", goal) for goal in own if is_plain}
                gain.add(("called", case.subject))
            if is_plain and not case.setup and _ANSWER.fullmatch(case.expected or ""):
                gain.add((case.subject, case.expected))
    fixed = [case for each in examples.values() for case in each[:_EXAMPLES_KEPT]]
    return choose(cases, gains, list({case.key: case for case in fixed}.values()))


def choose(pool: Sequence[Case], gains: Gains, fixed: Sequence[Case] = ()) -> list[Case]:
    """``fixed``, and a cover of the remaining goals in which every case is needed."""
    met = set().union(*(gains[case.key] for case in fixed))
    useful = (case for case in pool if not gains[case.key] <= met)
    ranked = sorted(useful, key=lambda case: (cost(case), case.key))
    adds = [gains[case.key] - met for case in ranked]
    # A row costs a reader something however short it is, so one rich case beats several bare ones.
    burdens = [cost(case) + 60 * _BURDEN[case.provenance] for case in ranked]
    chosen = [ranked[at] for at in _without_spares(_greedy_cover(adds, burdens), adds)]
    return [*fixed, *sorted(chosen, key=lambda case: (len(case.key), case.key))]


def _greedy_cover(adds: Sequence[Set[object]], burdens: Sequence[float]) -> set[int]:
    wanted, chosen = set().union(*adds), set()
    queue = sorted((-len(goals) / burdens[at], at) for at, goals in enumerate(adds))
    while wanted:
        promised, at = heapq.heappop(queue)
        worth = -len(adds[at] & wanted) / burdens[at]
        if worth == promised:
            chosen.add(at)
            wanted -= adds[at]
        elif worth:
            heapq.heappush(queue, (worth, at))
    return chosen


def _without_spares(chosen: set[int], adds: Sequence[Set[object]]) -> Iterator[int]:
    """A case that was chosen early may have been made needless by later ones."""
    counts = Counter(goal for at in chosen for goal in adds[at])
    for at in sorted(chosen, reverse=True):
        if any(counts[goal] == 1 for goal in adds[at]):
            yield at
        else:
            counts.subtract(adds[at])
