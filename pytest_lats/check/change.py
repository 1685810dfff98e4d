"""The change in the tree, as git knows it: committed on this branch, staged or neither."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.executors.git import ask_git
from pytest_lats.executors.project import MAX_TEXT_BYTES, Project
from pytest_lats.patch.patch import Deleted, Files
from pytest_lats.tasks.changes import branch_start, checkout, differing_files


@dataclass(frozen=True)
class Change:
    """Both sides have the same paths. A file that one side lacks is ``Deleted`` there."""

    start: str  # the commit's short hash
    before: Files
    after: Files
    left_alone: tuple[str, ...]  # links, submodules and large data, which are not put back


def start_of_change(root: Path, since: str | None) -> str:
    """The commit to compare with. Raises LatsError where there is none."""
    if checkout(root) is None:
        raise LatsError(
            f"git has no commit in {root}, so there is no change to check: "
            "commit the code as it was before the change."
        )
    is_shallow = ask_git(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    fetch = "fetch more history (git fetch --unshallow, or fetch-depth: 0 in GitHub Actions)"
    if since:
        commit = ask_git(root, "rev-parse", "--verify", f"{since}^{{commit}}").decode().strip()
        if not commit:
            remedy = fetch if is_shallow else "name a branch, a tag or a commit"
            raise SettingsError(f"--lats-since names {since!r}, which git does not have: {remedy}.")
        # What a branch has gained since this one left it is no part of the change.
        return ask_git(root, "merge-base", "HEAD", commit).decode().strip() or commit
    start = branch_start(root)
    if start is None and is_shallow:
        # HEAD would not do: in CI every change would pass, as "no change".
        raise LatsError(
            f"This shallow clone does not show where the branch starts: {fetch}, "
            "or name a commit with --lats-since."
        )
    return start or "HEAD"


def read_change(project: Project, start: str, outputs: list[Path]) -> Change:
    """``outputs`` are our own report and page, which an earlier run may have left."""
    root, entries = project.root, set(project.entries)
    before, after, left_alone = {}, {}, []
    old_modes = dict(_modes(root, start))
    for path in sorted(differing_files(root, start)):
        file = root / path
        # An environment or a cache that git was not told to ignore is no part of the project.
        if file in outputs or (path not in entries and os.path.lexists(file)):
            continue
        if not old_modes.get(path, "100").startswith("100") or _is_no_plain_file(file):
            left_alone.append(path)
            continue
        old: bytes = Deleted()
        if path in old_modes:
            # With filters, so that line ends are those of a checkout.
            old = ask_git(root, "cat-file", "--filters", f"{start}:./{path}")
        new = file.read_bytes() if file.exists() else Deleted()
        if old != new:
            before[path], after[path] = old, new
    short = ask_git(root, "rev-parse", "--short", start).decode().strip()
    return Change(short, before, after, tuple(left_alone))


def _modes(root: Path, commit: str) -> Iterator[tuple[str, str]]:
    """Each path in a commit, with its mode. That of a plain file starts with 100."""
    for entry in os.fsdecode(ask_git(root, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]:
        yield entry.partition("\t")[2], entry.partition(" ")[0]


def _is_no_plain_file(file: Path) -> bool:
    if file.is_symlink() or file.is_dir():
        return True
    return file.suffix != ".py" and file.exists() and file.stat().st_size > MAX_TEXT_BYTES
