"""What git knows about the project. Without git, or outside a repository, that is nothing."""

import ast
import contextlib
import os
import re
import subprocess
from pathlib import Path

from pytest_lats.result import Checkout

_COMMITS = 3  # how far back a change is recent
_SECONDS = 20
# The user's settings must not change the format, run a program or refresh the index.
_DIFF = (
    *("-c", "diff.autoRefreshIndex=false", "-c", "core.quotePath=true", "diff"),
    *("--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--find-renames"),
    *("--unified=0", "--inter-hunk-context=0", "--no-prefix", "--output-indicator-new=>"),
)
_HEADER = re.compile(rb"^\+\+\+ (.+?)\t?$|^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def recent_lines(root: Path) -> dict[str, set[int]]:
    """Lines of today's Python files that are uncommitted or came with the last few commits.

    What the first commit holds is not a change: it would put every line under suspicion.
    """
    commits = _git(root, "rev-list", "--first-parent", f"--max-count={_COMMITS + 1}", "HEAD", "--")
    if not commits:
        return {}
    found: dict[str, set[int]] = {}
    lines: set[int] = set()
    diff = _git(root, *_DIFF, commits.split()[-1].decode(), "--", "*.py")
    for name, start, count in _HEADER.findall(diff):
        if name == b"/dev/null":
            lines = set()
        elif name:
            unquoted = ast.literal_eval(f"b{name.decode()}") if name.startswith(b'"') else name
            lines = found.setdefault(os.fsdecode(unquoted), set())
        else:
            # Lines that were only removed put their two neighbours under suspicion.
            length = int(count or 1) or 2
            lines.update(range(max(int(start), 1), int(start) + length))
    untracked = _git(root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.py")
    for path in map(os.fsdecode, untracked.split(b"\0")[:-1]):
        with contextlib.suppress(OSError):  # such as a link to nothing
            found[path] = set(range(1, len((root / path).read_bytes().splitlines()) + 1))
    return found


def checkout(root: Path) -> Checkout | None:
    head, _, prefix = os.fsdecode(_git(root, "rev-parse", "HEAD", "--show-prefix")).partition("\n")
    return Checkout(head, prefix.removesuffix("\n")) if head else None


def _git(root: Path, *arguments: str) -> bytes:
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
