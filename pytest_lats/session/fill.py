"""The session of ``--lats-fill``."""

from contextlib import suppress
from dataclasses import replace

import pytest

from pytest_lats.fill.combine import keep_only
from pytest_lats.fill.job import Fill
from pytest_lats.fill.resume import can_be_resumed
from pytest_lats.job import Context
from pytest_lats.patch.diff import diff
from pytest_lats.report import review
from pytest_lats.report.document import to_json
from pytest_lats.report.outputs import last_report, rerun_order
from pytest_lats.result import Result
from pytest_lats.session.base import Done, Session

_HANDED_ON = ".lats/unfinished.json"


class FillSession(Session):
    def _run_job(self, context: Context, result: Result) -> Done:
        order = rerun_order(self._root, self._settings)
        first = self._reports.first_run(context.project)
        fill = Fill(context, first, self._named, self._run_to_resume(), order)
        try:
            fill.run()
        except BaseException as error:  # the tasks that were finished still stand
            fill.error = self._explain(error)
        self._hand_on(fill.to_resume)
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

    def _run_to_resume(self) -> Result | None:
        last = last_report(self._root, self._settings)
        if last and not can_be_resumed(last):
            last = last_report(self._root, replace(self._settings, report=self._root / _HANDED_ON))
        return last if last and can_be_resumed(last) else None

    def _hand_on(self, unused: Result | None) -> None:
        """A run that ends before it can resume an earlier one must not cost that one its patch."""
        with suppress(OSError):  # a read-only project has no earlier report either
            if unused:
                (self._root / _HANDED_ON).write_text(to_json(unused), "utf-8")
            else:
                (self._root / _HANDED_ON).unlink(missing_ok=True)

    def _status(self, result: Result, is_clean: bool) -> int:
        status = self._pytest_status
        if is_clean and result.applied:
            return 0
        if result.applied and status == pytest.ExitCode.INTERRUPTED:
            return 1  # the errors in collection were those of the tree before the patch
        work_remains = result.tasks or result.error
        return 1 if status == pytest.ExitCode.NO_TESTS_COLLECTED and work_remains else status
