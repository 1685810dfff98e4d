"""The index of source at one point of a job, which also knows the code from the tests."""

from collections.abc import Collection

from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.patch import Files, existing
from pytest_lats.patch.target import Target
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.index import SourceIndex
from pytest_lats.worker.outcomes import Lines, Outcome


class Sources(SourceIndex):
    def __init__(self, files: Files, access: Access) -> None:
        super().__init__(files)
        self.access = access

    def with_files(self, changed: Files) -> "Sources":
        """These sources under a patch. What is known of the files that it leaves alone is kept."""
        new = {path: data for path, data in changed.items() if self.files.get(path) != data}
        sources = Sources(new, self.access)
        sources.files = existing({**self.files, **new})
        kept = {path: outline for path, outline in self._outlines.items() if path in sources.files}
        sources._outlines = kept | sources._outlines
        return sources

    def editable(self, path: str) -> bool:
        """Whether a file is Python that may be edited."""
        return path in self and self.access.can_edit(path)

    def is_project_code(self, path: str) -> bool:
        """Whether a file is code under test, even if --lats-target leaves it out."""
        return path in self and self.access.is_project_code(path)

    def code_paths(self, among: Collection[str] | None = None) -> list[str]:
        return sorted(filter(self.is_project_code, self._outlines if among is None else among))

    def functions_in(self, lines: Lines) -> dict[Target, Definition]:
        """The functions under test that hold any of these lines, in the order of the source."""
        found = {}
        for path in self.code_paths(lines):
            for function in filter(None, map(self.outline(path).function_at, sorted(lines[path]))):
                found[Target(path, function.qualname)] = function
        return found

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
