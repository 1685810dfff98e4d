"""The files that a run leaves: patches, the JSON report and the page.

A path that the user names is replaced only if it holds an earlier output of the same kind, so a
slip such as ``--lats-report=pyproject.toml`` loses nothing. All else goes in ``.lats/``.
"""

import hashlib
import json
import os
import re
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from pytest_lats.errors import LatsError, SettingsError, explain_fault
from pytest_lats.patch.apply import write_atomically
from pytest_lats.patch.diff import diff, patched
from pytest_lats.patch.patch import Files
from pytest_lats.report import wording
from pytest_lats.report.document import to_json
from pytest_lats.result import Result, TaskResult
from pytest_lats.settings import Settings

REPORT_NAME = "report.json"

_FOLDER = ".lats"
_OPENING = 4096  # bytes that tell a patch or a page from another file
# What git or an editor wrote starts with "diff --git" or "From". Ours does so only for a move or
# an empty file's deletion, and then lacks git's line with an index.
_OUR_PATCH = re.compile(
    rb'--- ("?a/|/dev/null\n)|diff --git .*\n(rename from |deleted file mode 100644\n(?!index))'
)


def _is_patch(file: BinaryIO) -> bool:
    return _OUR_PATCH.match(file.read(_OPENING)) is not None


def _is_report(file: BinaryIO) -> bool:
    if file.read(1) != b"{":
        return False
    try:
        report = json.loads(b"{" + file.read())
    except (ValueError, RecursionError):
        return False
    return {"version", "model", "tasks"} <= set(report)


def _is_page(file: BinaryIO) -> bool:
    opening = file.read(_OPENING)
    return opening.startswith(b"<!doctype html>") and b"<title>pytest-lats</title>" in opening


@dataclass(frozen=True)
class OutputKind:
    option: str
    noun: str
    suffixes: tuple[str, ...]
    recognises: Callable[[BinaryIO], bool]


PATCH = OutputKind("--lats-patch", "patch", (".patch", ".diff"), _is_patch)
_REPORT = OutputKind("--lats-report", "report", (".json",), _is_report)
_PAGE = OutputKind("--lats-html", "page", (".html", ".htm"), _is_page)


def check_outputs(settings: Settings) -> None:
    """Raise SettingsError if an output cannot be written, or would replace another kind of file."""
    for kind, path in (PATCH, settings.patch), (_REPORT, settings.report), (_PAGE, settings.html):
        if path:
            check_output(kind, path)


def check_output(kind: OutputKind, path: Path) -> None:
    try:
        problem = _problem(kind, path)
    except OSError as error:
        problem = f"cannot be used ({error.strerror})"
    if problem:
        raise SettingsError(f"{kind.option} names {path}, which {problem}: choose another path.")


def _problem(kind: OutputKind, path: Path) -> str | None:
    target = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            return "is a folder"
        if not stat.S_ISREG(status.st_mode):
            return None  # a pipe or a device is written to, and never replaced
        if not _is_ours(kind, target):
            return f"already exists and is not a {kind.noun} from pytest-lats"
        if not os.access(path, os.W_OK):
            return "is read-only"
    folder = next(parent for parent in target.parents if parent.exists())
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"is in a folder that you cannot write to ({folder})"
    return None


def _is_ours(kind: OutputKind, path: Path) -> bool:
    if path.stat().st_size == 0:
        # One from mktemp waits to be filled. An empty pyproject.toml or py.typed has a meaning.
        return path.suffix in kind.suffixes or path.parent == Path(tempfile.gettempdir()).resolve()
    with path.open("rb") as file:
        return kind.recognises(file)


def own_file(root: Path, name: str) -> Path:
    return root / _FOLDER / name


def write_output(root: Path, path: Path, text: str) -> None:
    """Raises LatsError. git is told to ignore our own folder as soon as there is one."""
    write_atomically(path, text.encode("utf-8", "surrogateescape"))
    ignore = own_file(root, ".gitignore")
    if path.parent == ignore.parent and not ignore.exists():
        write_atomically(ignore, b"*\n")


class Outputs:
    """An output that cannot go where it was asked for is the run's error, and is kept in .lats/."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root, self._settings = root, settings
        self.report: Path | None = None  # where the report is, once it has been written

    def save_patches(self, result: Result, sources: Files) -> Result:
        """Save the run's patch and those that are no fix, and put their paths in ``result``."""
        if result.diff:
            result = self._save_fix(result)
        return replace(result, tasks=tuple(self._save_task(task, sources) for task in result.tasks))

    def offer(self, tests: Files) -> str:
        """Save model-written tests as a patch of their own, and return the note that says so."""
        patch = wording.shell_word(self._save("tests", diff({}, tests, self._root)))
        return (
            f"The model-written asserts that held up are a test file to review: git apply {patch}"
        )

    def save_reports(self, result: Result) -> Result:
        if page := self._settings.html:
            from pytest_lats.report.page import render

            try:
                self._write_named(_PAGE, page, render(result))
                notes = dict.fromkeys([*result.notes, f"The page is at {page}"])
                result = replace(result, notes=tuple(notes))
            except Exception as error:  # a fault in the page must not cost the report
                result = with_error(result, explain_fault(error))
        if self._settings.report:
            try:
                self._write_named(_REPORT, self._settings.report, to_json(result))
                self.report = self._settings.report
                return result
            except LatsError as error:
                result = with_error(result, str(error))
        try:
            path = own_file(self._root, REPORT_NAME)
            write_output(self._root, path, to_json(result))
            self.report = path
        except LatsError as error:
            result = with_error(result, str(error))
        return result

    def _save_fix(self, result: Result) -> Result:
        if path := self._settings.patch:
            try:
                self._write_named(PATCH, path, result.diff)
                return replace(result, patch=self._from_root(path))
            except LatsError as error:
                result = with_error(result, str(error))
        return replace(result, patch=self._save("fix", result.diff))

    def _save_task(self, task: TaskResult, sources: Files) -> TaskResult:
        if not task.diff or not wording.caution(task):
            return task
        # git skips what comes before a diff.
        label = f"{task.verdict.upper()}. {wording.caution(task)}."
        # A task's diff knows nothing of where the project lies in its repository, and git must.
        for_git = diff(sources, patched(sources, task.diff), self._root)
        return replace(task, patch=self._save(task.verdict, f"{label}\n\n{for_git}"))

    def _save(self, name: str, text: str) -> str:
        # Named for its contents, so that two runs at once never overwrite each other's patch.
        digest = hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:8]
        path = own_file(self._root, f"{name}-{digest}.patch")
        write_output(self._root, path, text)
        return self._from_root(path)

    def _from_root(self, path: Path) -> str:
        if path.is_relative_to(self._root):
            return path.relative_to(self._root).as_posix()
        return str(path)

    def _write_named(self, kind: OutputKind, path: Path, text: str) -> None:
        check_output(kind, path)  # again, as the file may have appeared during the search
        write_output(self._root, path, text)


def with_error(result: Result, error: str) -> Result:
    """The first error is what ended the run, so a later one becomes a note."""
    if result.error:
        return replace(result, notes=(*result.notes, error))
    return replace(result, error=error)
