"""Paths in the private copy, written as the user knows them."""

import os
import sys
from dataclasses import dataclass
from typing import Any


def module_origins() -> dict[str, str]:
    """Where each imported module came from, in the order of their import."""
    origins = {}
    for module in list(sys.modules.values()):
        spec: Any = getattr(module, "__spec__", None)
        if isinstance(getattr(spec, "origin", None), str):
            origins[spec.name] = spec.origin
    return origins


@dataclass(frozen=True)
class CopyPaths:
    root: str  # of the copy
    origin: str  # the root of the user's own tree

    def holds(self, path: str) -> bool:
        return path.startswith(self.root + os.sep)

    def relative(self, path: str) -> str:
        """From the project's root. A path outside it stays as it is."""
        if self.holds(path):
            return path.removeprefix(self.root + os.sep).replace(os.sep, "/")
        return path

    def shorten(self, text: str) -> str:
        return text.replace(self.root + os.sep, "")

    def to_copy(self, path: str) -> str:
        is_inside = path == self.origin or path.startswith(self.origin + os.sep)
        return self.root + path.removeprefix(self.origin) if is_inside else path

    def to_origin(self, text: str) -> str:
        return text.replace(self.root, self.origin)
