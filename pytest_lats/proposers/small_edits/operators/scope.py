"""What else could have been written at a place: the names, terms and literals near it.

This only suggests. A name that has no value at the place gives an edit that fails its first test.
"""

import ast
import builtins
import difflib
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import islice
from typing import TypeGuard, TypeVar

from pytest_lats.patch.definitions import Definition, Function, Node, last_name
from pytest_lats.patch.names import bound, local_variables, mentioned, names_within
from pytest_lats.proposers.small_edits.operators.site import Site, is_read
from pytest_lats.tasks.examples import without_examples

T = TypeVar("T")
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# Both keep the work in step with a function's length, where it would grow with the square.
_NEAREST = 10  # alternatives that are offered for one name or literal
_IN_SIGHT = 100  # names or terms among which those are looked for
_WORD = 24  # characters, past which a string is a sentence, and no key or label
_NUMBER = re.compile(r"(?<![\w.])[0-9]{1,12}(?:\.[0-9]+)?\b")
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\n]+)\1(?!\w)""")
_GIVE_NUMBERS = ("len", "int", "float", "abs", "round", "ord")
_GIVE_BOOLS = ("bool", "isinstance", "hasattr", "any", "all", "startswith", "endswith")


class Scope:
    """``notes`` is text that may spell out the right literal, such as a docstring or a failure."""

    def __init__(self, site: Site, notes: str, function: Definition | None = None) -> None:
        self._site, self._function, self.notes = site, function, notes
        self._nodes = list(site.parents)
        self.locals = (
            local_variables(site.outermost) if isinstance(site.outermost, Function) else set()
        )
        self.functions, self.constants = _module_names(site.file.tree)

    def is_defined(self, name: str) -> bool:
        known = (self.locals, self.functions, self.constants, vars(builtins))
        return any(name in names for names in known)

    @cached_property
    def settings(self) -> set[str]:
        """The names whose values are written elsewhere: constants, and parameters' defaults."""
        optional = {name for name, value in self._defaults if ast.unparse(value) != "None"}
        return (self.constants - self.locals) | optional

    def forgotten(self, node: ast.expr) -> list[str]:
        """The variables that are set before the node and never read, which often shows a fault."""
        return sorted(self._unused.intersection(self.variables(node)))

    @cached_property
    def _unused(self) -> set[str]:
        read = {node.id for node in self._nodes if isinstance(node, ast.Name) and is_read(node)}
        return {name for name in self.locals - read - {"self", "cls"} if not name.startswith("_")}

    def variables(self, node: ast.expr | ast.stmt) -> list[str]:
        """The variables that are set before the node, latest first."""
        around = list(self._site.ancestors(node))
        # A comprehension sets its variables after the text that uses them.
        loops = [
            loop.target
            for each in around
            if isinstance(each, Comprehension)
            for loop in each.generators
        ]
        last = bisect_right(self._bindings, self._site.span(node)[0], key=lambda each: each[0])
        recent = self._bindings[max(last - _IN_SIGHT, 0) : last]
        earlier = [*reversed(recent), *self._bindings[: min(last, _NEAREST)]]  # and the parameters
        names = [name for _, name, owner in earlier if owner in around]
        return list(dict.fromkeys([*sorted(mentioned(loops)), *names]))

    @cached_property
    def _bindings(self) -> list[tuple[int, str, ast.AST]]:
        """Where each variable is set, with the function or comprehension that it belongs to."""
        site, found = self._site, []
        for node in self._nodes:
            if isinstance(node, ast.arg):
                found.append((0, node.arg, site.parents[site.parents[node]]))
            elif isinstance(node, ast.Name) and not is_read(node):
                site.check()
                around = list(site.ancestors(node))
                owners = [each for each in around if isinstance(each, Node | Comprehension)]
                # In `x = f(y)`, x is set only after y is read.
                last = next((each for each in around if isinstance(each, ast.Assign)), node)
                found.append((site.span(last)[1], node.id, [*owners, site.node][0]))
        return sorted(found, key=lambda each: each[0])

    def terms(self, node: ast.expr) -> list[str]:
        """Short expressions from nearby, such as `len(xs)`, that have a value at the node."""
        middle = bisect_right(self._terms, node.lineno, key=lambda term: term.lineno)
        close = self._terms[max(middle - _NEAREST, 0) : middle + _NEAREST]
        close.sort(key=lambda term: abs(term.lineno - node.lineno))
        present = set(self.variables(node))
        usable = [term for term in close if mentioned([term]) & self.locals <= present]
        return nearest(map(ast.unparse, usable))

    @cached_property
    def _terms(self) -> list[ast.expr]:
        found: list[ast.expr] = []
        for node in self._nodes:
            match node:
                case (
                    ast.Call(ast.Name("len"), [ast.Name() | ast.Attribute(ast.Name())])
                    | ast.Subscript(ast.Name(), ast.Name() | ast.Constant(int()), ast.Load())
                    | ast.Attribute(ast.Name("self"), _, ast.Load())
                ):
                    found.append(node)
        return sorted(found, key=lambda term: term.lineno)

    def attributes(self, name: str) -> set[str]:
        """What the file looks up on a variable so named. `self` has its class's members too."""
        owner = self._function.parent if self._function and name == "self" else None
        members = names_within(*owner.node.body) if owner else set()
        return members | _attributes(self._site.file.tree)[name]

    @cached_property
    def numbers(self) -> list[float]:
        """Those of the notes, and then of the code."""
        stated = [float(each) if "." in each else int(each) for each in _NUMBER.findall(self._rule)]
        written = [each for each in self._literals if is_number(each)]
        return nearest([*stated, *written])

    @cached_property
    def strings(self) -> list[str]:
        """Those that the notes quote, and then those of the code."""
        quoted = [found[2] for found in _QUOTED.finditer(self._rule)]
        written = [each for each in self._literals if isinstance(each, str)]
        return [each for each in dict.fromkeys(quoted + written) if len(each) <= _WORD][:_IN_SIGHT]

    @cached_property
    def _literals(self) -> list[object]:
        return [node.value for node in self._nodes if isinstance(node, ast.Constant)]

    @cached_property
    def _rule(self) -> str:
        """The notes less their examples, whose literals are inputs and no part of the rule."""
        if self._function is None:
            return self.notes
        return without_examples(self.notes, self._function.node.name)

    def type_of(self, node: ast.expr) -> str:
        """It is "bool" or "number" where that is plain to see, which rules out most edits."""
        if isinstance(node, ast.Name):
            return self._types.get(node.id, "")
        return _type_of(node)

    @cached_property
    def _types(self) -> dict[str, str]:
        """The type of each variable that is only ever given values of one type."""
        given = defaultdict(set)
        for name, value in self._defaults:
            given[name].add(_type_of(value))
        for node in self._nodes:
            match node:
                case ast.arg(name, ast.Name("bool")):
                    given[name].add("bool")
                case (
                    ast.arg(name, ast.Name("int" | "float"))
                    | ast.For(ast.Name(name), ast.Call(ast.Name("range")))
                    | ast.comprehension(ast.Name(name), ast.Call(ast.Name("range")))
                ):
                    given[name].add("number")
                case ast.Assign([ast.Name(name)], value):
                    given[name].add(_type_of(value))
        return {name: types.pop() for name, types in given.items() if len(types) == 1}

    @cached_property
    def _defaults(self) -> list[tuple[str, ast.expr]]:
        return defaults(self._site.node) if isinstance(self._site.node, Function) else []


