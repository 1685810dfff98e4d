"""Put together a ``Run`` from the events that it wrote, however early it was cut short."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from pytest_lats.worker import messages
from pytest_lats.worker.confine import MAX_FILE_BYTES
from pytest_lats.worker.outcomes import Ending, Failure, Outcome, Run, Status
from pytest_lats.worker.supervise import MAX_PROCESSES

_Message = TypeVar("_Message")
_ENDINGS = {
    Ending.TIMEOUT: "The test did not finish in time (--lats-timeout); it may loop or wait.",
    Ending.MEMORY: "The test used more memory than --lats-max-memory allows.",
    Ending.PROCESSES: f"The test had over {MAX_PROCESSES} processes at once.",
    Ending.OUTPUT: f"The test printed over {MAX_FILE_BYTES // 2**20} MB.",
    Ending.CRASHED: "The interpreter exited or crashed in the middle of the test.",
}


def read_run(
    events: Sequence[object], broken_limit: Ending | None, seconds: float, output: str
) -> Run:
    exited = last(events, messages.Exited)
    crash = last(events, messages.PytestCrashed)
    ending = broken_limit or Ending.CRASHED
    if exited and not crash:
        ending = Ending.FINISHED
    covered = last(events, messages.Covered) or messages.Covered()
    outcomes = {each.id: each for each in events if isinstance(each, Outcome)}
    if covered != messages.Covered():
        outcomes = {test: _traced(outcome, covered) for test, outcome in outcomes.items()}
    traces = (covered.at_import, *covered.by_test.values())
    shortfall = last(events, messages.UnderThreshold)
    started = last(events, messages.TestStarted)
    if started and started.id not in outcomes:  # the run ended in the middle of this test
        kind = "Timeout" if ending is Ending.TIMEOUT else "Ended"
        failure = Failure(kind, _ENDINGS.get(ending, _ENDINGS[Ending.CRASHED]))
        outcomes[started.id] = Outcome(started.id, Status.FAILED, failure=failure)
    return Run(
        ending,
        outcomes,
        events=tuple(event.event for event in events if isinstance(event, messages.Probed)),
        exit_status=exited.status if exited else None,
        seconds=seconds,
        output=crash.message if crash else output,
        import_lines=covered.at_import.lines,
        files_seen=frozenset(path for trace in traces for path in trace.files_seen),
        coverage_gap=covered.gap,
        coverage_shortfall=shortfall.message if shortfall else "",
    )


def _traced(outcome: Outcome, covered: messages.Covered) -> Outcome:
    # A file that could not be collected has only what was seen while importing.
    trace = covered.by_test.get(outcome.id) or replace(covered.at_import, lines={})
    return replace(
        outcome,
        lines=trace.lines,
        unset_variables=trace.unset_variables,
        files_seen=trace.files_seen,
        files_written=trace.files_written,
    )


def last(events: Sequence[object], kind: type[_Message]) -> _Message | None:
    return next((event for event in reversed(events) if isinstance(event, kind)), None)
