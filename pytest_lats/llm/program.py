"""A program as the model: ``--lats-model=command:COMMAND``.

Each request runs the program once, in an empty folder, with the prompt on its stdin. It cannot be
told a limit, so what it writes is measured as it grows, and it is ended where that passes the
limit. Its streams are files and not pipes: nothing then blocks if it does not read its prompt, or
if it leaves behind a child that holds them open.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.llm.base import Model
from pytest_lats.llm.budget import POLL_SECONDS, Budget, usage_of
from pytest_lats.llm.cache import StoredReply
from pytest_lats.llm.output import quoted, without_keys
from pytest_lats.llm.prompt import SHORTEST_REPLY, Prompt, TooLong
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.redact import redact
from pytest_lats.settings import Settings

_LONGEST_REPLY = 32_768  # tokens, or some 3,000 lines of code; more than that is a flood
_MOST_BYTES = 2**20  # that are read of a stream, and that stderr may hold


class ProgramModel(Model):
    """It is asked one at a time: an agent is a heavy process, and a cancelled one is wasted."""

    def __init__(self, line: str, settings: Settings, notify: Callable[[str], None]) -> None:
        self._command = _command_in(line)
        self._running: set[subprocess.Popen[bytes]] = set()
        # The name leaves out the arguments, which may hold a key.
        super().__init__(f"command:{Path(self._command[0]).name}", settings, notify)

    def close(self) -> None:
        for process in list(self._running):
            _end_tree(process)

    def _identity(self, budget: Budget) -> list[str]:
        return ["command", *self._command]

    def _draw(self, prompt: Prompt, budget: Budget) -> StoredReply:
        """No fault is tried again: the program has its own retries."""
        size = estimate_tokens(prompt.as_one_text)
        if size > self.window:
            raise TooLong(size, self.window)
        least = min(prompt.max_tokens, SHORTEST_REPLY)
        with (
            budget.reserve(size, least, _LONGEST_REPLY, self._price) as limit,
            tempfile.TemporaryDirectory(prefix="lats-", ignore_cleanup_errors=True) as name,
        ):
            folder, started = Path(name), time.monotonic()
            process = self._start(prompt.as_one_text, folder)
            self._running.add(process)
            try:
                self._wait(process, folder, limit, budget)
            finally:
                status = process.poll()
                _end_tree(process)
                self._running.discard(process)
                text = _read(folder / "stdout")
                written = estimate_tokens(text)
                budget.charge(usage_of(size, min(written, limit), self._price))
            if written > _LONGEST_REPLY or (folder / "stderr").stat().st_size > _MOST_BYTES:
                raise self._fault("wrote far more than a reply, and was ended", folder)
            is_cut = written > limit
            if is_cut:
                text, written = text[: len(text) * limit // written], limit
            elif status:
                raise self._fault(f"ended with status {status}", folder)
            elif not text.strip():
                raise self._fault("ended with no reply on its stdout", folder)
        seconds = time.monotonic() - started
        return StoredReply(without_keys(text), is_cut, is_cut, size, written, seconds)

    def _start(self, prompt: str, folder: Path) -> "subprocess.Popen[bytes]":
        empty = folder / "empty"
        empty.mkdir()
        (folder / "stdin").write_bytes(prompt.encode())
        with (
            (folder / "stdin").open("rb") as stdin,
            (folder / "stdout").open("wb") as stdout,
            (folder / "stderr").open("wb") as stderr,
        ):
            try:
                return subprocess.Popen(
                    self._command,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=empty,
                    env={**os.environ, "PWD": str(empty)},
                    start_new_session=True,  # so that it can be ended with its children
                )
            except OSError as error:
                raise self._fault(f"cannot be started ({error.strerror})", folder) from None

    def _wait(
        self, process: "subprocess.Popen[bytes]", folder: Path, limit: int, budget: Budget
    ) -> None:
        """Until the program ends, or has written too much."""
        while process.poll() is None:
            if (folder / "stderr").stat().st_size > _MOST_BYTES:
                return
            if estimate_tokens(_read(folder / "stdout")) > limit:
                return
            try:
                budget.sleep(POLL_SECONDS)
            except Stop as stop:
                if stop.reason is StopReason.MAX_TIME:  # it may be waiting for a login
                    problem = "had not finished its reply when time ran out"
                    raise self._fault(problem, folder, stop.reason) from None
                raise

    def _fault(
        self, problem: str, folder: Path, reason: StopReason = StopReason.MODEL_ERROR
    ) -> Stop:
        said = quoted(_read(folder / "stderr").strip() or _read(folder / "stdout"), last=True)
        if said:
            problem += f" (its last words: {said})"
        remedy = "try it by hand in an empty folder, with a prompt on its stdin"
        return Stop(reason, f"{self.name} {problem}; {remedy}.")


def _command_in(line: str) -> list[str]:
    """The words of a command line, with the program's absolute path, since it runs elsewhere."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":  # where a backslash is part of a path
        lexer.escape = ""
    try:
        name, *arguments = lexer
    except ValueError:
        raise SettingsError(
            "--lats-model=command: needs a command line after it, with each quote closed."
        ) from None
    program = shutil.which(os.path.expanduser(name))  # noqa: PTH111 - leaves an unknown ~user alone
    if program is None:
        raise SettingsError(
            f"--lats-model names the program {redact(name)!r}, which is not found or cannot be "
            "run; install it, or give its path."
        )
    return [str(Path(program).absolute()), *arguments]


def _read(file: Path) -> str:
    with file.open("rb") as stream:
        return stream.read(_MOST_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _end_tree(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        # An agent may give each tool a process group of its own.
        descendants = _descendants(process.pid) if process.returncode is None else []
        for leader in (process.pid, *descendants):
            with contextlib.suppress(OSError):  # it leads no group, or the group has ended
                os.killpg(leader, signal.SIGKILL)
    process.wait()


def _descendants(parent: int) -> list[int]:
    """Only Linux lists them."""
    found = []
    with contextlib.suppress(OSError):  # it has just ended
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                found += [child, *_descendants(child)]
    return found
