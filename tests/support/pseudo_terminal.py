"""Run pytest in a real pseudo-terminal, and answer it as a user would."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager

# Taking the terminal as the controlling one is what makes Ctrl-C a signal.
_START = """
import os, signal, sys
os.login_tty(0)
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execv(sys.executable, [sys.executable, "-m", "pytest", *sys.argv[1:]])
"""


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self.descriptor = process, descriptor
        self.output, self.seen = b"", 0

    def expect(self, text):
        """Wait for ``text``, and return what came since the last wait, up to it."""
        while (at := self.output.find(text.encode(), self.seen)) < 0:
            assert self._read(), f"{text!r} never came:\n{self.output.decode()}"
        start, self.seen = self.seen, at + len(text.encode())
        return self.output[start : self.seen].decode()

    def type(self, keys):
        os.write(self.descriptor, keys)

    def finish(self):
        """Wait for the end, and return all the output."""
        while self._read():
            pass
        self.process.wait(60)
        return self.output.decode(errors="replace")

    def _read(self):
        assert select.select([self.descriptor], [], [], 120)[0], self.output.decode()
        try:
            chunk = os.read(self.descriptor, 65536)
        except OSError:  # Linux's way to say that the other side has closed
            return False
        self.output += chunk
        return bool(chunk)


@contextmanager
def pytest_in_terminal(folder, *arguments, **variables):
    ours, theirs = pty.openpty()
    inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "PY_COLORS")}
    process = subprocess.Popen(
        [sys.executable, "-c", _START, *arguments],
        cwd=folder,
        env=inherited | {"TERM": "xterm", "COLUMNS": "80"} | variables,
        stdin=theirs,
    )
    os.close(theirs)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
