"""What the user sees in the terminal: live progress, then the verdicts and the patch."""

import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import pytest

from pytest_lats.redact import redact
from pytest_lats.report import wording
from pytest_lats.report.document import visible
from pytest_lats.report.wording import Line
from pytest_lats.result import Progress, Result

_TICK = 0.5  # seconds between redraws of the live line
_HEARTBEAT = 30.0  # seconds that a log may stay quiet
_ERASE = "\r\x1b[K"
# GitHub obeys "::name" after any leading space, and "##[name]" anywhere in a line.
_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#(?:vso)?\[)")


class Display:
    """Writes through pytest's reporter, and is silent without one. Any thread may call it."""

    def __init__(self, reporter: pytest.TerminalReporter | None) -> None:
        self._reporter = reporter
        self._live = bool(reporter and reporter.isatty) and os.environ.get("TERM") != "dumb"
        self._lock = threading.RLock()
        self._latest: tuple[Progress, float] | None = None  # and when it came
        self._ended = threading.Event()
        self._drawn = False
        self._logged = 0.0

    @property
    def silent(self) -> bool:
        return self._reporter is None

    def say(self, message: str) -> None:
        self.show(wording.prose(f"lats: {message}", hang=6))

    def show(self, lines: Iterable[Line]) -> None:
        """Print ``lines`` above the live line."""
        with self._lock:
            for line in lines:
                self._write(plain(line.text), line.style)
            if self._live:
                self._draw()

    def progress(self, progress: Progress) -> None:
        with self._lock:
            before, self._latest = self._latest, (progress, time.monotonic())
            if before is None and self._reporter:
                self._ended = threading.Event()
                threading.Thread(target=self._tick, args=(self._ended,), daemon=True).start()
            if self._live or before is None or _headline(before[0]) != _headline(progress):
                self._draw()

    def end_progress(self) -> None:
        with self._lock:
            self._ended.set()
            self._latest = None
            self._erase()

    def result(self, result: Result, root: Path, report_path: Path) -> None:
        self.end_progress()
        if not (result.tasks or result.error):
            self.say(" ".join(result.notes) or "nothing to fix or fill.")
            return
        self._write("")
        self._write(" lats ".center(wording.width(), "="), "bold")
        self.show(wording.outcome(result, root))
        self._write(plain(f"Report: {wording.near(report_path)}"))
        self._last_line(result, root)

    def _last_line(self, result: Result, root: Path) -> None:
        if result.patch is None:
            self._write("Applied." if result.applied else "No patch to apply.", "bold")
            return
        patch = root / result.patch
        if result.applied:
            self._write(plain(f"Applied. The patch is kept at {wording.near(patch)}"), "bold green")
            return
        # With -C, git looks for the patch from the root too.
        here = Path.cwd().resolve() == root.resolve()
        git = "git" if here else f"git -C {_quoted(str(root))}"
        name = patch.relative_to(root) if patch.is_relative_to(root) else patch
        self._write("\nTo apply the patch:")
        self._write(f"  {git} apply {_quoted(str(name))}", "bold")

    def _tick(self, ended: threading.Event) -> None:
        while not ended.wait(_TICK):
            with self._lock:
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
        room = max(columns - len(figures) - 2, 12) // (1 if task.isascii() else 2)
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

    def _start_line(self, reporter: pytest.TerminalReporter) -> None:
        self._erase()
        reporter.ensure_newline()
        if reporter.config.get_terminal_writer().width_of_current_line:  # pytest -q leaves one open
            reporter.line("")

    def _erase(self) -> None:
        if self._reporter and self._drawn:
            self._reporter.write_raw(_ERASE, flush=True)
            self._drawn = False


def plain(text: str) -> str:
    """One line that shows no secret, that stdout can encode and that no terminal or CI obeys."""
    line = visible(redact(text)).replace("\n", "\\n")
    # Left to pytest, one odd character would get the line's colour codes escaped with it.
    encoding = (sys.__stdout__ and sys.__stdout__.encoding) or "ascii"
    line = line.encode(encoding, "backslashreplace").decode(encoding)
    return _COMMAND.sub(lambda found: f"{found[1] or ''}\\x{ord(found[0][-1]):02x}", line)


def _headline(progress: Progress) -> tuple[str, float]:
    return progress.task, progress.best_reward


def _quoted(path: str) -> str:
    """``path`` as one word of a shell command, however it has to be spelled."""
    path = f"./{path}" if path.startswith("-") else path
    if plain(path) == path:
        return shlex.quote(path)
    spelled = re.sub(rb"[^\w./-]", lambda found: b"\\x%02x" % found[0][0], os.fsencode(path))
    return f"$'{spelled.decode()}'"
