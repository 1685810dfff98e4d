"""The constants and imports that a piece of code names, which coverage does not show."""

import ast
from collections.abc import Iterator, Sequence

from pytest_lats.patch.imports import imports_in
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.spans import Span
from pytest_lats.tasks.sources import Sources

LONG_STATEMENT = 100  # lines of a table, past which only its start is shown


class NamedConstants:
    """Finds the imports and constants that some lines name, in their module and beyond."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._bindings: dict[str, dict[str, list[ast.stmt]]] = {}

    def used_in(self, span: Span) -> Iterator[list[Span]]:
        words = spans.words_in(self._sources[span.path], span)
        for word in words:
            for statement in self._bound(span.path).get(word, ()):
                yield [self._span(span.path, statement)]
                for home, name in self._origins(span.path, statement, word, words):
                    found = self._bound(home).get(name, ())
                    plain = (s for s in found if not imports_in(s))
                    yield [self._span(home, each) for each in plain]

    def _origins(
        self, path: str, statement: ast.stmt, word: str, words: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        """The project's files and names that an imported word may stand for."""
        find = self._sources.modules.find
        for imported in imports_in(statement):
            if imported.name != word:
                continue
            if module := find(imported.dotted, path):
                yield from ((module, each) for each in words)
            elif imported.member and (home := find(imported.module, path)):
                yield home, imported.member

    def _bound(self, path: str) -> dict[str, list[ast.stmt]]:
        if path not in self._bindings:
            self._bindings[path] = spans.bindings(spans.top_level(self._sources, path))
        return self._bindings[path]

    def _span(self, path: str, statement: ast.stmt) -> Span:
        span = spans.of_statement(self._sources[path], statement)
        return span if len(span.numbers) <= LONG_STATEMENT else span.head(5)
