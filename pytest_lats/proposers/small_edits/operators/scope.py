"""What else could have been written at a place: the names, terms and literals near it."""

import ast
import builtins
import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from pytest_lats.patch.definitions import Function, Node
from pytest_lats.proposers.small_edits.operators.site import Site

T = TypeVar("T")
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_NEAREST = 10  # alternatives offered for one name, so that edits grow in step with the function
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\n]{1,24})\1(?!\w)""")


class Scope:
    def __init__(self, site: Site) -> None:
        self._site = site
        node = site.definition.node
        self.docstring = ast.get_docstring(node) or ""
        # The examples are left out: their numbers are inputs, not part of the rule.
        self.prose = re.sub(r"(?m)^\s*(>>>|\.\.\.).*(\n(?!\s*>>>).+)*", "", self.docstring)
        self.prose = re.sub(rf"\b{re.escape(node.name)}\s*\(.*", "", self.prose)
        self.prose += "\n" + node.name.replace("_", " ")
        self.reads = reads(ast.walk(site.outermost))
        self._bindings = sorted(self._find_bindings(), key=lambda binding: binding[0])
        self.bindings = Counter(name for _, name, _ in self._bindings)
        self.locals = set(self.bindings)
        self.unused = {name for name in self.locals if not self.reads[name]} - {"self", "cls"}
        self.unused -= {name for name in self.unused if name.startswith("_")}
        self._numeric = Counter[str]()
        self._count_numbers()
        body = [each for statement in site.statements() for each in own_nodes(statement)]
        self._terms = [each for each in body if _is_term(each)]
        literals = [each.value for each in body if isinstance(each, ast.Constant)]
        self.stated = self._stated()
        self.quoted = [found[2] for found in _QUOTED.finditer(self.prose)]
        written = [v for v in literals if isinstance(v, int | float) and not isinstance(v, bool)]
        self.numbers = nearest([*self.stated, *(v for v in written if v < 1e18)])
        self.strings = self.quoted + [v for v in literals if isinstance(v, str) and len(v) <= 24]
        self._read_module(site.file.tree)

    def _stated(self) -> list[int | float]:
        digits = re.findall(r"(?<![\w.])[0-9]{1,12}(?:\.[0-9]+)?\b", self.prose)
        words = set(re.findall(r"[a-z]+", self.prose.lower()))
        spelled = [value for value, word in enumerate(_NUMBER_WORDS.split()) if word in words]
        return [float(each) if "." in each else int(each) for each in digits] + spelled

    def _read_module(self, tree: ast.Module) -> None:
        self.functions: list[str] = []
        self.constants: list[str] = []
        for statement in tree.body:
            match statement:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                    self.functions.append(name)
                case ast.Import(names) | ast.ImportFrom(names=names):
                    self.functions += [(each.asname or each.name) for each in names]
                case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                    self.constants.append(name)
        self.attributes: defaultdict[str, list[str]] = defaultdict(list)
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                self.attributes[node.value.id].append(node.attr)
        parent = self._site.definition.parent
        if parent and isinstance(parent.node, ast.ClassDef):
            members = [each.name for each in parent.node.body if isinstance(each, Node)]
            self.attributes["self"] += members

    def _find_bindings(self) -> Iterator[tuple[int, str, ast.AST]]:
        """For each binding: the offset from which it holds, its name, and the scope it is in."""
        site = self._site
        for node in ast.walk(site.outermost):
            if isinstance(node, ast.arg):
                yield 0, node.arg, site.parents[site.parents[node]]
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                around = list(site.ancestors(node))
                owner = next(e for e in around if isinstance(e, Node | ast.Lambda | Comprehension))
                statement = next(each for each in around if isinstance(each, ast.stmt))
                whole = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
                start = site.span(statement if whole else node)[1]
                yield (0 if isinstance(owner, Comprehension) else start), node.id, owner

    def variables(self, node: ast.expr | ast.stmt) -> list[str]:
        """The local names that have a value at the node, latest first."""
        here, around = self._site.span(node)[0], list(self._site.ancestors(node))
        function = next(each for each in around if isinstance(each, Node))
        declared = {
            name
            for each in function.body
            if isinstance(each, ast.Global | ast.Nonlocal) and each.lineno > node.lineno
            for name in each.names
        }
        found = [
            (around.index(owner), -start, name)
            for start, name, owner in self._bindings
            if owner in around and (start <= here or around.index(owner) > around.index(function))
        ]
        return [n for n in dict.fromkeys(name for *_, name in sorted(found)) if n not in declared]

    def terms(self, node: ast.expr) -> list[str]:
        """Short expressions from elsewhere in the function that have a value at the node."""
        absent = self.locals - set(self.variables(node))
        found = sorted(self._terms, key=lambda term: abs(term.lineno - node.lineno))
        usable = (
            term for term in found[: _NEAREST * 3] if absent.isdisjoint(reads(ast.walk(term)))
        )
        return nearest(map(ast.unparse, usable))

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

    def _count_numbers(self) -> None:
        for node in ast.walk(self._site.outermost):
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

    def is_defined(self, name: str) -> bool:
        known = (self.locals, self.functions, self.constants, vars(builtins))
        return any(name in names for names in known)

    def parameters(self) -> list[str]:
        node = self._site.definition.node
        if not isinstance(node, Function):
            return []
        named = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
        return [each.arg for each in named if each.arg not in ("self", "cls")]


def nearest(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))[:_NEAREST]


def alike(word: str, others: Iterable[str], cutoff: float = 0.0) -> list[str]:
    """The few of ``others`` that are spelled most like the word."""
    return difflib.get_close_matches(word, set(others) - {word}, _NEAREST, cutoff)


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
