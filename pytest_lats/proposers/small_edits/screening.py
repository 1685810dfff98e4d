"""Try a wave of edits on the executor: by swapping code where that works, or else by real runs."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace

from pytest_lats.executors.executor import Executor
from pytest_lats.llm.budget import POLL_SECONDS, Budget
from pytest_lats.patch.definitions import Definition
from pytest_lats.probes.screen import OutOfTime, Reachable, Replacement, Screen, Screened
from pytest_lats.proposers.small_edits.edits import function_source
from pytest_lats.proposers.small_edits.program import Order, Program, RankedEdit, failing_tests
from pytest_lats.worker.outcomes import Frame, Run
from pytest_lats.worker.protocol import RunRequest

# Many edits of a loop never end, and each is waited for, so these are as short as is safe.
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
class _Batch:
    """Edits to swap in, one after another."""

    edits: Sequence[RankedEdit]

    @property
    def order(self) -> Order:
        return min(edit.order for edit in self.edits)

    @property
    def functions(self) -> list[Definition]:
        return list(dict.fromkeys(edit.function for edit in self.edits if edit.function))


@dataclass(frozen=True)
class _RealRun:
    edit: RankedEdit
    tests: Sequence[str]  # the failing ones at first, and all once those pass

    @property
    def order(self) -> Order:
        return self.edit.order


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
        running: dict[Future[Run], _Batch | _RealRun] = {}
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
                    if isinstance(job, _Batch):
                        yield from self._read_batch(program, job, run)
                    elif failed := failing_tests(run, job.tests):
                        yield job.edit, EditResult(failed[0], _frames(run, failed[0]))
                    elif len(job.tests) < len(program.tests):
                        waiting.appendleft(replace(job, tests=program.tests))
                    else:
                        yield job.edit, EditResult()
        finally:
            for future in running:
                future.cancel()

    def _jobs(self, program: Program, wave: Sequence[RankedEdit]) -> list[_Batch | _RealRun]:
        swapped = [edit for edit in wave if not self.needs_real_run(edit)]
        shares = min(self.capacity, math.ceil(len(swapped) / _WORTH_SHARING))
        batches = [_Batch(swapped[start::shares]) for start in range(shares)]
        real = [_RealRun(edit, program.first) for edit in wave if self.needs_real_run(edit)]
        jobs: list[_Batch | _RealRun] = [*batches, *real]
        return sorted(jobs, key=lambda job: job.order)

    def _submit(self, program: Program, job: _Batch | _RealRun, seconds: float) -> Future[Run]:
        outcomes = program.run.outcomes.values()
        usual = sum(each.seconds + _PYTEST_OVERHEAD for each in outcomes if not each.hangs)
        files = {**program.fixed, **program.patch.files}
        if isinstance(job, _Batch):
            screen = _screen(job, program.first, _LEAST_PATIENCE + 3 * usual, seconds)
            timeout = seconds + 15 * screen.patience + _SLACK
            request = RunRequest(files, program.tests, timeout, probe=screen)
        else:
            files[job.edit.file.path] = job.edit.edit.apply(job.edit.file).data
            patience = _REAL_PATIENCE + 5 * usual
            request = RunRequest(files, job.tests, 2 * patience, patience=patience)
        timeout = min(request.timeout + 2 * program.run.seconds, self._budget.seconds_left)
        return self._executor.submit(replace(request, timeout=timeout))

    def _read_batch(
        self, program: Program, batch: _Batch, run: Run
    ) -> Iterator[tuple[RankedEdit, EditResult]]:
        reachable = {index for event in run.events_of(Reachable) for index in event.functions}
        functions = enumerate(batch.functions)
        self._unreachable.update(each for index, each in functions if index not in reachable)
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


def _screen(batch: _Batch, failing: Sequence[str], patience: float, seconds: float) -> Screen:
    files = {edit.function: edit.file for edit in batch.edits}
    functions = batch.functions
    sources = [function_source(files[function], function) for function in functions]
    places = {function: index for index, function in enumerate(functions)}
    replacements = []
    for each in batch.edits:
        if each.function:
            index = places[each.function]
            (start, end), offset = each.edit.span, sources[index][1]
            replacements.append(Replacement(index, start - offset, end - offset, each.edit.text))
    texts = tuple(source for source, _ in sources)
    return Screen(texts, tuple(replacements), tuple(failing), patience, seconds)
