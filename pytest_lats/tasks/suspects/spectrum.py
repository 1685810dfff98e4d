"""Which tests ran each line, and what the Ochiai formula makes of that."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.patch.files import changes
from pytest_lats.patch.target import Target
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Lines, Outcome

FileLine = tuple[str, int]


class PassingTests:
    """The passing tests of a survey, indexed once for all of its failures."""

    def __init__(
        self, sources: Sources, outcomes: Sequence[Outcome], check_clock: Callable[[], None]
    ) -> None:
        self.sources = sources
        self._check_clock = check_clock
        self._by_place: dict[FileLine, list[str]] = defaultdict(list)
        self._by_word: dict[str, set[str]] = {}
        for outcome in outcomes:
            check_clock()
            for place in places_in(outcome.lines):
                self._by_place[place].append(outcome.id)

    def at(self, place: FileLine) -> Sequence[str]:
        return self._by_place.get(place, ())

    def naming(self, word: str) -> set[str]:
        """Those that ran a line which holds the word."""
        if word not in self._by_word:
            places = self._places_by_word.get(word, ())
            self._by_word[word] = {test for place in places for test in self.at(place)}
        return self._by_word[word]

    def reaching(self, target: Target) -> set[str]:
        """Those that ran a function or a file, or that name a class, a constant or a field."""
        definition = self.sources.find(target)
        lines: Iterable[int] = ()
        if definition:
            lines = range(definition.first, definition.last + 1)
        elif not target.qualname:
            lines = range(1, len(self.sources[target.path].data.splitlines()) + 1)
        tests = {test for line in lines for test in self.at((target.path, line))}
        if target.qualname in self.sources.outline(target.path).functions:
            return tests
        return tests | self.naming(target.name)

    @cached_property
    def _places_by_word(self) -> dict[str, list[FileLine]]:
        found = defaultdict(list)
        for place in self._by_place:
            self._check_clock()
            for word in set(re.findall(r"\w+", self.sources.line(*place))):
                found[word].append(place)
        return found


class LineMap:
    """From the lines of a candidate's files to those of the files that it was made from."""

    def __init__(self, before: Sources, after: Sources) -> None:
        self._before, self._after = before, after
        self._numbers: dict[str, list[int]] = {}

    def original(self, place: FileLine) -> FileLine:
        """A new line stands where the first line that it replaces did, or the one before it."""
        path, line = place
        if self._before.files.get(path) is self._after.files.get(path):
            return place
        if path not in self._numbers:
            self._numbers[path] = self._match(path)
        numbers = self._numbers[path]
        return path, numbers[min(line, len(numbers) - 1)]

    def _match(self, path: str) -> list[int]:
        old, new = (each[path].data.splitlines() for each in (self._before, self._after))
        numbers, done = [0], 0
        for start, end, new_start, new_end in changes(old, new):
            numbers += range(done + 1, start + 1)
            numbers += [min(start + 1, end)] * (new_end - new_start)
            done = end
        return [*numbers, *range(done + 1, len(old) + 1)]


@dataclass(frozen=True)
class Spectrum:
    """The lines of the code under test that some failing tests ran."""

    failing: dict[FileLine, frozenset[int]]  # indexes of the failing tests that ran the line
    passing: dict[FileLine, int]
    failures: int

    @classmethod
    def of(
        cls,
        sources: Sources,
        failing: Sequence[Outcome],
        passing: PassingTests,
        check_clock: Callable[[], None],
    ) -> "Spectrum":
        tests = defaultdict(list)
        for index, outcome in enumerate(failing):
            check_clock()
            for place in places_in(outcome.lines, sources.code_paths(outcome.lines)):
                tests[place].append(index)
        line_map = LineMap(passing.sources, sources)
        passed = {place: len(passing.at(line_map.original(place))) for place in tests}
        return cls({place: frozenset(each) for place, each in tests.items()}, passed, len(failing))

    def score(self, place: FileLine) -> float:
        return ochiai(len(self.failing[place]), self.passing[place], self.failures)


def ochiai(failed: int, passed: int, failures: int) -> float:
    return failed / math.sqrt(failures * (failed + passed))


def places_in(lines: Lines, paths: Collection[str] | None = None) -> Iterator[FileLine]:
    for path in lines if paths is None else paths:
        yield from ((path, line) for line in lines[path] if line > 0)
