"""The session of ``--lats-fill``."""

from dataclasses import replace

import pytest

from pytest_lats.fill.combine import keep_only
from pytest_lats.fill.job import Fill
from pytest_lats.job import Context
from pytest_lats.patch.diff import diff
from pytest_lats.report import review
from pytest_lats.report.outputs import last_report, rerun_order
from pytest_lats.result import Result
from pytest_lats.session.base import Done, Session


class FillSession(Session):
    def _run_job(self, context: Context, result: Result) -> Done:
        order = rerun_order(self._root, self._settings)
        first, last = (
            self._reports.first_run(context.project),
            last_report(self._root, self._settings),
        )
        fill = Fill(context, first, self._named, last, order)
        try:
            fill.run()
        except BaseException as error:  # the tasks that were finished still stand
            fill.error = self._explain(error)
        keeps_all = True
        if self._settings.review and any(map(review.is_offered, fill.results)):
            with self._terminal():
                accepted = review.choose(self._display, fill.results)
            keeps_all = keep_only(fill, accepted)
        notes = [note for note in (*fill.notes, fill.final_count()) if note]
        if fill.offered:
            notes.append(self._outputs.offer(diff({}, fill.offered, self._root)))
        result = replace(result, tasks=tuple(fill.results), notes=tuple(notes), error=fill.error)
        return Done(result, fill.files, keeps_all and fill.is_clean and not self._has_fault)

    def _status(self, result: Result, is_clean: bool) -> int:
        status = self._pytest_status
        if is_clean and result.applied:
            return 0
        if result.applied and status == pytest.ExitCode.INTERRUPTED:
            return 1  # the errors in collection were those of the tree before the patch
        work_remains = result.tasks or result.error
        return 1 if status == pytest.ExitCode.NO_TESTS_COLLECTED and work_remains else status
