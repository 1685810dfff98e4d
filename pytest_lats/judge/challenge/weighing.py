"""From every program's results to one finding for each patch."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

from pytest_lats.judge.challenge import showing
from pytest_lats.judge.challenge.doubts import Vote
from pytest_lats.judge.challenge.findings import NOISE, Finding
from pytest_lats.judge.challenge.harm import Comparison
from pytest_lats.judge.challenge.places import ChangedCode
from pytest_lats.judge.challenge.rows import IN_DOMAIN, InputRow, simplest_first
from pytest_lats.probes.challenge.messages import CallEnding, InputKind

_MOST_NAMED = 3
_MANY_PLACES = 3  # the rivals of a right edit are nearly always at one or two statements
_MANY_VALUES = 3
_MANY_TRIED = 150  # more edits than a short function has


def weigh(
    rows: Sequence[InputRow],
    changes: Sequence[ChangedCode],
    *,
    failing: Collection[str],
    is_repair: bool,
    strict: Collection[int],
) -> list[Finding]:
    if not rows:
        return [Finding()] * len(changes)
    vote = Vote(rows, is_repair, strict)
    findings = [
        _finding(vote, Comparison(rows, patch, failing, patch in strict), changed)
        for patch, changed in enumerate(changes)
    ]
    return [_with_rival(rows, patch, findings) for patch in range(len(findings))]


def without_luck(
    findings: Sequence[Finding],
    rows: Sequence[InputRow],
    changes: Sequence[ChangedCode],
    strict: Collection[int],
) -> list[Finding]:
    """Withhold small edits if they pass at many places, and are not shown to come to the same."""
    places = {changes[at].places for at in strict}
    usual = (row for row in rows if row.input.kind in IN_DOMAIN)
    pairs = list(combinations(strict, 2))
    disagree = any(row.differ(row.patches[a], row.patches[b]) for row in usual for a, b in pairs)
    compared = any(findings[at].reached_change or findings[at].changed_results for at in strict)
    answered = [findings[at].inputs for at in strict]
    if answered and min(answered) < max(answered) / 2:  # time ran out, so silence is no agreement
        compared = False
    if len(places) < _MANY_PLACES or (compared and not disagree):
        return list(findings)
    harm = (
        f"Small edits at {len(places)} different places pass the tests"
        f"{', with different results on other inputs' if disagree else ''}, so the tests do not "
        "show where the fault is and this one may pass by luck."
    )
    return [
        replace(found, harm=found.harm or harm, tests_are_weak=True) if at in strict else found
        for at, found in enumerate(findings)
    ]


def without_unseen(
    findings: Sequence[Finding], rows: Sequence[InputRow], strict: Collection[int], tried: int
) -> list[Finding]:
    """Withhold one of several edits, out of many ``tried``, if its effect could not be examined.

    That is so where it shows only in objects that a test built step by step. New inputs then get
    nowhere near the failure, so their finding no fault says nothing for the edit.
    """
    checked = list(findings)
    if len(strict) < 2 or tried < _MANY_TRIED:
        return checked
    harm = (
        f"It is one of {len(strict)} small edits that pass, of {tried} tried, and no new input "
        "shows what it changes, so it may pass by luck. Read it, or add a test."
    )
    for at in strict:
        changed = (row for row in rows if row.is_changed_by(at))
        is_seen = any(row.is_generated or row.input.is_source for row in changed)
        if findings[at].inputs and not findings[at].harm and not is_seen:
            checked[at] = replace(findings[at], harm=harm, tests_are_weak=True)
    return checked


def without_guesses(
    findings: Sequence[Finding], changes: Sequence[ChangedCode], strict: Collection[int]
) -> list[Finding]:
    """Withhold the small edits of a constant if the tests pass with many values of it."""
    edits = Counter(changes[at].places for at in strict)
    checked = list(findings)
    for at in strict:
        places = changes[at].places
        if len(places) == 1 and not places[0].lines and edits[places] >= _MANY_VALUES:
            harm = (
                f"The tests pass with {edits[places]} different values of {places[0].name}, so "
                "they do not show the right one. Add a test that does."
            )
            checked[at] = replace(findings[at], harm=findings[at].harm or harm)
    return checked


def _finding(vote: Vote, comparison: Comparison, changed: ChangedCode) -> Finding:
    patch, harm = comparison.patch, comparison.harm
    answered = [row for row in vote.rows if row.is_generated and row.patches[patch].key]
    doubt = vote.doubt(patch, changed.ignored) if answered else None
    examples = simplest_first(row for row in comparison.changed if row.is_generated)
    test = ""
    if harm:
        test = showing.as_test(harm.row, patch, is_doubted=True)
    elif doubt and doubt.row:
        test = showing.as_test(doubt.row, patch, is_doubted=True)
    elif examples:
        test = showing.as_test(examples[0], patch, is_doubted=False)
    gap = _gap(answered, comparison, changed, is_repair=vote.is_repair)
    return Finding(
        inputs=len(answered),
        reached_change=bool(answered) and not gap,
        doubt=doubt.sentence if doubt else "",
        agreement=vote.agreement(patch),
        test=test,
        note=gap if answered else "",
        changed_results=tuple(comparison.changed_results()),
        warnings=tuple(comparison.warnings()),
        harm=harm.sentence if harm else "",
        faults=vote.faults(patch),
        spread=comparison.spread,
    )


def _gap(
    answered: Sequence[InputRow], comparison: Comparison, changed: ChangedCode, *, is_repair: bool
) -> str:
    """What the generated inputs leave unchecked, as the end of a sentence."""
    results = [row.patches[comparison.patch] for row in answered]
    if not any(result.returned or result.ending is CallEnding.REFUSED for result in results):
        return "none of them gave a result"
    reached = {name for result in results for name in result.reached}
    missed = [place for place in changed.places if place.name not in reached]
    # That a function reads a table does not show that it got to the new entry, and a table may be
    # read only at import. What shows it is a result that changed.
    has_effect = any(row.is_generated or reached for row in comparison.changed)
    if has_effect and not reached:
        missed = [place for place in missed if place.lines]
    elif is_repair and not has_effect:
        missed += [place for place in changed.places if not place.lines and place not in missed]
    if len(missed) == len(changed.places) and (missed or not has_effect):
        return "none of them reached the changed lines"
    if missed:
        names = [place.name for place in missed]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return f"none of them reached the change to {', '.join(names[:_MOST_NAMED])}{more}"
    if is_repair and not any(row.old.key for row in answered):
        return "the old code could not be run on them to compare"
    if is_repair and all(row.input.reads_clock for row in answered):
        return "the code reads the clock, so its results were not compared with the old ones"
    return ""


def _with_rival(rows: Sequence[InputRow], patch: int, findings: Sequence[Finding]) -> Finding:
    mine = findings[patch]
    equals = [
        other
        for other, theirs in enumerate(findings)
        if other != patch
        and not theirs.harm
        and not theirs.doubt
        and theirs.spread <= mine.spread + NOISE
    ]
    if mine.harm or mine.doubt:
        return mine
    for row in simplest_first(rows):
        # In a function that no test calls, a patch at the cause is meant to differ from the rest.
        if row.input.kind is InputKind.UNTESTED and row.old.key:
            continue
        for other in equals:
            ours, theirs = row.patches[patch], row.patches[other]
            both_fail = not ours.returned and not theirs.returned
            if row.differ(ours, theirs) and not both_fail:
                one, another = showing.contrast(ours, theirs)
                sentence = (
                    "The tests cannot choose between this patch and another that passes. For "
                    f"{showing.call(row.input)}, this one has the result {one}, and the other "
                    f"{another}. Add a test for that input."
                )
                test = showing.as_test(row, patch, is_doubted=False)
                return replace(mine, rival=sentence, test=test or mine.test)
    return mine
