"""The last report of a fill and of a suite, from which a rerun of that job goes on.

Every job writes its report to the same place, and a check may run at any time between two fills.
So before a report is replaced it is copied into ``.lats/``. The copy stays until a run of the same
job has taken it over, or until the user deletes the report to start afresh.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.report import wording
from pytest_lats.report.document import to_json
from pytest_lats.report.outputs import REPORT_NAME, own_file, write_output
from pytest_lats.report.reading import read_report
from pytest_lats.result import Result, TaskKind
from pytest_lats.settings import Settings

FILL, SUITE = "fill", "suite"


class History:
    def __init__(self, root: Path, settings: Settings) -> None:
        self._root, self._settings = root, settings
        self._report = settings.report or own_file(root, REPORT_NAME)
        self._taken_over: str | None = None

    def last(self, job: str) -> Result | None:
        if not self._report.is_file():
            return None
        found = _read(self._copy(job)) or _read(self._report)
        return found if found and _job_of(found) == job else None

    def take_over(self, job: str) -> None:
        """This run's report will hold all that a rerun needs of the job's last one."""
        self._taken_over = job

    def make_room(self) -> None:
        """Call this before the report is replaced."""
        # Where nothing can be written, the report's own error says so.
        with suppress(LatsError, OSError):
            for job in (FILL, SUITE):
                if job == self._taken_over or not self._report.is_file():
                    self._copy(job).unlink(missing_ok=True)
                elif not self._copy(job).exists() and (last := self.last(job)):
                    write_output(self._root, self._copy(job), to_json(last))
        # A report that cannot go where the user has named replaces the default one.
        if os.path.realpath(self._report) != os.path.realpath(own_file(self._root, REPORT_NAME)):
            History(self._root, replace(self._settings, report=None)).make_room()

    def _copy(self, job: str) -> Path:
        """Runs that name different reports know nothing of each other."""
        place = self._report
        if place.is_relative_to(self._root):  # so that the project's folder may be moved
            place = place.relative_to(self._root)
        digest = hashlib.sha256(os.fsencode(place)).hexdigest()[:8]
        return own_file(self._root, f"last-{job}-{digest}.json")


def rerun_order(last: Result | None) -> dict[str, int]:
    """A sort key for each test and target of the last report. Any other name's key is 0.

    What was not reached is below 0, and what was tried is above. Both keep the report's order,
    so that reruns take every task in turn.
    """
    tasks = last.tasks if last else ()
    order: dict[str, int] = {}
    for place, task in enumerate(tasks):
        key = place + 1 if wording.was_reached(task) else place - len(tasks)
        for name in (*task.tests, *task.targets):
            order[name] = min(key, order.get(name, key))
    return order


def _read(path: Path) -> Result | None:
    try:
        return read_report(path)
    except LatsError:  # it is missing or damaged, so there is nothing to go on from
        return None


def _job_of(result: Result) -> str | None:
    """None where there is nothing to go on from."""
    if not result.tasks or result.tasks[0].kind == TaskKind.CHECK:
        return None
    return SUITE if result.tasks[0].kind == TaskKind.SUITE else FILL
