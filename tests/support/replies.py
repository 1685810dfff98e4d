"""Applying a reply to a few files given as text."""

from pytest_lats.errors import Rejected
from pytest_lats.patch.target import Target
from pytest_lats.proposers.replies import read_patch


def check_path(path):
    name = path.rpartition("/")[2]
    if name.startswith("test_") or name in ("conftest.py", "pyproject.toml"):
        raise Rejected(f"{path} may not be changed.")


def edited(files, reply, focus="", *, start=None, cut=False, small=False):
    """The text of each file that the reply changes. ``focus`` holds targets between spaces."""
    patch = read_patch(
        reply,
        cut=cut,
        files={path: text.encode() for path, text in files.items()},
        start={path: text.encode() for path, text in (start or files).items()},
        focus=[Target.parse(target) for target in focus.split()],
        check_path=check_path,
        small=small,
    )
    return {path: data.decode() for path, data in patch.files.items()}
