"""Whether an edit that does not pass has got further, as it may where there are two faults."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.proposers.small_edits.program import Program, RankedEdit
from pytest_lats.worker.outcomes import Frame


@dataclass(frozen=True)
class EditResult:
    passes: bool
    mended: int = 0  # failing tests that passed before the first failure
    further: int = 0  # how far that failure lies beyond the test's old one; 0 if it does not


def result_of(
    program: Program, edit: RankedEdit, failed: str, frames: Sequence[Frame]
) -> EditResult:
    """For an edit with which ``failed`` is the first test to fail, the failing ones going first."""
    if failed not in program.failing:
        return EditResult(passes=False)  # it breaks a test that passed
    outcome = program.run.outcomes.get(failed)
    mended = program.failing.index(failed)
    new = [each for each in frames if program.has(each.path)]
    if not (outcome and outcome.failure and new):
        return EditResult(False, mended)
    edit_crashes = (new[-1].path, new[-1].line) == (edit.file.path, edit.edit.line)
    # This failure is placed at `with pytest.raises`, so any crash in its block is on a later line.
    raises_otherwise = "DID NOT RAISE" in outcome.failure.message and len(new) > 1
    if edit_crashes or raises_otherwise:
        return EditResult(False, mended)
    old = [each for each in outcome.failure.frames if program.has(each.path)]
    return EditResult(False, mended, _further(old, new, edit))


def _further(old: Sequence[Frame], new: Sequence[Frame], edit: RankedEdit) -> int:
    """The lines gained in the test itself count. Any gain inside the code counts as one."""
    for depth, (was, now) in enumerate(zip(old, new, strict=False)):
        if (was.path, was.function) != (now.path, now.function):
            return int(_has_left(old[depth:], new[depth:], edit))
        if was.line != now.line:
            gained = max(0, now.line - was.line)
            return gained + 1 if gained and depth == 0 else min(gained, 1)
    return int(_has_left(old[len(new) :], [], edit))


def _has_left(old: Sequence[Frame], new: Sequence[Frame], edit: RankedEdit) -> bool:
    """Whether the edited line raised before, and its function now returns."""
    raised = [each for each in old if (each.path, each.line) == (edit.file.path, edit.edit.line)]
    running = {(each.path, each.function) for each in new}
    return bool(raised) and (raised[0].path, raised[0].function) not in running
