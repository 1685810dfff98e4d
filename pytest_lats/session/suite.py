"""The session of ``--lats-suite``."""

from dataclasses import replace

import pytest

from pytest_lats.executors.command import Command
from pytest_lats.job import Context
from pytest_lats.report import review
from pytest_lats.report.outputs import rerun_order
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
        suites = generate_suites(context, self._suite, rerun_order(self._root, self._settings))
        files = suites.files
        if files and self._settings.review:
            with self._terminal():
                accepted = review.choose(self._display, suites.tasks)
            files = suites.files_of(suites.tasks[at] for at in accepted)
        result = replace(result, tasks=suites.tasks, notes=suites.notes)
        return Done(result, files, suites.is_clean)
