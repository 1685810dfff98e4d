"""Record what pytest says of each test."""

import os
from collections.abc import Generator
from dataclasses import dataclass, replace

import pytest
from _pytest.compat import NOTSET

from pytest_lats.worker.alarm import cpu_limit
from pytest_lats.worker.messages import PytestCrashed, TestStarted
from pytest_lats.worker.outcomes import Check, Failure, Frame, Outcome, Status
from pytest_lats.worker.protocol import Emit, RunRequest
from pytest_lats.worker.session import failures
from pytest_lats.worker.session.ids import users_id
from pytest_lats.worker.session.paths import CopyPaths
from pytest_lats.worker.session.tally import Tally

_MAX_OUTPUT = 1500  # characters of what a test printed: some twenty lines for a prompt
_IMPORT_SECONDS = 10  # of processor time for collecting one file; large libraries take a few


@dataclass
class _RunningTest:
    status: Status | None = None
    failure: Failure | None = None
    doctest_checks: list[Check] | None = None
    seconds: float = 0.0
    marked: bool = False


class OutcomeRecorder:
    """A plugin that emits an ``Outcome`` as each test ends."""

    request: RunRequest  # set once it is known
    tally: Tally | None = None  # set for a run that counts checks

    def __init__(self, paths: CopyPaths, emit: Emit) -> None:
        self._paths, self._emit = paths, emit
        self._test = _RunningTest()
        self._collect_failures: dict[str, Failure] = {}

    def pytest_exception_interact(
        self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]
    ) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self._collect_failures[node.nodeid] = failures.describe(call.excinfo.value, self._paths)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            failure = self._collect_failures.get(report.nodeid)
            status = Status(report.outcome)
            self._emit(Outcome(report.nodeid or ".", status, failure=failure, collected=False))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, object, object]:
        patience = self.request.patience
        with cpu_limit(_IMPORT_SECONDS + patience if patience else None):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        with cpu_limit(self.request.patience):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        file, line, _ = item.location  # from the rootdir; pytest keeps it for its own reports
        file = os.path.normpath(os.path.join(item.config.rootpath, file))  # noqa: PTH118 - quicker
        name = self._paths.to_origin(item.name) if isinstance(item, pytest.Function) else ""
        place = Frame(self._paths.relative(file), (line or 0) + 1, name)
        test_id = users_id(item)
        test = self._test = _RunningTest()
        self._emit(TestStarted(test_id))
        result = yield
        status = test.status or Status.FAILED  # pytest never reported a call
        outcome = Outcome(
            test_id,
            status,
            checks=self._checks(item),
            failure=test.failure if status is Status.FAILED else None,
            seconds=test.seconds,
            marked=test.marked,
            place=place,
        )
        self._emit(outcome)
        if outcome.hangs and not self.request.coverage:
            item.session.shouldfail = "a test hangs"  # and the others would, one after another
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[object]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if self.tally and call.excinfo:
            # Nobody reads pytest's own account of a candidate, and each frame of it takes time.
            vars(item)["_repr_failure_py"] = _without_traceback
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if report.failed and not self._test.failure:
            raised = error or AssertionError(report.longreprtext)
            failure = failures.describe(raised, self._paths, report.capstderr)
            printed = failures.excerpt(report.capstderr or report.capstdout, _MAX_OUTPUT)
            self._test.failure = replace(failure, output=self._paths.shorten(printed))
        if report.skipped:
            self._test.marked = _is_marked(item, report, error)
        if isinstance(item, pytest.DoctestItem) and call.when == "call":
            self._test.doctest_checks = _doctest_checks(item, error)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = self._test
        # pytest 9's own, or pytest-subtests' before it.
        is_subtest = type(report).__name__ in ("SubtestReport", "SubTestReport")
        if not is_subtest:
            test.seconds += report.duration
        if report.failed and not test.failure:  # it ran in a fork, as with pytest-forked
            message = failures.excerpt(report.longreprtext, failures.MAX_MESSAGE)
            test.failure = Failure("Failed", self._paths.shorten(message))
        # A failing unittest subTest leaves its parent's report as passed.
        if report.failed or test.status is Status.FAILED:
            test.status = Status.FAILED
        elif report.skipped and not is_subtest:
            test.status = Status.XFAILED if hasattr(report, "wasxfail") else Status.SKIPPED
        elif report.passed and report.when == "call" and not is_subtest:
            test.status = Status.PASSED

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._emit(PytestCrashed(failures.describe(excinfo.value, self._paths).message))

    def _checks(self, item: pytest.Item) -> tuple[Check, ...]:
        checks = self._test.doctest_checks
        if checks is None:
            checks = self.tally.collect(item) if self.tally else []
        shorten = self._paths.shorten
        return tuple(Check(each.text, each.passed, shorten(each.message)) for each in checks)


def _without_traceback(
    excinfo: pytest.ExceptionInfo[BaseException], style: str | None = None
) -> str:
    return excinfo.exconly()


def _is_marked(item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> bool:
    """Whether a mark skipped or xfailed the test, and not the code that it ran."""
    if getattr(getattr(item, "obj", None), "__unittest_skip__", False):
        return True
    if hasattr(report, "wasxfail") and not isinstance(error, pytest.xfail.Exception):
        return True
    has_mark = any(mark.name in ("skip", "skipif", "xfail") for mark in item.iter_markers())
    # pytest also marks a test that has no parameters to run with, which a candidate may cause.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    has_no_rows = any(value is NOTSET for value in parameters)
    return has_mark and report.when == "setup" and not has_no_rows


def _doctest_checks(item: pytest.DoctestItem, error: BaseException | None) -> list[Check]:
    """Each example is a check. pytest raises one error that lists those that failed."""
    errors = getattr(error, "failures", [error] if error else [])
    has_run = all(hasattr(each, "example") for each in errors)  # or it failed before any example
    checks = []
    for example in item.dtest.examples:
        own = [each for each in errors if getattr(each, "example", None) is example]
        message = failures.message_of(own[0]) if own else ""
        checks.append(Check(f">>> {example.source.strip()}", has_run and not own, message))
    return checks
