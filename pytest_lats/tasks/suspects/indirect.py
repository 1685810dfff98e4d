"""The suspects that coverage cannot show: what a failing test uses without running it.

Those are constants, fields, classes, a module's top level, and functions that ran once for all
tests: on import, or to fill a cache. They are found by following names, from the test and from the
lines that it ran.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.target import Target
from pytest_lats.tasks.outline import TOP_LEVEL
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.references import References
from pytest_lats.tasks.suspects.spectrum import FileLine, PassingTests, places_in
from pytest_lats.worker.outcomes import Lines, Outcome

_MOST_STEPS = 5  # further on, a suspect's weight is too small for any prompt to show it
# Ways to run the project's code without an import statement.
_STARTERS = {"subprocess", "Popen", "check_output", "check_call", "system", "multiprocessing"}
_STARTERS |= {"importlib", "import_module", "runpy", "__import__", "exec", "getfixturevalue"}


@dataclass(frozen=True)
class Use:
    steps: int  # 0 where the test, or a line that it ran, names the target itself
    why: str
    shared_with: int = 0  # the passing tests that use it too, at the least
    is_only_named: bool = False  # a function that the test did not get as far as


@dataclass(frozen=True)
class UseFinder:
    sources: Sources
    references: References
    import_lines: Lines
    passing: PassingTests
    check_clock: Callable[[], None]

    def used_by(self, outcome: Outcome) -> dict[Target, Use]:
        """The functions that the test ran are left out, and so are their classes."""
        ran = self.sources.functions_in(outcome.lines)
        found = self._follow(outcome, ran)
        for place in self._lines_not_reached(outcome):
            for target in self.references.at(place):
                if target not in ran and self.sources.find(target):
                    use = Use(0, "is named by a failing test", is_only_named=True)
                    found.setdefault(target, use)
        for path, line in self._lines_run(outcome):
            outline = self.sources.outline(path)
            if outline.name_at(line) == TOP_LEVEL and any(outline.mentions(line)):
                found[Target(path)] = Use(0, "code at its top level ran in a failing test")
        return {t: use for t, use in found.items() if self.sources.is_project_code(t.path)}

    def may_touch_project(self, outcome: Outcome) -> bool:
        """False only for a test that neither runs, names nor starts anything of the project's."""
        if not outcome.place or self.sources.code_paths(outcome.lines):
            return True
        for path, line in {*self._own_lines(outcome), *self._lines_run(outcome)}:
            for mention in self.sources.outline(path).mentions(line):
                modules = self.references.modules_behind(mention.name, path)
                if mention.name in _STARTERS or self.sources.code_paths(modules):
                    return True
        return False

    def ran_on_import(self, target: Target) -> bool:
        body = self._body(target)
        return any(line in self.import_lines.get(target.path, ()) for _, line in body)

    def _follow(self, outcome: Outcome, ran: Mapping[Target, Definition]) -> dict[Target, Use]:
        """A breadth-first search over names, from the lines of the test and those that it ran."""
        start = dict.fromkeys([*self._own_lines(outcome), *self._lines_run(outcome)], 0)
        for function, definition in ran.items():
            start |= self._shared_lines(function, definition)
        queue = deque(
            (target, 0, shared_with)
            for place, shared_with in sorted(start.items())
            for target in self.references.at(place)
        )
        methods = (each for each in ran if "." in each.qualname)
        seen = {*ran, *(Target(each.path, each.qualname.rpartition(".")[0]) for each in methods)}
        found = {}
        while queue:
            self.check_clock()
            target, steps, shared_with = queue.popleft()
            if target in seen or steps > _MOST_STEPS:
                continue
            seen.add(target)
            if why := self._why_used(target):
                # Whoever uses a name also uses what that is made of, without naming it.
                shared_with = max(shared_with, len(self.passing.naming(target.name)))
                found[target] = Use(steps, why, shared_with)
                queue += ((each, steps + 1, shared_with) for each in self._made_of(target))
        return found

    def _why_used(self, target: Target) -> str | None:
        """None for a function that has no result from before the test."""
        if not target.qualname:
            return "code at its top level changes what the failing code uses"
        if target.qualname not in self.sources.outline(target.path).functions:
            return "is used by the failing code"
        if self.ran_on_import(target):
            return "ran on import, and the failing code uses it"
        if len(self._callers(target)) == 1:
            return "ran once in an earlier test, and the failing code may use its result"
        return None

    def _shared_lines(self, function: Target, definition: Definition) -> dict[FileLine, int]:
        """Lines that serve every caller and ran for none or for the first, with those callers.

        They are decorators and defaults, and such lines as those under ``if _table is None:``.
        """
        callers = self._callers(function)
        header = range(definition.first, definition.node.body[0].lineno)
        places = [(function.path, line) for line in header]
        if callers:
            places += [
                each for each in self._body(function) if self._passing_at(each) == callers[:1]
            ]
        return dict.fromkeys(places, len(callers))

    def _callers(self, function: Target) -> list[str]:
        """The passing tests that ran a function, in their order."""
        return max(map(self._passing_at, self._body(function)), key=len, default=[])

    def _passing_at(self, place: FileLine) -> list[str]:
        return self.passing.at(place, self.sources)

    def _body(self, target: Target) -> list[FileLine]:
        """Defining ``def f(): ...`` runs its only line, so that line shows no call."""
        function = self.sources.outline(target.path).functions.get(target.qualname)
        if function is None:
            return []
        first = max(function.node.body[0].lineno, function.node.lineno + 1)
        return [(target.path, line) for line in range(first, function.last + 1)]

    def _made_of(self, target: Target) -> Iterator[Target]:
        """What went into a constant, a class or a function's result before the test began."""
        outline = self.sources.outline(target.path)
        if not target.qualname:
            return
        lines = list(outline.lines.get(target.qualname, ()))
        if target.qualname in outline.definitions:
            for name in outline.lines:
                member = Target(target.path, name)
                if name.rpartition(".")[0] != target.qualname:
                    continue
                if name not in outline.functions or self.ran_on_import(member):
                    yield member
        else:
            for line in outline.lines.get(TOP_LEVEL, ()):
                if target in self.references.at((target.path, line)):  # as in TABLE.update(more)
                    lines.append(line)
                    yield Target(target.path)
        for line in lines:
            yield from self.references.at((target.path, line))

    def _own_lines(self, outcome: Outcome) -> list[FileLine]:
        test = self.sources.test_function(outcome)
        if not (test and outcome.place):
            return []
        return [(outcome.place.path, line) for line in range(test.first, test.last + 1)]

    def _lines_not_reached(self, outcome: Outcome) -> list[FileLine]:
        """On a line that ran to its end, a function that did not run is only a namesake."""
        if not outcome.collected:
            path = self.sources.access.project.test_path(outcome.id)
            return [(path, n + 1) for n in range(len(self.sources[path].data.splitlines()))]
        finished = set(places_in(outcome.lines))
        if outcome.failure and outcome.failure.kind != "AssertionError":
            finished -= {(frame.path, frame.line) for frame in outcome.failure.frames}
        return [place for place in self._own_lines(outcome) if place not in finished]

    def _lines_run(self, outcome: Outcome) -> Iterator[FileLine]:
        """Less the definitions that a lazy import ran, most of which the test has no use for."""
        for path, line in places_in(outcome.lines):
            outline = self.sources.outline(path)
            if outline.function_at(line) or outline.name_at(line) == TOP_LEVEL:
                yield path, line
        for frame in outcome.failure.frames if outcome.failure else ():
            yield frame.path, frame.line
