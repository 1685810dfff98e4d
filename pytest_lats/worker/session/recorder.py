"""The plugin inside a run: select the tests that were asked for, and record what pytest says."""

import glob
import os
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from pytest_lats.worker.alarm import cpu_limit
from pytest_lats.worker.session import failures
from pytest_lats.worker.session.tally import Tally

if TYPE_CHECKING:
    from pytest_lats.worker.session.lines import LineRecorder

# Options that would stop early, spread out, wait for a person, write elsewhere or search again.
_OVERRIDES: dict[str, object] = {
    **dict.fromkeys(["lf", "failedfirst", "stepwise", "stepwise_skip", "stepwise_reset"], False),
    **dict.fromkeys(["usepdb", "trace", "looponfail", "distload"], False),
    **dict.fromkeys(["lats_fill", "lats_apply", "lats_review"], False),
    **dict.fromkeys(["xmlpath", "basetemp", "pastebin", "htmlpath", "lats_suite"], None),
    **dict.fromkeys(["report_log", "log_file", "debug", "cov_source", "lats_target"], None),
    "numprocesses": 0,
    "maxfail": 0,
    "no_cov": True,
    "continue_on_collection_errors": True,
    "collectonly": False,
    "showlocals": False,
    "tbstyle": "no",
    "color": "no",
    "verbose": 0,
    "no_header": True,
}
_MAX_OUTPUT = 1500


