"""The code that a large model is shown: the failing tests, then what they run, by rank.

Groups of lines are offered in the order of their worth, and each is taken whole if it fits the
allowance. What ran and did not fit is listed by name, so that the model can ask for it.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.llm.model import estimate_tokens
from pytest_lats.patch.definitions import Definition, Function, has_docstring
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.constants import LONG_STATEMENT, NamedConstants
from pytest_lats.proposers.model.failing_tests import failing_tests, helpers_of
from pytest_lats.proposers.model.spans import Span
from pytest_lats.proposers.model.view import View
from pytest_lats.tasks.access import Access

_MARK_TOKENS = 10  # for the mark before a span, and its share of the file's heading
_TEST_LINES, _DECORATOR_LINES, _HELPER_LINES = 60, 15, 30  # past these, only the start is shown
_FIRST_TESTS = 2  # of a repair; its other tests wait until the suspects are in
_SUSPECTS_SHOWN, _SUSPECTS_NAMED = 12, 30  # the fault is very seldom ranked lower
_LONGEST_SUSPECT = 400  # lines, as for an answer to READ
_ROOM_FOR_A_SUSPECT = 1000  # tokens; a smaller allowance comes of a small window
_SMALL_FILE = 150  # lines of a file that is shown whole if there is room left
_CRASH_MARGIN = 6  # lines on each side
_GAP = 2  # lines between two spans that cost no more than the mark for leaving them out


@dataclass(frozen=True)
class Listing:
    path: str
    text: str
    closed: str  # why the file may not be edited, where a model might think that it may


@dataclass(frozen=True)
class Shown:
    listings: Sequence[Listing]
    unwritten: Sequence[Target]
    left_out: Sequence[Target]  # that the failing tests run or name, likeliest first


def pack(
    view: View, allowance: int, access: Access, check_clock: Callable[[], None], said: str = ""
) -> Shown:
    """``said`` is the conversation so far, and nothing in it is shown again.

    The first failing test and the unwritten code are shown even if they pass the allowance.
    """
    packer = _Packer(view, access, allowance, said)
    focus = view.unwritten or view.ranked[:1]
    tests = failing_tests(focus, view.failing, view.sources, access.project)
    for path, test in tests[:1]:
        packer.add(_of_test(path, test), always=True)
    for target in view.unwritten:
        packer.add_unwritten(target)
    if allowance >= _ROOM_FOR_A_SUSPECT and not said:
        for group in _centre(view):
            packer.add(group, always=True)
    for group in _by_worth(view, tests, access):
        check_clock()
        packer.add(group)
    left_out = [each for each in view.ranked[:_SUSPECTS_NAMED] if not packer.shows(each)]
    return Shown(packer.listings(), view.unwritten, left_out)


class _Packer:
    def __init__(self, view: View, access: Access, allowance: int, said: str) -> None:
        self._view, self._access, self._left, self._said = view, access, allowance, said
        self._shown: dict[str, set[int]] = defaultdict(set)

    def add(self, group: Sequence[Span], *, always: bool = False) -> None:
        """All of a group, or none of it."""
        group = [span for span in group if self._view.may_show(span.path, self._access)]
        if all(self._was_said(span) for span in group):
            return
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

    def add_unwritten(self, target: Target) -> None:
        """It adds its size to the allowance, since more code takes more tests to specify."""
        left, sources = self._left, self._view.sources
        group = spans.of_target(target, sources)
        if definition := sources.find(target):
            group += _headers(self._view, target.path, definition)
        self.add(group, always=True)
        self._left = left + (left - self._left) if left > 0 else left

    def shows(self, target: Target) -> bool:
        if not target.qualname:
            return bool(self._shown.get(target.path))
        last = spans.of_target(target, self._view.sources)[-1:]
        shown = self._shown.get(target.path, ())
        return all(span.last in shown or self._was_said(span) for span in last)

    def listings(self) -> list[Listing]:
        found = []
        for path, numbers in self._shown.items():
            closed = self._access.closed(path)
            why = closed.why if closed and closed.is_under_test and closed.can_be_opened else ""
            found.append(
                Listing(path, spans.listing(self._view.sources[path], _joined(numbers)), why)
            )
        return [listing for listing in found if listing.text]

    def _was_said(self, span: Span) -> bool:
        lines = self._view.sources[span.path].lines
        return "".join(lines[span.first - 1 : span.last]).strip() in self._said


def _centre(view: View) -> Iterator[list[Span]]:
    """What the rest is of little use without, and so is shown even past the allowance."""
    if not view.unwritten and view.ranked and _is_text(view, view.ranked[0].path):
        likeliest = _of_suspect(view.ranked[0], view, docstring=True)
        yield [span.head(_LONGEST_SUSPECT) for span in likeliest]
    # Gaps in a file that is mostly stubs save little, and a model takes them for hidden code.
    for path, count in Counter(target.path for target in view.unwritten).items():
        if _is_text(view, path) and 2 * count > len(view.sources.outline(path).functions):
            yield [spans.whole(view.sources[path])]


def _by_worth(
    view: View, tests: Sequence[tuple[str, Definition]], access: Access
) -> Iterator[list[Span]]:
    """Groups of lines, the most useful first."""
    sources, names = view.sources, NamedConstants(view.sources)
    suspects = [each for each in view.ranked if each not in view.unwritten][:_SUSPECTS_SHOWN]
    suspects = [each for each in suspects if _is_text(view, each.path)]
    homes = [target.path for target in view.unwritten if _is_text(view, target.path)]
    for path in dict.fromkeys(homes):
        yield from _around_unwritten(view, path)
    first_tests = len(tests) if view.unwritten else _FIRST_TESTS * view.causes
    for path, test in tests[:first_tests]:
        yield from _with_helpers(path, test, view, names)
    for rank, target in enumerate(suspects):
        # A docstring says what was meant, but those of libraries are often longer than the code.
        yield _of_suspect(target, view, docstring=rank < view.causes)
    yield from _crashes(view)
    for path in sources.files:
        if path not in sources and _is_text(view, path):  # opened by --lats-target
            yield [spans.whole(sources[path])]
    for target in [*view.unwritten, *suspects[: view.causes + 2]]:
        yield from _surroundings(target, view, names)
    for path, test in tests[first_tests:]:
        yield from _with_helpers(path, test, view, names)
    for path in dict.fromkeys(homes):
        # What a body that is not written yet will call can only be guessed.
        for other in sources.modules.imported_by(path):
            yield [spans.of_signature(sources[other], each) for each in sources.definitions(other)]
    homes += [target.path for target in (*suspects[:1], *access.named)]
    homes += [access.project.test_path(each.id) for each in view.failing if not each.place]
    for path, _ in tests[:1] if not suspects else ():
        homes += sources.modules.imported_by(path)
    for path in dict.fromkeys(homes):
        if path in sources and _is_text(view, path) and len(sources[path].lines) <= _SMALL_FILE:
            yield [spans.whole(sources[path])]


def _around_unwritten(view: View, path: str) -> Iterator[list[Span]]:
    """All of a small file. Of any other: what is no function, and the functions' signatures."""
    file = view.sources[path]
    if len(file.lines) <= _SMALL_FILE:
        yield [spans.whole(file)]
    yield from ([span] for span in _outside_definitions(view, path))
    for definition in view.sources.definitions(path):
        yield [spans.of_signature(file, definition)]
        if isinstance(definition.node, ast.ClassDef):
            yield from _fields(view, path, definition)


