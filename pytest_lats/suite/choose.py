"""The few, small cases that achieve all that a pool of cases does."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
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


def cost(case: Case) -> float:
    """What it takes to read, in characters. A step counts for more, and so does a slow case."""
    length = len(case.key) + len(case.expected or "") + 20 * len(case.setup)
    return (length + (50 if case.seconds > 0.02 else 0)) * _BURDEN[case.provenance]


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
        if is_plain and not case.fixtures:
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
    others = [replace(case, is_typical=False) for case in cases]
    return choose(others, gains, list({case.key: case for case in fixed}.values()))


def choose(pool: Sequence[Case], gains: Gains, fixed: Sequence[Case] = ()) -> list[Case]:
    """``fixed``, and a cover of the remaining goals in which every case is needed."""
    met = set().union(*(gains[case.key] for case in fixed))
    counts = Counter(goal for case in pool for goal in gains[case.key])
    chosen = []
    # The case that is hardest to read goes first, unless no other that is left meets some goal.
    for case in sorted(pool, key=lambda case: (cost(case), case.key), reverse=True):
        if any(counts[goal] == 1 for goal in gains[case.key] - met):
            chosen.append(case)
        else:
            counts.subtract(gains[case.key])
    return [*fixed, *sorted(chosen, key=lambda case: (len(case.key), case.key))]
