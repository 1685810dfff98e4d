"""Small git repositories."""

import subprocess
from pathlib import Path

from tests.support.projects import write


def git(folder, *args):
    author = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *author, *args], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode()


def commit(folder, files=None):
    """Write ``files`` and commit everything. A new repository starts on the branch main."""
    write(folder, {"pyproject.toml": None} | (files or {}))
    if not Path(folder, ".git").exists():
        git(folder, "init", "--initial-branch=main")
        Path(folder, ".git/info").mkdir(exist_ok=True)
        Path(folder, ".git/info/exclude").write_text("__pycache__\n")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Change")
    return folder
