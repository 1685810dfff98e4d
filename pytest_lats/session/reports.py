"""What the user's own pytest run selected, and how each test ended."""

import re
from collections.abc import Callable

import pytest

from pytest_lats.executors.project import Project
from pytest_lats.fill.first_run import FirstRun
from pytest_lats.judge.verify import UsersCommand
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status


class Reports:
    def __init__(self, config: pytest.Config, on_failure: Callable[[], None]) -> None:
        self._config, self._on_failure = config, on_failure
        self._outcomes: dict[str, Outcome] = {}
        self._errors: dict[str, str] = {}
        self._test_files: set[str] = set()  # as node ids give them

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self._test_files.add(item.nodeid.partition("::")[0])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            test = report.nodeid or "."
            self._outcomes[test] = Outcome(test, Status(report.outcome), collected=False)
        if report.failed:
            self._on_failure()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = report.nodeid
        if getattr(self._config.option, "dist", None) == "loadgroup":
            test = re.sub(r"@[^\]/:]*$", "", test)  # xdist adds the name of its group
        so_far = self._outcomes.get(test) or Outcome(test, Status.SKIPPED)
        status = so_far.status
        if report.failed:
            status = Status.FAILED
            crash = getattr(report.longrepr, "reprcrash", None)
            self._errors.setdefault(test, crash.message if crash else "")
            self._on_failure()
        elif status != Status.FAILED and report.when == "call":
            status = Status.PASSED if report.passed else Status.SKIPPED
        self._outcomes[test] = Outcome(test, status, seconds=so_far.seconds + report.duration)

    @property
    def run(self) -> Run:
        return Run(Ending.FINISHED, self._outcomes)

    def first_run(self, project: Project) -> FirstRun:
        config, option, command = self._config, self._config.option, project.command
        has_paths = config.args_source is pytest.Config.ArgsSource.ARGS
        # `-m "not slow"` rules tests out for a reason; a typed `-m fast` only picks some for now.
        has_typed_marks = any(arg.startswith("-m") for arg in command.args)
        picks_by_mark = has_typed_marks and not option.markexpr.startswith("not ")
        ruled_out = [f"-m {option.markexpr!r}"] if option.markexpr and not picks_by_mark else []
        for name in ("ignore", "ignore-glob", "deselect"):
            ruled_out += [f"--{name}={each}" for each in config.getoption(f"--{name}") or ()]
        stub_files = None
        if option.keyword or has_typed_marks:
            stub_files = []
        elif has_paths:
            places = [(command.folder / arg.partition("::")[0]).resolve() for arg in config.args]
            files = ((path, project.root / path) for path in project.sources)
            stub_files = [path for path, file in files if any(map(file.is_relative_to, places))]
        is_below_root = command.folder != project.root
        return FirstRun(
            run=self.run,
            errors=self._errors,
            command=UsersCommand(
                bool(option.keyword or picks_by_mark or has_paths or is_below_root),
                tuple(ruled_out),
            ),
            last_failed=bool(getattr(option, "lf", False) or getattr(option, "stepwise", False)),
            test_files={project.test_path(file) for file in self._test_files},
            stub_files=stub_files,
        )
