"""Failures that are warnings, which the settings turn into errors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from pytest_lats.probes.allow_warnings import AllowWarnings, Deprecated
from pytest_lats.tasks.diagnosis.obstacles import first_line
from pytest_lats.tasks.diagnosis.trial import Explanation, Rerun, Trial, Trials
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Outcome


def raised_warnings(failing: Sequence[Outcome], planner: Planner) -> Trials:
    for outcome in failing:
        # A test that may be updated can be made to do as the warning says.
        is_open = planner.project.test_path(outcome.id) in planner.access.open_tests
        if outcome.failure and outcome.failure.is_warning and not is_open:
            yield _WithWarningsAllowed(probe=AllowWarnings()), outcome


@dataclass(frozen=True)
class _WithWarningsAllowed(Trial):
    def explain(self, rerun: Rerun, planner: Planner) -> Explanation | None:
        """The code is at fault where it uses something deprecated, or warns because of a bug."""
        failure, sources = rerun.before.failure, planner.sources
        if failure is None or (rerun.after.failure and rerun.after.failure.is_warning):
            return None  # that there is no warning is what the test checks
        frames = [frame for frame in failure.frames if frame.path in sources]
        places = [Deprecated(PurePath(frame.path).name, frame.line) for frame in frames]
        addressed = [at for at, place in enumerate(places) if place in rerun.events]
        if not frames:
            users = None  # an unclosed file or the like, which may well be the code's
        elif not re.search(r"\bwarn(_explicit)?\(", sources.line(frames[-1].path, frames[-1].line)):
            users = frames[-1:]  # a library warns of this line
        elif addressed:
            users = frames[: min(addressed[-1] + 1, len(frames) - 1)]
        elif rerun.passes:
            users = []  # the code warns as it was written to, and is otherwise right
        else:
            return None
        found = f"a warning that -W or filterwarnings turns into an error ({first_line(failure)})"
        if users is None or any(sources.is_project_code(frame.path) for frame in users):
            return Explanation(
                f"The test failed on {found}: check that the patch removes its cause.",
                clears_the_code=False,
            )
        return Explanation(
            f"It fails on {found}: do as the warning says, expect it with pytest.warns, or ignore "
            "it in filterwarnings. If it is the warning that is wrong, mark the test with "
            '@pytest.mark.filterwarnings("error").'
        )
