"""The one index of source. Whatever reads several of a project's Python files asks here.

An index stands for one set of files, such as the project at the start or under a patch. Making
one parses nothing: a file is parsed when it is first asked about, and equal files share one tree.
``outline.py`` says what is in a file, and ``modules.py`` which files import one another.
"""

from functools import cached_property

from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, existing
from pytest_lats.patch.target import Target
from pytest_lats.tasks.modules import Modules
from pytest_lats.tasks.outline import Outline


class SourceIndex:
    """``in`` knows only Python files; ``files`` and ``[]`` know text files too."""

    def __init__(self, files: Files) -> None:
        self.files: Files = existing(files)
        self._outlines: dict[str, Outline] = {}
        for path, data in self.files.items():
            if path.endswith(".py"):
                self._outlines[path] = Outline(SourceFile(path, data))

    def __contains__(self, path: str) -> bool:
        return path in self._outlines

    def __getitem__(self, path: str) -> SourceFile:
        """A file that does not exist is empty."""
        if path in self._outlines:
            return self._outlines[path].file
        return SourceFile(path, self.files.get(path, b""))

    @cached_property
    def modules(self) -> Modules:
        return Modules(self._outlines)

    def parsed(self, path: str) -> SourceFile | None:
        """None for a file that is absent or is not valid Python."""
        return self[path] if path in self and not self.fault(path) else None

    def mentioning(self, text: str) -> list[SourceFile]:
        """The valid Python files that hold some text. The others are not parsed."""
        wanted = text.encode()
        paths = [path for path in self._outlines if wanted in self.files[path]]
        return list(filter(None, map(self.parsed, paths)))

    def fault(self, path: str) -> str | None:
        """Why a file cannot be parsed, if it cannot."""
        return self.outline(path).fault

    def outline(self, path: str) -> Outline:
        """Empty for a file that is absent or is not valid Python."""
        return self._outlines.get(path) or Outline(SourceFile(path, b""))

    def definitions(self, path: str) -> list[Definition]:
        return list(self.outline(path).definitions.values())

    def find(self, target: Target) -> Definition | None:
        return self.outline(target.path).definitions.get(target.qualname)

    def position(self, target: Target) -> tuple[str, int, str]:
        """A key for the order of the source. What does not exist yet comes first in its file."""
        definition = self.find(target)
        return target.path, definition.first if definition else 0, target.qualname

    def has(self, target: Target) -> bool:
        """Whether a file, a definition, a constant or a field exists."""
        if not target.qualname:
            return target.path in self.files
        return target.qualname in self.outline(target.path).lines

    def line(self, path: str, number: int) -> str:
        """Empty where the project has no such line of valid Python."""
        file = self.parsed(path)
        return "".join(file.lines[number - 1 : number]) if file else ""
