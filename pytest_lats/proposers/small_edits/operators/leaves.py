"""The changes to one name, attribute or literal."""

import ast
import builtins
import math
import re
from collections.abc import Iterator

from pytest_lats.proposers.small_edits.operators import confusions
from pytest_lats.proposers.small_edits.operators.scope import Scope, alike, is_number, nearest
from pytest_lats.proposers.small_edits.operators.site import Change, Site, Span, is_read

_LOOKUPS = ast.Name | ast.Attribute | ast.Subscript | ast.Call
_METHODS = {*dir(str), *dir(list), *dir(dict), *dir(set)}
_TYPO = 0.75  # how alike two spellings must be: one wrong letter in four
_AT_HAND = 4  # the latest variables, which are all as easily mistaken for one another
_SHORT = 12  # a string up to this long is syntax, such as a separator, and not prose
# A digit of a format or a pattern, such as the 2 in `.2f` or `{2}`, or a pattern's quantifier.
_FORMAT_CHARACTER = re.compile(r"(?<=[.%{:,])0?[0-9](?=[dfeg%,}])|(?<=[\]).dsw])[+*]")


def changes(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """Another literal, or a function or method that is often confused with this one."""
    match node:
        case ast.Name(name) if name not in scope.locals:
            for other, is_opposite in _relatives(name):
                if scope.is_defined(other):
                    yield site.put(node, 0.85 if is_opposite else 0.5, other, is_mutant=is_opposite)
        case ast.Attribute(attr=name):
            for other, is_opposite in _relatives(name):
                weight = 0.85 if is_opposite else 0.55
                yield site.within(node, weight, _renamed(site, node, other), is_mutant=is_opposite)
        case ast.Constant(bool(value)):
            yield site.put(node, 0.85, str(not value), is_mutant=True)
        case ast.Constant(None):
            for empty in ("0", "False", "''", "[]"):
                yield site.put(node, 0.25, empty)
        case ast.Constant(str(value)):
            yield from _string(site, scope, node, value)
            yield from _format(site, node)
        case ast.JoinedStr():
            yield from _format(site, node)
        case _ if is_number(number := literal(node)) and not _is_negated(site, node):
            yield from _number(site, scope, node, number)
    if isinstance(site.parents[node], ast.Return) and isinstance(node, _LOOKUPS):
        yield site.put(node, 0.1, "None", is_mutant=True)


def _is_negated(site: Site, node: ast.expr) -> bool:
    return isinstance(getattr(site.parents[node], "op", None), ast.USub)


def _relatives(name: str) -> Iterator[tuple[str, bool]]:
    """Each name that is confused with this one, and whether it is the opposite."""
    for family in confusions.FAMILIES:
        if name in family:
            yield from ((other, len(family) == 2) for other in family if other != name)


def _renamed(site: Site, node: ast.Attribute, name: str) -> tuple[Span, str]:
    end = site.span(node)[1]
    return (end - len(node.attr), end), name


def other_names(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """Another name or attribute from the code around, or the one that was misspelt."""
    if isinstance(node, ast.Name) and node.id in scope.locals:
        variables = scope.variables(node)
        others = nearest([*alike(node.id, variables, _TYPO), *scope.forgotten(node), *variables])
        for rank, other in enumerate(others, start=1):
            share = 0.3 if "self" in (node.id, other) else min(1, _AT_HAND / rank)
            yield site.put(node, share * (0.55 if is_read(node) else 0.4), other)
    elif isinstance(node, ast.Name):
        others, weight = _other_globals(scope, node)
        for rank, other in enumerate(others):
            yield site.put(node, weight * 0.95**rank, other)
    elif isinstance(node, ast.Attribute):
        used = scope.attributes(node.value.id) if isinstance(node.value, ast.Name) else ()
        for rank, other in enumerate(alike(node.attr, used)):
            yield site.within(node, 0.5 * 0.97**rank, _renamed(site, node, other))
        if node.attr not in _METHODS:
            for rank, other in enumerate(alike(node.attr, _METHODS, _TYPO)):
                yield site.within(node, 0.8 * 0.8**rank, _renamed(site, node, other))


def _other_globals(scope: Scope, node: ast.Name) -> tuple[list[str], float]:
    """What a name that is no variable may have been meant as, and the weight of the first."""
    if node.id in scope.constants:
        return alike(node.id, scope.constants), 0.5
    if node.id in scope.functions:
        return alike(node.id, scope.functions), 0.35
    if scope.is_defined(node.id):
        return [], 0
    variables = scope.variables(node)
    known = [*variables, *vars(builtins), *scope.constants, *scope.functions]
    return alike(node.id, known, _TYPO) + nearest(variables), 0.7


def substitutes(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """A variable in place of a literal or a term, and the reverse."""
    parent = site.parents[node]
    if not is_read(node) or isinstance(parent, ast.Expr):
        return
    if site.is_callee(node) or _is_negated(site, node):
        return
    if isinstance(node, ast.Constant | ast.Subscript | ast.Attribute | ast.Call):
        for name in nearest(each for each in scope.variables(node) if each != "self"):
            yield site.put(node, 0.25 if isinstance(node, ast.Constant) else 0.2, name)
    elif isinstance(node, ast.Name) and node.id in scope.locals and node.id != "self":
        for term in scope.terms(node):
            yield site.put(node, 0.25, term)
        is_indexed = isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node
        if not is_indexed and not site.is_condition(node) and scope.type_of(node) != "bool":
            yield site.put(node, 0.2, "0")
            yield site.put(node, 0.2, "1")


def _number(site: Site, scope: Scope, node: ast.expr, value: float) -> Iterator[Change]:
    options = [(value + 1, 0.7), (value - 1, 0.7), (-value, 0.55), (0, 0.55), (1, 0.55)]
    options += [(-1, 0.35), (2, 0.35), (value + 2, 0.25), (value - 2, 0.25), (value * 2, 0.25)]
    options += [(value * 10, 0.25), *((each, 0.35) for each in scope.numbers)]
    if isinstance(value, float) or value % 10 == 0:
        options += [(value / 10, 0.3), (value / 2, 0.25)]
    for rank, (option, weight) in enumerate(options):
        # Rounding keeps 0.1 + 0.2 from showing its binary error.
        new = float(f"{option:.12g}") if isinstance(value, float) else math.floor(option)
        # `a + -1` would only repeat `a - 1`.
        is_repeat = rank and new == -value and site.is_added(node)
        if new != value and not is_repeat:
            yield site.put(node, weight, repr(new), is_mutant=rank == 0)


def _string(site: Site, scope: Scope, node: ast.Constant, value: str) -> Iterator[Change]:
    options = [(value.translate(confusions.MIRRORS), 0.7)]
    options += [(other, 0.55) for other in alike(value, scope.strings, _TYPO)]
    if len(value) <= _SHORT:
        options += [(other, 0.45) for other in nearest(scope.strings)]
        options += [(other, 0.4) for other in confusions.COMMON_STRINGS]
        cases = (value.lower(), value.upper(), value.capitalize())
        options += [(other, 0.35) for other in (*cases, value + value.swapcase(), value + " ")]
        options += [(value[:at] + value[at + 1 :], 0.4) for at in range(len(value))]
    if len(value) == 1:
        for characters in confusions.CHARACTERS:
            options += [(other, 0.45) for other in characters if value in characters]
    spellings = set(re.findall(r"\w{3,}", scope.notes))
    for word in nearest(re.findall(r"\w{3,}", value)):
        if word not in spellings:
            options += [(value.replace(word, w), 0.7) for w in alike(word, spellings, _TYPO)]
    for other, weight in options:
        if other != value:
            yield site.put(node, weight, spelled(other, site.text(node)))
    # The wording of an error is rarely tested, so it makes a poor mutant.
    if not any(isinstance(each, ast.Raise | ast.Assert) for each in site.ancestors(node)):
        yield site.put(node, 0.1, spelled("" if value else "?", site.text(node)), is_mutant=True)


def _format(site: Site, node: ast.expr) -> Iterator[Change]:
    """One digit of a format or a pattern up or down, or one quantifier for the other."""
    written = site.text(node)
    for found in _FORMAT_CHARACTER.finditer(written):
        last = found[0][-1]
        if last.isdigit():
            others = [str((int(last) + step) % 10) for step in (1, -1)]
        else:
            others = ["*" if last == "+" else "+"]
        for other in others:
            text = written[: found.end() - 1] + other + written[found.end() :]
            yield Change(0.4, site.span(node), text)


def literal(node: ast.AST) -> object:
    """The value of a plain literal, with a number's sign. It is None for anything else."""
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def spelled(value: object, like: str) -> str:
    """A value as source. A string gets the quotes of the literal ``like``, where it can."""
    if isinstance(value, str) and like.endswith('"') and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)
