"""Which stubs there are, which are empty on purpose, and which a test needs."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from pytest_lats.patch.definitions import Definition, Node, enclosing, is_stub, last_name
from pytest_lats.patch.target import Target
from pytest_lats.tasks.task import Sources
from pytest_lats.worker.outcomes import Lines, Outcome

_HOOK_NAME = re.compile(r"_*(on|before|after|pre|post|pytest)_|.*(hook|callback|no_?op)s?$", re.I)
_BASE_NAME = re.compile(r"_*(Base|Abstract|Null|No[Oo]p|Dummy)|.*(Base|Mixin|Interface|ABC)$")
_ON_PURPOSE = re.compile(
    r"overrid|subclass|no-?op\b|do(es)? nothing|nothing to do|\bhook\b|on purpose|intentionally"
    r"|deliberately|not supported|unsupported",
    re.I,
)
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "setter", "cached_property"}
_PLAIN_DECORATORS |= {"cache", "lru_cache", "contextmanager", "override"}


class Stubs:
    """The stubs in some of the project's files."""

    def __init__(self, sources: Sources, paths: Collection[str] | None) -> None:
        self._sources = sources
        self._named: dict[str, list[tuple[Target, Definition]]] = defaultdict(list)
        self._overridden: set[tuple[str, str]] = set()  # a class's name, and a method's
        self.all: dict[Target, Definition] = {}
        for file in sources.readable(paths):
            for definition in sources.definitions(file.path):
                target = Target(file.path, definition.qualname)
                self._named[definition.node.name].append((target, definition))
                for base in getattr(definition.parent and definition.parent.node, "bases", ()):
                    self._overridden.add((last_name(base), definition.node.name))
                if is_stub(definition):
                    self.all[target] = definition

    def deliberate(self, target: Target, *, called: bool) -> bool:
        """Whether a stub is a no-op, a hook or a base method. ``called``: a test may run it."""
        definition = self.all[target]
        node, owner = definition.node, definition.parent and definition.parent.node
        last = node.body[-1]
        words = " ".join(self._sources[target.path].lines[node.lineno - 1 : definition.last])
        if _ON_PURPOSE.search(words.replace(node.name, "")) or _HOOK_NAME.match(node.name):
            return True
        if isinstance(owner, ast.ClassDef) and (owner.name, node.name) in self._overridden:
            return True
        if called:
            return False
        if isinstance(owner, ast.ClassDef):
            if _BASE_NAME.match(owner.name) or "ABC" in map(last_name, owner.bases):
                return True
            if _ON_PURPOSE.search(ast.get_docstring(owner) or ""):
                return True
        if not set(map(last_name, node.decorator_list)) <= _PLAIN_DECORATORS:
            return True  # a command group, a hook's specification, a generic function's default
        if isinstance(last, ast.Raise):
            return False
        # With nothing said to come back, an empty body may be all that was meant.
        returns = ast.unparse(getattr(node, "returns", None) or ast.Constant(None)) != "None"
        dots = isinstance(last, ast.Expr) and ast.unparse(last) == "..."
        promised = re.search(r"\breturn|\byield|>>>", ast.get_docstring(node) or "", re.I)
        return not (returns or promised or (dots and not isinstance(owner, ast.ClassDef)))

    def reached(self, lines: Lines) -> Iterator[Target]:
        for target, definition in self.all.items():
            if runs(definition, lines.get(target.path, ())):
                yield target

    def needed_by(self, outcome: Outcome, tested: set[Target]) -> set[Target]:
        """The stubs that a failing test ran, and those that it would have come to next.

        ``tested`` are the stubs that passing tests run.
        """
        frames = outcome.failure.frames if outcome.failure else ()
        raised = {frame.path: frozenset([frame.line]) for frame in frames[-1:]}
        ran = {*self.reached(outcome.lines), *self.reached(raised)}
        if not ran:
            return ran
        places = [(frame.path, frame.line) for frame in frames]
        places += [(path, line) for path, lines in outcome.lines.items() for line in lines]
        functions = {
            function: self._sources.editable(path)
            for path, line in places
            if self._sources.definitions(path)
            and (function := enclosing(self._sources[path], line))
        }
        ran = {
            target
            for target in ran
            if isinstance(self.all[target].node.body[-1], ast.Raise)
            or not (
                self.deliberate(target, called=True)
                or _is_idle(self.all[target], functions, target in tested)
            )
        }
        return ran and ran | self._ahead([function.node for function in functions], ran)

    def _ahead(self, queue: list[Node], ran: set[Target]) -> set[Target]:
        """A stub stops its test, so what lies past it must be read from the source."""
        owners = {self.all[target].parent for target in ran} - {None}
        names: set[str] = set()
        ahead = set()
        for node in queue:
            for part in ast.walk(node):
                name = last_name(part) if isinstance(part, ast.Name | ast.Attribute) else ""
                namesakes = [] if name in names else self._named.get(name, [])
                names.add(name)
                for target, definition in namesakes if len(namesakes) == 1 else ():
                    if isinstance(definition.node, ast.ClassDef):
                        owners.add(definition)
                    elif definition.parent is None:
                        queue.append(definition.node)
                        ahead.add(target)
        ahead = {t for t in ahead & self.all.keys() if not self.deliberate(t, called=False)}
        # A class's methods share state, and tests reach some through operators and builtins.
        return ahead | {
            target
            for target, stub in self.all.items()
            if stub.parent in owners
            and (target.name in names or target.name.startswith("__"))
            and not self.deliberate(target, called=True)
        }


def _is_idle(stub: Definition, functions: Mapping[Definition, bool], tested: bool) -> bool:
    """Whether a silent stub merely lies on a failing test's way, as ``def log(text): pass`` may.

    ``functions`` are those that the test ran, each with whether it is the project's own.
    """
    for function, ours in functions.items():
        nodes = list(ast.walk(function.node))
        dropped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        calls = [n for n in nodes if isinstance(n, ast.Call) and last_name(n) == stub.node.name]
        if any(not ours or call not in dropped for call in calls):
            return False  # the test calls it, or its result is used
    working = any(ours and not is_stub(function) for function, ours in functions.items())
    unmarked = len(stub.node.body) == 1 and isinstance(stub.node.body[0], ast.Pass)
    return working and (tested or unmarked)


def runs(definition: Definition, lines: Collection[int]) -> bool:
    """Whether the body ran. A body that is only a docstring runs on the line of its ``def``."""
    body = definition.node.body
    bare = len(body) == 1 and ast.get_docstring(definition.node) is not None
    first = definition.first if bare else body[0].lineno
    return any(line in lines for line in range(first, definition.last + 1))
