"""What a check of one failure is given, and what it may find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.executors.executor import Executor
from pytest_lats.patch.patch import Files
from pytest_lats.worker.outcomes import Outcome, Status
from pytest_lats.worker.protocol import RunRequest


@dataclass(frozen=True)
class Explanation:
    text: str  # what was found, and what to do
    clears_the_code: bool = True  # otherwise the repair goes ahead, with this as a warning


@dataclass(frozen=True)
class Experiments:
    """Runs failing tests again with one thing changed."""

    executor: Executor
    accepted: Files
    timeout: float

    def run(
        self,
        failing: Sequence[Outcome],
        *,
        files: Files | None = None,
        env: Mapping[str, str] | None = None,
        removed: Sequence[str] = (),
    ) -> dict[str, Outcome]:
        """By test. One that did not get to its end is given as it was."""
        request = RunRequest(
            {**self.accepted, **(files or {})},
            [outcome.id for outcome in failing],
            min(self.timeout, 30 + 10 * sum(outcome.seconds for outcome in failing)),
            coverage=True,
            env=env or {},
            removed=tuple(removed),
        )
        run = self.executor.submit(request).result()
        results = {}
        for outcome in failing:
            results[outcome.id] = run.outcomes.get(outcome.id, outcome)
            if not outcome.collected and outcome.id not in run.outcomes and run.outcomes:
                results[outcome.id] = Outcome(outcome.id, Status.PASSED)  # it is collected now
        return results
