"""Where requests run. Nothing above this layer knows whether that is here or on a cluster."""

from concurrent.futures import Future
from typing import Protocol

from pytest_lats.errors import LatsError, Stop, StopReason
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import RunRequest


class RunnerError(LatsError):
    """A fault of the runner's own, which must never be scored as a candidate's."""


class Interrupted(Stop):
    """A run was cancelled while it was under way. ``run`` is what it had done by then."""

    def __init__(self, run: Run) -> None:
        super().__init__(StopReason.INTERRUPTED)
        self.run = run


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """How many requests run at once. It may change between two calls."""

    @property
    def lookahead(self) -> int:
        """How many candidates a search should keep under way, though some may not be needed."""

    @property
    def may_overlap(self) -> bool:
        """Whether runs are known not to disturb each other, as by sharing a port."""

    def check_side_by_side(self, request: RunRequest, before: Run) -> bool:
        """Find that out, with a request that ended as ``before`` when it ran alone."""

    def submit(self, request: RunRequest) -> Future[Run]:
        """Returns at once. Cancelling the future also ends a run that is under way.

        Its result raises ``Stop`` after an interrupt or at the cap on time, or ``RunnerError``.
        """


def end_alike(run: Run, before: Run) -> bool:
    """Whether the tests that both runs have ended in the same way."""
    common = run.outcomes.keys() & before.outcomes.keys()
    alike = (run.outcomes[test].status == before.outcomes[test].status for test in common)
    return bool(common) and all(alike)
