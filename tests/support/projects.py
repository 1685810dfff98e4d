"""Small projects on disk, and real pytest runs in them."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.settings import Settings

# Like the `pytest` command, and unlike `python -m pytest`, it leaves the folder off sys.path.
_AS_THE_COMMAND = "import sys; del sys.path[0]; import pytest; sys.exit(pytest.main())"


def write(folder, files):
    """Write text (dedented) or bytes, and a pyproject.toml unless one is given or is None."""
    for name, content in ({"pyproject.toml": ""} | files).items():
        if content is not None:
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            path.write_bytes(data)
    return folder


def clean_environ(**more):
    """The environment of a user: no settings of ours, and bytecode written as usual."""
    dropped = ("LATS_", "PYTEST_", "OPENAI_", "GITHUB_", "PYTHONDONTWRITEBYTECODE")
    return {k: v for k, v in os.environ.items() if not k.startswith(dropped)} | more


def runner_for(folder, *args, **settings):
    folder = Path(folder).resolve()
    command = Command(folder, folder, args, clean_environ(), tuple(map(os.path.abspath, sys.path)))
    return LocalExecutor(Project.read(command), Settings(**settings))


def snapshot(folder):
    """Every file that the user would call theirs."""
    left_out = {"__pycache__", ".pytest_cache", ".lats", ".hypothesis", ".git"}
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in files
        if not left_out & set(path.relative_to(folder).parts)
    }


@dataclass
class Finished:
    status: int
    output: str
    report: dict | None

    @property
    def verdicts(self):
        return [task["verdict"] for task in self.report["tasks"]]

    @property
    def task(self):
        [task] = self.report["tasks"]
        return task


def run_pytest(folder, *args, cwd=None, python=sys.executable, is_rerun=False, **environ):
    """Unless ``is_rerun``, it starts with no report of an earlier run to go on from."""
    report = Path(folder, ".lats/report.json")
    if not is_rerun:
        report.unlink(missing_ok=True)
    done = subprocess.run(
        [python, "-c", _AS_THE_COMMAND, *args],
        cwd=cwd or folder,
        env=clean_environ(**{"LATS_CACHE": "off"} | environ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=3000,
    )
    found = json.loads(report.read_text()) if report.exists() else None
    return Finished(done.returncode, done.stdout, found)


def fill(folder, server, *args, **more):
    """``pytest --lats-fill`` against a scripted server, or with no model for None."""
    model = ["--lats-model=scripted", f"--lats-base-url={server.url}"] if server else []
    return run_pytest(folder, "--lats-fill", *(model or ["--lats-model=none"]), *args, **more)


def fenced(code):
    return f"```python\n{textwrap.dedent(code).strip()}\n```"


def processes_under(folder):
    """The processes whose working directory is in ``folder``, where /proc can tell."""
    found = set()
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if str(link.readlink()).startswith(str(folder)):
                found.add(int(link.parent.name))
    return found


def block(path, search, replace):
    """One SEARCH/REPLACE block. An empty search creates the file."""
    lines = [path, "<<<<<<< SEARCH", search, "=======", replace, ">>>>>>> REPLACE"]
    return "".join(f"{line}\n" for line in lines if line)
