"""A real Dask scheduler and its workers on loopback, each in a process of its own."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support.projects import clean_environ


class Cluster:
    def __init__(self, folder, workers=0):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.workers = []
        file = self.folder / "scheduler.json"
        options = ["--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        self.scheduler = self._start("scheduler", *options, f"--scheduler-file={file}")
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.add_workers(workers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.scheduler):
            process.send_signal(signal.SIGKILL)
            process.wait()

    def add_workers(self, count=1, **environ):
        """Each has one thread and a temporary folder of its own. Returns once they have joined."""
        options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--memory-limit=8GB"]
        for _ in range(count):
            temp = self.temp(len(self.workers))
            temp.mkdir()
            more = {"TMPDIR": str(temp), "WORKER": str(len(self.workers))} | environ
            self.workers.append(self._start("worker", self.address, *options, **more))
        log = self.folder / "log"
        wait_until(lambda: log.read_text().count("Registered to") >= len(self.workers))

    def temp(self, number):
        return self.folder / f"worker-{number}"

    def _start(self, *args, **environ):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "dask", *args, "--host=127.0.0.1"],
                cwd=self.folder,
                env=clean_environ(**environ),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
