"""A signal during a suite's search keeps what has been found."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.projects import clean_environ, run_pytest, write

# `wait` comes last, and holds the search up for as long as it takes to send the signal.
SOURCE = """
    import ctypes

    def late(days: int) -> bool:
        return days > 14

    def wait(n: int) -> int:
        ctypes.CDLL(None).mkdir({mark!r}, 0o700)
        ctypes.CDLL(None).sleep(600)
        return n
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_cases_so_far_are_saved_though_nobody_reads_the_output(tmp_path, number):
    marks = tmp_path / "marks"
    marks.mkdir()
    source = SOURCE.format(mark=os.fsencode(marks / "waiting"))
    folder = write(tmp_path / "project", {"loans.py": source})
    flags = ["--lats-suite=loans.py", "--lats-model=none", f"--lats-allow-write={marks}"]
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", *flags],
        cwd=folder,
        env=clean_environ(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while not (marks / "waiting").exists():
            assert process.poll() is None
            time.sleep(0.1)
        process.stdout.close()  # as Ctrl-C ends a `tee`
        process.send_signal(number)
    [task] = json.loads((folder / ".lats/report.json").read_text())["tasks"]
    assert (task["verdict"], task["stop"]) == ("partial", "interrupted"), task["reason"]
    subprocess.run(["git", "apply", task["patch"]], cwd=folder, check=True)
    assert "late(" in (folder / "test_loans.py").read_text()
    assert run_pytest(folder).status == 0
