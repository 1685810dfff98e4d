"""Notice a patch that takes back what somebody has just done."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_lats.executors.git import ask_git
from pytest_lats.patch.files import changes
from pytest_lats.patch.patch import Files, Patch

_COMMITS = 20  # how far back a change is worth a warning: a long branch, at two reads a commit
_TOKEN = re.compile(rb"[\w\x80-\xff]+|[-+*/%<>=!&|^~]+|\S")
_COMMENT = re.compile(rb"""(^|\s)#[^"']*$""")

_CodeLine = tuple[bytes, ...]  # its tokens, so that layout and line ends make no difference


def undone_change(root: Path, before: Files, patch: Patch) -> str | None:
    """The warning for a patch that undoes an uncommitted change or a recent commit."""
    files = {path: data for path, data in patch.against(before).files.items() if path in before}
    recent = set(ask_git(root, "rev-list", f"-{_COMMITS}", "HEAD", "--").decode().split())
    if not recent:
        return None
    for path, data in sorted(files.items()):
        now, patched = _lines(before[path]), _lines(data)
        for name, commit, earlier in _changes_to(root, path, recent):
            old = ask_git(root, "cat-file", "blob", f"{earlier}:./{path}")
            if not old or not _goes_back(now, patched, _lines(old)):
                continue
            new = ask_git(root, "cat-file", "blob", f"{commit}:./{path}") if commit else b""
            if not (new and _goes_back(now, patched, _lines(new))):
                return (
                    f"This patch undoes {name} in {path}. Either that change or the test is "
                    "wrong. If the change was meant, do without this patch: update the test, or "
                    "run again with --lats-update-tests."
                )
    return None


def takes_back(now: bytes, patched: bytes, old: bytes) -> bool:
    """Whether a patch to a file undoes some of the way from ``old`` to ``now``."""
    return _goes_back(_lines(now), _lines(patched), _lines(old))


def _changes_to(root: Path, path: str, recent: set[str]) -> Iterator[tuple[str, str | None, str]]:
    """The newest first: what to call each, its commit, and the commit before it."""
    yield "your uncommitted change", None, "HEAD"
    options = ("--no-merges", "--no-show-signature", "--encoding=UTF-8", f"-{_COMMITS}", "-z")
    log = ask_git(root, "log", *options, "--format=%H%n%h%n%an%n%s", "--", f":(literal){path}")
    for entry in log.decode("utf-8", "replace").split("\0")[:-1]:
        commit, short, author, subject = entry.split("\n", 3)
        if commit in recent:
            yield f'commit {short} by {author} ("{subject}")', commit, f"{commit}^"


def _lines(data: bytes) -> list[_CodeLine]:
    lines = data.removeprefix(b"\xef\xbb\xbf").splitlines()
    return list(filter(None, (tuple(_TOKEN.findall(_COMMENT.sub(b"", each))) for each in lines)))


def _goes_back(now: list[_CodeLine], patched: list[_CodeLine], old: list[_CodeLine]) -> bool:
    """Whether the patch makes an edit that going back to the old version would make too."""
    patch = changes(now, patched)
    for start, end, old_start, old_end in changes(now, old):
        for patch_start, patch_end, new_start, new_end in patch:
            if patch_start > end or patch_end < start:
                continue
            first, last = min(start, patch_start), max(end, patch_end)
            back = [*now[first:start], *old[old_start:old_end], *now[end:last]]
            forth = [*now[first:patch_start], *patched[new_start:new_end], *now[patch_end:last]]
            if _edits(now[first:last], back) & _edits(now[first:last], forth):
                return True
    return False


def _edits(lines: list[_CodeLine], other: list[_CodeLine]) -> set[tuple[int, int, _CodeLine]]:
    """Each as the range of tokens that goes, and those that take its place."""
    tokens, others = ([token for line in each for token in line] for each in (lines, other))
    return {(a, b, tuple(others[c:d])) for a, b, c, d in changes(tokens, others)}
