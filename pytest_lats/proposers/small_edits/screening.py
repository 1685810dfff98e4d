"""Try a wave of edits on the executor: by swapping code where that works, or else by real runs.

A swap, which ``probes/screen.py`` does, costs a fork. A real run imports and collects anew, so it
is only for the edits that a swap cannot reach.
"""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import cache

from pytest_lats.executors.executor import Executor
from pytest_lats.llm.budget import POLL_SECONDS, Budget
from pytest_lats.patch.definitions import Definition
from pytest_lats.probes.screen import OutOfTime, Reachable, Replacement, Screen, Screened
from pytest_lats.proposers.small_edits.edits import function_source
from pytest_lats.proposers.small_edits.program import Program, RankedEdit, failing_tests
from pytest_lats.worker.outcomes import Frame, Run
from pytest_lats.worker.protocol import RunRequest

# Many edits of a loop never end, and each is waited for, so these are as short as is safe. The
# tests also get a few times as long as they usually take.
_LEAST_PATIENCE = 0.03  # seconds of processor time for a swap, beyond what its tests took
_REAL_PATIENCE = 1.0  # and for a real run, which imports the project too
_PYTEST_OVERHEAD = 0.002  # seconds for each test
_SLACK = 15  # seconds, in which a screen ends its last edit
_WORTH_SHARING = 15  # edits, below which another worker costs more than it saves


@dataclass(frozen=True)
class EditResult:
    """The tests stop at the first that fails, and ``Program.first`` go first."""

    failed: str | None = None
    frames: Sequence[Frame] = ()  # of its traceback; none for a hang

    @property
    def passes(self) -> bool:
        return self.failed is None


@dataclass(frozen=True)
class _Job:
    """Edits to swap in one after another, or one edit for a real run."""

    edits: Sequence[RankedEdit]
    tests: Sequence[str] = ()  # of a real run: the failing ones at first, and all once those pass


class Screener:
    """For one task. It learns which functions a swap cannot reach."""

    def __init__(self, executor: Executor, budget: Budget) -> None:
        self._executor, self._budget = executor, budget
        self._unreachable: set[Definition] = set()

    @property
    def capacity(self) -> int:
        """How many runs at once are known to be safe."""
        return self._executor.capacity if self._executor.may_overlap else 1

    def try_side_by_side(self, program: Program, deadline: float) -> None:
        """Find out whether tests on this machine disturb each other, if there is time for that."""
        executor, run = self._executor, program.run
        if executor.may_overlap or executor.capacity == 1:
            return
        seconds = deadline - time.monotonic()
        if seconds > 4 * run.seconds and not any(each.hangs for each in run.outcomes.values()):
            files = {**program.fixed, **program.patch.files}
            request = RunRequest(files, program.tests, _REAL_PATIENCE + seconds / 2)
            executor.check_side_by_side(request, run)

    def needs_real_run(self, edit: RankedEdit) -> bool:
        return edit.function is None or edit.function in self._unreachable

    def results(
        self, program: Program, wave: Sequence[RankedEdit], deadline: float
    ) -> Iterator[tuple[RankedEdit, EditResult]]:
        """An edit is left out if the deadline came first, or if it turns out to need a real run."""
        waiting = deque(self._jobs(program, wave))
        running: dict[Future[Run], _Job] = {}
        try:
            while True:
                self._budget.check_clock()
                seconds = deadline - time.monotonic()
                while waiting and seconds > 0 and len(running) < self.capacity:
                    job = waiting.popleft()
                    running[self._submit(program, job, seconds)] = job
                if not running:
                    return
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    job, run = running.pop(future), future.result()
                    self._budget.check_clock()  # a run that the cap cut short says nothing
                    if not job.tests:
                        yield from self._read_batch(program, job, run)
                    elif failed := failing_tests(run, job.tests):
                        yield job.edits[0], EditResult(failed[0], _frames(run, failed[0]))
                    elif len(job.tests) < len(program.tests):
                        waiting.appendleft(replace(job, tests=program.tests))
                    else:
                        yield job.edits[0], EditResult()
        finally:
            for future in running:
                future.cancel()

    def _jobs(self, program: Program, wave: Sequence[RankedEdit]) -> list[_Job]:
        jobs = [_Job([edit], program.first) for edit in wave if self.needs_real_run(edit)]
        swapped = [edit for edit in wave if not self.needs_real_run(edit)]
        shares = min(self.capacity, math.ceil(len(swapped) / _WORTH_SHARING))
        jobs += [_Job(swapped[start::shares]) for start in range(shares)]
        return sorted(jobs, key=lambda job: job.edits[0].order)

    def _submit(self, program: Program, job: _Job, seconds: float) -> Future[Run]:
        outcomes = program.run.outcomes.values()
        usual = sum(each.seconds + _PYTEST_OVERHEAD for each in outcomes if not each.hangs)
        files = {**program.fixed, **program.patch.files}
        if not job.tests:
            patience = _LEAST_PATIENCE + 3 * usual
            screen = Screen(_replacements(job.edits), tuple(program.first), patience, seconds)
            timeout = seconds + 15 * patience + _SLACK  # its watched first run, and its last edit
            request = RunRequest(files, program.tests, timeout, probe=screen)
        else:
            files |= job.edits[0].files
            patience = _REAL_PATIENCE + 5 * usual
            request = RunRequest(files, job.tests, 2 * patience, patience=patience)
        timeout = min(request.timeout + 2 * program.run.seconds, self._budget.seconds_left)
        return self._executor.submit(replace(request, timeout=timeout))

    def _read_batch(
        self, program: Program, batch: _Job, run: Run
    ) -> Iterator[tuple[RankedEdit, EditResult]]:
        reachable = {index for event in run.events_of(Reachable) for index in event.replacements}
        for index, edit in enumerate(batch.edits):
            if edit.function and index not in reachable:
                self._unreachable.add(edit.function)
        screened = {event.replacement: event for event in run.events_of(Screened)}
        for index, edit in enumerate(batch.edits):
            if event := screened.get(index):
                yield edit, EditResult(event.failed, event.frames)
            elif not self.needs_real_run(edit):
                if not run.events_of(OutOfTime):  # this edit ended the run, as by filling memory
                    yield edit, EditResult(program.first[0])
                return


def _frames(run: Run, test: str) -> Sequence[Frame]:
    outcome = run.outcomes.get(test)
    return outcome.failure.frames if outcome and outcome.failure and not outcome.hangs else ()


def _replacements(edits: Sequence[RankedEdit]) -> tuple[Replacement, ...]:
    source_of = cache(function_source)  # so that a function's text is sent once
    replacements = []
    for each in edits:
        assert each.function
        source, offset = source_of(each.file, each.function)
        start, end = each.edit.span
        replacements.append(Replacement(source, start - offset, end - offset, each.edit.text))
    return tuple(replacements)
