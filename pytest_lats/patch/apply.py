"""Writing into the user's tree, so that no edit of theirs is lost and no file is left in half."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.patch.patch import Files


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file, or the file behind a link, keeping its mode. Creates missing folders."""
    with _blaming(path):
        if path.exists() and not path.is_file():
            # A pipe or a device such as /dev/stdout is written to, never replaced.
            path.write_bytes(data)
            return
        with _staged(path, data) as (temporary, target):
            temporary.replace(target)


def apply(root: Path, before: Files, after: Files) -> None:
    """Write ``after``, or nothing at all if one of its files no longer holds ``before``.

    Raises LatsError, also for a file that is read-only or has other hard links.
    """
    changed = {path: data for path, data in after.items() if before.get(path) != data}
    _check(root, before, changed)
    with ExitStack() as stack:
        # A full disk or a read-only folder shows itself before the first file is replaced.
        moves = {}
        for path, data in changed.items():
            with _blaming(path):
                moves[path] = stack.enter_context(_staged(root / path, data))
        _check(root, before, changed)
        for path, (temporary, target) in moves.items():
            with _blaming(path):
                temporary.replace(target)


def _check(root: Path, before: Files, after: Files) -> None:
    for path in after:
        if Path(path).anchor or ".." in Path(path).parts:
            raise LatsError(f"{path} lies outside the project, so nothing was written.")
        with _blaming(path):
            now = (root / path).read_bytes() if (root / path).exists() else None
        if now != before.get(path):
            event = "deleted" if now is None else "changed" if path in before else "created"
            raise LatsError(
                f"{path} was {event} during the search, so nothing was written; "
                "apply the saved patch yourself or search again."
            )
        if now is not None:
            _check_replaceable(path, (root / path).stat())


def _check_replaceable(path: str, status: os.stat_result) -> None:
    # By its mode, since root may write anything.
    if not status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise LatsError(
            f"{path} is read-only, so nothing was written; "
            "make it writable, then apply the saved patch."
        )
    if status.st_nlink > 1:
        raise LatsError(
            f"{path} has other hard links, which would keep the old code, so nothing was written; "
            "apply the saved patch to change this name alone, or edit the file to change them all."
        )


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[tuple[Path, Path]]:
    """A finished copy beside the real file, and that file."""
    target = Path(os.path.realpath(path))
    new_folders = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".lats-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as stream:
            if target.exists():
                # Run as root in a container, we must not take the file from its owner.
                with suppress(AttributeError, OSError):
                    os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
                # The mode, the flags and, on Linux, the extended attributes.
                shutil.copystat(target, temporary)
            stream.write(data)
            stream.flush()
            os.utime(temporary)
            os.fsync(stream.fileno())
        yield temporary, target
    finally:
        temporary.unlink(missing_ok=True)
        for folder in new_folders:
            with suppress(OSError):  # It is not empty, since the file was written.
                folder.rmdir()


@contextmanager
def _blaming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = (
            "free some space" if error.errno == errno.ENOSPC else "check its folder and permissions"
        )
        raise LatsError(f"{path} cannot be written ({error.strerror}); {remedy}.") from None
