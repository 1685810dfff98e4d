"""After a review: the changes that the user accepted, verified together."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_lats.errors import LatsError, Stop
from pytest_lats.fill.job import Fill
from pytest_lats.judge.reward import TaskTests
from pytest_lats.judge.verify import Gate
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.diff import patched
from pytest_lats.patch.merge import merge_patches
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.result import TaskResult, Verdict


def keep_only(fill: Fill, accepted: Mapping[int, str]) -> bool:
    """Keep these diffs, by the index of their task. Returns whether every task kept one.

    Raises LatsError if they do not hold together, and then leaves the job as it was.
    """
    offered = {at: each.diff for at, each in enumerate(fill.results) if each.is_in_patch}
    if accepted == offered:
        return True
    fill.state.gate = _gate_with(fill, accepted)
    for at in offered.keys() - accepted.keys():
        fill.notes.append(f"{', '.join(fill.results[at].targets)} was skipped in the review.")
    for at, chosen in accepted.items():
        fill.results[at] = _as_chosen(fill.results[at], chosen)
    return accepted.keys() >= offered.keys()


def _gate_with(fill: Fill, accepted: Mapping[int, str]) -> Gate:
    """A gate that has verified the accepted changes, and no others."""
    assert fill.state.gate
    gate, settings = copy.copy(fill.state.gate), fill.context.settings
    # The time that the user took to read is not the search's.
    gate.start_over(Budget(settings.max_tokens, settings.max_time))
    patch = _combined(fill.context.project.sources, accepted.values())
    if patch is None:
        raise _not_written("They change the same lines.")
    if not patch.files:
        return gate
    tests = [test for at in accepted for test in fill.results[at].tests]
    try:
        verification = gate.check(patch.files, TaskTests(dict.fromkeys(tests, 1)))
    except (LatsError, Stop):
        raise _not_written("They could not be verified.") from None
    if verification.problem:
        raise _not_written(verification.problem)
    gate.accept(patch.files, verification)
    return gate


def _not_written(why: str) -> LatsError:
    return LatsError(
        f"The accepted changes do not hold together, so none is written. {why} "
        "What the search verified is saved whole."
    )


def _as_chosen(result: TaskResult, diff: str) -> TaskResult:
    if diff != result.diff:  # what was found out about the winner does not hold for it
        result = replace(
            result, diff=diff, winner=None, evidence=(), changed_results=(), suggested_tests=()
        )
    question = result.question
    if question is None:
        return result
    right = question.other_result if diff == question.other_diff else question.result
    reason = f"The tests pass, and you confirmed that {question.call} {right}."
    return replace(result, verdict=Verdict.SOLVED, reason=reason, question=None)


def _combined(original: Files, diffs: Iterable[str]) -> Patch | None:
    combined = Patch()
    for diff in diffs:
        merged = merge_patches(original, combined, Patch(patched(original, diff)))
        if merged is None:
            return None
        combined = merged
    return combined
