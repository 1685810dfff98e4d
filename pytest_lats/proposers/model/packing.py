"""What a large model is shown: the failing tests, then the code that they run, by rank."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.executors.project import Project
from pytest_lats.llm.model import estimate_tokens
from pytest_lats.patch.definitions import Definition, Function, has_docstring
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.failing_tests import failing_tests, helpers_of
from pytest_lats.proposers.model.related import (
    LONG_STATEMENT,
    NamedConstants,
    callers,
    other_methods,
)
from pytest_lats.proposers.model.spans import Span
from pytest_lats.proposers.model.view import View
from pytest_lats.tasks.access import Access

_MARK_TOKENS = 8  # for the mark before a span, and its share of the file's heading
_TEST_LINES, _DECORATOR_LINES, _HELPER_LINES = 60, 15, 30
_FIRST_TESTS = 3  # the others wait until the likeliest suspects are in
_FIRST_SUSPECTS = 5  # shown with their docstrings
_LIKELY_SUSPECTS = 25  # shown before the tables that their objects may have been set up from
_MOST_SUSPECTS = 300
_TABLE = 10  # lines
_SMALL_FILE = 150  # lines of a file that is shown whole if there is room left
_CRASH_MARGIN = 12
_GAP = 2  # lines between two spans that cost no more than the mark for leaving them out


@dataclass(frozen=True)
class Listing:
    path: str
    text: str


def pack(
    view: View,
    needed: Sequence[Target],
    allowance: int,
    access: Access,
    project: Project,
    check_clock: Callable[[], None],
) -> list[Listing]:
    """``needed`` and the first failing test are shown even if they pass the allowance."""
    packer = _Packer(view, access, allowance)
    tests = failing_tests(needed or view.ranked[:1], view.failing, view.sources, project)
    for path, test in tests[:1]:
        packer.add(_of_test(path, test), always=True)
    for target in needed:
        packer.add(spans.of_target(target, view.sources), always=True)
    for group in _by_worth(view, needed, tests, access, project):
        check_clock()
        if packer.is_full:
            break
        packer.add(group)
    return packer.listings()


class _Packer:
    def __init__(self, view: View, access: Access, allowance: int) -> None:
        self._view, self._access, self._left = view, access, allowance
        self._shown: dict[str, set[int]] = defaultdict(set)

    @property
    def is_full(self) -> bool:
        return self._left < 4 * _MARK_TOKENS

    def add(self, group: Sequence[Span], *, always: bool = False) -> None:
        """All of a group, or none of it."""
        group = [span for span in group if self._view.may_show(span.path, self._access)]
        cost = 0
        for span in group:
            lines = self._view.sources[span.path].lines
            new = [lines[n - 1] for n in span.numbers if n not in self._shown.get(span.path, ())]
            if new:
                cost += estimate_tokens("".join(new)) + _MARK_TOKENS
        if always or cost <= self._left:
            self._left -= cost
            for span in group:
                self._shown[span.path].update(span.numbers)

    def listings(self) -> list[Listing]:
        found = []
        for path, numbers in self._shown.items():
            if numbers:
                found.append(
                    Listing(path, spans.listing(self._view.sources[path], _joined(numbers)))
                )
        return found


def _by_worth(
    view: View,
    needed: Sequence[Target],
    tests: Sequence[tuple[str, Definition]],
    access: Access,
    project: Project,
) -> Iterator[list[Span]]:
    """Groups of lines, the most useful first."""
    sources, names = view.sources, NamedConstants(view.sources)
    targets = list(dict.fromkeys([*needed, *view.ranked[:_MOST_SUSPECTS]]))
    for path, test in tests[:_FIRST_TESTS]:
        yield from _with_helpers(path, test, view, names)
    for target in targets[:_FIRST_SUSPECTS]:
        yield from _with_surroundings(target, view, names, docstring=True)
    yield from _crashes(view, margin=_CRASH_MARGIN)
    for path in sources.files:
        if path not in sources and _is_text(view, path):  # opened by --lats-target
            yield [spans.whole(sources[path])]
    for path, test in tests[_FIRST_TESTS:]:
        yield from _with_helpers(path, test, view, names)
    for target in targets[_FIRST_SUSPECTS:_LIKELY_SUSPECTS]:
        yield from _with_surroundings(target, view, names, docstring=False)
    for path, method in other_methods(targets, sources):
        for group in names.used_in(Span(path, method.first, method.last)):
            if any(len(span.numbers) >= _TABLE for span in group):
                yield [*group, Span(path, method.first, method.last), *_headers(view, path, method)]
                break
    called = [caller for target in targets[:_FIRST_SUSPECTS] for caller in callers(target, sources)]
    for target in [*targets[_LIKELY_SUSPECTS:], *called]:
        yield from _with_surroundings(target, view, names, docstring=False)
    homes = [target.path for target in (*targets, *access.named)]
    homes += [project.test_path(outcome.id) for outcome in view.failing if not outcome.place]
    importers = [path for path, _ in tests] + homes[:_FIRST_SUSPECTS]
    imported = [other for path in importers for other in sources.modules.imported_by(path)]
    for path in dict.fromkeys([*homes, *imported]):
        if path in sources and _is_text(view, path) and len(sources[path].lines) <= _SMALL_FILE:
            yield [spans.whole(sources[path])]
    for path in dict.fromkeys(target.path for target in needed):
        # What a body that is not written yet will use can only be guessed.
        for statements in spans.bindings(spans.top_level(sources, path)).values():
            yield [spans.of_statement(sources[path], each).head(3) for each in statements]
        for definition in sources.definitions(path):
            yield [spans.of_signature(sources[path], definition)]


def _with_helpers(
    path: str, test: Definition, view: View, names: NamedConstants
) -> Iterator[list[Span]]:
    own = _of_test(path, test)
    yield own + _headers(view, path, test)
    for span in own:
        yield from ([each.head(_HELPER_LINES) for each in group] for group in names.used_in(span))
    for home, helper in helpers_of(path, test, view.sources):
        span = Span(home, helper.first, helper.last).head(_HELPER_LINES)
        yield [span]
        yield from ([each.head(_HELPER_LINES) for each in group] for group in names.used_in(span))


def _of_test(path: str, test: Definition) -> list[Span]:
    decorators = Span(path, test.first, test.node.lineno)
    body = Span(path, test.node.lineno, test.last)
    return [decorators.head(_DECORATOR_LINES), body.head(_TEST_LINES)]


def _with_surroundings(
    target: Target, view: View, names: NamedConstants, *, docstring: bool
) -> Iterator[list[Span]]:
    """A suspect, then its class's fields, then the constants and imports that it names."""
    sources = view.sources
    if not _is_text(view, target.path):
        return
    file, definition = sources[target.path], sources.find(target)
    own = spans.of_target(target, sources)
    if not target.qualname:
        own = _of_module(view, target.path)
        yield from ([span] for span in own)
    elif not definition:
        owner = sources.find(Target(target.path, target.qualname.rpartition(".")[0]))
        headers = [spans.of_signature(file, owner)] if owner else []
        yield [*headers, *(span.head(LONG_STATEMENT) for span in own)]
    elif isinstance(definition.node, ast.ClassDef):  # its methods are suspects of their own
        own = [Span(target.path, definition.first, spans.of_signature(file, definition).last)]
        yield own + _headers(view, target.path, definition)
        yield from _fields(view, target.path, definition, with_init=docstring)
    else:
        if not docstring and has_docstring(definition.node):
            text = spans.of_statement(file, definition.node.body[0])
            if text.last > text.first:
                own = [
                    Span(target.path, definition.first, text.first - 1),
                    Span(target.path, text.last + 1, definition.last),
                ]
        yield own + _headers(view, target.path, definition)
        owner = definition.parent
        if owner and isinstance(owner.node, ast.ClassDef):
            yield from _fields(view, target.path, owner, with_init=docstring)
    for span in own:
        yield from names.used_in(span)


