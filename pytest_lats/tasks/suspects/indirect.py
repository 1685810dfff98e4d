"""The suspects that coverage cannot show: what a failing test uses without running it.

Those are constants, fields, classes, a module's top level, and functions that ran once for all
tests: on import, or to fill a cache. They are found by following names, from the test and from the
lines that it ran.
"""

import ast
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_lats.patch.definitions import Definition, has_docstring, last_name
from pytest_lats.patch.target import Target
from pytest_lats.tasks.outline import TOP_LEVEL, ImportedName
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.references import References
from pytest_lats.tasks.suspects.spectrum import FileLine, places_in
from pytest_lats.worker.outcomes import Lines, Outcome

_MOST_STEPS = 5
# Ways to run the project's code without an import statement.
_STARTERS = {"subprocess", "Popen", "check_output", "check_call", "system", "multiprocessing"}
_STARTERS |= {"importlib", "import_module", "runpy", "__import__", "exec", "getfixturevalue"}


@dataclass(frozen=True)
class Use:
    steps: int  # 0 where the test, or a line that it ran, names the target itself
    why: str
    is_only_named: bool = False  # a function that has not run at all
    shared_with: int = 0  # passing tests that use it too, though they neither run nor name it


@dataclass(frozen=True)
class _SetUp:
    """Lines like those under ``if cls._instance is None:``, which only the first caller runs."""

    lines: list[FileLine]
    test: str
    shared_with: int


