"""What a model may read of the project. Every path that it asks for is checked here.

That is any text file within the project, unless git ignores it or it looks like a secret. A link
is judged both by its own name and by the file that it leads to.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath

from pytest_lats.errors import Rejected
from pytest_lats.executors.private_files import ignored, looks_like_secret
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import MAX_BYTES
from pytest_lats.patch.target import Target

_MAX_NAME_BYTES = 255  # the limit of common file systems
_MAX_PATH = 1000  # characters; macOS allows 1,024


@dataclass(frozen=True)
class ReadAccess:
    project: Project
    named: tuple[Target, ...]  # by --lats-target; empty where the whole project may be edited
    _can_read: dict[str, bool] = field(default_factory=dict, init=False, repr=False, compare=False)

    def readable(self) -> Sequence[str]:
        """The files that ``read`` gives."""
        return list(filter(self.can_read, self.project.entries))

    def can_read(self, path: str) -> bool:
        if path not in self._can_read:  # each prompt asks again for every excerpt
            try:
                self.read(path)
                self._can_read[path] = True
            except Rejected:
                self._can_read[path] = False
        return self._can_read[path]

    def read(self, path: str) -> bytes:
        """A text file as it was at the start. Raises Rejected if it may not be read."""
        if refusal := malformed(path):
            raise Rejected(refusal)
        root = self.project.root.resolve()
        try:
            file = (root / path).resolve()
        except (OSError, RuntimeError):  # a loop of links
            raise Rejected(f"{path} is a link that leads nowhere.") from None
        if not file.is_relative_to(root):
            raise Rejected(f"{path} may not be read: it leads out of the project through a link.")
        real = file.relative_to(root).as_posix()
        if real not in self._entries or not (real in self.project.sources or file.is_file()):
            raise Rejected(f"{path} is not a file of the project; give a path from its root.")
        if self._is_named(path) and path in self.project.sources:
            return self.project.sources[path]  # the user asked for it to be edited, so shown
        if self._ignored.intersection([path, real]):
            raise Rejected(f"{path} may not be read: git ignores it.")
        data = self._content(real)
        if looks_like_secret(path, b"") or looks_like_secret(real, data):
            raise Rejected(f"{path} may not be read: it looks like a secret.")
        return data

    def _content(self, path: str) -> bytes:
        data = self.project.sources.get(path)
        if data is None:
            try:
                with (self.project.root / path).open("rb") as file:
                    data = file.read(8192)  # enough to tell binary data, which need not be read
                    if b"\0" not in data:
                        data += file.read(MAX_BYTES)
            except OSError as error:
                raise Rejected(f"{path} cannot be read: {error.strerror}.") from None
        if b"\0" in data:
            raise Rejected(f"{path} may not be read: it is not text.")
        if len(data) > MAX_BYTES:
            raise Rejected(f"{path} may not be read: it is over {MAX_BYTES // 10**6} MB.")
        return data

    def _is_named(self, path: str) -> bool:
        return any(target.path == path for target in self.named)

    @cached_property
    def _entries(self) -> frozenset[str]:
        return frozenset(self.project.entries)

    @cached_property
    def _ignored(self) -> set[str]:
        return ignored(self.project.root, self.project.entries)


def malformed(path: str) -> str | None:
    """The refusal of a path that is not plainly one from the project's root."""
    parts = path.split("/")
    if path.startswith(("/", "~")) or PureWindowsPath(path).drive or ".." in parts:
        return f"{path!r} is not a path within the project; give it from the project's root."
    too_long = any(len(part.encode(errors="replace")) > _MAX_NAME_BYTES for part in parts)
    has_odd_character = re.search(r"[\x00-\x1f\x7f\\]", path)
    if too_long or len(path) > _MAX_PATH or has_odd_character or {"", "."} & set(parts):
        return f"{path[:200]!r} is not a plain path; write it like package/module.py."
    return None