def _with_helpers(
    path: str, test: Definition, view: View, names: NamedConstants
) -> Iterator[list[Span]]:
    own = _of_test(path, test)
    yield own + _headers(view, path, test)
    for home, helper in helpers_of(path, test, view.sources):
        own.append(Span(home, helper.first, helper.last).head(_HELPER_LINES))
        yield own[-1:]
    for span in own:
        for group in names.used_in(span):
            yield [each.head(_HELPER_LINES) for each in group]


def _of_test(path: str, test: Definition) -> list[Span]:
    decorators = Span(path, test.first, test.node.lineno)
    body = Span(path, test.node.lineno, test.last)
    return [decorators.head(_DECORATOR_LINES), body.head(_TEST_LINES)]


def _of_suspect(target: Target, view: View, *, docstring: bool) -> list[Span]:
    path, sources = target.path, view.sources
    file, definition = sources[path], sources.find(target)
    if not target.qualname:
        is_small = len(file.lines) <= _SMALL_FILE or sources.fault(path)
        return [spans.whole(file)] if is_small else _outside_definitions(view, path)
    if definition is None:  # a constant or a field
        owner = sources.find(Target(path, target.qualname.rpartition(".")[0]))
        headers = [spans.of_signature(file, owner)] if owner else []
        return headers + [span.head(LONG_STATEMENT) for span in spans.of_target(target, sources)]
    own = [Span(path, definition.first, definition.last)]
    if isinstance(definition.node, ast.ClassDef):  # its methods are suspects of their own
        own = [Span(path, definition.first, spans.of_signature(file, definition).last)]
        own += [span for group in _fields(view, path, definition) for span in group]
    elif has_docstring(definition.node) and not docstring:
        text = spans.of_statement(file, definition.node.body[0])
        if text.last > text.first:
            before = Span(path, definition.first, text.first - 1)
            own = [before, Span(path, text.last + 1, definition.last)]
    return own + _headers(view, path, definition)


