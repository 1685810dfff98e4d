"""Which lines have changed, as git knows."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.executors.git import ask_git
from pytest_lats.executors.private_files import looks_like_secret
from pytest_lats.patch.unified import read_diff
from pytest_lats.result import Checkout

_COMMITS = 3  # how far back a change is recent: further, and most of a young project would be
_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk")
# The user's settings must not change the format, run a program or refresh the index.
_DIFF = (
    *("-c", "diff.autoRefreshIndex=false", "-c", "core.quotePath=true", "diff"),
    *("--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--find-renames"),
    *("--inter-hunk-context=0", "--no-prefix"),
)


def recent_lines(root: Path) -> dict[str, set[int]]:
    """Lines of today's Python files that are uncommitted or came with the last few commits.

    What the first commit holds is not a change: it would put every line under suspicion. Without
    git, or outside a repository, nothing is recent.
    """
    start = recent_start(root)
    return _lines_since(root, start) if start else {}


def recent_start(root: Path) -> str | None:
    """The last commit that is not recent, or else the first of all."""
    commits = ask_git(root, "rev-list", "--first-parent", f"-{_COMMITS + 1}", "HEAD", "--").split()
    return commits[-1].decode() if commits else None


def subjects_since(root: Path, commit: str, paths: Sequence[str]) -> list[str]:
    """Those of the later commits that change these files, the latest first."""
    log = ask_git(root, "log", "--no-show-signature", "--format=%s", f"{commit}..", *_only(paths))
    return log.decode(errors="replace").splitlines()


def diff_since(root: Path, commit: str, paths: Sequence[str]) -> str:
    """With one line of context, for a model to read.

    A file that held a secret then is left out, since the change may be the one that took it out.
    """
    old = {path: ask_git(root, "cat-file", "blob", f"{commit}:./{path}") for path in paths}
    shown = [path for path in paths if not looks_like_secret(path, old[path])]
    if not shown:
        return ""
    return ask_git(root, *_DIFF, "--unified=1", commit, *_only(shown)).decode(errors="replace")


def _only(paths: Sequence[str]) -> list[str]:
    return ["--", *(f":(literal){path}" for path in paths)]


def branch_lines(root: Path) -> dict[str, set[int]]:
    """Lines of today's Python files that this branch added to the default one, committed or not.

    Where there is no default branch, they are those that differ from HEAD.
    """
    if checkout(root) is None:
        raise LatsError(
            f"git has no commit in {root}, so there is nothing to compare with: "
            "name a module or a folder instead of 'changed'."
        )
    return _lines_since(root, branch_start(root) or "HEAD")


def branch_start(root: Path) -> str | None:
    """The commit at which this branch left the default one, where git can tell."""
    bases = (ask_git(root, "merge-base", "HEAD", branch).strip() for branch in _DEFAULT_BRANCHES)
    return next((base.decode() for base in bases if base), None)


def differing_files(root: Path, commit: str) -> set[str]:
    """The files that differ from a commit's, with those that are new or deleted."""
    # --name-only would also list each file whose time alone has changed.
    counted = _listed(root, *_DIFF, "--no-renames", "--numstat", "-z", commit, "--")
    return {entry.split("\t", 2)[-1] for entry in counted} | _untracked(root)


def checkout(root: Path) -> Checkout | None:
    answer = os.fsdecode(ask_git(root, "rev-parse", "HEAD", "--show-prefix"))
    head, _, prefix = answer.partition("\n")
    return Checkout(head, prefix.removesuffix("\n")) if head else None


def tracked_files(root: Path, pathspec: str = ".") -> set[str]:
    return _listed(root, "ls-files", "-z", "--", pathspec)


def new_files(root: Path) -> set[str]:
    """The files that no commit holds yet, staged or not. Without git, none is known to be new."""
    staged = _listed(root, *_DIFF, "--cached", "--name-only", "--diff-filter=A", "-z")
    return staged | _untracked(root)


def _untracked(root: Path, pathspec: str = ".") -> set[str]:
    return _listed(root, "ls-files", "-z", "--others", "--exclude-standard", "--", pathspec)


def _listed(root: Path, *arguments: str) -> set[str]:
    return set(os.fsdecode(ask_git(root, *arguments)).split("\0")[:-1])


def _lines_since(root: Path, commit: str) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    diff = ask_git(root, *_DIFF, "--unified=0", commit, "--", "*.py").decode(
        "utf-8", "surrogateescape"
    )
    for file in read_diff(diff):
        if file.new_name is None:
            continue
        lines = found.setdefault(file.new_name, set())
        for hunk in file.hunks:
            if hunk.new:
                lines.update(range(hunk.new_start + 1, hunk.new_start + len(hunk.new) + 1))
            else:  # lines that were only removed put their two neighbours under suspicion
                lines.update([max(hunk.new_start, 1), hunk.new_start + 1])
    for path in sorted(_untracked(root, "*.py")):
        with contextlib.suppress(OSError):  # such as a link to nothing
            found[path] = set(range(1, len((root / path).read_bytes().splitlines()) + 1))
    return found
