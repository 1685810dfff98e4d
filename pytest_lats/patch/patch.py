"""A change to the project, as a value."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Files = Mapping[str, bytes]  # by posix path from the project's root


class Deleted(bytes):
    """In ``Files``, the value of a path that is to be deleted, like a whiteout in an overlay.

    It reads as an empty file, which is right for whatever compares code before and after. So only
    what lists, writes or diffs files need know of it. It is never equal to an empty file.
    """

    moved_to: str  # the file's new path, if it is moved

    def __new__(cls, moved_to: str = "") -> "Deleted":
        self = super().__new__(cls)
        self.moved_to = moved_to
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Deleted)

    def __ne__(self, other: object) -> bool:
        return not isinstance(other, Deleted)

    def __hash__(self) -> int:
        return hash(Deleted)


def existing(files: Files) -> dict[str, bytes]:
    """``files``, less those that are deleted."""
    return {path: data for path, data in files.items() if not isinstance(data, Deleted)}


def moves(before: Files, after: Files) -> dict[str, str]:
    """For each file that is moved to a new path, by that path, its old one."""
    new = existing(after).keys() - existing(before).keys()
    return {
        data.moved_to: path
        for path, data in after.items()
        if isinstance(data, Deleted) and data.moved_to in new and path in before
    }


def as_moved(before: Files, after: Files) -> Files:
    """``before``, with each file where ``after`` moves it, so that only real edits differ."""
    origins = moves(before, after)
    if not origins:
        return before
    kept = {path: data for path, data in before.items() if path not in origins.values()}
    return kept | {path: before[origin] for path, origin in origins.items()}


@dataclass(frozen=True)
class Patch:
    """The new bytes of each file that is changed or created, and ``Deleted`` for any that goes."""

    files: Files = field(default_factory=dict)

    @classmethod
    def between(cls, before: Files, after: Files) -> "Patch":
        """What turns one whole set of files into another."""
        return cls({**dict.fromkeys(before, Deleted()), **after}).against(before)

    def then(self, later: "Patch") -> "Patch":
        """This patch, followed by one that was made on top of it."""
        return Patch({**self.files, **later.files})

    def against(self, before: Files) -> "Patch":
        """This patch, less the files that it leaves as they are in ``before``."""
        files = self.files.items()
        return Patch({path: data for path, data in files if before.get(path, Deleted()) != data})