def _surroundings(target: Target, view: View, names: NamedConstants) -> Iterator[list[Span]]:
    """The constants and imports that a definition names, and what its class's objects hold."""
    for span in spans.of_target(target, view.sources):
        yield from names.used_in(span)
    definition = view.sources.find(target)
    owner = definition.parent if definition else None
    if owner and isinstance(owner.node, ast.ClassDef):
        yield from _fields(view, target.path, owner)
        if init := view.sources.find(Target(target.path, f"{owner.qualname}.__init__")):
            yield [Span(target.path, init.first, init.last).head(_HELPER_LINES)]


def _outside_definitions(view: View, path: str) -> list[Span]:
    body = spans.top_level(view.sources, path)
    plain = [each for each in body if not isinstance(each, Function | ast.ClassDef)]
    return [spans.of_statement(view.sources[path], each).head(LONG_STATEMENT) for each in plain]


def _headers(view: View, path: str, definition: Definition) -> list[Span]:
    """The first lines of the classes and functions that hold a definition."""
    found, owner = [], definition.parent
    while owner:
        found.append(Span(path, owner.first, spans.of_signature(view.sources[path], owner).last))
        owner = owner.parent
    return found


def _fields(view: View, path: str, owner: Definition) -> Iterator[list[Span]]:
    for statements in spans.bindings(owner.node.body).values():
        found = (spans.of_statement(view.sources[path], each) for each in statements)
        yield [span.head(LONG_STATEMENT) for span in found]


def _crashes(view: View) -> Iterator[list[Span]]:
    """The lines around each failure's last frame in the project, which may be in no function."""
    for outcome in view.failing[: view.causes]:
        frames = outcome.failure.frames if outcome.failure else ()
        ours = [each for each in frames if each.path in view.sources and _is_text(view, each.path)]
        if ours and ours[-1].path != (outcome.place and outcome.place.path):
            yield [spans.around(view.sources[ours[-1].path], ours[-1].line, _CRASH_MARGIN)]


def _is_text(view: View, path: str) -> bool:
    return path in view.sources.files and spans.is_text(view.sources[path])


def _joined(numbers: set[int]) -> set[int]:
    joined = set(numbers)
    ordered = sorted(numbers)
    for before, after in zip([0, *ordered], ordered, strict=False):
        if after - before <= _GAP + 1:
            joined.update(range(before + 1, after))
    return joined
