"""The session of ``--lats-fill``."""

from collections.abc import Mapping
from dataclasses import replace

import pytest

from pytest_lats.errors import LatsError
from pytest_lats.fill.combine import keep_only
from pytest_lats.fill.job import Fill
from pytest_lats.fill.resume import patch_to_resume
from pytest_lats.job import Context
from pytest_lats.report.history import FILL, rerun_order
from pytest_lats.result import Result
from pytest_lats.session.base import Done, Session


class FillSession(Session):
    def _run_job(self, context: Context, result: Result) -> Done:
        last = self._history.last(FILL)
        first = self._reports.first_run(context.project)
        earlier = patch_to_resume(last, context.project)
        fill = self._fill = Fill(context, first, self._named, earlier, rerun_order(last))
        try:
            fill.run()
        except BaseException as error:  # the tasks that were finished still stand
            fill.error = self._explain(error)
        if fill.to_resume is None:
            self._history.take_over(FILL)
        if fill.state.offered:
            try:
                fill.notes.append(self._outputs.offer(fill.state.offered))
            except LatsError as error:
                fill.notes.append(str(error))
        return self._done(result)

    def _keep_only(self, done: Done, accepted: Mapping[int, str]) -> Done:
        keeps_all = keep_only(self._fill, accepted)
        kept = self._done(done.result)
        return replace(kept, is_clean=kept.is_clean and keeps_all)

    def _done(self, result: Result) -> Done:
        fill = self._fill
        notes = tuple(note for note in (*fill.notes, fill.state.final_count()) if note)
        result = replace(result, tasks=tuple(fill.results), notes=notes, error=fill.error)
        return Done(result, fill.files, fill.is_clean and not self._has_fault)

    def _status(self, result: Result, is_clean: bool) -> int:
        status = self._pytest_status
        if is_clean and result.applied:
            return 0
        if result.applied and status == pytest.ExitCode.INTERRUPTED:
            return 1  # the errors in collection were those of the tree before the patch
        work_remains = result.tasks or result.error
        return 1 if status == pytest.ExitCode.NO_TESTS_COLLECTED and work_remains else status
