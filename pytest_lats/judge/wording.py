"""The evidence on a patch as the user reads it. It says what was seen, and claims no more."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_lats.judge.evidence import Comparison, Evidence, Strength
from pytest_lats.phrases import count, some
from pytest_lats.result import TaskResult

_MOST_NAMED = 5  # lines or mutants; the report's reader wants a place to start, and no list


def described(result: TaskResult, evidence: Evidence) -> TaskResult:
    """The result, with this evidence after any that it has."""
    answered = [each for each in evidence.regressions if each.topic in evidence.intended]
    intended = [
        f"{each.sentence} The model says that this is intended: {evidence.intended[each.topic]}"
        for each in answered
    ]
    tests = [each.test for each in evidence.regressions if each not in answered]
    tests.append(evidence.dispute.test if evidence.dispute else evidence.comparison.test)
    seen = [*_of_comparison(evidence.comparison), *_of_strength(evidence.strength)]
    warnings = [each for each in evidence.warnings if each not in result.reason]
    return replace(
        result,
        evidence=(*result.evidence, *seen),
        warnings=tuple(dict.fromkeys([*result.warnings, *intended, *warnings])),
        changed_results=evidence.comparison.changed_results,
        suggested_tests=tuple(filter(None, tests))[:1],
    )


def _of_comparison(comparison: Comparison) -> Iterator[str]:
    if not comparison.inputs:
        if comparison.gap:
            yield f"Not challenged: {comparison.gap}."
        return
    sentence = f"Challenged with {count(comparison.inputs, 'generated input')}"
    if comparison.gap:
        sentence += f", but {comparison.gap}"
    if comparison.compared:
        sentence += f". Of {comparison.compared} that the old code ran too, "
        sentence += f"the result changes for {comparison.changed or 'none'}"
    else:
        sentence += ". There were no old results to compare with"
    yield f"{sentence}."
    if comparison.crash:
        yield f"Next to a tested input, {comparison.crash}."


def _of_strength(strength: Strength) -> Iterator[str]:
    tests = f"the {strength.tests} tests" if strength.tests > 1 else "the test"
    tests += " of this change"
    if strength.unrun:
        yield f"Not run by {tests}: {some([str(line) for line in strength.unrun], _MOST_NAMED)}."
    if tried := strength.killed + len(strength.survivors):
        sentence = f"Mutants killed by {tests}: {strength.killed} of {tried}."
        if strength.equivalent:
            sentence += f" {strength.equivalent} more changed no result, and did not count."
        survivors = [each for each in strength.survivors if each.line not in strength.unrun]
        if survivors:
            listed = [f"{each.line}, {each.description}" for each in survivors]
            sentence += f" Not killed: {some(listed, _MOST_NAMED, separator='; ')}."
        yield sentence
