"""Which stubs there are, and which of them a test needs."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property

from pytest_lats.patch.definitions import Definition, Node, is_stub, last_name
from pytest_lats.patch.target import Target
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.unwritten.intent import Intent, intent_of, raises
from pytest_lats.worker.outcomes import Lines, Outcome

_ON_PURPOSE = (Intent.DELIBERATE, Intent.WITHDRAWN)


class Stubs:
    """The functions with no body in some of the project's files, or in all for None."""

    def __init__(
        self, sources: Sources, paths: Collection[str] | None, check_clock: Callable[[], None]
    ) -> None:
        self.all: dict[Target, Definition] = {}
        self._sources = sources
        self._paths = paths
        self._namesakes: dict[str, list[tuple[Target, Definition]]] = defaultdict(list)
        self._inherited: dict[str, set[str]] = {}  # by a base's name: what its subclasses define
        self._by_line: dict[tuple[str, int], Target] = {}
        self._by_class: dict[Definition | None, list[Target]] = defaultdict(list)
        self._intents: dict[Target, Intent] = {}
        for path in sources.code_paths(paths):
            for definition in sources.definitions(path):
                check_clock()
                self._add(Target(path, definition.qualname), definition)

    def intent(self, target: Target) -> Intent:
        if target not in self._intents:
            stub = self.all[target]
            overriding = self._inherited.get(stub.parent.node.name) if stub.parent else None
            self._intents[target] = intent_of(
                self._sources[target.path],
                stub,
                is_overridden=stub.node.name in (overriding or ()),
                has_subclasses=overriding is not None,
            )
        return self._intents[target]

    def reached(self, lines: Lines) -> set[Target]:
        """The stubs that were called."""
        places = ((path, line) for path in lines for line in lines[path])
        found = set(filter(None, map(self._by_line.get, places)))
        return {target for target in found if not self._was_only_defined(target, lines)}

    def stopped_at(self, outcome: Outcome) -> Target | None:
        """The stub that raised a test's exception."""
        if outcome.failure is None or not outcome.failure.frames:
            return None
        frame = outcome.failure.frames[-1]
        return self._by_line.get((frame.path, frame.line))

    def needed_by(self, outcome: Outcome, tested: Collection[Target]) -> set[Target]:
        """The stubs that a failing test ran, and those that it would have come to next.

        ``tested`` are the stubs that passing tests run.
        """
        ran = self.reached(outcome.lines)
        if stopped_at := self.stopped_at(outcome):
            ran.add(stopped_at)
        ran = {target for target in ran if self.intent(target) not in _ON_PURPOSE}
        if not ran:
            return set()
        functions = self._functions_run(outcome)
        needed = {t for t in ran if not _is_idle(self.all[t], functions, t in tested)}
        if not needed:
            return set()
        return needed | self._ahead([function.node for function in functions], needed)

    def _add(self, target: Target, definition: Definition) -> None:
        node = definition.node
        self._namesakes[node.name].append((target, definition))
        if isinstance(node, ast.ClassDef):
            defined = {each.name for each in node.body if isinstance(each, Node)}
            imports = self._sources.outline(target.path).imports
            for base in map(last_name, node.bases):
                for name in (base, *(imported.name for imported in imports.get(base, ()))):
                    self._inherited.setdefault(name, set()).update(defined)
        elif is_stub(definition):
            self.all[target] = definition
            self._by_class[definition.parent].append(target)
            first = definition.first if _runs_on_its_header(definition) else node.body[0].lineno
            for line in range(first, definition.last + 1):
                self._by_line[target.path, line] = target

    def _was_only_defined(self, target: Target, lines: Lines) -> bool:
        """Importing ``def f(): ...`` runs its only line, whether or not anything calls it."""
        stub, outline = self.all[target], self._sources.outline(target.path)
        if not _runs_on_its_header(stub) or self._word_counts[target.name] > 1:
            return False
        top = outline.tree.body
        others = [each for each in (top[0], top[-1]) if not stub.first <= each.lineno <= stub.last]
        return not others or any(each.lineno in lines[target.path] for each in others)

    @cached_property
    def _word_counts(self) -> Counter[str]:
        paths = self._sources.files if self._paths is None else self._paths
        texts = (self._sources[path].data.decode(errors="replace") for path in paths)
        return Counter(word for text in texts for word in re.findall(r"\w+", text))

    def _functions_run(self, outcome: Outcome) -> dict[Definition, bool]:
        """Each with whether it is code under test."""
        frames = outcome.failure.frames if outcome.failure else ()
        places = [(frame.path, frame.line) for frame in frames]
        places += [(path, line) for path, lines in outcome.lines.items() for line in lines]
        found = {}
        for path, line in places:
            if function := self._sources.outline(path).function_at(line):
                found[function] = self._sources.is_project_code(path)
        return found

    def _ahead(self, queue: list[Node], ran: Collection[Target]) -> set[Target]:
        """A stub stops its test, so what lies past it must be read from the source."""
        classes = {self.all[target].parent for target in ran} - {None}
        names: set[str] = set()
        ahead = set()
        for function in queue:
            for name in set(_names_in(function)) - names:
                names.add(name)
                if len(self._namesakes.get(name, ())) != 1:
                    continue
                [(target, definition)] = self._namesakes[name]
                if isinstance(definition.node, ast.ClassDef):
                    classes.add(definition)
                elif definition.parent is None:
                    queue.append(definition.node)
                    if target in self.all and self.intent(target) is Intent.UNWRITTEN:
                        ahead.add(target)
        # A class's methods share state, and tests reach some through operators and builtins.
        for owner in classes:
            for target in self._by_class.get(owner, ()):
                is_used = target.name in names or target.name.startswith("__")
                if is_used and self.intent(target) not in _ON_PURPOSE:
                    ahead.add(target)
        return ahead


def _names_in(function: Node) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.Name | ast.Attribute):
            yield last_name(node)


def _runs_on_its_header(stub: Definition) -> bool:
    """A body that is only a docstring runs on the line of its ``def``."""
    body = stub.node.body
    is_only_docstring = len(body) == 1 and ast.get_docstring(stub.node) is not None
    return is_only_docstring or body[0].lineno == stub.node.lineno


def _is_idle(stub: Definition, functions: Mapping[Definition, bool], is_tested: bool) -> bool:
    """Whether a silent stub merely lies on a failing test's way, as ``def log(text): pass`` may.

    ``functions`` are those that the test ran, each with whether it is code under test.
    """
    if raises(stub):
        return False
    for function, is_under_test in functions.items():
        nodes = list(ast.walk(function.node))
        dropped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        calls = [n for n in nodes if isinstance(n, ast.Call) and last_name(n) == stub.node.name]
        if any(not is_under_test or call not in dropped for call in calls):
            return False  # the test calls it, or its result is used
    others_work = any(is_under_test and not is_stub(f) for f, is_under_test in functions.items())
    is_bare_pass = len(stub.node.body) == 1 and isinstance(stub.node.body[0], ast.Pass)
    return others_work and (is_tested or is_bare_pass)
