"""Where the fault is likely to be, and which failures share one.

The evidence is a spectrum, that is, which tests ran each line, scored by the Ochiai formula. The
traceback, the names in the failing tests and recent changes then weigh each function.
"""

import ast
import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_lats.errors import LatsError
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Definition, Function, definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.result import Suspect
from pytest_lats.worker.outcomes import Outcome

Files = Mapping[str, SourceFile]
Place = tuple[str, int]  # a path and a line

_SHARPNESS = 16.0  # the power of Ochiai: a slightly better line is a much better suspect
_BULK = 0.1  # the power of the amount of code, which does little more than break ties
_FAULT_COST = 3.0  # the evidence, in nats, that it takes to believe in one more fault
_UNSEEN = 0.3  # stands for Ochiai where a function is named or in a traceback but has no coverage


@dataclass(frozen=True)
class _Spectrum:
    failing: Mapping[Place, frozenset[int]]  # indexes of the failing tests that ran the line
    passing: Counter[Place]
    failures: int

    def ochiai(self, place: Place) -> float:
        failed = len(self.failing[place])
        return failed / math.sqrt(self.failures * (failed + self.passing[place]))


def rank(
    files: Files,
    failing: Sequence[Outcome],
    passing: Sequence[Outcome],
    recent: Mapping[str, Collection[int]],
) -> list[Suspect]:
    """The functions that may hold the fault, best first. The scores add up to 1."""
    spectrum, owners = _spectrum(files, failing, passing), _Owners(files)
    ran: defaultdict[str, list[Place]] = defaultdict(list)
    for place in sorted(spectrum.failing):
        if target := owners.at(place):
            ran[target].append(place)
    raised, traced, called, named = Counter[str](), Counter[str](), Counter[str](), Counter[str]()
    for outcome in failing:
        stack = _stack(owners, outcome)
        raised.update(stack[-1:])
        traced.update(set(stack))
        called.update(_called(outcome))
        named.update(_named(outcome))

    def mentions(target: str) -> tuple[int, int]:
        names = _names(target)
        return max(named[_plain(each)] for each in names), max(called[each] for each in names)

    # Code that ran only on import, or in a test that hung, leaves no lines.
    unseen = [t for t in owners.every() if any(mentions(t))] if not ran else []
    found = []
    for target in dict.fromkeys([*ran, *traced, *unseen]):
        places, (path, definition) = ran.get(target, []), owners.definitions[target]
        changed = recent.get(path, ())
        touched = any(line in changed for line in range(definition.first, definition.last + 1))
        name, call = mentions(target)
        clues = (
            (raised[target] / len(failing), 2.0, "raised the exception"),
            ((traced[target] - raised[target]) / len(failing), 0.5, "is in the traceback"),
            (call / len(failing), 0.5, "is called by a failing check"),
            (name / len(failing), 1.0, "has a failing test named after it"),
            (touched, 50.0, "changed recently"),
        )
        weight = _suspicion(files, spectrum, places)
        weight *= math.prod(1 + share * strength for share, strength, _ in clues)
        reasons = [reason for share, _, reason in clues if share >= 0.5]
        found.append((weight, target, "; ".join([*_coverage(spectrum, places), *reasons])))
    total = sum(weight for weight, _, _ in found)
    found.sort(key=lambda each: (-each[0], each[1]))
    return [
        Suspect(target, weight / total, why or "is mentioned by a failure")
        for weight, target, why in found
    ]


def line_scores(
    files: Files, failing: Sequence[Outcome], passing: Sequence[Outcome]
) -> dict[str, dict[int, float]]:
    """Ochiai, in (0, 1], by path and line, for all of each statement that a failing test ran."""
    spectrum = _spectrum(files, failing, passing)
    scores: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for path, line in spectrum.failing:
        scores[path][line] = spectrum.ochiai((path, line))
    for path, lines in scores.items():
        for node in ast.walk(files[path].tree) if _definitions(files[path]) else ():
            if isinstance(node, ast.stmt) and not hasattr(node, "body"):
                span = range(node.lineno, layout.last_line(node) + 1)
                if best := max(lines.get(line, 0) for line in span):
                    lines.update({line: lines.get(line, best) for line in span})
    return dict(scores)


def group(
    files: Files, failing: Sequence[Outcome], passing: Sequence[Outcome]
) -> list[list[Outcome]]:
    """The failures, split by likely cause, in their first order.

    This is a greedy set cover. A line explains the failing tests that ran it, at a cost that
    grows with the passing tests that ran it too, so a much-used helper does not unite two bugs.
    """
    spectrum = _spectrum(files, failing, passing)
    costs: dict[frozenset[int], float] = {}
    for place, tests in spectrum.failing.items():
        cost = _FAULT_COST + _surprise(len(tests), spectrum.passing[place])
        costs[tests] = min(cost, costs.get(tests, cost))
    alike: defaultdict[object, set[int]] = defaultdict(set)
    for index, outcome in enumerate(failing):
        alike[_symptom(files, outcome)].add(index)
    costs |= {frozenset(tests): _FAULT_COST + 1 for tests in alike.values()}
    causes = _cover(costs, len(failing))
    # Greed picks the cheap parts of one cause first, so see whether a wider cause does better.
    for tests, cost in sorted(costs.items(), key=lambda item: (len(item[0]), item[1])):
        parts = Counter(causes[index] for index in tests)
        whole = [part for part, count in parts.items() if count == len(part[0])]
        if sum(paid for _, paid in whole) > cost:
            merged = frozenset().union(*(part for part, _ in whole))
            causes.update(dict.fromkeys(merged, (merged, cost)))
    groups = sorted(sorted(tests) for tests, _ in set(causes.values()))
    return [[failing[index] for index in each] for each in groups]


