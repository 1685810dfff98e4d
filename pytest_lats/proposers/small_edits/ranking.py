"""The untried edits of a program, likeliest first. A place is read only when its turn comes."""

import ast
import heapq
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice

from pytest_lats.patch.definitions import Definition, Function, definitions, find
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.constants import Constant, Constants, defaults_of
from pytest_lats.proposers.small_edits.edits import Edit, in_rounds, own_lines
from pytest_lats.proposers.small_edits.operators.scope import own_nodes
from pytest_lats.proposers.small_edits.operators.site import Check
from pytest_lats.proposers.small_edits.program import ParsedFiles, Program, RankedEdit
from pytest_lats.proposers.small_edits.values import FailureText, edits_of
from pytest_lats.tasks.suspects.spectrum import ochiai
from pytest_lats.worker.outcomes import Outcome, Run, Status

_BEST_PRIOR = 0.6  # no edit counts for more, so a place's score bounds the weights of its edits
_LIKELY_PRIOR = 0.35  # what the best edits of a place are expected to have, until it is read
_SLICE = 150  # edits of a function that are made at a time
_INDIRECT = 0.8  # a constant that another one is made from
_UNCOVERED = 0.5  # a place that the failing tests are not known to run


def line_scores(survey: Run, failing: Sequence[Outcome]) -> dict[str, dict[int, float]]:
    """For each line that a failing test ran, the root of its Ochiai score. A file's best has 1."""
    failed: defaultdict[str, Counter[int]] = defaultdict(Counter)
    passed: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for outcome in failing:
        for path, lines in outcome.lines.items():
            failed[path].update(lines)
    for test in survey.having(Status.PASSED):
        for path, lines in survey.outcomes[test].lines.items():
            passed[path].update(lines & failed[path].keys())
    scores = {}
    for path, counts in failed.items():
        raw = {line: ochiai(n, passed[path][line], len(failing)) for line, n in counts.items()}
        best = max(raw.values(), default=1)
        scores[path] = {line: math.sqrt(each / best) for line, each in raw.items()}
    return scores


@dataclass(frozen=True, eq=False)
class _Body:
    """A function, less the edits that are already queued."""

    file: SourceFile
    definition: Definition
    score: float
    done: int = 0


_Place = Target | _Body | Constant


