"""The session of ``--lats-suite``."""

from collections.abc import Mapping
from dataclasses import replace

import pytest

from pytest_lats.executors.command import Command
from pytest_lats.job import Context
from pytest_lats.report.history import SUITE, rerun_order
from pytest_lats.result import Result
from pytest_lats.session.base import Done, Session
from pytest_lats.settings import Settings
from pytest_lats.suite.job import check_spec, generate_suites


class SuiteSession(Session):
    _runs_tests = False  # the job runs them itself

    def __init__(self, config: pytest.Config, settings: Settings, command: Command) -> None:
        self._suite: str = config.option.lats_suite
        check_spec(self._suite, command.folder)
        super().__init__(config, settings, command)

    def _run_job(self, context: Context, result: Result) -> Done:
        suites = generate_suites(context, self._suite, rerun_order(self._history.last(SUITE)))
        self._history.take_over(SUITE)
        result = replace(result, tasks=suites.tasks, notes=suites.notes)
        return Done(result, suites.files, suites.is_clean)

    def _keep_only(self, done: Done, accepted: Mapping[int, str]) -> Done:
        paths = {done.result.tasks[at].details["file"] for at in accepted}
        return replace(done, files={path: done.files[path] for path in done.files.keys() & paths})
