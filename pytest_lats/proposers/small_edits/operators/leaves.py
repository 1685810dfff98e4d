"""Changes to one name, attribute or literal."""

import ast
import builtins
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from pytest_lats.proposers.small_edits.operators import confusions
from pytest_lats.proposers.small_edits.operators.scope import Scope, alike, nearest
from pytest_lats.proposers.small_edits.operators.site import Change, EditKind, Site

_LOOKUPS = ast.Name | ast.Attribute | ast.Subscript | ast.Call
_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)}
_TYPO = 0.75  # how alike two spellings are before one may be a slip for the other
_AT_HAND = 4  # variables that are as easily mistaken for one another as any
_SHORT = 12  # a string up to this long is syntax, such as a separator, and not prose


def changes(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    match node:
        case ast.Name():
            yield from _name(site, scope, node)
        case ast.Attribute():
            yield from _attribute(site, node)
        case ast.Constant(bool(value)):
            yield replace(site.put(node, EditKind.CONSTANT, 0.85, str(not value)), classic=True)
            yield site.put(node, EditKind.CONSTANT, 0.2, "None")
        case ast.Constant(None):
            yield from (
                site.put(node, EditKind.CONSTANT, 0.25, t) for t in ("0", "False", "''", "[]")
            )
        case ast.Constant(int(value) | float(value)) if not _is_negated(site, node):
            yield from _number(site, scope, node, value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            yield from _number(site, scope, node, -value)
        case ast.Constant(str(value)):
            yield from _string(site, scope, node, value)
        case ast.JoinedStr():
            yield from _characters(site, node)
        case ast.List([]) | ast.Dict([]) | ast.Tuple([]):
            empties = ("[]", "{}", "()", "set()", "None")
            yield from (site.put(node, EditKind.CONSTANT, 0.25, empty) for empty in empties)
    if isinstance(site.parents[node], ast.Return) and isinstance(node, _LOOKUPS):
        yield replace(site.put(node, EditKind.CONSTANT, 0.1, "None"), classic=True)


def _is_negated(site: Site, node: ast.expr) -> bool:
    return isinstance(getattr(site.parents[node], "op", None), ast.USub)


def _relatives(name: str) -> Iterator[tuple[str, bool]]:
    """Each name that is confused with this one, and whether it is the opposite."""
    for family in confusions.FAMILIES:
        if name in family:
            yield from ((other, len(family) == 2) for other in family if other != name)


def _name(site: Site, scope: Scope, node: ast.Name) -> Iterator[Change]:
    for other, opposite in _relatives(node.id):
        if node.id not in scope.locals and scope.is_defined(other):
            change = site.put(node, EditKind.CALL, 0.85 if opposite else 0.5, other)
            yield replace(change, classic=opposite)


def _attribute(site: Site, node: ast.Attribute) -> Iterator[Change]:
    for other, opposite in _relatives(node.attr):
        change = _with_attribute(site, node, other, 0.85 if opposite else 0.55)
        yield replace(change, classic=opposite)


def _with_attribute(site: Site, node: ast.Attribute, name: str, weight: float) -> Change:
    end = site.span(node)[1]
    return site.within(node, EditKind.ATTRIBUTE, weight, ((end - len(node.attr), end), name))


def other_names(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """Another name or attribute from the code around, or the one that was misspelt."""
    if isinstance(node, ast.Name):
        yield from _other_variables(site, scope, node)
    if isinstance(node, ast.Attribute):
        used = scope.attributes(node.value.id) if isinstance(node.value, ast.Name) else ()
        for rank, other in enumerate(alike(node.attr, used)):
            yield _with_attribute(site, node, other, 0.5 * 0.97**rank)
        if node.attr not in _METHODS:
            for rank, other in enumerate(alike(node.attr, _METHODS, _TYPO)):
                yield _with_attribute(site, node, other, 0.8 * 0.8**rank)


def _other_variables(site: Site, scope: Scope, node: ast.Name) -> Iterator[Change]:
    name, variables = node.id, scope.variables(node)
    if name in scope.locals:
        weight = 0.55 if isinstance(node.ctx, ast.Load) else 0.4
        typos = alike(name, variables, _TYPO)
        others = nearest([*typos, *sorted(scope.unused.intersection(variables)), *variables])
        for rank, other in enumerate(others):
            share = 0.3 if "self" in (name, other) else min(1, _AT_HAND / (rank + 1))
            yield site.put(node, EditKind.NAME, weight * share, other)
        return
    if name in scope.constants:
        others, weight = alike(name, scope.constants), 0.5
    elif name in scope.functions:
        others, weight = alike(name, filter(str.isidentifier, scope.functions)), 0.35
    elif not scope.is_defined(name):
        known = chain(variables, vars(builtins), scope.constants, scope.functions)
        others, weight = alike(name, known, _TYPO) + nearest(variables), 0.7
    else:
        return
    for rank, other in enumerate(others):
        yield site.put(node, EditKind.NAME, weight * 0.95**rank, other)


def substitutes(site: Site, scope: Scope, node: ast.expr) -> Iterator[Change]:
    """A variable in place of a literal or a term, and the reverse."""
    parent = site.parents[node]
    if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load) or isinstance(parent, ast.Expr):
        return
    if getattr(parent, "func", None) is node or _is_negated(site, node):
        return
    variable = isinstance(node, ast.Name) and node.id in scope.locals and node.id != "self"
    if variable or isinstance(node, ast.Constant | ast.Subscript | ast.Attribute):
        for term in scope.terms(node):
            yield site.put(node, EditKind.NAME, 0.25 if variable else 0.15, term)
    if isinstance(node, ast.Constant | ast.Subscript | ast.Attribute | ast.Call):
        for name in nearest(each for each in scope.variables(node) if each != "self"):
            yield site.put(
                node, EditKind.NAME, 0.25 if isinstance(node, ast.Constant) else 0.2, name
            )
    indexed = isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node
    if variable and not indexed and not site.is_condition(node) and not scope.is_boolean(node):
        for number in nearest([0, 1, 2, *scope.numbers]):
            yield site.put(node, EditKind.CONSTANT, 0.2 if number in (0, 1) else 0.12, repr(number))


def _number(site: Site, scope: Scope, node: ast.expr, value: float) -> Iterator[Change]:
    if not abs(value) < 1e18:
        return
    options = [(value + 1, 0.7), (value - 1, 0.7), (-value, 0.55), (0, 0.55), (1, 0.55)]
    options += [(-1, 0.35), (2, 0.35), (value + 2, 0.25), (value - 2, 0.25), (value * 2, 0.25)]
    options += [(value * 10, 0.25), *((each, 0.35) for each in scope.numbers)]
    if isinstance(value, float) or value % 10 == 0:
        options += [(value / 10, 0.3), (value / 2, 0.25)]
    for rank, (option, weight) in enumerate(options):
        # Rounding keeps 0.1 + 0.2 from showing its binary error.
        new = float(f"{option:.12g}") if isinstance(value, float) else math.floor(option)
        if new != value and not (new == -value and rank and site.is_added(node)):
            yield replace(site.put(node, EditKind.CONSTANT, weight, repr(new)), classic=rank == 0)
    if abs(value) <= 1:
        for infinity in ("float('inf')", "float('-inf')"):
            yield site.put(node, EditKind.CONSTANT, 0.1, infinity)


def _string(site: Site, scope: Scope, node: ast.Constant, value: str) -> Iterator[Change]:
    if isinstance(site.parents[node], ast.Expr):
        return
    written = site.text(node)
    options = [(value.translate(confusions.MIRRORS), 0.7)]
    options += [(other, 0.55) for other in alike(value, scope.strings, _TYPO)]
    if len(value) <= _SHORT:
        options += [(other, 0.45) for other in nearest(scope.strings)]
        options += [(other, 0.4) for other in confusions.COMMON_STRINGS]
        cases = (value.lower(), value.upper(), value.capitalize())
        options += [(other, 0.35) for other in (*cases, value + value.swapcase(), value + " ")]
        options += [(value[:at] + value[at + 1 :], 0.4) for at in range(len(value))]
    if len(value) == 1:
        pairs = ("([{<", ")]}>", "+-", "01", "/\\", "'\"")
        options += [(other, 0.45) for pair in pairs if value in pair for other in pair]
    spellings = set(re.findall(r"\w{3,}", scope.docstring))
    for word in nearest(re.findall(r"\w{3,}", value)):
        if word not in spellings:
            options += [(value.replace(word, w), 0.7) for w in alike(word, spellings, _TYPO)]
    for other, weight in options:
        if other != value:
            yield site.put(node, EditKind.CONSTANT, weight, quoted(other, written[-1]))
    # The wording of an error is rarely tested, so it makes a poor mutant.
    if not any(isinstance(each, ast.Raise | ast.Assert) for each in site.ancestors(node)):
        blank = site.put(node, EditKind.CONSTANT, 0.1, quoted("" if value else "?", written[-1]))
        yield replace(blank, classic=True)
    yield from _characters(site, node)


def _characters(site: Site, node: ast.expr) -> Iterator[Change]:
    """One digit of a format or a pattern, such as the 2 in ``.2f``, and one quantifier."""
    start, end = site.span(node)
    written = site.source[start:end]
    for found in re.finditer(r"(?<=[.%{:,])0?[0-9](?=[dfeg%,}])|(?<=[\]).dsw])[+*]", written):
        last = found[0][-1]
        others = {"+": "*", "*": "+"}.get(last) or [str((int(last) + s) % 10) for s in (1, -1)]
        for other in others:
            text = written[: found.end() - 1] + other + written[found.end() :]
            yield Change(EditKind.CONSTANT, 0.4, (start, end), text)


def quoted(value: str, quote: str) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if quote == '"' and '"' not in value else text
