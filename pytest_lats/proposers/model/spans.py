"""Where things are in a file, by line."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_lats.errors import LatsError
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Definition, Function, signature_end
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.names import affected, members
from pytest_lats.patch.target import Target
from pytest_lats.tasks.sources import Sources


@dataclass(frozen=True)
class Span:
    path: str
    first: int
    last: int

    @property
    def numbers(self) -> range:
        return range(self.first, self.last + 1)

    def head(self, count: int) -> "Span":
        return Span(self.path, self.first, min(self.last, self.first + count - 1))


def is_text(file: SourceFile) -> bool:
    """Whether a file can be decoded, and is within the limit on size."""
    try:
        return bool(file.lines)
    except LatsError:
        return False


def whole(file: SourceFile) -> Span:
    return Span(file.path, 1, len(file.lines))


def around(file: SourceFile, line: int, margin: int) -> Span:
    return Span(file.path, max(1, line - margin), min(len(file.lines), line + margin))


def of_statement(file: SourceFile, statement: ast.stmt) -> Span:
    return Span(file.path, layout.first_line(file.lines, statement), layout.last_line(statement))


def of_signature(file: SourceFile, definition: Definition) -> Span:
    return Span(file.path, definition.node.lineno, signature_end(file, definition.node))


def of_target(target: Target, sources: Sources) -> list[Span]:
    """A definition, or each statement that binds a constant or a field. Empty if there is none."""
    if definition := sources.find(target):
        return [Span(target.path, definition.first, definition.last)]
    owner, _, name = target.qualname.rpartition(".")
    body = top_level(sources, target.path)
    if owner:
        definition = sources.find(Target(target.path, owner))
        body = definition.node.body if definition else []
    return [of_statement(sources[target.path], each) for each in bindings(body).get(name, ())]


def top_level(sources: Sources, path: str) -> list[ast.stmt]:
    """Empty for a file that is not valid Python."""
    if path not in sources or sources.fault(path):
        return []
    return sources[path].tree.body


def bindings(body: Sequence[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """The imports and assignments of a module or a class, by the names that they bind or change."""
    found = defaultdict(list)
    for statement in members(body):
        if not hasattr(statement, "body"):  # a definition, or a block whose members follow
            for name in affected(statement):
                found[name].append(statement)
    return found


def words_in(file: SourceFile, span: Span) -> list[str]:
    text = "".join(file.lines[span.first - 1 : span.last])
    return list(dict.fromkeys(re.findall(r"\w+", text)))


def listing(file: SourceFile, numbers: Iterable[int]) -> str:
    """These lines as they stand, with a mark wherever some are left out."""
    parts: list[str] = []
    previous = 0
    for number in sorted(numbers):
        parts += _mark(file, previous + 1, number - 1)
        parts.append(file.lines[number - 1].removesuffix("\n"))
        previous = number
    if parts:
        parts += _mark(file, previous + 1, len(file.lines))
    return "\n".join(parts)


def _mark(file: SourceFile, first: int, last: int) -> list[str]:
    """It is indented as the code that it stands for, so that no class looks empty."""
    left_out = file.lines[first - 1 : last]
    for line in left_out:
        if line.strip():
            return [f"{layout.indent_of(line)}# ... lines {first}-{last} not shown"]
    return [line.removesuffix("\n") for line in left_out]


def outline(file: SourceFile, definitions: Iterable[Definition]) -> str:
    """A line for each definition that no function holds, with its line numbers."""
    return "\n".join(
        f"{each.first}-{each.last}: {file.lines[each.node.lineno - 1].rstrip()}"
        for each in definitions
        if not (each.parent and isinstance(each.parent.node, Function))
    )
