import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_lats.patch.diff import diff
from pytest_lats.result import Checkout, Result, TaskResult, Usage, Verdict
from tests.support.github import REPOSITORY, TOKEN, GitHub, blocks

COMMAND = Path(sys.executable).with_name("pytest-lats")


class Job:
    """A CI job on a pull request, which changes lines 5 and 30 of a 40-line cart.py."""

    def __init__(self, github, folder):
        self.github, self.folder = github, folder
        cart = self.source(v5="old", v30="old")
        self.base = github.commit("main", {"cart.py": cart, "other.py": b"x = 1\n"})
        self.head = self.base
        self.push({"cart.py": self.source(v5="bug", v30="bug")})
        github.open_pull("topic")

    @staticmethod
    def source(**values):
        return "".join(f"v{n} = {values.get(f'v{n}', n)}\n" for n in range(1, 41)).encode()

    def push(self, files, **options):
        self.head = self.github.commit("topic", files, [self.head], **options)
        self.name = "pull_request"
        head = {"sha": self.head, "ref": "topic", "repo": {"full_name": REPOSITORY}}
        self.event = {"pull_request": {"number": 1, "head": head}}

    def fix(self, **values):
        """Write a report whose fix sets these lines of cart.py."""
        self.report({"cart.py": self.source(**{"v5": "bug", "v30": "bug", **values})})

    def report(self, after, *, prefix="", tested=None, task=(), **fields):
        files = self.github.files(tested or self.head)
        self.fixed = {**files, **{prefix + path: content for path, content in after.items()}}
        before = {path: files[prefix + path] for path in after if prefix + path in files}
        solved = TaskResult(
            ("cart.py::total",),
            ("test_cart.py::test_total", "test_cart.py::test_empty"),
            Verdict.SOLVED,
            "A small edit passes.",
            evidence=("The whole suite of 12 tests passes in a fresh pytest.",),
        )
        result = Result(
            model="tiny-coder",
            tasks=(dataclasses.replace(solved, **dict(task)),),
            usage=Usage(3, 900, 240, cost=0.0123),
            diff=diff(before, after),
            git=Checkout(tested or self.head, prefix),
        )
        self.write({**dataclasses.asdict(result), **fields})

    def write(self, report):
        (self.folder / "report.json").write_text(json.dumps(report))

    def propose(self, *options, status=0, script=None, **variables):
        """Run the real command, in an environment that names the loopback server alone."""
        (self.folder / "event.json").write_text(json.dumps(self.event))
        summary = self.folder / "summary.md"
        summary.write_text("")
        env = {
            "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.github.url,
            "GITHUB_EVENT_NAME": self.name,
            "GITHUB_EVENT_PATH": "event.json",
            "GITHUB_REF": "refs/heads/topic" if self.name == "push" else "refs/heads/main",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": self.head if self.name == "push" else self.base,
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_TOKEN": TOKEN,
            **variables,
        }
        done = subprocess.run(
            ["bash", "-ec", script] if script else [COMMAND, "propose", "report.json", *options],
            cwd=self.folder,
            env={name: value for name, value in env.items() if value is not None},
            capture_output=True,
        )
        self.summary = summary.read_bytes().decode()
        output = (done.stdout + done.stderr).decode()
        assert self.github.faults == []
        assert "Traceback" not in output
        assert done.returncode == status, output
        return output

    def applied(self, command):
        """The files of a fresh clone of the head, after a shell command."""
        clone = self.folder / f"clone{len(list(self.folder.glob('clone*')))}"
        run = {"check": True, "env": {"PATH": os.environ["PATH"]}}
        subprocess.run(["git", "clone", "-qb", "topic", self.github.folder, clone], **run)
        subprocess.run(["bash"], input=command.encode(), cwd=clone, **run)
        files = (path for path in clone.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path.relative_to(clone).as_posix(): path.read_bytes() for path in files}

    def after_patch_file(self):
        return self.applied("git apply ../proposal.patch")

    def after_command_in(self, markdown):
        return self.applied((blocks(markdown, "sh") or blocks(markdown, "diff"))[0])


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path / "server") as server:
        yield server


@pytest.fixture
def job(github, tmp_path):
    return Job(github, tmp_path)
