"""The probes that measure tests in a real session: what they cover, and what they kill."""

import contextlib
import functools
import importlib
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from pytest_lats.probes.suite.cases import ModuleAddress, Mutant
from pytest_lats.probes.suite.mutate import Killed, Swaps
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.swap import Swap
from pytest_lats.probes.values.apart import forked
from pytest_lats.worker.alarm import cpu_limit
from pytest_lats.worker.protocol import Emit


@dataclass(frozen=True)
class ExistingTest:
    id: str
    passed: bool
    covers: frozenset[str]
    seconds: float


@dataclass(frozen=True)
class Collected:
    count: int


@dataclass(frozen=True)
class MeasureExisting:
    address: ModuleAddress
    seconds: float

    def start(self, root: Path, emit: Emit) -> object:
        return SessionLoop(functools.partial(self._measure_all, root, Deadline(self.seconds), emit))

    def _measure_all(
        self,
        root: Path,
        deadline: Deadline,
        emit: Emit,
        loop: "SessionLoop",
        items: Sequence[pytest.Item],
    ) -> None:
        emit(Collected(len(items)))
        meter = Meter(filename_of(root, self.address))

        def run(order: Sequence[pytest.Item]) -> dict[str, ExistingTest]:
            events, _ = forked(functools.partial(measure, loop, meter, order), deadline.left)
            return {event.id: event for event in events if isinstance(event, ExistingTest)}

        # Of the tests that share a cache, or a fixture with a wide scope, only the first runs the
        # code that fills it. Such code shows by changing hands when the order is turned round, and
        # then counts for every test in those files.
        forwards = run(items)
        files = {_file(id) for id, test in forwards.items() if test.covers}
        backwards = run([item for item in reversed(items) if _file(item.nodeid) in files])
        shared: set[str] = set()
        for id, test in backwards.items():
            if test.passed and id in forwards:
                shared |= forwards[id].covers - test.covers
        for id, test in forwards.items():
            emit(replace(test, covers=test.covers | shared) if _file(id) in files else test)


def _file(test_id: str) -> str:
    return test_id.partition("::")[0]


def measure(loop: "SessionLoop", meter: Meter, items: Sequence[pytest.Item], emit: Emit) -> None:
    running = loop.run(items)
    for item in items:
        start = time.perf_counter()
        with meter.measuring() as covers:
            next(running)
        passed = not (loop.failed or loop.skipped)
        emit(ExistingTest(item.nodeid, passed, frozenset(covers), time.perf_counter() - start))


@dataclass(frozen=True)
class TryMutantsInPytest:
    """Each mutant runs in a fork, so that it meets a clean session, until one test fails."""

    address: ModuleAddress
    tests: tuple[ExistingTest, ...]
    mutants: tuple[Mutant, ...]
    seconds: float

    def start(self, root: Path, emit: Emit) -> object:
        return SessionLoop(functools.partial(self._try_all, root, Deadline(self.seconds), emit))

    def _try_all(
        self,
        root: Path,
        deadline: Deadline,
        emit: Emit,
        loop: "SessionLoop",
        items: Sequence[pytest.Item],
    ) -> None:
        swaps, by_id = Swaps(filename_of(root, self.address)), {item.nodeid: item for item in items}
        for mutant in self.mutants:
            tests = [t for t in self.tests if mutant.reached_by(t.covers) and t.id in by_id]
            if deadline.has_passed:
                return
            if not tests or (swap := swaps.of(mutant)) is None:
                continue
            # A mutant hangs if it takes many times as long as the code itself.
            loop.limit = 0.05 + 5 * max(test.seconds for test in tests)
            patience = 10 + 20 * sum(test.seconds for test in tests)
            work = functools.partial(_try, loop, swap, mutant, [by_id[t.id] for t in tests])
            passes, finished = forked(work, min(deadline.left, patience))
            if finished or not deadline.has_passed:
                killer = tests[len(passes) :][:1]
                emit(Killed(mutant.id, tuple(map(self.tests.index, killer))))


def _try(
    loop: "SessionLoop", swap: Swap, mutant: Mutant, items: Sequence[pytest.Item], emit: Emit
) -> None:
    """Emits one event for each test that passes."""
    with swap.to(mutant.source):
        for _ in loop.run(items):
            if loop.failed:
                return
            emit(True)


def filename_of(root: Path, address: ModuleAddress) -> str:
    """As the tests' own import spells it."""
    with contextlib.suppress(Exception):  # a test may import it only once it runs
        importlib.import_module(address.name)
    return getattr(sys.modules.get(address.name), "__file__", None) or str(root / address.path)


class SessionLoop:
    """A pytest plugin that hands the collected tests to ``work``, which runs them as it likes."""

    def __init__(self, work: Callable[["SessionLoop", Sequence[pytest.Item]], None]) -> None:
        self._work = work
        self.failed = self.skipped = False
        self.error: BaseException | None = None  # of the last test that failed under a limit
        self.limit: float | None = None  # on one test's processor time

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._work(self, session.items)
        return True

    def run(self, items: Sequence[pytest.Item]) -> Iterator[None]:
        for item, following in zip(items, [*items[1:], None], strict=False):
            self.failed = self.skipped = False
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        try:
            with cpu_limit(self.limit):
                return (yield)
        except BaseException as error:
            if not self.limit or isinstance(error, pytest.skip.Exception):
                raise
            # pytest's report of a failure costs more than all the rest of a mutant's run.
            self._fail(item, error)
            return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[object]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self.limit:
            self._fail(item, call.excinfo.value if call.excinfo else None)
        return report

    def _fail(self, item: pytest.Item, error: BaseException | None) -> None:
        self.failed, self.error = True, error
        item.session.shouldfail = "killed"  # so that pytest tears every fixture down

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.failed |= report.failed
        self.skipped |= report.skipped
