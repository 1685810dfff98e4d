"""After a review: the changes that the user accepted, verified together."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_lats.errors import LatsError, Stop
from pytest_lats.fill.job import Fill
from pytest_lats.judge.reward import TaskTests
from pytest_lats.judge.verify import Verification
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.diff import patched
from pytest_lats.patch.merge import merge_patches
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.result import Verdict


def keep_only(fill: Fill, accepted: Mapping[int, str]) -> bool:
    """Keep these diffs, by the index of their task. Returns whether every task kept one."""
    assert fill.gate
    offered = {at: each.diff for at, each in enumerate(fill.results) if each.is_in_patch}
    if accepted == offered:
        return True
    settings = fill.context.settings
    # The time that the user took to read is not the search's.
    fill.gate.start_over(Budget(settings.max_tokens, settings.max_time))
    patch = _combined(fill.context.project.sources, accepted.values())
    problem = "They change the same lines." if patch is None else ""
    if patch and patch.files:
        tests = [test for at in accepted for test in fill.results[at].tests]
        try:
            verification = fill.gate.check(patch.files, TaskTests(dict.fromkeys(tests, 1)))
        except (LatsError, Stop):
            verification = Verification("They could not be verified; the report has each diff.")
        problem = verification.problem
        if not problem:
            fill.gate.accept(patch.files, verification)
    if problem:
        fill.error = f"The accepted changes do not hold together, so none is written. {problem}"
    for at in offered.keys() - accepted.keys():
        fill.notes.append(f"{', '.join(fill.results[at].targets)} was skipped in the review.")
    for at, chosen in accepted.items():
        result = fill.results[at]
        if chosen != result.diff:  # what was found out about the winner does not hold for it
            result = replace(
                result,
                diff=chosen,
                winner=None,
                evidence=(),
                changed_results=(),
                suggested_tests=(),
            )
        if (question := result.question) and not problem:
            right = question.other_result if chosen == question.other_diff else question.result
            reason = f"The tests pass, and you confirmed that {question.call} {right}."
            result = replace(result, verdict=Verdict.SOLVED, reason=reason, question=None)
        fill.results[at] = result
    return accepted.keys() >= offered.keys()


def _combined(original: Files, diffs: Iterable[str]) -> Patch | None:
    combined = Patch()
    for diff in diffs:
        merged = merge_patches(original, combined, Patch(patched(original, diff)))
        if merged is None:
            return None
        combined = merged
    return combined
