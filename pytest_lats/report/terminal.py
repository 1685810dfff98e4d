"""What the user sees in the terminal: live progress, then the verdicts and the patch."""

import os
import shutil
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_lats.phrases import count
from pytest_lats.redact import redact
from pytest_lats.report import lines, summary, wording
from pytest_lats.report.escaping import for_log, visible
from pytest_lats.report.lines import Line
from pytest_lats.result import Progress, Result, TaskKind

if TYPE_CHECKING:
    from pytest import TerminalReporter  # public since pytest 8.4

_TICK = 0.5  # seconds between redraws of the live line, so that its clock skips no second
_HEARTBEAT = 30.0  # seconds that a log may stay quiet; CI systems end a job that looks hung
_PREVIEWS = 3  # passing candidates of one task that are shown before its verdict
_PREVIEW_LINES = 12  # of each, so that all of them fit a screen
_LEAST_NAME = 12  # columns for the end of a task's name, however narrow the window
_ERASE = "\r\x1b[K"


class Display:
    """Writes through pytest's reporter, and is silent without one. Any thread may call it."""

    def __init__(self, reporter: "TerminalReporter | None") -> None:
        self._reporter = reporter
        is_terminal = reporter is not None and bool(reporter.isatty)
        self._live = is_terminal and os.environ.get("TERM") != "dumb"
        self._lock = threading.RLock()
        self._latest: tuple[Progress, float] | None = None  # and when it came
        self._ended = threading.Event()
        self._drawn = False
        self._logged = 0.0
        self._previewed: defaultdict[str, set[str]] = defaultdict(set)  # diffs, by task

    @property
    def silent(self) -> bool:
        return self._reporter is None

    def say(self, message: str) -> None:
        with _even_if_nobody_reads():
            self.show(lines.prose(f"lats: {message}", hang=6))

    def show(self, shown: Iterable[Line]) -> None:
        """Print lines above the live line."""
        with self._lock:
            for line in shown:
                self._write(plain(line.text), line.style)
            if self._live:
                self._draw()

    def progress(self, progress: Progress) -> None:
        with self._lock, _even_if_nobody_reads():
            before, self._latest = self._latest, (progress, time.monotonic())
            if before is None and self._reporter:
                self._ended = threading.Event()
                threading.Thread(target=self._tick, args=(self._ended,), daemon=True).start()
            if self._live or before is None or _headline(before[0]) != _headline(progress):
                self._draw()
            if progress.passing:
                self._preview(progress.task, progress.passing)

    def end_progress(self) -> None:
        with self._lock:
            self._ended.set()
            self._latest = None
            self._erase()

    def result(self, result: Result, root: Path, report_path: Path | None) -> None:
        self.end_progress()
        if not (result.tasks or result.error):
            self.say(" ".join(result.notes) or "nothing to fix or fill.")
            return
        self._write("")
        self._write(" lats ".center(lines.width(), "="), "bold")
        self.show(summary.outcome(_with_commands_from_here(result, root), root))
        if report_path:
            self._write(plain(f"Report: {summary.near(report_path)}"))
        else:
            self._write("No report was written: name another place with --lats-report.")
        if not any(task.kind == TaskKind.CHECK for task in result.tasks):
            self._last_line(result, root)

    def _last_line(self, result: Result, root: Path) -> None:
        if result.diff and result.patch is None:
            self._write("The patch was not saved: name another place with --lats-patch.", "bold")
            return
        if result.patch is None:
            self._write("Applied." if result.applied else "No patch to apply.", "bold")
            return
        if warnings := sum(len(task.warnings) for task in result.tasks if task.is_in_patch):
            self._write(f"Read the {count(warnings, 'warning')} above.", "bold yellow")
        patch = root / result.patch
        if result.applied:
            self._write(plain(f"Applied. The patch is kept at {summary.near(patch)}"), "bold green")
            return
        name = patch.relative_to(root) if patch.is_relative_to(root) else patch
        self._write("\nTo apply the patch:")
        self._write(f"  {_git(root)} apply {wording.shell_word(str(name), plain)}", "bold")

    def _preview(self, task: str, diff: str) -> None:
        shown = self._previewed[task]
        if diff in shown or len(shown) == _PREVIEWS:
            return
        self.say(f"{'Another' if shown else 'This'} candidate passes, and is being verified:")
        self.show(lines.first(_PREVIEW_LINES, lines.changed_lines(diff, indent=6)))
        shown.add(diff)

    def _tick(self, ended: threading.Event) -> None:
        while not ended.wait(_TICK):
            with self._lock, _even_if_nobody_reads():
                if self._live or time.monotonic() - self._logged >= _HEARTBEAT:
                    self._draw()

    def _draw(self) -> None:
        if self._reporter is None or self._latest is None:
            return
        progress, since = self._latest
        task = " ".join(plain(progress.task).split())
        figures = wording.figures(progress, progress.seconds + time.monotonic() - since)
        if not self._live:
            self._logged = time.monotonic()
            self._write(f"lats: {task}  {figures}")
            return
        # A line that wraps cannot be erased. Wide characters take two columns.
        columns = shutil.get_terminal_size().columns - 1
        room = max(columns - len(figures) - 2, _LEAST_NAME)
        if not task.isascii():
            room //= 2
        if len(task) > room:
            task = "..." + task[3 - room :]
        self._start_line(self._reporter)
        self._reporter.write_raw(f"{task}  {figures}"[:columns], flush=True)
        self._drawn = True

    def _write(self, text: str, style: str = "") -> None:
        if self._reporter:
            self._start_line(self._reporter)
            self._reporter.line(text, **dict.fromkeys(style.split(), True))
            self._reporter.flush()

    def _start_line(self, reporter: "TerminalReporter") -> None:
        self._erase()
        reporter.ensure_newline()
        if reporter.config.get_terminal_writer().width_of_current_line:  # pytest -q leaves one open
            reporter.line("")

    def _erase(self) -> None:
        if self._reporter and self._drawn:
            self._reporter.write_raw(_ERASE, flush=True)
            self._drawn = False


def _even_if_nobody_reads() -> AbstractContextManager[None]:
    """Ctrl-C also ends a `tee`, and a terminal may close. The job still has its work to save."""
    return suppress(OSError)


def plain(text: str) -> str:
    """One line that shows no secret, that stdout can encode and that no terminal or CI obeys."""
    line = visible(redact(text)).replace("\n", "\\n")
    # Left to pytest, one odd character would get the line's colour codes escaped with it.
    encoding = sys.__stdout__.encoding if sys.__stdout__ else "ascii"
    return for_log(line.encode(encoding, "backslashreplace").decode(encoding))


def _git(root: Path) -> str:
    # With -C, git looks for the patch from the root too.
    if Path.cwd().resolve() == root.resolve():
        return "git"
    return f"git -C {wording.shell_word(str(root), plain)}"


def _with_commands_from_here(result: Result, root: Path) -> Result:
    """The commands in a result are for the project's root, and the user may stand elsewhere."""
    command = f"{_git(root)} apply "
    notes = tuple(note.replace("git apply ", command) for note in result.notes)
    return replace(result, notes=notes)


def _headline(progress: Progress) -> tuple[str, float]:
    return progress.task, progress.best_reward
