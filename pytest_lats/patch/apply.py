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
from pytest_lats.patch.patch import Files, Patch, existing, moves


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file, or the file behind a link, keeping its mode. Creates missing folders."""
    with _blaming(path):
        if path.exists() and not path.is_file():
            # A pipe or a device such as /dev/stdout is written to, never replaced.
            path.write_bytes(data)
            return
        with _staged(path, data, path) as (temporary, target):
            temporary.replace(target)


def apply(root: Path, before: Files, after: Files) -> None:
    """Write ``after``, or nothing at all if one of its files no longer holds ``before``.

    Raises LatsError, also for a file that is read-only or has other hard links.
    """
    changed, origins = Patch(after).against(before).files, moves(before, after)
    _check(root, before, changed)
    with ExitStack() as cleanup:
        # A full disk or a read-only folder shows itself before the first file is replaced.
        staged = {}
        for path, data in existing(changed).items():
            with _blaming(path):
                like = root / origins.get(path, path)
                staged[path] = cleanup.enter_context(_staged(root / path, data, like))
        _check(root, before, changed)
        deleted = {root / path: _beside(root / path) for path in changed if path not in staged}
        with ExitStack() as undo:
            # A file is set aside, and not deleted, until all else has been done.
            for file, aside in deleted.items():
                with _blaming(file.relative_to(root)):
                    file.rename(aside)
                undo.callback(aside.rename, file)
            for path, (temporary, target) in staged.items():
                with _blaming(path):
                    temporary.replace(target)
                if path in before:
                    undo.callback(write_atomically, target, before[path])
                else:
                    undo.callback(target.unlink)
            undo.pop_all()
    for aside in deleted.values():
        aside.unlink()
        # Like git, leave no empty folder, which Python would import as a package.
        with suppress(OSError):
            for folder in aside.relative_to(root).parents[:-1]:
                (root / folder).rmdir()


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


def _beside(file: Path) -> Path:
    return file.with_name(f".lats-{secrets.token_hex(6)}.tmp")


@contextmanager
def _staged(path: Path, data: bytes, like: Path) -> Iterator[tuple[Path, Path]]:
    """A finished copy beside the real file, with the owner and mode of ``like``, and that file."""
    target = Path(os.path.realpath(path))
    new_folders = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = _beside(target)
    try:
        with temporary.open("xb") as stream:
            if like.exists():
                # Run as root in a container, we must not take the file from its owner.
                with suppress(AttributeError, OSError):
                    os.chown(temporary, like.stat().st_uid, like.stat().st_gid)
                # The mode, the flags and, on Linux, the extended attributes.
                shutil.copystat(like, temporary)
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
