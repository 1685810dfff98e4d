"""Failures that come from a file that an earlier run left behind."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from pytest_lats.executors.git import ask_git
from pytest_lats.tasks.diagnosis.experiments import Experiments, Explanation
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Outcome, Status

_MOST_FILES = 5
_TRACE_OF_A_RUN = re.compile(r".*[._-](lock|pid|tmp|temp|cache|log|sock|part)|\.?(lock|cache|tmp)")


def leftover_files(
    failing: Sequence[Outcome], planner: Planner, experiments: Experiments
) -> dict[str, Explanation]:
    """A file is the cause if a test passes without it, and it is no data of the project's."""
    by_path = defaultdict(list)
    for outcome in failing:
        for path in outcome.files_seen:
            by_path[path].append(outcome)
    suspected = [path for path in by_path if _may_be_left_over(path, planner)]
    tracked = _tracked(planner) if suspected else set()
    suspected.sort(key=lambda path: (path in tracked, not _is_named(path, by_path[path]), path))
    paths = suspected[:_MOST_FILES]
    trials = [[path] for path in paths]
    if len(untracked := [path for path in suspected if path not in tracked]) > 1:
        trials.append(untracked)  # a run may leave several, any of which fails the next
    findings: dict[str, Explanation] = {}
    for trial in trials:
        planner.check_clock()
        tests = {o.id: o for path in trial for o in by_path[path] if o.id not in findings}
        if not tests:
            continue
        for test, after in experiments.run([*tests.values()], removed=trial).items():
            own = [path for path in trial if path in tests[test].files_seen]
            if after.status == Status.PASSED and (finding := _conclude(own, after, tracked)):
                findings[test] = finding
    for outcome in failing:
        if outcome.id not in findings and (finding := _outside_the_project(outcome)):
            findings[outcome.id] = finding
    return findings


def _may_be_left_over(path: str, planner: Planner) -> bool:
    if Path(path).is_absolute() or path == "." or path.endswith(".py"):
        return False
    if (planner.project.root / path).is_dir():
        return not any(source.startswith(f"{path}/") for source in planner.sources.files)
    return not planner.access.can_edit(path)  # else the user has named it as the place to change


def _is_named(path: str, failing: Sequence[Outcome]) -> bool:
    name = PurePosixPath(path).name
    return any(outcome.failure and name in outcome.failure.message for outcome in failing)


def _tracked(planner: Planner) -> set[str]:
    """The files that git tracks, and their folders."""
    files = map(os.fsdecode, ask_git(planner.project.root, "ls-files", "-z").split(b"\0")[:-1])
    return {str(place) for file in files for place in (file, *PurePosixPath(file).parents)}


def _conclude(
    paths: Sequence[str], without: Outcome, tracked: Collection[str]
) -> Explanation | None:
    """Passing without a file proves little by itself: the bug may be in the code that reads it."""
    written = {str(up) for file in without.files_written for up in PurePosixPath(file).parents}
    written.update(without.files_written)
    if made := [path for path in paths if path in written]:
        return Explanation(
            f"It passes once {_listed(made)} is gone, which an earlier run of it left behind: "
            "delete that, and have the test clean up or write under tmp_path."
        )
    if any(path in tracked for path in paths):
        return None
    if traces := [path for path in paths if _TRACE_OF_A_RUN.fullmatch(PurePosixPath(path).name)]:
        return Explanation(
            f"It passes once {_listed(traces)} is gone, which seems to be left over from an "
            "earlier run: delete that and run again."
        )
    if tracked:
        return Explanation(
            f"It passes once {_listed(paths)} is gone, which git does not track, so a clean "
            "checkout passes: delete that, or `git add` it if the code should cope with it."
        )
    return Explanation(
        f"The test also passes once {_listed(paths)} is gone: check that it is not left over.",
        clears_the_code=False,
    )


def _outside_the_project(outcome: Outcome) -> Explanation | None:
    """No experiment may remove such a file, so only an error that names it counts."""
    failure = outcome.failure
    if failure is None or not re.search(r"exists|locked", failure.message, re.IGNORECASE):
        return None
    for path in outcome.files_seen:
        is_outside = Path(path).is_absolute() and os.path.lexists(path)
        if is_outside and re.search(rf"{re.escape(path)}(?![\w./\\-])", failure.message):
            return Explanation(
                f"It fails because {path} exists, which was there before it ran: delete that if "
                "an earlier run left it, and have the test write under tmp_path."
            )
    return None


def _listed(paths: Sequence[str]) -> str:
    more = f" (and {len(paths) - 3} more)" if len(paths) > 3 else ""
    return ", ".join(paths[:3]) + more