class EditQueue:
    """``check`` may end any call by raising. Nothing is lost by that, and a later call goes on."""

    def __init__(
        self,
        program: Program,
        survey: Run,
        failing: Sequence[str],
        may_edit: Callable[[Target], bool],
        check: Check,
    ) -> None:
        self._files, self._survey = ParsedFiles(program), survey
        self._failing = [survey.outcomes[test] for test in failing if test in survey.outcomes]
        self._may_edit, self._check = may_edit, check
        self._places: list[tuple[float, int, _Place]] = []  # a heap, by the negated score
        self._edits: list[tuple[object, RankedEdit]] = []  # a heap, by RankedEdit.order
        self._done: set[object] = set()  # places that were read, and edits that were queued
        self._streams: dict[_Body, Iterator[Edit]] = {}
        self._serial = count()
        self._paths: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._places or self._edits)

    def add(self, target: Target, score: float) -> None:
        self._paths[target.path] = None
        self._add_place(target, score)

    def pop(self, least: float, deadline: float) -> RankedEdit | None:
        """The likeliest edit, if its weight is at least ``least`` and it is found in time."""
        while self._places:
            score, best = -self._places[0][0], self._edits[0][1].weight if self._edits else 0
            if score * _BEST_PRIOR < least or best >= max(least, score * _LIKELY_PRIOR):
                break
            if time.monotonic() >= deadline:
                return None
            entry = heapq.heappop(self._places)
            place = entry[2]
            try:
                if _identity(place) not in self._done:
                    self._read(place, score)
            except BaseException:
                heapq.heappush(self._places, entry)
                raise
            self._done.add(_identity(place))
        if self._edits and self._edits[0][1].weight >= least:
            return heapq.heappop(self._edits)[1]
        return None

    def put_back(self, edits: Iterable[RankedEdit]) -> None:
        for edit in edits:
            heapq.heappush(self._edits, (edit.order, edit))

    @cached_property
    def _lines(self) -> dict[str, dict[int, float]]:
        return line_scores(self._survey, self._failing)

    @cached_property
    def _clues(self) -> FailureText:
        return FailureText.of(self._failing)

    @cached_property
    def _constants(self) -> Constants:
        paths = [*self._paths, *sorted(self._lines), *sorted(self._survey.import_lines)]
        return Constants(self._files, list(dict.fromkeys(paths)), self._check)

    def _add_place(self, place: _Place, score: float) -> None:
        """A place may be reached in several ways. It is read once, at its best score."""
        if _identity(place) not in self._done:
            heapq.heappush(self._places, (-score, next(self._serial), place))

    def _read(self, place: _Place, score: float) -> None:
        self._check()
        match place:
            case Target():
                self._read_target(place, score)
            case _Body():
                self._read_body(place, score)
            case Constant() if self._may_edit(place.target):
                for edit in edits_of(place, self._clues, self._check):
                    self._add_edit(place.file, edit, score * min(edit.prior, _BEST_PRIOR), None)
                nodes = (node for value in place.values for node in ast.walk(value))
                self._add_constants(place.file.path, nodes, score * _INDIRECT)

    def _read_target(self, target: Target, score: float) -> None:
        """A class or a file stands for the functions and constants in it."""
        if (file := self._files.get(target.path)) is None:
            return
        named = find(file, target.qualname)
        if named and isinstance(named.node, Function):
            functions = [named]
        else:
            inside = [d for d in definitions(file) if Target(file.path, d.qualname).within(target)]
            functions = [each for each in inside if isinstance(each.node, Function)]
            for constant in self._constants.within(target):
                is_named = constant.target == target or constant.target.name in self._clues.words
                self._add_place(constant, score if is_named else score * _UNCOVERED)
        for function in functions:
            if self._may_edit(Target(file.path, function.qualname)):
                has_run = function is named or self._lines_of(file, function)
                body = _Body(file, function, score if has_run else score * _UNCOVERED)
                self._add_place(body, body.score)
        for name in self._clues.names:  # a test may read a constant or a field itself
            for constant in self._constants.named(name, target.path):
                self._add_place(constant, score * _INDIRECT)

    def _read_body(self, body: _Body, score: float) -> None:
        file, definition = body.file, body.definition
        lines = self._lines_of(file, definition)
        if not body.done:
            self._add_values_of(body, lines, score)
        # An interrupted generator is dead, so it is put back only once it has given its slice.
        stream = self._streams.pop(body, None) or self._stream(body, lines)
        edits = list(islice(stream, _SLICE))
        for edit in edits:
            weight = min(body.score * edit.prior, score * _BEST_PRIOR) * _score_at(lines, edit.line)
            self._add_edit(file, edit, weight, definition)
        if len(edits) == _SLICE:
            rest = replace(body, done=body.done + _SLICE)
            self._streams[rest] = stream
            self._add_place(rest, min(score, body.score * edits[-1].prior / _BEST_PRIOR))

    def _stream(self, body: _Body, lines: Mapping[int, float]) -> Iterator[Edit]:
        arguments = body.file, body.definition.qualname, self._check, lines or None
        return islice(chain.from_iterable(in_rounds(*arguments)), body.done, None)

    def _add_values_of(self, body: _Body, lines: Mapping[int, float], score: float) -> None:
        """Its defaults, and the constants on the lines that the failing tests ran."""
        for constant in defaults_of(body.file, body.definition):
            self._add_place(constant, score * max(lines.values(), default=1))
        scored: defaultdict[float, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(body.definition.node):
            if isinstance(node, ast.stmt):
                self._check()
                best = max(lines.get(line, 0) for line in own_lines(node)) if lines else 1
                if best:
                    scored[best] += own_nodes(node)
        for best in sorted(scored, reverse=True):
            self._add_constants(body.file.path, scored[best], score * best)

    def _add_constants(self, path: str, nodes: Iterable[ast.AST], score: float) -> None:
        for constant in self._constants.used_by(path, nodes):
            self._add_place(constant, score)

    def _lines_of(self, file: SourceFile, definition: Definition) -> dict[int, float]:
        """The lines of its body that the failing tests ran, or else those that ran at import."""
        body = range(definition.node.body[0].lineno, definition.last + 1)
        ran = self._lines.get(file.path, {})
        at_import = self._survey.import_lines.get(file.path, frozenset())
        lines = {line: ran[line] for line in body if line in ran}
        return lines or {line: 1.0 for line in body if line in at_import}

    def _add_edit(
        self, file: SourceFile, edit: Edit, weight: float, function: Definition | None
    ) -> None:
        key = file.path, edit.span, edit.text
        if key not in self._done:
            self._done.add(key)
            self.put_back([RankedEdit(weight, file, edit, function)])


def _identity(place: _Place) -> object:
    match place:
        case Constant():
            return place.values
        case _Body():
            return place.definition.node, place.done
    return place


def _score_at(lines: Mapping[int, float], line: int) -> float:
    """A line that coverage leaves out, such as the second of a statement, takes the one above."""
    above = (lines[each] for each in range(line, line - 50, -1) if each in lines)
    return next(above, 1.0)
