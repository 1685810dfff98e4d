"""The session of ``--lats-check``."""

import os
from dataclasses import replace

import pytest

from pytest_lats.check.change import Change, read_change, start_of_change
from pytest_lats.check.job import check
from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.executors.command import Command
from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.result import Result, Verdict
from pytest_lats.session.base import Done, Session
from pytest_lats.settings import Settings


class CheckSession(Session):
    def __init__(self, config: pytest.Config, settings: Settings, command: Command) -> None:
        # The table may hold a search's settings. A check asks no model and writes no code.
        settings = replace(settings, model="none", cluster=None, apply=False, review=False)
        super().__init__(config, replace(settings, target=()), command)
        if any(getattr(config.option, name, False) for name in ("lf", "stepwise", "testmon")):
            raise SettingsError(
                "--lats-check compares two runs of the same tests, so it cannot take those that "
                "an earlier run picked: drop --lf, --stepwise or --testmon."
            )
        # Read now, before the tests can leave files of their own.
        self._answer: Done | None = None  # where there is one without any test
        try:
            self._start = start_of_change(self._root, settings.since)
            self._change = self._read_change()
        except SettingsError:
            raise
        except LatsError as error:
            self._answer = Done(Result("none", error=str(error)))
        else:
            if not (self._change.after or self._change.left_alone):
                note = (
                    f"There is no change since {self._change.start}, so no test was run. "
                    "To check what is committed there, name an earlier commit with --lats-since."
                )
                self._answer = Done(Result("none", notes=(note,)), is_clean=True)
        self._runs_tests = self._answer is None
        self._was_ended = False
        _fail_in_place_of_exiting(config)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # With `pytest.exit`, the code under test could choose our status.
        self._interrupted = excinfo.type is KeyboardInterrupt
        self._was_ended = excinfo.type is pytest.exit.Exception

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool | None:
        return True if self._answer else None

    def _work(self, session: pytest.Session, budget: Budget) -> Done:
        return self._answer or super()._work(session, budget)

    def _run_job(self, context: Context, result: Result) -> Done:
        first = self._reports.first_run(context.project)
        status = pytest.ExitCode.INTERRUPTED if self._was_ended else self._pytest_status
        task = check(context, self._change, first.run, first.test_files, status)
        result = replace(result, tasks=(task,))
        was, now = self._change.after, self._read_change().after
        for path in sorted({*was, *now}):
            if path.endswith(".py") and was.get(path) != now.get(path):
                return Done(
                    replace(result, error=f"{path} changed during the check: run it again.")
                )
        return Done(result, is_clean=task.verdict is Verdict.SOLVED)

    def _status(self, result: Result, is_clean: bool) -> int:
        return 0 if is_clean else 1  # the verdict stands where only its report could not be saved

    def _read_change(self) -> Change:
        outputs = [path for path in (self._settings.report, self._settings.html) if path]
        return read_change(self._read_project(), self._start, outputs)


def _fail_in_place_of_exiting(config: pytest.Config) -> None:
    """The change runs in our own process, where `os._exit(0)` would read as a check that passed."""
    process, real_exit = os.getpid(), os._exit

    def guarded(status: int) -> None:
        if status == 0 and os.getpid() == process:  # a fork must still be able to end
            pytest.fail("os._exit(0) would end pytest as if the tests had passed.")
        real_exit(status)

    patch = pytest.MonkeyPatch()
    patch.setattr(os, "_exit", guarded)
    config.add_cleanup(patch.undo)
