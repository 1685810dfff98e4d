"""Which tests ran each line, and what the Ochiai formula makes of that."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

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

    def at(self, place: FileLine, sources: Sources) -> list[str]:
        """Those that ran a line of ``sources``, which may be a candidate's."""
        return self._by_place.get((place[0], self.original(place, sources)), [])

    def original(self, place: FileLine, sources: Sources) -> int:
        """The number that a line of a candidate's file had in the survey."""
        path, line = place
        old, new = self.sources.files.get(path, b""), sources.files.get(path, b"")
        if old is new:
            return line
        numbers = _old_numbers(old, new)
        return numbers[min(line, len(numbers) - 1)]

    def naming(self, word: str) -> set[str]:
        """Those that ran a line which holds the word."""
        if word not in self._by_word:
            places = self._places_by_word.get(word, ())
            self._by_word[word] = {test for place in places for test in self._by_place[place]}
        return self._by_word[word]

    def reaching(self, target: Target) -> set[str]:
        """Those that ran a function or a file, or that name a class, a constant or a field."""
        definition = self.sources.find(target)
        lines: Iterable[int] = ()
        if definition:
            lines = range(definition.first, definition.last + 1)
        elif not target.qualname:
            lines = range(1, len(self.sources[target.path].data.splitlines()) + 1)
        tests = {test for line in lines for test in self.at((target.path, line), self.sources)}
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


@lru_cache(maxsize=32)  # more files than one candidate changes
def _old_numbers(old: bytes, new: bytes) -> list[int]:
    """A new line stands where the first line that it replaces did, or the one before it."""
    old_lines = old.splitlines()
    numbers, done = [0], 0
    for start, end, new_start, new_end in changes(old_lines, new.splitlines()):
        numbers += range(done + 1, start + 1)
        numbers += [min(start + 1, end)] * (new_end - new_start)
        done = end
    return [*numbers, *range(done + 1, len(old_lines) + 1)]


def failures_by_line(failing: Sequence[Outcome], sources: Sources) -> dict[FileLine, list[int]]:
    """For each line of the code under test, the indexes of the failing tests that ran it."""
    tests = defaultdict(list)
    for index, outcome in enumerate(failing):
        for place in places_in(outcome.lines, sources.code_paths(outcome.lines)):
            tests[place].append(index)
    return tests


def ochiai(failed: int, passed: int, failures: int) -> float:
    """From 0 to 1, for a line that ``failed`` of all ``failures`` ran, and ``passed`` others."""
    return failed / math.sqrt(failures * (failed + passed))


def places_in(lines: Lines, paths: Collection[str] | None = None) -> Iterator[FileLine]:
    for path in lines if paths is None else paths:
        yield from ((path, line) for line in lines[path] if line > 0)
