"""The project's Python files at one point of a run, each parsed at most once."""

from collections.abc import Collection, Iterator
from functools import cached_property

from pytest_lats.errors import LatsError
from pytest_lats.patch.definitions import Definition, definitions, find
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.modules import Modules


class Sources:
    def __init__(self, files: Files, access: Access) -> None:
        self.files = files
        self._access = access
        self._parsed = {
            path: SourceFile(path, data) for path, data in files.items() if path.endswith(".py")
        }
        self._faults: dict[str, str | None] = {}

    def with_files(self, changed: Files) -> "Sources":
        """These sources under a patch. The files that it leaves alone are not parsed again."""
        sources = Sources(changed, self._access)
        sources.files = {**self.files, **changed}
        sources._parsed = self._parsed | sources._parsed
        return sources

    def __contains__(self, path: str) -> bool:
        return path in self._parsed

    def __getitem__(self, path: str) -> SourceFile:
        return self._parsed.get(path) or SourceFile(path, self.files.get(path, b""))

    @cached_property
    def modules(self) -> Modules:
        return Modules(self._parsed)

    def editable(self, path: str) -> bool:
        return path in self._parsed and self._access.can_edit(path)

    def is_project_code(self, path: str) -> bool:
        """Whether a file is code under test, even if --lats-target leaves it out."""
        return path in self._parsed and self._access.is_project_code(path)

    def code_files(self, paths: Collection[str] | None = None) -> Iterator[SourceFile]:
        """The code under test among ``paths``, less the files that are not valid Python."""
        for path in sorted(self._parsed if paths is None else paths):
            if self.is_project_code(path) and not self.fault(path):
                yield self[path]

    def fault(self, path: str) -> str | None:
        """Why a file cannot be parsed, if it cannot."""
        if path not in self._faults:
            try:
                definitions(self[path])
                self._faults[path] = None
            except LatsError as error:
                self._faults[path] = str(error)
        return self._faults[path]

    def definitions(self, path: str) -> list[Definition]:
        return [] if self.fault(path) else definitions(self[path])

    def find(self, target: Target) -> Definition | None:
        return None if self.fault(target.path) else find(self[target.path], target.qualname)