def _of_module(view: View, path: str) -> list[Span]:
    """What runs at import: all of a small file, and otherwise what is no definition."""
    file, body = view.sources[path], spans.top_level(view.sources, path)
    if not body or len(file.lines) <= _SMALL_FILE:
        return [spans.whole(file)]
    plain = (each for each in body if not isinstance(each, Function | ast.ClassDef))
    return [spans.of_statement(file, each).head(LONG_STATEMENT) for each in plain]


def _headers(view: View, path: str, definition: Definition) -> list[Span]:
    """The first lines of the classes and functions that hold a definition."""
    found, owner = [], definition.parent
    while owner:
        found.append(Span(path, owner.first, spans.of_signature(view.sources[path], owner).last))
        owner = owner.parent
    return found


def _fields(view: View, path: str, owner: Definition, *, with_init: bool) -> Iterator[list[Span]]:
    for statements in spans.bindings(owner.node.body).values():
        found = (spans.of_statement(view.sources[path], each) for each in statements)
        yield [span.head(LONG_STATEMENT) for span in found]
    if with_init and (init := view.sources.find(Target(path, f"{owner.qualname}.__init__"))):
        yield [Span(path, init.first, init.last).head(_HELPER_LINES)]


def _crashes(view: View, margin: int) -> Iterator[list[Span]]:
    """The lines around each failure's last frame in the project, which may be in no function."""
    for outcome in view.failing[:_FIRST_TESTS]:
        frames = outcome.failure.frames if outcome.failure else ()
        ours = [each for each in frames if each.path in view.sources and _is_text(view, each.path)]
        if ours:
            yield [spans.around(view.sources[ours[-1].path], ours[-1].line, margin)]


def _is_text(view: View, path: str) -> bool:
    return path in view.sources.files and spans.is_text(view.sources[path])


def _joined(numbers: set[int]) -> set[int]:
    joined = set(numbers)
    ordered = sorted(numbers)
    for before, after in zip([0, *ordered], ordered, strict=False):
        if after - before <= _GAP + 1:
            joined.update(range(before + 1, after))
    return joined
