"""Where the fault is likely to be.

A function that the failing tests ran is scored by the Ochiai formula. What they only use comes
behind the best such function. The traceback, the names in the failing tests and recent changes
then weigh each suspect.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.indirect import Use, UseFinder
from pytest_lats.tasks.suspects.references import References
from pytest_lats.tasks.suspects.spectrum import (
    FileLine,
    LineMap,
    PassingTests,
    Spectrum,
    ochiai,
    places_in,
)
from pytest_lats.worker.outcomes import Frame, Lines, Outcome

_SHARPNESS = 16.0  # the power of Ochiai: a slightly better line is a much better suspect
_BULK = 0.1  # the power of the amount of code, which does little more than break ties
_UNSEEN = 0.3  # stands for Ochiai where something is in a traceback but has no coverage
_USED = 0.05  # the weight of a constant beside a function with the same Ochiai
_STEP = 0.5  # and of each further name on the way to it
_ONLY_NAMED = 0.01  # and of a function that the test did not get as far as
_MOST_NOT_RUN = 100
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_WRONG_ARGUMENTS = re.compile(r"TypeError: ([\w.<>]+)\(\) (?:got|takes|missing) ")
_RUNS_TEXT = re.compile(r"(?<![\w.])(compile|exec|eval)\(")


@dataclass(frozen=True)
class _Lead:
    weight: float
    why: str = ""


@dataclass(frozen=True)
class Ranker:
    """``recent`` is by the lines of the sources that the passing tests ran on."""

    access: Access
    sources: Sources
    passing: PassingTests
    loaded: Collection[str]  # the files that the tests imported
    import_lines: Lines
    recent: Mapping[str, Collection[int]]
    check_clock: Callable[[], None]

    def rank(self, failing: Sequence[Outcome]) -> list[Suspect]:
        """What may hold the fault and may be edited, best first. The scores add up to 1."""
        return self._rank(failing, self.access.allows)

    def rank_closed(self, failing: Sequence[Outcome]) -> list[Suspect]:
        """The same for generated files and committed migrations, which may not be edited."""
        return self._rank(failing, lambda target: self.access.doubt(target.path) is not None)

    def _rank(self, failing: Sequence[Outcome], admits: Callable[[Target], bool]) -> list[Suspect]:
        ran = self._functions_run(failing)
        leads = dict(ran)
        for outcome in failing:
            for target in self._stack(outcome):
                leads.setdefault(target, _Lead(_UNSEEN**_SHARPNESS))
        best = max((lead.weight for lead in leads.values()), default=1.0)
        leads = self._used(failing, best) | leads | self._blamed(failing, best, ran)
        leads |= self._text_files(failing, best)
        if not ran and any(map(self.may_touch_project, failing)):
            leads = self._named_after(failing, best) | leads
        clues = self._clues(failing)
        found = []
        for target, lead in leads.items():
            self.check_clock()
            if admits(target):
                factor, reasons = clues.weigh(target, self._changed_recently(target))
                why = "; ".join(filter(None, [lead.why, *reasons])) or "is mentioned by a failure"
                found.append((lead.weight * factor, target, why))
        found.sort(key=lambda each: (-each[0], each[1]))
        surplus = set([target for _, target, _ in found if target not in ran][_MOST_NOT_RUN:])
        found = [each for each in found if each[1] not in surplus]
        total = sum(weight for weight, _, _ in found)
        return [Suspect(str(target), weight / total, why) for weight, target, why in found]

    def functions_in(self, lines: Lines) -> dict[Target, None]:
        """The functions under test that hold any of these lines, in the order of the source."""
        places = sorted(places_in(lines, self.sources.code_paths(lines)))
        return dict.fromkeys(filter(None, map(self._function_at, places)))

    def used_by(self, outcome: Outcome) -> dict[Target, Use]:
        test_path = self.access.project.test_path(outcome.id)
        return self._finder.used_by(outcome, test_path, self.functions_in(outcome.lines))

    def may_touch_project(self, outcome: Outcome) -> bool:
        return self._finder.may_touch_project(outcome, self.access.project.test_path(outcome.id))

    @cached_property
    def _references(self) -> References:
        return References(self.sources, self.loaded, self.check_clock)

    @cached_property
    def _finder(self) -> UseFinder:
        def passing_at(place: FileLine) -> Sequence[str]:
            return self.passing.at(self._line_map.original(place))

        return UseFinder(
            self.sources, self._references, self.import_lines, passing_at, self.check_clock
        )

    @cached_property
    def _line_map(self) -> LineMap:
        return LineMap(self.passing.sources, self.sources)

    @cached_property
    def _run_on_import(self) -> dict[str, list[Target]]:
        found = defaultdict(list)
        for target in filter(self._finder.ran_on_import, self.functions_in(self.import_lines)):
            found[target.path].append(target)
        return found

    @cached_property
    def _by_plain_name(self) -> dict[str, list[Target]]:
        found = defaultdict(list)
        for path in self.sources.code_paths(self.loaded):
            for qualname in self.sources.outline(path).functions:
                for name in _names(Target(path, qualname)):
                    found[_plain(name)].append(Target(path, qualname))
        return found

    def _function_at(self, place: FileLine) -> Target | None:
        function = self.sources.outline(place[0]).function_at(place[1])
        return Target(place[0], function.qualname) if function else None

    def _functions_run(self, failing: Sequence[Outcome]) -> dict[Target, _Lead]:
        """A function is as likely as its best line, and a bit more where much code is as good."""
        spectrum = Spectrum.of(self.sources, failing, self.passing, self.check_clock)
        ran = defaultdict(list)
        for place in sorted(spectrum.failing):
            if target := self._function_at(place):
                ran[target].append(place)
        leads = {}
        for target, places in ran.items():
            odds = {place: spectrum.score(place) ** _SHARPNESS for place in places}
            best = max(places, key=odds.__getitem__)
            code = sum(odds[place] * _size(self.sources.line(*place)) for place in places)
            failed, passed = len(spectrum.failing[best]), spectrum.passing[best]
            why = f"line {best[1]} ran in {failed} failing and {passed} passing tests"
            leads[target] = _Lead(odds[best] * (code / odds[best]) ** _BULK, why)
        return leads

    def _used(self, failing: Sequence[Outcome], best: float) -> dict[Target, _Lead]:
        uses = defaultdict(list)
        for outcome in failing:
            for target, use in self.used_by(outcome).items():
                uses[target].append(use)
        leads = {}
        for target, each in uses.items():
            nearest = min(each, key=lambda use: use.steps)
            passed = max(len(self.passing.naming(target.name)), nearest.shared_with)
            weight = min(best, ochiai(len(each), passed, len(failing)) ** _SHARPNESS)
            weight *= _ONLY_NAMED if nearest.is_only_named else _USED * _STEP**nearest.steps
            leads[target] = _Lead(weight, nearest.why)
        # What a metaclass or a registry did on import leaves no name to follow.
        last = min([best, *(lead.weight for lead in leads.values())]) * _ONLY_NAMED
        paths = {target.path for target in uses}.union(*(outcome.lines for outcome in failing))
        for path in sorted(paths):
            for target in self._run_on_import.get(path, [])[:_MOST_NOT_RUN]:
                leads.setdefault(target, _Lead(last, "ran on import"))
        return leads

    def _blamed(
        self, failing: Sequence[Outcome], best: float, ran: Mapping[Target, _Lead]
    ) -> dict[Target, _Lead]:
        """What an error speaks of. Such a function has not run, so it is in no traceback."""
        leads = {}
        for failure in filter(None, (outcome.failure for outcome in failing)):
            if call := _WRONG_ARGUMENTS.match(failure.message):
                for target in self._functions_called(call[1].replace(".<locals>", "")):
                    leads[target] = _Lead(2 * best, "does not take the arguments that it is given")
            elif failure.missing:
                path, qualname = failure.missing
                owner, _, name = qualname.rpartition(".")
                if self.sources.is_project_code(path) and self.sources.has(Target(path, owner)):
                    leads[Target(path, owner)] = _Lead(best / 2, f"has no {name}")
        return {t: lead for t, lead in leads.items() if t not in ran or ran[t].weight < lead.weight}

    def _named_after(self, failing: Sequence[Outcome], best: float) -> dict[Target, _Lead]:
        """A test that hangs, or starts a process that cannot be measured, leaves no lines."""
        phrases = {phrase for outcome in failing for phrase in _phrases_of_name(outcome)}
        found = (target for phrase in sorted(phrases) for target in self._by_plain_name[phrase])
        return dict.fromkeys(found, _Lead(best * _ONLY_NAMED))

    def _text_files(self, failing: Sequence[Outcome], best: float) -> dict[Target, _Lead]:
        """Templates and the like, which only --lats-target opens to edits."""
        leads = {}
        for target in self.access.named:
            if target.path in self.sources.files and target.path not in self.sources:
                leads[target] = _Lead(best * _USED, "is named by --lats-target")
        for path in {path for outcome in failing for path in outcome.files_seen}:
            if path in self.sources.files and path not in self.sources:
                leads[Target(path)] = _Lead(best, "is read by the failing code")
        return leads

    def _functions_called(self, qualname: str) -> list[Target]:
        """A dataclass stands for the constructor that it was given."""
        for wanted in (qualname, qualname.removesuffix(".__init__")):
            namesakes = self._references.called(wanted.rpartition(".")[2])
            if found := [target for target in namesakes if target.qualname == wanted]:
                return found
        return []

    def _stack(self, outcome: Outcome) -> Iterator[Target]:
        frames = outcome.failure.frames if outcome.failure else ()
        for index, frame in enumerate(frames):
            if self.sources.is_project_code(frame.path) and not self._is_template(frames, index):
                name = self.sources.outline(frame.path).name_at(frame.line)
                yield self._function_at((frame.path, frame.line)) or Target(frame.path, name or "")

    def _is_template(self, frames: Sequence[Frame], index: int) -> bool:
        """Whether a file that is not Python as it stands was read and run, and not imported."""
        if self.sources.fault(frames[index].path) is None:
            return False
        callers = [self.sources.line(frame.path, frame.line) for frame in frames[:index]]
        return frames[index].function != "<module>" or any(map(_RUNS_TEXT.search, callers[-1:]))

    def _changed_recently(self, target: Target) -> bool:
        if not (changed := self.recent.get(target.path)):
            return False
        outline = self.sources.outline(target.path)
        lines: Sequence[int] = outline.lines.get(target.qualname, ())
        if function := outline.functions.get(target.qualname):
            lines = range(function.first, function.last + 1)
        return any(self._line_map.original((target.path, line))[1] in changed for line in lines)

    def _clues(self, failing: Sequence[Outcome]) -> "_FailureClues":
        clues = _FailureClues(len(failing), Counter(), Counter(), Counter(), Counter())
        for outcome in failing:
            stack = list(self._stack(outcome))
            clues.raised.update(stack[-1:])
            clues.traced.update(set(stack))
            clues.called.update(_called_by_checks(outcome))
            clues.named.update(_phrases_of_name(outcome))
        return clues


@dataclass(frozen=True)
class _FailureClues:
    """In how many of the failures each thing was seen."""

    failures: int
    raised: Counter[Target]
    traced: Counter[Target]
    called: Counter[str]
    named: Counter[str]

    def weigh(self, target: Target, changed_recently: bool) -> tuple[float, list[str]]:
        """A factor for the target's weight, and the clues that hold for most failures."""
        names = _names(target)
        clues = [
            (self.raised[target], 2.0, "raised the exception"),
            (self.traced[target] - self.raised[target], 0.5, "is in the traceback"),
            (max(self.called[name] for name in names), 0.5, "is called by a failing check"),
            (max(self.named[_plain(n)] for n in names), 1.0, "has a failing test named after it"),
        ]
        if changed_recently:
            clues.append((self.failures, 50.0, "changed recently"))
        factor = math.prod(1 + strength * count / self.failures for count, strength, _ in clues)
        return factor, [reason for count, _, reason in clues if 2 * count >= self.failures]


def _size(line: str) -> int:
    return len(re.findall(r"\w+|[-+*/%<>=!]+", line.partition("#")[0])) + 1


def _called_by_checks(outcome: Outcome) -> set[str]:
    texts = (check.text for check in outcome.checks if not check.passed and check.message)
    return {name for text in texts for name in re.findall(r"\w+(?=\()|(?<=\.)\w+", text)}


def _phrases_of_name(outcome: Outcome) -> set[str]:
    """Each run of words in the test's name: test_take_nth may be about take, nth or take_nth."""
    name = re.split(r"::|\.", outcome.id.partition("[")[0])[-1]
    words = re.findall(r"[A-Z]?[^\WA-Z_]+|[A-Z]+(?![a-z])", name.removeprefix("test"))[:12]
    ends = range(len(words) + 1)
    return {_plain("".join(words[start:end])) for end in ends for start in range(end)}


def _names(target: Target) -> list[str]:
    """What a test would call this: a constructor also goes by the name of its class."""
    parts = re.sub(r"#\d+|\.(setter|getter|deleter)$", "", target.qualname).split(".")
    return parts[-2:] if parts[-1] in _CONSTRUCTORS else parts[-1:]


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