def _cover(
    costs: Mapping[frozenset[int], float], count: int
) -> dict[int, tuple[frozenset[int], float]]:
    """For each failure, the failures that share its cause, and what that cause costs."""
    heap = [(cost / len(tests), sorted(tests), cost) for tests, cost in costs.items()]
    heapq.heapify(heap)
    causes: dict[int, tuple[frozenset[int], float]] = {}
    while len(causes) < count:
        _, explained, cost = heapq.heappop(heap)
        remaining = [index for index in explained if index not in causes]
        if remaining == explained:
            causes.update(dict.fromkeys(explained, (frozenset(explained), cost)))
        elif remaining:
            heapq.heappush(heap, (cost / len(remaining), remaining, cost))
    return causes


def _surprise(failed: int, passed: int) -> float:
    """Minus the log of the chance of these results, if the line fails tests at some fixed rate."""
    return math.lgamma(failed + passed + 2) - math.lgamma(failed + 1) - math.lgamma(passed + 1)


def _symptom(files: Files, outcome: Outcome) -> object:
    """Equal for failures that share a cause whatever their coverage says."""
    failure = outcome.failure
    if failure and failure.missing:
        return failure.missing
    inside = [frame for frame in failure.frames if frame.path in files] if failure else []
    if failure and inside:
        return failure.kind, inside[-1]
    covered = any(_places(files, outcome))
    return outcome.id if covered else outcome.id.partition("[")[0]


def _spectrum(files: Files, failing: Sequence[Outcome], passing: Sequence[Outcome]) -> _Spectrum:
    tests: defaultdict[Place, list[int]] = defaultdict(list)
    for index, outcome in enumerate(failing):
        for place in _places(files, outcome):
            tests[place].append(index)
    passed = Counter(p for outcome in passing for p in _places(files, outcome) if p in tests)
    return _Spectrum({p: frozenset(each) for p, each in tests.items()}, passed, len(failing))


def _places(files: Files, outcome: Outcome) -> Iterator[Place]:
    for path, lines in outcome.lines.items():
        if path in files:
            yield from ((path, line) for line in lines if line > 0)


def _suspicion(files: Files, spectrum: _Spectrum, places: list[Place]) -> float:
    """A function is as likely as its best line, and slightly more where much code is as good."""
    if not places:
        return float(_UNSEEN**_SHARPNESS)
    odds = {place: spectrum.ochiai(place) ** _SHARPNESS for place in places}
    best = max(odds.values())
    code = sum(odds[path, line] * _size(files[path].lines[line - 1]) for path, line in places)
    return float(best * (code / best) ** _BULK)


def _size(line: str) -> int:
    return len(re.findall(r"\w+|[-+*/%<>=!]+", line.partition("#")[0])) + 1


def _coverage(spectrum: _Spectrum, places: list[Place]) -> list[str]:
    if not places:
        return []
    best = max(places, key=spectrum.ochiai)
    failed, passed = len(spectrum.failing[best]), spectrum.passing[best]
    return [f"line {best[1]} ran in {failed} failing and {passed} passing tests"]


def _stack(owners: "_Owners", outcome: Outcome) -> list[str]:
    frames = outcome.failure.frames if outcome.failure else ()
    return list(filter(None, (owners.at((frame.path, frame.line)) for frame in frames)))


def _called(outcome: Outcome) -> set[str]:
    texts = (check.text for check in outcome.checks if not check.passed and check.message)
    return {name for text in texts for name in re.findall(r"\w+(?=\()|(?<=\.)\w+", text)}


def _named(outcome: Outcome) -> set[str]:
    """Each run of words in the test's name: test_take_nth may be about take, nth or take_nth."""
    name = re.split(r"::|\.", outcome.id.partition("[")[0])[-1]
    words = re.findall(r"[A-Z]?[^\WA-Z_]+|[A-Z]+(?![a-z])", name.removeprefix("test"))[:12]
    ends = range(len(words) + 1)
    return {_plain("".join(words[start:end])) for end in ends for start in range(end)}


def _names(target: str) -> set[str]:
    """What a test would call this function: a constructor goes by the name of its class."""
    parts = re.sub(r"#\d+|\.(setter|getter|deleter)$", "", target.partition("::")[2]).split(".")
    constructor = parts[-1] in ("__init__", "__new__", "__post_init__")
    return set(parts[-1 - constructor :])


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _definitions(file: SourceFile) -> list[Definition]:
    try:
        return [each for each in definitions(file) if isinstance(each.node, Function)]
    except LatsError:
        return []  # a file that cannot be read holds no suspect


class _Owners:
    """The innermost function at each line. A file is parsed when it is first asked about."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._lines: dict[str, dict[int, str]] = {}
        self.definitions: dict[str, tuple[str, Definition]] = {}

    def at(self, place: Place) -> str | None:
        path, line = place
        return self._read(path).get(line) if path in self._files else None

    def every(self) -> list[str]:
        for path in self._files:
            self._read(path)
        return list(self.definitions)

    def _read(self, path: str) -> dict[int, str]:
        if path not in self._lines:
            file, self._lines[path] = self._files[path], {}
            for each in _definitions(file):  # an inner function comes after its outer one
                target = f"{path}::{each.qualname}"
                body = range(layout.first_line(file.lines, each.node.body[0]), each.last + 1)
                self._lines[path].update(dict.fromkeys(body, target))
                self.definitions[target] = path, each
        return self._lines[path]
