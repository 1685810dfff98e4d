"""The untried edits of a program, likeliest first.

An edit's weight is its prior, times the score of its suspect, times that of its line. A program has
far more edits than can be made, so the queue holds steps: a suspect leads to its functions, a
function to its statements, and a statement to its changes and the constants that it reads. Each
step waits under the highest weight that it could lead to, and is taken when no edit is above that.
"""

import heapq
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import count, islice
from typing import TypeVar

from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Definition, Function
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.constants import Constant, constants_in
from pytest_lats.proposers.small_edits.edits import MAX_CHANGES, Editor
from pytest_lats.proposers.small_edits.operators.site import Change, Check, Statement, roots
from pytest_lats.proposers.small_edits.program import Order, RankedEdit
from pytest_lats.proposers.small_edits.values import FailureText, edits_of
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.references import References
from pytest_lats.tasks.suspects.spectrum import FileLine, ochiai, places_in
from pytest_lats.worker.outcomes import Outcome, Run, Status

T = TypeVar("T", bound=Hashable)

_BEST_PRIOR = 0.6  # no edit counts for more, so a place's score bounds the weights of its edits
_INDIRECT = 0.8  # the share of a score that goes to a constant which is one step further away
_UNCOVERED = 0.5  # and to a place that the failing tests are not known to run
# Of one function. Those after the likeliest so many count for less and less, or else all the
# changes of a very long function would have to be made before the first is tried.
_FULL_STATEMENTS = 100


def line_scores(survey: Run, failing: Sequence[Outcome]) -> dict[str, dict[int, float]]:
    """By path, for each line that a failing test ran, the root of its Ochiai score.

    A file's best line has 1, since its suspects have their own scores. The root softens the score,
    as a faulty line often runs in passing tests too.
    """
    failed = Counter(place for outcome in failing for place in places_in(outcome.lines))
    passed = Counter[FileLine]()
    for test in survey.having(Status.PASSED):
        passed.update(places_in(survey.outcomes[test].lines))
    scores: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for (path, line), times in failed.items():
        scores[path][line] = ochiai(times, passed[path, line], len(failing))
    for path, lines in scores.items():
        best = max(lines.values())
        scores[path] = {line: math.sqrt(score / best) for line, score in lines.items()}
    return scores


