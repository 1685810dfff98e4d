"""The project's files at one point of a run, each parsed at most once."""

from collections.abc import Collection
from functools import cached_property

from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, existing
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.modules import Modules
from pytest_lats.tasks.outline import Outline
from pytest_lats.worker.outcomes import Outcome


class Sources:
    """``in`` and ``editable`` know only Python files; ``files`` and ``[]`` know text files too."""

    def __init__(self, files: Files, access: Access) -> None:
        self.files: Files = existing(files)
        self._access = access
        python = (
            SourceFile(path, data) for path, data in self.files.items() if path.endswith(".py")
        )
        self._outlines = {file.path: Outline(file) for file in python}

    def with_files(self, changed: Files) -> "Sources":
        """These sources under a patch. The files that it leaves alone are not parsed again."""
        new = {path: data for path, data in changed.items() if self.files.get(path) != data}
        sources = Sources(new, self._access)
        sources.files = existing({**self.files, **new})
        kept = {path: outline for path, outline in self._outlines.items() if path in sources.files}
        sources._outlines = kept | sources._outlines
        return sources

    def __contains__(self, path: str) -> bool:
        return path in self._outlines

    def __getitem__(self, path: str) -> SourceFile:
        if path in self._outlines:
            return self._outlines[path].file
        return SourceFile(path, self.files.get(path, b""))

    @cached_property
    def modules(self) -> Modules:
        return Modules(self._outlines)

    def editable(self, path: str) -> bool:
        return path in self._outlines and self._access.can_edit(path)

    def is_project_code(self, path: str) -> bool:
        """Whether a file is code under test, even if --lats-target leaves it out."""
        return path in self._outlines and self._access.is_project_code(path)

    def code_paths(self, among: Collection[str] | None = None) -> list[str]:
        return sorted(filter(self.is_project_code, self._outlines if among is None else among))

    def fault(self, path: str) -> str | None:
        """Why a file cannot be parsed, if it cannot."""
        return self.outline(path).fault

    def outline(self, path: str) -> Outline:
        return self._outlines.get(path) or Outline(SourceFile(path, b""))

    def definitions(self, path: str) -> list[Definition]:
        return list(self.outline(path).definitions.values())

    def find(self, target: Target) -> Definition | None:
        return self.outline(target.path).definitions.get(target.qualname)

    def has(self, target: Target) -> bool:
        """Whether a file, a definition, a constant or a field exists."""
        if not target.qualname:
            return target.path in self.files
        return target.qualname in self.outline(target.path).lines

    def line(self, path: str, number: int) -> str:
        """Empty where the project has no such line of valid Python."""
        if path not in self or self.fault(path):
            return ""
        return "".join(self[path].lines[number - 1 : number])

    def test_function(self, outcome: Outcome) -> Definition | None:
        """For a doctest, this is the function or class whose docstring it is."""
        if outcome.place is None:
            return None
        outline = self.outline(outcome.place.path)
        return outline.definitions.get(outline.name_at(outcome.place.line) or "")

    def test_text(self, outcome: Outcome) -> str:
        """A test's own source, with its decorators."""
        test = self.test_function(outcome)
        if test is None or outcome.place is None:
            return ""
        return "".join(self[outcome.place.path].lines[test.first - 1 : test.last])
