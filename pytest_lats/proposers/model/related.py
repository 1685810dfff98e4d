"""Code that bears on a suspect, though no failing test may have run it."""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_lats.patch.definitions import Definition, Function
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.spans import Span
from pytest_lats.tasks.sources import Sources

LONG_STATEMENT = 100  # lines of a table, past which only its start is shown
_MOST_CALLERS = 8


def callers(target: Target, sources: Sources) -> list[Target]:
    """The functions that a new signature or result would have to suit. None if there are many."""
    if not target.qualname or target.name.startswith("__") or target.path not in sources:
        return []
    call = re.compile(rf"(?<!def )\b{re.escape(target.name)}\(")
    found = []
    for path in filter(
        sources.is_project_code, [target.path, *sources.modules.importers(target.path)]
    ):
        for each in sources.definitions(path):
            text = "".join(sources[path].lines[each.first - 1 : each.last])
            if isinstance(each.node, Function) and call.search(text):
                found.append(Target(path, each.qualname))
    return found if len(found) <= _MOST_CALLERS else []


def other_methods(targets: Sequence[Target], sources: Sources) -> Iterator[tuple[str, Definition]]:
    """Those of the targets' classes. One may have set an object up before the test began."""
    classes = dict.fromkeys(Target(t.path, t.qualname.rpartition(".")[0]) for t in targets)
    for owner in classes:
        for each in sources.definitions(owner.path):
            is_member = each.parent is not None and each.parent.qualname == owner.qualname
            if is_member and Target(owner.path, each.qualname) not in targets:
                yield owner.path, each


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
                    plain = (s for s in found if not isinstance(s, ast.Import | ast.ImportFrom))
                    yield [self._span(home, each) for each in plain]

    def _origins(
        self, path: str, statement: ast.stmt, word: str, words: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        """The project's files and names that an imported word may stand for."""
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return
        find = self._sources.modules.find
        for alias in statement.names:
            if word != (alias.asname or alias.name.partition(".")[0]):
                continue
            if isinstance(statement, ast.Import):
                module = find(alias.name, path)
            else:
                package = statement.module or ""
                module = find(f"{package}.{alias.name}".lstrip("."), path, statement.level)
                if not module and (home := find(package, path, statement.level)):
                    yield home, alias.name
            if module:
                yield from ((module, each) for each in words)

    def _bound(self, path: str) -> dict[str, list[ast.stmt]]:
        if path not in self._bindings:
            self._bindings[path] = spans.bindings(spans.top_level(self._sources, path))
        return self._bindings[path]

    def _span(self, path: str, statement: ast.stmt) -> Span:
        span = spans.of_statement(self._sources[path], statement)
        return span if len(span.numbers) <= LONG_STATEMENT else span.head(5)
