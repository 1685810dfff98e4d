"""The temporary folder that holds an executor's copies."""

import errno
import secrets
import shutil
import tempfile
from pathlib import Path

from pytest_lats.executors.executor import RunnerError

_LEAST_FREE_BYTES = 2**16  # with less than this, Python cannot even write its bytecode


def make_folder() -> Path:
    """Its name is shorter than mkdtemp's, so that tmp_path is no longer than in a plain run."""
    while True:
        try:
            folder = Path(tempfile.gettempdir(), f"pytest-lats-{secrets.token_hex(2)}")
            folder.mkdir(mode=0o700)
        except FileExistsError:
            continue
        except OSError as error:
            raise RunnerError(
                f"No temporary folder could be made ({error}); set TMPDIR to a folder with room."
            ) from error
        return folder.resolve()


def is_full() -> bool:
    return shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE_BYTES


def explain_failure(error: Exception) -> RunnerError:
    """Python names the file that was being copied, even where its destination is at fault."""
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or is_full():
        return RunnerError(
            f"The temporary folder {tempfile.gettempdir()} has no room for a copy of the project; "
            "free some space there, or set TMPDIR to a folder with more."
        )
    return RunnerError(f"The private copy of the project failed: {error}.")
