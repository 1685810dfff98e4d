"""Questions for git, which change nothing in the repository."""

import subprocess
from pathlib import Path

_SECONDS = 20  # far more than a large repository needs; only a hung git meets it


def ask_git(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """What git prints. Without git, or outside a repository, that is nothing."""
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=root,
            input=stdin,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
