"""Which of the project's files an import stands for, and which files import one another."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePosixPath

from pytest_lats.patch.imports import Import
from pytest_lats.tasks.outline import Outline

# An import statement, with any further lines in brackets or after a backslash.
_IMPORT = re.compile(rb"^.*\bimport\b(?:[ \t]*\([^)]*\)|(?:.*\\\r?\n)*.*)", re.MULTILINE)


class Modules:
    """Imports are read from the source. A file is parsed when it is first asked about."""

    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self._outlines = outlines
        self._imports: dict[str, list[str]] = {}

    def find(self, module: str, importer: str) -> str | None:
        """The file of a dotted name, which starts with dots if it is relative to ``importer``."""
        level = len(module) - len(module.lstrip("."))
        folders = PurePosixPath(importer).parents
        if level > len(folders):
            return None
        if level:
            stem = folders[level - 1] / module[level:].replace(".", "/")
            forms = (str(stem / "__init__.py"), f"{stem}.py")
            return next((path for path in forms if path in self._outlines), None)
        homes = self._homes.get(module, {})
        nearest = (homes[folder] for folder in folders if folder in homes)
        return next(nearest, next(iter(homes.values()), None))

    def files_of(self, imported: Import, importer: str) -> list[str]:
        """``from a import b`` loads the file of ``a``, and that of ``b`` if it is a module."""
        found = (self.find(name, importer) for name in (imported.dotted, imported.module))
        return list(filter(None, found))

    def imported_by(self, path: str) -> list[str]:
        """The project's files that a file imports, at its top or in a function."""
        if path not in self._imports:
            imports = self._outlines[path].all_imports if path in self._outlines else []
            found = dict.fromkeys(file for each in imports for file in self.files_of(each, path))
            self._imports[path] = [file for file in found if file != path]
        return self._imports[path]

    def importers(self, path: str) -> list[str]:
        """The project's files that import this one."""
        mentioning = self._mentions.get(module_name(path).encode(errors="replace"), [])
        return [other for other in mentioning if path in self.imported_by(other)]

    @cached_property
    def _homes(self) -> dict[str, dict[PurePosixPath, str]]:
        """For each dotted name, the file that it means from each folder that is no package."""
        homes: dict[str, dict[PurePosixPath, str]] = defaultdict(dict)
        for path in sorted(self._outlines, key=lambda path: (path.count("/"), path)):
            stem = import_stem(path)
            for folder in stem.parents:
                if not folder.name or f"{folder}/__init__.py" not in self._outlines:
                    homes[".".join(stem.relative_to(folder).parts)][folder] = path
        return homes

    @cached_property
    def _mentions(self) -> dict[bytes, list[str]]:
        """The files whose imports hold each word, which spares parsing all the others."""
        mentions = defaultdict(list)
        for path, outline in self._outlines.items():
            statements = b" ".join(_IMPORT.findall(outline.file.data))
            for word in set(re.findall(rb"[\w\x80-\xff]+", statements)):
                mentions[word].append(path)
        return mentions


def import_stem(path: str) -> PurePosixPath:
    """``a/b`` for both ``a/b.py`` and ``a/b/__init__.py``."""
    file = PurePosixPath(path)
    return file.parent if file.name == "__init__.py" else file.with_suffix("")


def module_name(path: str) -> str:
    return import_stem(path).name