class EditQueue:
    def __init__(
        self,
        sources: Sources,
        survey: Run,
        failing: Sequence[str],
        may_edit: Callable[[Target], bool],
        check: Check,
    ) -> None:
        """``survey`` has the lines that each test runs in ``sources``."""
        self._sources, self._may_edit, self._check = sources, may_edit, check
        self._failing = [survey.outcomes[test] for test in failing if test in survey.outcomes]
        self._failures = FailureText.of(self._failing)
        self._lines, self._import_lines = line_scores(survey, self._failing), survey.import_lines
        self._references = References(sources, {*self._lines, *survey.import_lines}, check)
        self._constants: dict[str, list[Constant]] = {}  # by path
        self._steps: list[tuple[float, int, Callable[[], None]]] = []  # a heap, by negated weight
        self._serial = count()  # which keeps equal steps in the order that they came in
        self._edits: list[tuple[Order, RankedEdit]] = []  # a heap
        self._done: set[Hashable] = set()  # the places that were read, and the edits that were made

    def __bool__(self) -> bool:
        return bool(self._steps or self._edits)

    def add(self, suspect: Target, score: float) -> None:
        self._add_place(self._read_suspect, suspect, score)

    def pop(self, least: float, deadline: float) -> RankedEdit | None:
        """The likeliest edit, if its weight is at least ``least`` and it is found in time."""
        while self._steps:
            best = self._edits[0][1].weight if self._edits else 0
            if -self._steps[0][0] < max(least, best):
                break
            if time.monotonic() >= deadline:
                return None
            self._check()
            _, _, step = heapq.heappop(self._steps)
            step()
        if self._edits and self._edits[0][1].weight >= least:
            return heapq.heappop(self._edits)[1]
        return None

    def put_back(self, edits: Iterable[RankedEdit]) -> None:
        for edit in edits:
            heapq.heappush(self._edits, (edit.order, edit))

    def _add_step(self, weight: float, step: Callable[[], None]) -> None:
        heapq.heappush(self._steps, (-weight, next(self._serial), step))

    def _add_place(self, read: Callable[[T, float], None], place: T, score: float) -> None:
        """A place may be reached in several ways. It is read once, at its best score."""

        def step() -> None:
            if place not in self._done:
                self._done.add(place)
                read(place, score)

        self._add_step(score * _BEST_PRIOR, step)

    def _add_edit(self, edit: RankedEdit) -> None:
        """A nested function is edited by itself and as a part of the one around it."""
        key = edit.file.path, edit.edit.span, edit.edit.text
        if key not in self._done:
            self._done.add(key)
            self.put_back([edit])

    def _read_suspect(self, suspect: Target, score: float) -> None:
        """A class or a file stands for the functions and constants in it."""
        file = self._sources[suspect.path]
        for function in self._sources.definitions(file.path):
            target = Target(file.path, function.qualname)
            is_inside = isinstance(function.node, Function) and target.within(suspect)
            if is_inside and self._may_edit(target):
                has_run = target == suspect or self._lines_of(file, function)
                read = partial(self._read_function, file)
                self._add_place(read, function, score if has_run else score * _UNCOVERED)
        for constant in self._constants_in(file.path):
            if constant.target.within(suspect):
                is_named = (
                    constant.target == suspect or constant.target.name in self._failures.words
                )
                self._add_place(
                    self._read_constant, constant, score * (1 if is_named else _UNCOVERED)
                )
        for outcome in self._failing:  # a test may read a constant or a field itself
            for frame in outcome.failure.frames[:1] if outcome.failure else ():
                self._add_constants(frame.path, [frame.line], score * _INDIRECT)

    def _read_function(self, file: SourceFile, function: Definition, score: float) -> None:
        """Only the statements that ran are changed, unless none is known to have."""
        editor, ran = Editor.of(file, function, self._check), self._lines_of(file, function)
        scores = {}
        for statement in editor.site.statements():
            scores[statement] = max(ran.get(n, 0) for n in _own_lines(statement)) if ran else 1
        read = partial(self._read_statement, editor, function)
        for rank, statement in enumerate(sorted(scores, key=lambda it: -scores[it]), start=1):
            if share := scores[statement] * min(1, _FULL_STATEMENTS / rank):
                self._add_step(score * share * _BEST_PRIOR, partial(read, statement, score * share))

    def _read_statement(
        self, editor: Editor, function: Definition, statement: Statement, score: float
    ) -> None:
        file = editor.site.file

        def make_edit(change: Change) -> None:
            if edit := editor.edit(change):
                self._add_edit(RankedEdit(score * edit.prior, file, edit, function))

        for change in islice(editor.changes([statement]), MAX_CHANGES):
            self._add_step(score * change.prior, partial(make_edit, change))
        self._add_constants(file.path, _own_lines(statement), score)

    def _read_constant(self, constant: Constant, score: float) -> None:
        if not self._may_edit(constant.target):
            return
        for edit in edits_of(constant, self._failures, self._check):
            weight = score * min(edit.prior, _BEST_PRIOR)
            self._add_edit(RankedEdit(weight, constant.file, edit, None))
        for value in constant.values:
            lines = range(value.lineno, layout.last_line(value) + 1)
            self._add_constants(constant.file.path, lines, score * _INDIRECT)

    def _add_constants(self, path: str, lines: Iterable[int], score: float) -> None:
        """The constants and fields that these lines read."""
        for line in lines:
            for target in self._references.at((path, line)):
                for constant in self._constants_in(target.path):
                    if constant.target == target and not self._sources.find(target):
                        self._add_place(self._read_constant, constant, score)

    def _constants_in(self, path: str) -> list[Constant]:
        if path not in self._constants:
            file = self._sources.parsed(path)
            self._constants[path] = list(constants_in(file)) if file else []
        return self._constants[path]

    def _lines_of(self, file: SourceFile, function: Definition) -> dict[int, float]:
        """The lines of its body that the failing tests ran, or else those that ran at import."""
        body = range(function.node.body[0].lineno, function.last + 1)
        ran, at_import = self._lines.get(file.path, {}), self._import_lines.get(file.path, ())
        lines = {line: ran[line] for line in body if line in ran}
        return lines or {line: 1.0 for line in body if line in at_import}


def _own_lines(statement: Statement) -> range:
    """A block's header runs apart from the statements inside it."""
    last = max(map(layout.last_line, roots(statement)), default=statement.lineno)
    return range(statement.lineno, last + 1)
