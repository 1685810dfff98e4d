"""What else could have been written at a place: the names, terms and literals near it."""

import ast
import builtins
import difflib
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar
from weakref import WeakKeyDictionary

from pytest_lats.patch.definitions import Function, Node
from pytest_lats.proposers.small_edits.operators.site import Site

T = TypeVar("T")
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_NEAREST = 10  # alternatives offered for one name, so that edits grow in step with the function
_IN_SIGHT = 100  # names or terms among which the nearest are looked for
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\n]{1,24})\1(?!\w)""")


@dataclass(frozen=True)
class _Binding:
    start: int  # the offset from which it holds
    name: str
    owner: ast.AST  # the function, class or comprehension that it is local to


@dataclass(frozen=True)
class _ModuleNames:
    """Dictionaries serve as sets that keep their order."""

    functions: dict[str, None]  # with the classes and the imports
    constants: dict[str, None]
    attributes: dict[str, dict[str, None]]  # by the name that they are looked up on


_MODULE_NAMES: WeakKeyDictionary[ast.Module, _ModuleNames] = WeakKeyDictionary()


class Scope:
    """``name`` and ``docstring`` say what the code is for; ``members`` are those of its class."""

    def __init__(self, site: Site, name: str, docstring: str, members: Sequence[str] = ()) -> None:
        self._site = site
        self.docstring = docstring
        # The examples are left out: their numbers are inputs, not part of the rule.
        self.prose = re.sub(r"(?m)^\s*(>>>|\.\.\.).*(\n(?!\s*>>>).+)*", "", docstring)
        self.prose = re.sub(rf"\b{re.escape(name)}\s*\(.*", "", self.prose)
        self.prose += "\n" + name.replace("_", " ")
        self.stated = self._stated()
        self.quoted = [found[2] for found in _QUOTED.finditer(self.prose)]
        self._read_variables()
        self._read_literals()
        module = _module_names(site)
        self.functions, self.constants = module.functions, module.constants
        self._attributes, self._members = module.attributes, members

    def attributes(self, name: str) -> Iterable[str]:
        """What the file looks up on a variable of this name."""
        used = self._attributes.get(name, {})
        return chain(self._members, used) if name == "self" else used

    def _read_variables(self) -> None:
        site = self._site
        self.reads = reads(site.walk(site.outermost))
        self._bindings = sorted(self._find_bindings(), key=lambda binding: binding.start)
        self._always_bound = [each for each in self._bindings if each.start == 0][:_IN_SIGHT]
        self.bindings = Counter(each.name for each in self._bindings)
        self.locals = set(self.bindings)
        unread = {name for name in self.locals if not self.reads[name]} - {"self", "cls"}
        self.unused = {name for name in unread if not name.startswith("_")}
        self._numeric, self._boolean = Counter[str](), Counter[str]()
        self._declarations: list[ast.Global | ast.Nonlocal] = []
        for node in site.walk(site.outermost):
            if isinstance(node, ast.Global | ast.Nonlocal):
                self._declarations.append(node)
            elif not isinstance(node, ast.expr):
                self._count_numbers(node)
                self._count_booleans(node)

    def _read_literals(self) -> None:
        terms, literals = [], []
        for statement in [self._site.node, *self._site.statements()]:
            self._site.check()
            for node in own_nodes(statement):
                if isinstance(node, ast.Constant):
                    literals.append(node.value)
                elif _is_term(node):
                    terms.append(node)
        self._terms = sorted(terms, key=lambda term: term.lineno)
        written = [v for v in literals if isinstance(v, int | float) and not isinstance(v, bool)]
        self.numbers = nearest([*self.stated, *(v for v in written if v < 1e18)])
        short = [v for v in literals if isinstance(v, str) and len(v) <= 24]
        self.strings = list(dict.fromkeys(self.quoted + short))[:_IN_SIGHT]

    def _stated(self) -> list[int | float]:
        digits = re.findall(r"(?<![\w.])[0-9]{1,12}(?:\.[0-9]+)?\b", self.prose)
        words = set(re.findall(r"[a-z]+", self.prose.lower()))
        spelled = [value for value, word in enumerate(_NUMBER_WORDS.split()) if word in words]
        return [float(each) if "." in each else int(each) for each in digits] + spelled

    def _find_bindings(self) -> Iterator[_Binding]:
        site = self._site
        for node in site.walk(site.outermost):
            if isinstance(node, ast.arg):
                yield _Binding(0, node.arg, site.parents[site.parents[node]])
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                scopes = Node | ast.Lambda | Comprehension
                owner = next((e for e in site.ancestors(node) if isinstance(e, scopes)), site.node)
                statement = next(e for e in site.ancestors(node) if isinstance(e, ast.stmt))
                whole = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
                start = site.span(statement if whole else node)[1]
                yield _Binding(0 if isinstance(owner, Comprehension) else start, node.id, owner)

    def variables(self, node: ast.expr | ast.stmt) -> list[str]:
        """The local names that have a value at the node, latest first."""
        site = self._site
        here = site.span(node)[0]
        depth = {each: number for number, each in enumerate(site.ancestors(node))}
        function = next((each for each in depth if isinstance(each, Node)), site.node)
        declared = {
            name
            for each in self._declarations
            if site.parents[each] is function and each.lineno > node.lineno
            for name in each.names
        }
        middle = bisect_right(self._bindings, here, key=lambda binding: binding.start)
        found = sorted(
            (depth[each.owner], -each.start, each.name)
            for each in [*self._always_bound, *_around(self._bindings, middle, _IN_SIGHT)]
            if each.owner in depth and (each.start <= here or depth[each.owner] > depth[function])
        )
        return [n for n in dict.fromkeys(name for *_, name in found) if n not in declared]

    def terms(self, node: ast.expr) -> list[str]:
        """Short expressions from elsewhere in the function that have a value at the node."""
        present = set(self.variables(node))
        middle = bisect_right(self._terms, node.lineno, key=lambda term: term.lineno)
        close = _around(self._terms, middle, _IN_SIGHT)
        found = sorted(close, key=lambda term: abs(term.lineno - node.lineno))[: _NEAREST * 3]
        usable = (t for t in found if self.locals.intersection(reads(ast.walk(t))) <= present)
        return nearest(map(ast.unparse, usable))

    def is_boolean(self, node: ast.expr) -> bool:
        """Whether the expression is plainly true or false, so that no arithmetic fits."""
        if isinstance(node, ast.Name):
            return self._boolean[node.id] == self.bindings[node.id] > 0
        return is_truth_value(node)

    def is_number(self, node: ast.expr) -> bool:
        """Whether the expression is plainly a number, so that no method of text or lists fits."""
        match node:
            case ast.Name(name):
                return self._numeric[name] == self.bindings[name] > 0
            case ast.Constant(value):
                return isinstance(value, int | float)
            case ast.Call(ast.Name(name)):
                return name in ("len", "int", "float", "abs", "round", "ord")
            case ast.UnaryOp(ast.USub(), operand) | ast.BinOp(operand, ast.Mod()):
                return self.is_number(operand)
            case ast.BinOp(left, ast.Mult(), right):
                return self.is_number(left) and self.is_number(right)
            case ast.BinOp(left, _, right):
                return self.is_number(right) or self.is_number(left)
        return False

    def _count_numbers(self, node: ast.AST) -> None:
        match node:
            case (
                ast.arg(name, ast.Name("int" | "float"))
                | ast.For(ast.Name(name), ast.Call(ast.Name("range")))
                | ast.comprehension(ast.Name(name), ast.Call(ast.Name("range")))
            ):
                self._numeric[name] += 1
            case ast.Assign([ast.Name(name)], value):
                self._numeric[name] += self.is_number(value)
            case ast.AugAssign(ast.Name(name)):
                self._numeric[name] += 1  # it keeps the kind that its other bindings gave it

    def _count_booleans(self, node: ast.AST) -> None:
        match node:
            case ast.arg(name, ast.Name("bool")):
                self._boolean[name] += 1
            case ast.arguments():
                for parameter, default in defaults(node):
                    if parameter.annotation is None and is_truth_value(default):
                        self._boolean[parameter.arg] += 1
            case ast.Assign([ast.Name(name)], value) if self.is_boolean(value):
                self._boolean[name] += 1

    def is_defined(self, name: str) -> bool:
        known = (self.locals, self.functions, self.constants, vars(builtins))
        return any(name in names for names in known)

    def is_setting(self, name: str) -> bool:
        """Whether the name's value is written elsewhere: a constant, or a parameter's default."""
        node = self._site.node
        if name in self.locals:
            optional = defaults(node.args) if isinstance(node, Function) else []
            return any(parameter.arg == name for parameter, _ in optional)
        return name in self.constants

    def parameters(self) -> list[str]:
        node = self._site.node
        if not isinstance(node, Function):
            return []
        named = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
        return [each.arg for each in named if each.arg not in ("self", "cls")]


def _module_names(site: Site) -> _ModuleNames:
    tree = site.file.tree
    if tree in _MODULE_NAMES:
        return _MODULE_NAMES[tree]
    found = _ModuleNames({}, {}, {})
    for statement in tree.body:
        match statement:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                found.functions[name] = None
            case ast.Import(names) | ast.ImportFrom(names=names):
                found.functions.update({each.asname or each.name: None for each in names})
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                found.constants[name] = None
    for node in site.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            found.attributes.setdefault(node.value.id, {})[node.attr] = None
    _MODULE_NAMES[tree] = found
    return found


def nearest(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))[:_NEAREST]


def _around(items: Sequence[T], middle: int, reach: int) -> Sequence[T]:
    return items[max(middle - reach, 0) : middle + reach]


def defaults(arguments: ast.arguments) -> list[tuple[ast.arg, ast.expr]]:
    """Each parameter that has a default, with it."""
    positional = [*arguments.posonlyargs, *arguments.args]
    optional = positional[len(positional) - len(arguments.defaults) :]
    values = [*arguments.defaults, *arguments.kw_defaults]
    pairs = zip([*optional, *arguments.kwonlyargs], values, strict=True)
    return [(parameter, value) for parameter, value in pairs if value]


def is_truth_value(node: ast.expr) -> bool:
    match node:
        case (
            ast.Constant(bool())
            | ast.Compare()
            | ast.UnaryOp(ast.Not())
            | ast.Call(ast.Name("bool" | "isinstance" | "hasattr" | "any" | "all"))
            | ast.Call(ast.Attribute(attr="startswith" | "endswith"))
        ):
            return True
    return False


def alike(word: str, others: Iterable[str], cutoff: float = 0.0) -> list[str]:
    """The few of ``others`` that are spelled most like the word."""
    return difflib.get_close_matches(
        word, set(islice(others, 3 * _IN_SIGHT)) - {word}, _NEAREST, cutoff
    )


def reads(nodes: Iterable[ast.AST]) -> Counter[str]:
    return Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))


def roots(statement: ast.stmt | ast.ExceptHandler) -> list[ast.expr]:
    """The whole expressions in a statement, less its blocks, annotations and signature."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return []
        case ast.AnnAssign(value=value):
            return [value] if value else []
        case ast.With(items) | ast.AsyncWith(items):
            return [item.context_expr for item in items]
        case ast.Match(subject, cases):
            return [subject, *(case.guard for case in cases if case.guard)]
    return [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]


def own_nodes(statement: ast.stmt | ast.ExceptHandler) -> list[ast.expr]:
    found = (node for root in roots(statement) for node in ast.walk(root))
    return [node for node in found if isinstance(node, ast.expr)]


def _is_term(node: ast.expr) -> bool:
    match node:
        case (
            ast.Call(ast.Name("len"), [ast.Name() | ast.Attribute(ast.Name())])
            | ast.Subscript(ast.Name(), ast.Name() | ast.Constant(int()), ast.Load())
            | ast.Attribute(ast.Name("self"), _, ast.Load())
        ):
            return True
    return False
