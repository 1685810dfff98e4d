"""Failures that are warnings, which the settings turn into errors."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.patch import Files
from pytest_lats.tasks.diagnosis.experiments import Experiments, Explanation
from pytest_lats.tasks.diagnosis.obstacles import first_line
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Failure, Frame, Outcome, Status

_FORBIDS_WARNINGS = re.compile(r"""(simplefilter|filterwarnings)\(\s*(action=)?["']error""")
_DEPRECATION = re.compile(r"Deprecat|FutureWarning|RemovedIn|deprecated")
# Such a function warns on behalf of another.
_GO_BETWEEN = re.compile(r"(?i).*(warn|deprecat|wrap).*|inner|new_func|decorated|__getattr__")


def raised_warnings(
    failing: Sequence[Outcome], planner: Planner, experiments: Experiments
) -> dict[str, Explanation]:
    """The code is at fault where it uses something deprecated, or warns because of a bug."""
    sources, findings = planner.sources, {}
    by_place = defaultdict(list)
    for outcome in failing:
        failure = outcome.failure
        if not (failure and failure.is_warning and failure.frames):
            continue
        if _FORBIDS_WARNINGS.search(sources.test_text(outcome)):
            continue  # that there is no warning is what the test checks
        last = failure.frames[-1]
        if not _warning_call(last, sources):
            is_ours = _library_warns_of_our_code(failure, sources)
        elif _DEPRECATION.search(failure.message):
            is_ours = _our_code_calls_the_warner(failure, sources)
        else:
            by_place[last].append(outcome)
            continue
        findings[outcome.id] = _finding(failure, is_ours)
    for frame, outcomes in by_place.items():
        planner.check_clock()
        results = experiments.run(outcomes, files=_silenced(frame, sources))
        for outcome in outcomes:
            after = results[outcome.id]
            only_warns = after.status == Status.PASSED or bool(
                after.failure and after.failure.is_warning
            )
            if only_warns and outcome.failure:
                findings[outcome.id] = _finding(outcome.failure, is_ours=False)
    return findings


def _finding(failure: Failure, is_ours: bool) -> Explanation:
    found = f"a warning that -W or filterwarnings turns into an error ({first_line(failure)})"
    if is_ours:
        return Explanation(
            f"The test failed on {found}: check that the patch removes its cause.",
            clears_the_code=False,
        )
    return Explanation(
        f"It fails on {found}: do as the warning says, expect it with pytest.warns, or ignore it "
        "in filterwarnings. If it is the warning that is wrong, mark the test with "
        '@pytest.mark.filterwarnings("error").'
    )


def _warning_call(frame: Frame, sources: Sources) -> ast.Call | None:
    """The project's own ``warnings.warn(...)`` at a frame."""
    if not sources.is_project_code(frame.path):
        return None
    outline = sources.outline(frame.path)
    function = outline.function_at(frame.line)
    for node in ast.walk(function.node if function else outline.tree):
        if not isinstance(node, ast.Call) or last_name(node) not in ("warn", "warn_explicit"):
            continue
        if node.lineno <= frame.line <= (node.end_lineno or 0):
            return node
    return None


def _library_warns_of_our_code(failure: Failure, sources: Sources) -> bool:
    """With no frame in the project it is an unclosed file or the like, which may well be ours."""
    inside = [frame for frame in failure.frames if frame.path in sources]
    if not inside:
        return True
    return sources.is_project_code(inside[-1].path)


def _our_code_calls_the_warner(failure: Failure, sources: Sources) -> bool:
    """Whether it is the project, and not the test, that uses the deprecated function."""
    ours = [frame for frame in failure.frames if sources.is_project_code(frame.path)]
    while ours and _GO_BETWEEN.fullmatch(ours[-1].function):
        if not re.search(r"(?i)warn|deprecat", ours.pop().function):
            return bool(ours)  # a decorator's wrapper stands for the function itself
    return len(ours) > 1


def _silenced(frame: Frame, sources: Sources) -> Files:
    """The file, with a function that does nothing in place of this ``warn``."""
    call, file = _warning_call(frame, sources), sources[frame.path]
    assert call is not None
    assert call.func.end_col_offset is not None
    line = file.lines[call.lineno - 1].encode()
    before, after = line[: call.func.col_offset], line[call.func.end_col_offset :]
    silent = (before + b"(lambda *args, **kwargs: None)" + after).decode()
    return {frame.path: file.with_lines(call.lineno - 1, call.lineno, [silent]).data}
