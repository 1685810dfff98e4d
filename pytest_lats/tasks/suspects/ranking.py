"""Where the fault is likely to be.

A function that the failing tests ran is scored by the Ochiai formula. What they only use comes
behind the best such function. Three clues then weigh each suspect: that it raised the exception,
that a failing test is named after it, and that it has changed recently.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.patch.target import Target
from pytest_lats.result import Suspect
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.indirect import UseFinder
from pytest_lats.tasks.suspects.references import References
from pytest_lats.tasks.suspects.spectrum import (
    PassingTests,
    failures_by_line,
    ochiai,
)
from pytest_lats.worker.outcomes import Lines, Outcome

# The first four were chosen with tests/benchmarks/localise.py, which is flat around them.
_SHARPNESS = 8.0  # the power of Ochiai: a slightly better line is a much better suspect
_BULK = 0.1  # the power of the count of such lines, which does little more than break ties
_USED = 0.05  # the weight of a constant beside a function with the same Ochiai
_STEP = 0.5  # and of each further name on the way to it
_ONLY_NAMED = 0.01  # and of a function that the test did not get as far as, which is a last resort
# Beside the best function that ran: the one that refused its arguments is nearly certain, whereas
# a missing name may as well be a slip in the code that asked for it.
_NAMED_BY_ERROR, _LACKS_A_NAME = 4.0, 0.5
_MOST_NOT_RUN = 100  # a table of tables would otherwise swell the report, and small edits' work
# What each clue adds to a weight of 1, where all the failures show it.
_RAISED, _NAMED = 2.0, 1.0
_RECENT = 50.0  # a test that has just begun to fail was mostly broken by what has just changed
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_WRONG_ARGUMENTS = re.compile(r"TypeError: ([\w.<>]+)\(\) (?:got|takes|missing) ")
_RUNS_TEXT = re.compile(r"(?<![\w.])(compile|exec|eval)\(")
_WORD = re.compile(r"[A-Z]?[^\WA-Z_]+|[A-Z]+(?![a-z])")  # in snake_case or CamelCase
_MOST_WORDS = 12  # of a test's name, since its phrases grow as their square


@dataclass(frozen=True)
class _Evidence:
    weight: float
    why: str


@dataclass(frozen=True)
class Ranker:
    """``recent`` is by the lines of the sources that the passing tests ran on."""

    sources: Sources
    passing: PassingTests
    loaded: Collection[str]  # the files that the tests imported
    import_lines: Lines
    recent: Mapping[str, Collection[int]]
    check_clock: Callable[[], None]

    @cached_property
    def finder(self) -> UseFinder:
        references = References(self.sources, self.loaded, self.check_clock)
        return UseFinder(
            self.sources, references, self.import_lines, self.passing, self.check_clock
        )

    def rank(self, failing: Sequence[Outcome], admits: Callable[[Target], bool]) -> list[Suspect]:
        """The admitted places that may hold the fault, best first. The scores add up to 1."""
        ran = self._functions_run(failing)
        stacks = [self._stack(outcome) for outcome in failing]
        best = max((each.weight for each in ran.values()), default=1.0)
        # What is in a traceback and has no coverage ran on import, or in another process.
        traced = {
            target: _Evidence(best, "is in the traceback") for stack in stacks for target in stack
        }
        evidence = self._used(failing, best) | traced | ran | self._blamed(failing, best)
        evidence = {target: each for target, each in evidence.items() if admits(target)}

        raised = Counter(stack[-1] for stack in stacks if stack)
        named = Counter(phrase for outcome in failing for phrase in _phrases_of_name(outcome))
        found = []
        for target, each in evidence.items():
            self.check_clock()
            named_after = max(named[name] for name in _names(target))
            weight, reasons = each.weight, [each.why]
            for count, strength, reason in [
                (raised[target], _RAISED, "raised the exception"),
                (named_after, _NAMED, "has a failing test named after it"),
                (len(failing) * self._changed_recently(target), _RECENT, "changed recently"),
            ]:
                weight *= 1 + strength * count / len(failing)
                if 2 * count >= len(failing):
                    reasons.append(reason)
            found.append((weight, target, "; ".join(reasons)))
        found.sort(key=lambda each: (-each[0], each[1]))
        not_run = [target for _, target, _ in found if target not in ran]
        surplus = set(not_run[_MOST_NOT_RUN:])
        found = [each for each in found if each[1] not in surplus]
        total = sum(weight for weight, _, _ in found)
        return [Suspect(str(target), weight / total, why) for weight, target, why in found]

    @cached_property
    def _run_on_import(self) -> list[Target]:
        return list(filter(self.finder.ran_on_import, self.sources.functions_in(self.import_lines)))

    def _functions_run(self, failing: Sequence[Outcome]) -> dict[Target, _Evidence]:
        """A function is as likely as its best line, and more so where many lines are as good."""
        odds: dict[Target, dict[str, float]] = defaultdict(dict)
        for place, tests in sorted(failures_by_line(failing, self.sources).items()):
            self.check_clock()
            if function := self.sources.outline(place[0]).function_at(place[1]):
                target = Target(place[0], function.qualname)
                passed = len(self.passing.at(place, self.sources))
                why = f"line {place[1]} ran in {len(tests)} failing and {passed} passing tests"
                odds[target][why] = _odds(len(tests), passed, len(failing))
        evidence = {}
        for target, lines in odds.items():
            why, best = max(lines.items(), key=lambda line: line[1])
            evidence[target] = _Evidence(best * (sum(lines.values()) / best) ** _BULK, why)
        return evidence

    def _used(self, failing: Sequence[Outcome], best: float) -> dict[Target, _Evidence]:
        """What the tests used without running it. ``best`` is the best function's weight."""
        uses = defaultdict(list)
        for outcome in failing:
            for target, use in self.finder.used_by(outcome).items():
                uses[target].append(use)
        evidence = {}
        for target, each in uses.items():
            nearest = min(each, key=lambda use: use.steps)
            weight = min(best, _odds(len(each), nearest.shared_with, len(failing)))
            weight *= _ONLY_NAMED if nearest.is_only_named else _USED * _STEP**nearest.steps
            evidence[target] = _Evidence(weight, nearest.why)
        # What a metaclass or a registry did on import leaves no name to follow.
        last = min([best, *(each.weight for each in evidence.values())]) * _ONLY_NAMED
        paths = {target.path for target in uses}.union(*(outcome.lines for outcome in failing))
        for target in self._run_on_import:
            if target.path in paths:
                evidence.setdefault(target, _Evidence(last, "ran on import"))
        # Templates and the like are among the sources only if --lats-target opens them.
        for target in self.sources.access.named:
            if target.path in self.sources.files and target.path not in self.sources:
                evidence[target] = _Evidence(best * _USED, "is named by --lats-target")
        for path in {path for outcome in failing for path in outcome.files_seen}:
            if path in self.sources.files and path not in self.sources:
                evidence[Target(path)] = _Evidence(best, "is read by the failing code")
        return evidence

    def _blamed(self, failing: Sequence[Outcome], best: float) -> dict[Target, _Evidence]:
        """What Python's own error speaks of. It has not run, so it is in no traceback."""
        evidence = {}
        for failure in filter(None, (outcome.failure for outcome in failing)):
            if call := _WRONG_ARGUMENTS.match(failure.message):
                for target in self._functions_called(call[1].replace(".<locals>", "")):
                    evidence[target] = _Evidence(
                        best * _NAMED_BY_ERROR, "does not take the arguments that it is given"
                    )
            elif failure.missing:
                path, qualname = failure.missing
                owner, _, name = qualname.rpartition(".")
                if self.sources.is_project_code(path) and self.sources.has(Target(path, owner)):
                    evidence[Target(path, owner)] = _Evidence(
                        best * _LACKS_A_NAME, f"has no {name}"
                    )
        return evidence

    def _functions_called(self, qualname: str) -> list[Target]:
        """A dataclass stands for the constructor that it was given."""
        for wanted in (qualname, qualname.removesuffix(".__init__")):
            namesakes = self.finder.references.named(wanted.rpartition(".")[2])
            if found := [target for target in namesakes if target.qualname == wanted]:
                return found
        return []

    def _stack(self, outcome: Outcome) -> list[Target]:
        """The code under test in a failure's traceback, outermost first."""
        frames = outcome.failure.frames if outcome.failure else ()
        stack, calling_line = [], ""
        for frame in frames:
            # A file that is not Python as it stands may have been filled in and then run.
            is_run_as_text = frame.function != "<module>" or _RUNS_TEXT.search(calling_line)
            calling_line = self.sources.line(frame.path, frame.line)
            is_template = is_run_as_text and self.sources.fault(frame.path)
            if self.sources.is_project_code(frame.path) and not is_template:
                name = self.sources.outline(frame.path).name_at(frame.line)
                stack.append(Target(frame.path, name or ""))
        return stack

    def _changed_recently(self, target: Target) -> bool:
        changed = self.recent.get(target.path, ())
        lines = self.sources.outline(target.path).lines.get(target.qualname, ())
        places = ((target.path, line) for line in lines if changed)
        return any(self.passing.original(place, self.sources) in changed for place in places)


def _odds(failed: int, passed: int, failures: int) -> float:
    return math.pow(ochiai(failed, passed, failures), _SHARPNESS)


def _phrases_of_name(outcome: Outcome) -> set[str]:
    """Each run of words in the test's name: test_take_nth may be about take, nth or take_nth."""
    name = re.split(r"::|\.", outcome.id.partition("[")[0])[-1]
    words = _WORD.findall(name.removeprefix("test"))[:_MOST_WORDS]
    ends = range(len(words) + 1)
    return {_plain("".join(words[start:end])) for end in ends for start in range(end)}


def _names(target: Target) -> list[str]:
    """What a test would call this: a constructor also goes by the name of its class."""
    parts = re.sub(r"#\d+|\.(setter|getter|deleter)$", "", target.qualname).split(".")
    return list(map(_plain, parts[-2:] if parts[-1] in _CONSTRUCTORS else parts[-1:]))


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
