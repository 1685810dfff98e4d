"""The files that a run leaves: patches, the JSON report and the page."""

import hashlib
import shlex
from dataclasses import replace
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.patch.apply import write_atomically
from pytest_lats.report.document import to_json
from pytest_lats.result import Result, TaskResult, Verdict
from pytest_lats.settings import Settings

_LABELS = {
    Verdict.PARTIAL: "PARTIAL: not a fix. Better than the starting code, but not proven.",
    Verdict.SUSPECT: "SUSPECT: not a fix. It passes by special-casing the tests.",
}


class Outputs:
    def __init__(self, root: Path, settings: Settings) -> None:
        self._root, self._settings = root, settings
        self._folder = root / ".lats"
        self.report = settings.report or self._folder / "report.json"

    def save_patches(self, result: Result) -> Result:
        patch = self._save("fix", result.diff, self._settings.patch) if result.diff else None
        return replace(result, patch=patch, tasks=tuple(map(self._save_apart, result.tasks)))

    def offer(self, diff: str) -> str:
        """Save model-written tests as a patch of their own, and return the note that says so."""
        patch = shlex.quote(self._save("tests", diff))
        return (
            f"The model-written asserts that held up are a test file to review: git apply {patch}"
        )

    def save_reports(self, result: Result) -> Result:
        """A file that cannot be written becomes the run's error, and costs nothing else."""
        try:
            if self._settings.html:
                from pytest_lats.report.page import render

                self._write(self._settings.html, render(result))
                result = replace(
                    result, notes=(*result.notes, f"The page is at {self._settings.html}")
                )
        except LatsError as error:
            result = replace(result, error=result.error or str(error))
        try:
            self._write(self.report, to_json(result))
        except LatsError as error:
            result = replace(result, error=result.error or str(error))
        return result

    def _save_apart(self, task: TaskResult) -> TaskResult:
        if task.verdict not in _LABELS or not task.diff:
            return task
        labelled = f"{_LABELS[task.verdict]}\n\n{task.diff}"  # git skips what comes before a diff
        return replace(task, patch=self._save(task.verdict, labelled))

    def _save(self, kind: str, diff: str, path: Path | None = None) -> str:
        # Named for its contents, so that two runs at once never overwrite each other's patch.
        digest = hashlib.sha256(diff.encode("utf-8", "surrogateescape")).hexdigest()[:8]
        path = path or self._folder / f"{kind}-{digest}.patch"
        self._write(path, diff)
        inside = path.is_relative_to(self._root)
        return path.relative_to(self._root).as_posix() if inside else str(path)

    def _write(self, path: Path, text: str) -> None:
        write_atomically(path, text.encode("utf-8", "surrogateescape"))
        if path.parent == self._folder and not (self._folder / ".gitignore").exists():
            write_atomically(self._folder / ".gitignore", b"*\n")
