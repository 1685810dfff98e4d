"""Keep pytest from rewriting the asserts of a package that only brings a plugin."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


class _PlainFinder:
    def __init__(self, package: str) -> None:
        self._prefix = f"{package}."

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(self._prefix) else None


def leave_unrewritten(package: str) -> None:
    """Rewriting takes five times as long as an import, each time that it cannot be cached."""
    sys.meta_path.insert(0, _PlainFinder(package))