@dataclass(frozen=True)
class UseFinder:
    sources: Sources
    references: References
    import_lines: Lines
    passing_at: Callable[[FileLine], Sequence[str]]  # the passing tests that ran a line, in order
    check_clock: Callable[[], None]

    def used_by(
        self, outcome: Outcome, test_path: str, ran: Collection[Target]
    ) -> dict[Target, Use]:
        """``ran`` are the functions that the test ran, which are left out."""
        own = set(self._own_lines(outcome, test_path))
        start = {*own, *self._lines_run(outcome), *self._headers(ran)}
        methods = (each for each in ran if "." in each.qualname)
        left_out = {*ran, *(Target(m.path, m.qualname.rpartition(".")[0]) for m in methods)}
        found = self._follow(start, own, left_out, None)
        for path in self._scripts(outcome):
            found[Target(path)] = Use(0, "code at its top level ran in a failing test")
        for function in ran:
            if set_up := self._set_up_in(function):
                for target, use in self._follow(set_up.lines, (), left_out, set_up.test).items():
                    found.setdefault(target, replace(use, shared_with=set_up.shared_with))
        return {t: use for t, use in found.items() if self.sources.is_project_code(t.path)}

    def may_touch_project(self, outcome: Outcome, test_path: str) -> bool:
        """False only for a test that neither runs, names nor starts anything of the project's."""
        if not outcome.place or self.sources.code_paths(outcome.lines):
            return True
        for path, line in {*self._own_lines(outcome, test_path), *self._lines_run(outcome)}:
            outline = self.sources.outline(path)
            for mention in outline.mentions(line):
                if mention.name in _STARTERS:
                    return True
                for imported in outline.imports.get(mention.name, ()):
                    if self._is_from_project(imported, path):
                        return True
        return False

    def ran_on_import(self, target: Target) -> bool:
        outline, lines = self.sources.outline(target.path), self.import_lines.get(target.path, ())
        function = outline.functions.get(target.qualname)
        own = (line for line in outline.lines.get(target.qualname, ()) if line in lines)
        # Defining `def f(): ...` runs its only line, whether or not anything calls it.
        return function is not None and any(
            outline.function_at(line) == function and line > function.node.lineno for line in own
        )

    def _follow(
        self,
        start: Collection[FileLine],
        own: Collection[FileLine],
        left_out: Collection[Target],
        earlier_test: str | None,
    ) -> dict[Target, Use]:
        found: dict[Target, Use] = {}
        named = ((t, 0, place in own) for place in sorted(start) for t in self.references.at(place))
        queue = deque(named)
        while queue:
            self.check_clock()
            target, steps, by_test = queue.popleft()
            if target in found or target in left_out:
                continue
            if use := self._use(target, steps, by_test, earlier_test):
                found[target] = use
                if steps < _MOST_STEPS and not use.is_only_named:
                    queue += ((each, steps + 1, False) for each in self._leads_to(target))
        return found

    def _is_from_project(self, imported: ImportedName, importer: str) -> bool:
        names = (imported.module, imported.dotted)
        found = (self.sources.modules.find(name, importer, imported.level) for name in names)
        return any(path and self.sources.is_project_code(path) for path in found)

    def _use(
        self, target: Target, steps: int, by_test: bool, earlier_test: str | None
    ) -> Use | None:
        function = self.sources.outline(target.path).functions.get(target.qualname)
        if not target.qualname:
            return Use(steps, "code at its top level changes what the failing code uses")
        if function is None:
            return Use(steps, "is used by the failing code")
        is_one_line = function.node.lineno == function.last
        if self.ran_on_import(target) or (is_one_line and steps):
            return Use(steps, "ran on import, and the failing code uses it")
        tests = self.passing_at((target.path, _first_statement(function).lineno))
        is_cached = any("cache" in last_name(each) for each in function.node.decorator_list)
        if (tests and is_cached) or earlier_test in tests:
            return Use(steps, "ran in an earlier test, and the failing code uses its result")
        if by_test:
            return Use(steps, "is named by a failing test", is_only_named=True)
        return None

    def _set_up_in(self, target: Target) -> _SetUp | None:
        function = self.sources.find(target)
        callers = function and self.passing_at((target.path, _first_statement(function).lineno))
        if not function or not callers:
            return None
        places = ((target.path, line) for line in range(function.first, function.last + 1))
        once = [place for place in places if list(self.passing_at(place)[:2]) == [callers[0]]]
        if once and _keeps_state(function, {line for _, line in once}):
            return _SetUp(once, callers[0], len(callers))
        return None

    def _leads_to(self, target: Target) -> Iterator[Target]:
        outline = self.sources.outline(target.path)
        if not target.qualname:
            return
        lines = list(outline.lines.get(target.qualname, ()))
        if target.qualname in outline.definitions:
            yield from (Target(target.path, each) for each in outline.members(target.qualname))
        elif filling := self._top_level_uses(target):
            lines += filling
            yield Target(target.path)
        for line in lines:
            yield from self.references.at((target.path, line))

    def _top_level_uses(self, constant: Target) -> list[int]:
        """Lines such as ``TABLE.update(more)``."""
        lines = self.sources.outline(constant.path).lines.get(TOP_LEVEL, ())
        return [line for line in lines if constant in self.references.at((constant.path, line))]

    def _own_lines(self, outcome: Outcome, test_path: str) -> Iterator[FileLine]:
        """All of a test, since it may not have got to its end; all of a file that has none."""
        test = self.sources.test_function(outcome)
        if test and outcome.place:
            yield from ((outcome.place.path, line) for line in range(test.first, test.last + 1))
        elif not outcome.collected:
            for lines in self.sources.outline(test_path).lines.values():
                yield from ((test_path, line) for line in lines)

    def _lines_run(self, outcome: Outcome) -> Iterator[FileLine]:
        """Less the definitions that a lazy import ran, most of which the test has no use for."""
        for path, line in places_in(outcome.lines):
            outline = self.sources.outline(path)
            if outline.function_at(line) or outline.name_at(line) == TOP_LEVEL:
                yield path, line
        for frame in outcome.failure.frames if outcome.failure else ():
            yield frame.path, frame.line

    def _headers(self, functions: Collection[Target]) -> Iterator[FileLine]:
        """Their decorators and defaults."""
        for target in functions:
            if function := self.sources.find(target):
                lines = range(function.first, function.node.body[0].lineno)
                yield from ((target.path, line) for line in lines)

    def _scripts(self, outcome: Outcome) -> Iterator[str]:
        """The files whose top level did some work in the test, as in a child process."""
        for path in self.sources.code_paths(outcome.lines):
            outline = self.sources.outline(path)
            ran = (line for line in outline.lines.get(TOP_LEVEL, ()) if line in outcome.lines[path])
            if any(any(outline.mentions(line)) for line in ran):
                yield path


def _first_statement(function: Definition) -> ast.stmt:
    """The first that coverage sees."""
    body = function.node.body
    silent = (ast.Global, ast.Nonlocal)
    rest = body[1:] if has_docstring(function.node) else body
    return next((each for each in rest if not isinstance(each, silent)), body[0])


def _keeps_state(function: Definition, lines: Collection[int]) -> bool:
    """Whether one of these lines stores something that outlives the test's own objects."""
    nodes = list(ast.walk(function.node))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    for node in nodes:
        if not isinstance(node, ast.Assign) or node.lineno not in lines:
            continue
        for target in node.targets:
            owner = last_name(getattr(target, "value", target)).lstrip("_")
            is_shared_owner = owner == "cls" or owner[:1].isupper() or "cache" in owner
            if last_name(target) in shared or is_shared_owner:
                return True
    return False
