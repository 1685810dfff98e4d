"""Writing into the user's tree, so that no edit of theirs is lost and no file is left in half."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pytest_lats.errors import LatsError


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file, or the file behind a link, keeping its mode. Creates missing folders."""
    with _blaming(path):
        if path.exists() and not path.is_file():
            # A pipe or a device such as /dev/stdout is written to, never replaced.
            path.write_bytes(data)
            return
        with _staged(path, data) as (temporary, target):
            temporary.replace(target)


def apply(root: Path, before: Mapping[str, bytes], after: Mapping[str, bytes]) -> None:
    """Write ``after``, or nothing at all if one of its files no longer holds ``before``."""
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


def _check(root: Path, before: Mapping[str, bytes], after: Mapping[str, bytes]) -> None:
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


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[tuple[Path, Path]]:
    """A finished copy beside the real file, and that file."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".lats-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as stream:
            if target.exists():
                # Run as root in a container, we must not take the file from its owner.
                with suppress(AttributeError, OSError):
                    os.chown(temporary, target.stat().st_uid, target.stat().st_gid)
                shutil.copymode(target, temporary)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        yield temporary, target
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _blaming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LatsError(
            f"{path} cannot be written ({error.strerror}); check its folder and permissions."
        ) from None
