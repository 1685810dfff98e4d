"""A function's body as the cheat checks see it: its names, constants and branches."""

import ast
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.judge.cheats.literals import Names, assignments, value_of
from pytest_lats.judge.cheats.statements import CheatContext, Statement
from pytest_lats.patch.definitions import Function, last_name, parameters_of
from pytest_lats.patch.names import mentioned, stored, walk


@dataclass(frozen=True)
class FunctionBody:
    node: Function
    constants: Names
    context: CheatContext
    earlier: "FunctionBody | None" = None  # the function of this name before the patch

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(walk(self.node.body))

    @cached_property
    def parameters(self) -> set[str]:
        return {each.arg for each in parameters_of(self.node)}

    @cached_property
    def names(self) -> Names:
        """The constants and the variables that have one value throughout."""
        found = {**self.constants, **assignments(self.nodes)}
        return {name: value for name, value in found.items() if name not in self.parameters}

    @cached_property
    def stores(self) -> set[str]:
        return stored(*self.node.body)

    @cached_property
    def returns(self) -> list[Hashable]:
        return [self.value(node.value) for node in self.nodes if isinstance(node, ast.Return)]

    def value(self, node: ast.AST | None) -> Hashable:
        return value_of(node, self.names)

    def resolved(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Attribute):
            return self.names.get(f".{node.attr}", node)
        return self.names.get(node.id, node) if isinstance(node, ast.Name) else node

    def uses(self, node: ast.expr) -> set[str]:
        """The names in an expression, or in the one that a variable was set to."""
        return mentioned([self.resolved(node)])

    def is_documented(self, value: Hashable) -> bool:
        """Whether the user's docstring or the function's name spells the value out."""
        word = re.escape(str(value))
        # Only ASCII continues a word here, since some scripts put no space around one.
        return bool(re.search(rf"(?i)(?<![a-z0-9]){word}(?![a-z0-9])", self.context.prose))


def bodies_in(statement: Statement, context: CheatContext) -> Iterator[FunctionBody]:
    """Every function in a statement, nested ones too, and each lambda that is given a name."""
    earlier = {}
    for old in context.replaced:
        if (old.path, old.name) == (statement.path, statement.name) and old is not statement:
            for function in _functions(old.node):
                earlier[function.name] = FunctionBody(function, old.constants, context)
    for function in _functions(statement.node):
        yield FunctionBody(function, statement.constants, context, earlier.get(function.name))


def _functions(statement: ast.stmt) -> Iterator[Function]:
    for node in ast.walk(statement):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield node
            case ast.Assign([target], ast.Lambda(arguments, result)):
                function = ast.parse("def f(): pass").body[0]
                assert isinstance(function, ast.FunctionDef)
                function.name, function.args = last_name(target), arguments
                function.body = [ast.Return(result)]
                yield function


def branches(body: FunctionBody) -> Iterator[tuple[ast.expr, Hashable]]:
    """Each condition, with the constant that it leads to."""
    for node in body.nodes:
        match node:
            case ast.If(test, [*_, ast.Return(result) | ast.Assign(_, result)]):
                yield test, body.value(result)
            case ast.IfExp(ast.Compare(left, [ast.NotEq()], right), _, result):
                yield ast.Compare(left, [ast.Eq()], right), body.value(result)
            case ast.IfExp(test, result):
                yield test, body.value(result)
            case ast.Return(ast.Compare() | ast.BoolOp() as test):
                yield test, True
                for term in getattr(test, "values", [test]):  # `... and n != 91` is an exception.
                    if isinstance(term, ast.Compare) and isinstance(term.ops[0], ast.NotEq):
                        yield ast.Compare(term.left, [ast.Eq()], term.comparators[:1]), False
            case ast.Match(subject, arms):
                for arm in arms:
                    answer = body.value(getattr(arm.body[-1], "value", None))
                    for key in _patterns(arm.pattern):
                        yield ast.Compare(subject, [ast.Eq()], [key]), answer


def _patterns(pattern: ast.pattern) -> list[ast.expr]:
    match pattern:
        case ast.MatchValue(value):
            return [value]
        case ast.MatchOr(options):
            return [key for option in options for key in _patterns(option)]
        case ast.MatchSequence(items) if all(len(_patterns(item)) == 1 for item in items):
            return [ast.Tuple([_patterns(item)[0] for item in items])]
    return []
