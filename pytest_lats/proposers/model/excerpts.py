"""What a small model is shown beside its one place, each part with how useful it is."""

import ast
import copy
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.executors.project import Project
from pytest_lats.patch import definitions as defs
from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model.failing_tests import failing_tests, helpers_of
from pytest_lats.proposers.model.spans import top_level
from pytest_lats.proposers.model.view import Place
from pytest_lats.tasks.examples import examples
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Outcome

_SHORT = 12  # lines: a definition up to this long is shown whole
_MAX_TESTS, _MAX_TEST_LINES = 8, 40
_MAX_CONSTANT = 600  # characters

Rank = Callable[..., int | None]  # of whatever binds these names; None leaves it out


@dataclass(frozen=True)
class Excerpt:
    path: str
    text: str
    rank: int  # 0 is needed most, and the highest is the first to be trimmed
    is_test: bool = False


def excerpts(
    place: Place, failing: Sequence[Outcome], sources: Sources, project: Project
) -> list[Excerpt]:
    """Everything but the place itself, in reading order."""
    found = [(sources[target.path], sources.find(target)) for target in place]
    own = " ".join(defs.source_of(file, it) for file, it in found if it)
    tests = list(_tests(place, failing, sources, project))
    used = set(re.findall(r"\w+", own))
    mentioned = set(re.findall(r"\w+", " ".join(test.text for test in tests)))
    writing = any(it is None or defs.is_empty(it.node) for _, it in found)

    def rank(*names: str) -> int | None:
        if used.intersection(names):
            return 1
        if mentioned.intersection(names):
            return 3
        # What a body that is not written yet will use can only be guessed.
        return 5 if writing else None

    context: list[Excerpt] = []
    for path in dict.fromkeys(target.path for target in place):
        if top_level(sources, path):
            qualnames = [target.qualname for target in place if target.path == path]
            context += _module(sources[path], qualnames, rank)
            context += _imported(sources[path], sources, rank)
    return context + tests


def _module(file: SourceFile, qualnames: Sequence[str], rank: Rank) -> Iterator[Excerpt]:
    for node in file.tree.body:
        if imports_in(node):
            if level := rank(*bound(node)):
                yield Excerpt(file.path, ast.unparse(node), min(level, 2))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)][:1]
            if (level := rank(*names)) and names != ["__all__"]:
                text = ast.unparse(node)
                if len(text) > _MAX_CONSTANT:
                    text = f"{text[:_MAX_CONSTANT]}..."
                yield Excerpt(file.path, text, min(level, 4))
    for definition in defs.definitions(file):
        if definition.parent or definition.qualname in qualnames:
            continue
        if any(name.startswith(f"{definition.qualname}.") for name in qualnames):
            yield from _owner(file, definition, qualnames, rank)
        elif level := rank(definition.node.name):
            yield Excerpt(file.path, _outline(file, definition, whole=level < 5), level + 1)


def _owner(
    file: SourceFile, owner: Definition, qualnames: Sequence[str], rank: Rank
) -> Iterator[Excerpt]:
    """The class or the function that holds a target."""
    if not isinstance(owner.node, ast.ClassDef):
        yield Excerpt(file.path, _outline(file, owner, whole=True, short=60), 1)
        return
    fields = [n for n in owner.node.body if isinstance(n, ast.Assign | ast.AnnAssign)]
    lines = [_signature(owner.node), *(_indented(ast.unparse(n)[:200]) for n in fields)]
    yield Excerpt(file.path, "\n".join(lines), 0)
    for member in defs.definitions(file):
        if member.parent is owner and member.qualname not in qualnames:
            level = 1 if member.node.name == "__init__" else (rank(member.node.name) or 5) + 1
            text = _outline(file, member, whole=level < 6, short=30 if level == 1 else _SHORT)
            yield Excerpt(file.path, _indented(text), level)


def _imported(file: SourceFile, sources: Sources, rank: Rank) -> Iterator[Excerpt]:
    """What the file takes from the project's other modules."""
    for node in file.tree.body:
        if not isinstance(node, ast.ImportFrom):
            continue
        path = sources.modules.find(imports_in(node)[0].module, file.path)
        if not path or not sources.is_project_code(path):
            continue
        for alias in node.names:
            definition = sources.find(Target(path, alias.name))
            if definition and (level := rank(alias.asname or alias.name)):
                yield Excerpt(path, _outline(sources[path], definition, whole=False), level + 2)


def _outline(file: SourceFile, definition: Definition, *, whole: bool, short: int = _SHORT) -> str:
    """A short definition as it is, and a long one as its signature and summary."""
    node = definition.node
    if whole and definition.last - definition.first < short:
        return defs.source_of(file, definition).rstrip()
    lines = [_signature(node)]
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, ast.AnnAssign | ast.Assign):
            lines.append(_indented(ast.unparse(member)[:200]))
        elif isinstance(member, defs.Function) and not re.match("_[^_]", member.name):
            lines.append(_indented(_signature(member)))
    return "\n".join(lines)


def _signature(node: defs.Node) -> str:
    bare = copy.copy(node)
    bare.body = [ast.Expr(ast.Constant(_summary(node) or ...))]
    return ast.unparse(bare)


def _summary(node: defs.Node) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0].strip()


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def _tests(
    place: Place, failing: Sequence[Outcome], sources: Sources, project: Project
) -> Iterator[Excerpt]:
    """The failing tests and their fixtures, less the asserts that a docstring shows already."""
    nodes = [it.node for target in place if (it := sources.find(target))]
    docs = [
        (node.name, ast.get_docstring(node) or "", [each.arg for each in node.args.args])
        for node in nodes
        if isinstance(node, defs.Function)
    ]
    shown = {e.call for name, doc, args in docs for e in examples(doc, name, args)}
    tests = failing_tests(place, failing, sources, project)[:_MAX_TESTS]
    seen = set(tests)
    for number, (path, test) in enumerate(tests):
        if all(_repeats(statement, shown) for statement in test.node.body):
            continue
        for home, helper in helpers_of(path, test, sources):
            if (home, helper) not in seen:
                seen.add((home, helper))
                outline = _outline(sources[home], helper, whole=True, short=25)
                yield Excerpt(home, outline, 3, is_test=True)
        yield Excerpt(path, _test_text(test, shown), min(number, 4), is_test=True)


def _test_text(test: Definition, shown: set[str]) -> str:
    node = copy.copy(test.node)
    node.body = [statement for statement in node.body if not _repeats(statement, shown)]
    lines = [line[:300] for line in ast.unparse(node).split("\n")]
    if len(lines) > _MAX_TEST_LINES:
        lines[_MAX_TEST_LINES:] = ["    ..."]
    return "\n".join(lines)


def _repeats(statement: ast.stmt, shown: set[str]) -> bool:
    """Whether a statement is an assert that tells a reader of the docstring nothing."""
    if not isinstance(statement, ast.Assert):
        return False
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return isinstance(statement.test, ast.Constant) or any(ast.unparse(c) in shown for c in calls)
