"""The probe that measures the user's own tests: what they cover, and which mutants they kill."""

import contextlib
import functools
import importlib
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_lats.worker.alarm import cpu_limit
from pytest_lats.worker.suite.cases import Mutant
from pytest_lats.worker.suite.measure import Meter
from pytest_lats.worker.suite.mutate import Swap, Swapper, swapped
from pytest_lats.worker.values.apart import Emit, apart


class Existing:
    """A pytest plugin. Every test runs in a fork, so that each mutant meets a clean session."""

    def __init__(self, payload: Mapping[str, Any], emit: Emit) -> None:
        self._payload, self._emit = payload, emit
        self._path = str(Path(payload["path"]).resolve())  # before a conftest.py changes folder
        self._failed = self._skipped = False
        self._limit: float | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        until = self._payload["until"]
        with contextlib.suppress(Exception):  # a test may import it only once it runs
            importlib.import_module(self._payload["module"])
        halfway = (time.time() + until) / 2
        events, _ = apart(functools.partial(self._measure, session.items), 10**6, halfway)
        goals = set(self._payload["goals"])
        reaching = [e for e in events if e["passed"] and not goals.isdisjoint(e["covers"])]
        for event in sorted(reaching, key=lambda event: event["at"]):
            self._emit({"test": session.items[event["at"]].nodeid, "covers": event["covers"]})
        self._emit({"unrun": len(session.items) - len(events)})
        swapper = Swapper(self._path)
        for mutant in (Mutant(**each) for each in self._payload["mutants"]):
            tests = [e for e in reaching if mutant.reached_by(set(e["covers"]))]
            if not tests:
                self._emit({"mutant": mutant.id, "killed": False})
            elif time.time() < until and (swap := swapper.prepare(mutant)):
                self._limit = 0.05 + 5 * max(test["seconds"] for test in tests)
                work = functools.partial(self._try, swap, [session.items[t["at"]] for t in tests])
                cpu = 2 + 5 * sum(test["seconds"] for test in tests)
                survived, finished = apart(work, cpu, min(until, time.time() + 10 * cpu))
                if finished or time.time() < until:
                    self._emit({"mutant": mutant.id, "killed": not survived})
        return True

    def _measure(self, items: Sequence[pytest.Item], emit: Emit) -> None:
        meter, running = Meter(self._path), self._run(items)
        for at in range(len(items)):
            start = time.perf_counter()
            with meter.measuring() as covers:
                next(running)
            passed, seconds = not (self._failed or self._skipped), time.perf_counter() - start
            emit({"at": at, "passed": passed, "covers": sorted(covers), "seconds": seconds})

    def _try(self, swap: Swap, items: Sequence[pytest.Item], emit: Emit) -> None:
        with swapped(swap):
            if not any(self._failed for _ in self._run(items)):
                emit("survived")

    def _run(self, items: Sequence[pytest.Item]) -> Iterator[None]:
        for item, following in zip(items, [*items[1:], None], strict=True):
            self._failed = self._skipped = False
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        with cpu_limit(self._limit):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self._limit:
            item.session.shouldfail = "killed"  # so that pytest tears every fixture down
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed
        self._skipped |= report.skipped
