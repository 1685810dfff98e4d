"""One change to a failing test's surroundings, and what may be learnt from it."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Outcome, Status
from pytest_lats.worker.protocol import Probe


@dataclass(frozen=True)
class Explanation:
    text: str  # what was found, and what to do
    clears_the_code: bool = True  # otherwise the repair goes ahead, with this as a warning


@dataclass(frozen=True)
class Rerun:
    """One test, without the change and with it."""

    before: Outcome
    after: Outcome
    events: tuple[object, ...]  # from the trial's probe

    @property
    def passes(self) -> bool:
        return self.after.status == Status.PASSED

    @property
    def fails_elsewhere(self) -> bool:
        """Messages are not compared, since they may hold an address or a time."""
        before, after = self.before.failure, self.after.failure
        if before is None or after is None:
            return False
        return before.kind != after.kind or before.frames[-1:] != after.frames[-1:]


@dataclass(frozen=True)
class Trial:
    """Tests that call for equal trials share one run."""

    variables: tuple[str, ...] = ()  # to set
    removed: tuple[str, ...] = ()  # files to go without
    probe: Probe | None = None

    def explain(self, rerun: Rerun, planner: Planner) -> Explanation | None:
        raise NotImplementedError

    def next_trial(self, rerun: Rerun, planner: Planner) -> "Trial | None":
        """Another that this one has shown to be worth a run."""
        return None


Trials = Iterator[tuple[Trial, Outcome]]  # each with a test that calls for it
