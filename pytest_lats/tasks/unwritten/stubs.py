"""Which stubs there are, and which of them a failing test needs.

A test needs the stub that it stopped at, and one that it ran if it misses what that should do. A
stub hides whatever would come after it, so those that the same code names are needed too.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from pytest_lats.patch.definitions import Definition, Node, code_of, is_stub, last_name
from pytest_lats.patch.names import called
from pytest_lats.patch.target import Target
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.unwritten.intent import Intent, has_dots, intent_of, is_tagged, raises
from pytest_lats.worker.outcomes import Lines, Outcome

# A name before a bracket, other than where it is defined.
_CALLED = re.compile(rb"(?<!class )(?<!def )\b(\w+)\(")


class Stubs:
    """The functions with no body in some of the project's files, or in all for None."""

    def __init__(
        self, sources: Sources, paths: Collection[str] | None, check_clock: Callable[[], None]
    ) -> None:
        self.all: dict[Target, Definition] = {}
        self._sources = sources
        # Every definition by its last name, since a call or a base class shows no more than that.
        self._namesakes: dict[str, list[tuple[Target, Definition]]] = defaultdict(list)
        self._by_line: dict[tuple[str, int], Target] = {}
        self._by_class: dict[Definition | None, list[Target]] = defaultdict(list)
        self._bases: dict[Definition, list[str]] = {}
        self._intents: dict[Target, Intent] = {}
        for path in sources.code_paths(paths):
            for definition in sources.definitions(path):
                check_clock()
                self._add(Target(path, definition.qualname), definition)

    def intent(self, target: Target) -> Intent:
        if target not in self._intents:
            file, stub = self._sources[target.path], self.all[target]
            self._intents[target] = intent_of(file, stub, self._overrides(stub), self._called)
        return self._intents[target]

    def has_intent(self, target: Target, intent: Intent) -> bool:
        """False for anything but a stub."""
        return target in self.all and self.intent(target) is intent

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
        stopped_at = self.stopped_at(outcome)
        if not ran and not stopped_at:
            return set()
        functions = self._functions_run(outcome)
        needed = set()
        for target in filter(self._may_be_unwritten, ran):
            if self._is_missed(target, functions, target in tested):
                needed.add(target)
        if stopped_at and self._is_asked_for(stopped_at, outcome):
            needed.add(stopped_at)
        if not needed:
            return set()
        return needed | self._ahead([function.node for function in functions], needed)

    def _add(self, target: Target, definition: Definition) -> None:
        node = definition.node
        self._namesakes[node.name].append((target, definition))
        if isinstance(node, ast.ClassDef):
            imports = self._sources.outline(target.path).imports
            bases = [last_name(base) for base in node.bases]
            renamed = [each.member or "" for base in bases for each in imports.get(base, ())]
            self._bases[definition] = bases + renamed
        elif is_stub(definition):
            self.all[target] = definition
            self._by_class[definition.parent].append(target)
            first = definition.first if _runs_on_its_header(definition) else node.body[0].lineno
            for line in range(first, definition.last + 1):
                self._by_line[target.path, line] = target

    def _overrides(self, stub: Definition) -> list[Definition]:
        namesakes = (each for _, each in self._namesakes[stub.node.name])
        return [each for each in namesakes if stub.parent in self._ancestors(each.parent)]

    def _ancestors(self, owner: Definition | None) -> list[Definition]:
        """The project's classes that a class inherits from, known by their names."""
        found = [owner] if owner else []
        for each in found:
            for name in self._bases.get(each, ()):
                found += [base for _, base in self._namesakes.get(name, ()) if base not in found]
        return found[1:]

    def _may_be_unwritten(self, target: Target) -> bool:
        return self.intent(target) not in (Intent.WITHDRAWN, Intent.OVERRIDDEN)

    def _is_asked_for(self, target: Target, outcome: Outcome) -> bool:
        """A test that stops at a base method may be about a subclass that lacks its own."""
        owner = self.all[target].parent
        if owner and outcome.place and self.intent(target) is Intent.OVERRIDDEN:
            # Where its own module makes instances of that very class, they need the method.
            if owner.node.name in called(self._sources.outline(target.path).tree):
                return True
            return owner.node.name in _names_in(self._sources.outline(outcome.place.path).tree)
        return self._may_be_unwritten(target)

    def _is_missed(self, target: Target, functions: list[Definition], is_tested: bool) -> bool:
        """Whether a failing test misses what a stub should do, or only passes through a hook.

        ``functions`` are all that the test ran.
        """
        stub = self.all[target]
        if raises(stub):
            return not is_tested  # a passing test that gets this error expects it
        if is_tagged(self._sources[target.path], stub):
            return True
        ours = [function for function in functions if self._is_under_test(function)]
        if all(map(is_stub, ours)):
            return True  # there is no other code to blame
        tests = [function for function in functions if function not in ours]
        if any(_uses_result(test, stub) for test in tests):
            return True
        if is_tested:
            return False  # it is enough for other tests as it is
        is_called_by_test = any(stub.node.name in _names_in(test.node) for test in tests)
        is_result_used = any(_uses_result(function, stub) for function in ours)
        is_unwritten = has_dots(stub) or self.intent(target) is Intent.UNWRITTEN
        return is_called_by_test or is_result_used or is_unwritten

    def _is_under_test(self, function: Definition) -> bool:
        return any(each is function for _, each in self._namesakes.get(function.node.name, ()))

    def _was_only_defined(self, target: Target, lines: Lines) -> bool:
        """Importing ``def f(): ...`` runs its only line, whether or not anything calls it."""
        if not _runs_on_its_header(self.all[target]) or target.name in self._called:
            return False
        # The import happened in this test if other lines outside functions ran too.
        outline = self._sources.outline(target.path)
        others = [line for line in lines[target.path] if outline.name_at(line) != target.qualname]
        return not all(map(outline.function_at, others))

    @cached_property
    def _called(self) -> set[str]:
        """Read from the text, which counts docstring examples and spares parsing every file."""
        text = b"\n".join(self._sources.files.values())
        return {name.decode() for name in _CALLED.findall(text)}

    def _functions_run(self, outcome: Outcome) -> list[Definition]:
        """The test's own, and those of the code under test."""
        frames = outcome.failure.frames if outcome.failure else ()
        places = [(frame.path, frame.line) for frame in frames]
        places += [(path, line) for path, lines in outcome.lines.items() for line in lines]
        found = (self._sources.outline(path).function_at(line) for path, line in places)
        return list(dict.fromkeys(filter(None, found)))

    def _ahead(self, queue: list[Node], ran: Collection[Target]) -> set[Target]:
        """A stub stops its test, so what lies past it must be read from the source."""
        classes = {self.all[target].parent for target in ran}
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
                    if self.has_intent(target, Intent.UNWRITTEN):
                        ahead.add(target)
        # A class's methods share state, and tests reach some through operators and builtins.
        for owner in filter(None, classes):
            for target in self._by_class.get(owner, ()):
                # A name that subclasses define too may mean theirs, so only a run can tell.
                is_named = target.name in names and not self._overrides(self.all[target])
                if (is_named or target.name.startswith("__")) and self._is_left_like(target, ran):
                    ahead.add(target)
        return ahead

    def _is_left_like(self, target: Target, ran: Collection[Target]) -> bool:
        """An author leaves all stubs in one form, so a ``pass`` among ``raise``s is a no-op."""
        if self.intent(target) is Intent.UNWRITTEN:
            return True
        forms = {_form(self.all[each]) for each in ran}
        return self._may_be_unwritten(target) and _form(self.all[target]) in forms


def _names_in(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        if isinstance(node, ast.Name | ast.Attribute):
            yield last_name(node)


def _form(stub: Definition) -> tuple[type[ast.stmt], ...]:
    return tuple(map(type, code_of(stub.node)))


def _runs_on_its_header(stub: Definition) -> bool:
    """A body that is only a docstring runs on the line of its ``def``."""
    return not code_of(stub.node) or stub.node.body[0].lineno == stub.node.lineno


def _uses_result(function: Definition, stub: Definition) -> bool:
    nodes = list(ast.walk(function.node))
    statements = [node.value for node in nodes if isinstance(node, ast.Expr)]
    dropped = {each.value if isinstance(each, ast.Await) else each for each in statements}
    calls = (node for node in nodes if isinstance(node, ast.Call) and node not in dropped)
    return any(last_name(call) == stub.node.name for call in calls)