class Recorder:
    def __init__(
        self,
        spec: dict[str, Any],
        request: dict[str, Any],
        emit: Callable[..., None],
        finish: Callable[[int], NoReturn],
        probe: object,
    ) -> None:
        self._root, self._origin = spec["root"], spec["origin"]
        self._request, self._emit, self._finish, self._probe = request, emit, finish, probe
        self._tally = Tally() if request["instrument"] else None
        self._lines: LineRecorder | None = None
        self._test: dict[str, Any] = {}
        self._collect_failures: dict[str, dict[str, Any]] = {}
        self._modules_before = set(sys.modules)

    def attach(self, config: pytest.Config) -> Generator[None, object, object]:
        """Join a session that is about to load its first conftest.py."""
        config.pluginmanager.register(self, "lats-recorder")
        if self._probe:
            config.pluginmanager.register(self._probe, "lats-probe")
        self._override(config.known_args_namespace)
        if self._request["tests"] is None:
            config.known_args_namespace.file_or_dir = self._whole_suite(config)
        if self._tally:
            self._tally.install(Path(self._root))
        if self._request["coverage"]:
            from pytest_lats.worker.session.lines import LineRecorder

            self._lines = LineRecorder(self._root)
            config.pluginmanager.register(self._lines, "lats-lines")
        try:
            return (yield)
        except Exception:
            return None  # collection meets the broken conftest.py again, and reports it

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        option, tests = config.option, self._request["tests"]
        self._override(option)
        if tests != "selected":
            option.keyword, option.pyargs = "", False
            # `-m "not slow"` rules tests out for a reason; `-m fast` only picks some for now.
            typed = any(str(arg).startswith("-m") for arg in config.invocation_params.args)
            if typed and not option.markexpr.startswith("not "):
                option.markexpr = ""
            if tests is None:
                config.args = self._whole_suite(config)
            else:
                files = dict.fromkeys(test.partition("::")[0] for test in tests)
                config.args = [str(config.rootpath / file) for file in files]
        return (yield)

    def _override(self, options: object) -> None:
        vars(options).update({k: v for k, v in _OVERRIDES.items() if hasattr(options, k)})
        if self._tally:
            vars(options).update(doctest_continue_on_failure=True, assertmode="rewrite")

    def _whole_suite(self, config: pytest.Config) -> list[str]:
        root = config.rootpath
        patterns = config.getini("testpaths")
        found = [path for p in patterns for path in glob.glob(p, root_dir=root, recursive=True)]  # noqa: PTH207
        return [str(root / path) for path in found or ["."]]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        tests = self._request["tests"]
        if isinstance(tests, list) and "." not in tests:
            wanted = set(tests)
            groups = tuple(f"{test}{glue}" for test in tests for glue in ("::", "/"))
            ids = ((item, self._id(item.nodeid)) for item in items)
            items[:] = [item for item, id in ids if id in wanted or id.startswith(groups)]

    def pytest_exception_interact(
        self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]
    ) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self._collect_failures[node.nodeid] = self._describe(call.excinfo.value)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            failure = self._collect_failures.get(report.nodeid)
            outcome = {"id": report.nodeid or ".", "status": report.outcome, "failure": failure}
            self._emit(outcome=outcome | {"collected": False})

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, object, object]:
        with cpu_limit(self._request["patience"] and 10 + self._request["patience"]):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        with cpu_limit(self._request["patience"]):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        file, line, _ = item.reportinfo()
        name = item.name if isinstance(item, pytest.Function) else ""
        place = self._relative(os.fspath(file)), (line or 0) + 1, name
        test = self._test = {"id": self._id(item.nodeid), "place": place, "seconds": 0.0}
        self._emit(start=test["id"])
        result = yield
        test.setdefault("status", "failed")  # pytest never reported a call
        if self._tally and "checks" not in test:
            test["checks"] = [
                (text, passed, self._clean(why)) for text, passed, why in self._tally.collect(item)
            ]
        if test["status"] != "failed":
            test.pop("failure", None)
        self._emit(outcome=test)
        if test.get("failure", {}).get("kind") == "Timeout" and not self._lines:
            item.session.shouldfail = "a test hangs"  # and the others would, one after another
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[object]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if report.failed and "failure" not in self._test:
            self._test["failure"] = self._describe(error or AssertionError(report.longreprtext))
            if printed := failures.excerpt(report.capstderr or report.capstdout, _MAX_OUTPUT):
                self._test["failure"]["output"] = self._clean(printed)
        if report.skipped:
            marks = [
                mark for name in ("skip", "skipif", "xfail") for mark in item.iter_markers(name)
            ]
            decorated = getattr(getattr(item, "obj", None), "__unittest_skip__", False)
            expected = hasattr(report, "wasxfail") and not isinstance(error, pytest.xfail.Exception)
            by_mark = bool(marks) and call.when == "setup" and "empty parameter" not in str(error)
            self._test["marked"] = by_mark or decorated or expected
        if isinstance(item, pytest.DoctestItem) and call.when == "call":
            self._test["checks"] = self._doctest_checks(item, error)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test, subtest = self._test, isinstance(report, pytest.SubtestReport)
        if not subtest:
            test["seconds"] = test.get("seconds", 0.0) + report.duration
        # A failing unittest subTest leaves its parent's report as passed.
        if report.failed or test.get("status") == "failed":
            test["status"] = "failed"
        elif report.skipped and not subtest:
            test["status"] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        elif report.passed and report.when == "call" and not subtest:
            test["status"] = "passed"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        with suppress(session.Failed):
            yield
        if self._lines:
            lines = self._lines.stop(self._relative)
            self._emit(lines={self._id(test): found for test, found in lines.items()})
        if self._request["list_modules"]:
            self._emit(modules=self._outside_modules())
        if self._tally:
            # Every fixture has been torn down; summaries and a last collection are wasted here.
            self._finish(1 if session.testsfailed else 0)
        return True

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._emit(internal=self._describe(excinfo.value)["message"])

    def _outside_modules(self) -> list[str]:
        new = (name for name in list(sys.modules) if name not in self._modules_before)
        specs = (getattr(sys.modules[name], "__spec__", None) for name in new)
        located = [spec for spec in specs if isinstance(getattr(spec, "origin", None), str)]
        ours = {s.name.partition(".")[0] for s in located if s and self._root in s.origin}
        return [s.name for s in located if s and s.name.partition(".")[0] not in ours]

    def _doctest_checks(
        self, item: pytest.DoctestItem, error: BaseException | None
    ) -> list[tuple[str, bool, str]]:
        errors = getattr(error, "failures", [error] if error else [])
        failed = {id(getattr(e, "example", None)): failures.message_of(e) for e in errors}
        reached = id(None) not in failed
        return [
            (f">>> {e.source.strip()}", reached and id(e) not in failed, failed.get(id(e), ""))
            for e in item.dtest.examples
        ]

    def _describe(self, error: BaseException) -> dict[str, Any]:
        failure = failures.describe(error, self._relative)
        return failure | {"message": self._clean(failure["message"])}

    def _relative(self, path: str) -> str:
        inside = path.startswith(self._root + os.sep)
        return path[len(self._root) + 1 :].replace(os.sep, "/") if inside else path

    def _clean(self, text: str) -> str:
        return text.replace(self._root + os.sep, "")

    def _id(self, nodeid: str) -> str:
        return nodeid.replace(self._root, self._origin)  # a parameter may be a path