def _type_of(node: ast.expr) -> str:
    match node:
        case ast.Constant(bool()) | ast.Compare() | ast.UnaryOp(ast.Not()):
            return "bool"
        case ast.Call(function) if last_name(function) in _GIVE_BOOLS:
            return "bool"
        case ast.Call(ast.Name(name)) if name in _GIVE_NUMBERS:
            return "number"
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub()):
            return "number"
        case ast.BinOp(_, ast.Add() | ast.Sub() | ast.FloorDiv() | ast.Div(), right):
            return "number" if _type_of(right) else ""
    return ""


# The next two are asked for each function of a file, and a repair looks at a few files at most.
@lru_cache(maxsize=8)
def _module_names(tree: ast.Module) -> tuple[set[str], set[str]]:
    """The functions, classes and imports of a module, and then its constants."""
    assignments = [each for each in tree.body if isinstance(each, ast.Assign | ast.AnnAssign)]
    constants = names_within(*assignments)
    return set(filter(str.isidentifier, bound(tree) - constants)), constants


@lru_cache(maxsize=8)
def _attributes(tree: ast.Module) -> defaultdict[str, set[str]]:
    found = defaultdict(set)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            found[node.value.id].add(node.attr)
    return found


def defaults(function: Function) -> list[tuple[str, ast.expr]]:
    """Each parameter that has a default, with it."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    optional = positional[len(positional) - len(arguments.defaults) :]
    values = [*arguments.defaults, *arguments.kw_defaults]
    pairs = zip([*optional, *arguments.kwonlyargs], values, strict=True)
    return [(parameter.arg, value) for parameter, value in pairs if value]


def is_number(value: object) -> TypeGuard[float]:
    """Whether we can do arithmetic on a literal: it is no bool, and fits a float with ease."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e18


def nearest(items: Iterable[T]) -> list[T]:
    """The first few that differ."""
    return list(dict.fromkeys(items))[:_NEAREST]


def alike(word: str, others: Iterable[str], cutoff: float = 0.0) -> list[str]:
    """The few of ``others`` that are spelled most like the word."""
    some = set(islice(sorted(others), 3 * _IN_SIGHT)) - {word}
    return difflib.get_close_matches(word, some, _NEAREST, cutoff)
