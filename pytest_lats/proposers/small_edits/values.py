"""The small edits of a constant, a table entry, a class field or a default."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from pytest_lats.proposers.small_edits import surroundings
from pytest_lats.proposers.small_edits.constants import Constant
from pytest_lats.proposers.small_edits.edits import Edit, PlacedChange, changes_of, distinct
from pytest_lats.proposers.small_edits.operators import FOR_VALUES
from pytest_lats.proposers.small_edits.operators.leaves import quoted
from pytest_lats.proposers.small_edits.operators.scope import Scope
from pytest_lats.proposers.small_edits.operators.site import Change, Check, EditKind, Site
from pytest_lats.worker.outcomes import Outcome

# Each of these edits costs a real run, so there are few.
_MOST_NODES = 40
_MOST_OF_A_NODE = 12
_MOST_TESTS = 10
_MOST_TEXT = 1000  # characters of one failure that are read
_LONG_TABLE = 8  # nodes, past which an entry that no failure mentions is an unlikely fault
_EXPECTED = 1.5  # the weight of the value that a test wanted, in place of the one that it got
_FITTED = 0.6  # and of a number that is worked out from those two
_READ = re.compile(r"(?:(?<=\.)[^\W\d]\w*|\b[A-Z][A-Z\d_]+)\b(?!\()")
_ROWS = ast.Tuple | ast.List | ast.Set | ast.Dict | ast.Call


@dataclass(frozen=True)
class FailureText:
    """What the failing tests say about the values in play."""

    text: str
    words: frozenset[str]
    names: tuple[str, ...]  # the constants and attributes that the failing checks read
    mismatches: tuple[tuple[object, object], ...]  # literals that were meant to be equal

    @classmethod
    def of(cls, failing: Iterable[Outcome]) -> "FailureText":
        parts, names = [], []
        for outcome in islice(failing, _MOST_TESTS):
            failed = [check for check in outcome.checks if not check.passed and check.message]
            parts += [outcome.id.partition("[")[2], *(check.text for check in failed[:3])]
            names += [name for check in failed[:3] for name in _READ.findall(check.text)]
            parts += [check.message for check in failed[:3]]
            if outcome.failure:
                parts.append(outcome.failure.message)
        text = "\n".join(part[:_MOST_TEXT] for part in parts)
        words = frozenset(re.findall(r"\w+", text))
        return cls(text, words, tuple(dict.fromkeys(names)), tuple(_mismatches(text)))

    def mentions(self, node: ast.AST) -> bool:
        """Whether a failure shows this literal, or the last part of this name."""
        match node:
            case ast.Constant(str(value)):
                return bool(value) and (value in self.words or repr(value) in self.text)
            case ast.Constant(value):
                return repr(value) in self.words or (
                    isinstance(value, float) and repr(value) in self.text
                )
            case ast.Name(name) | ast.Attribute(attr=name):
                return name in self.words
        return False


def edits_of(constant: Constant, clues: FailureText, check: Check) -> list[Edit]:
    """Likeliest first."""
    site = Site(constant.file, constant.statement, constant.statement, check)
    last_line = constant.file.lines[(constant.values[-1].end_lineno or 1) - 1]
    comment = last_line.partition("#")[2]
    scope = Scope(site, constant.target.name, f"{comment}\n{clues.text}")
    nodes = [(node, root) for root in constant.values for node in site.walk(root)]
    places = [(node, root) for node, root in nodes if isinstance(node, ast.expr)]
    mentioned = _mentioned_entries(site, clues, [node for node, _ in places])
    places.sort(key=lambda place: place[0] not in mentioned)
    found: list[PlacedChange] = []
    for node, root in places[:_MOST_NODES]:
        factor = 1.0
        if node not in mentioned and (mentioned or len(places) > _LONG_TABLE):
            factor = 0.4
        changes = sorted(_changes(site, scope, clues, node), key=lambda change: -change.weight)
        by_text = {change.text: change for change in reversed(changes)}
        changes = [change for change in changes if by_text[change.text] is change]
        unit = surroundings.unit(site, node, root)
        found += [(replace(c, weight=c.weight * factor), unit) for c in changes[:_MOST_OF_A_NODE]]
    found.sort(key=lambda each: -each[0].weight)
    edits = distinct(site, found)
    name = constant.target.qualname
    return [replace(edit, description=f"{edit.description} in `{name}`") for edit in edits]


def _mentioned_entries(site: Site, clues: FailureText, nodes: Sequence[ast.expr]) -> set[ast.AST]:
    """All of each entry of a table whose key, or any other part, a failure mentions."""
    entries: set[ast.AST] = set()
    for node in nodes:
        site.check()
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key and clues.mentions(key):
                    entries.update([key, value])
        parent = site.parents[node]
        if isinstance(parent, _ROWS) and clues.mentions(node):
            is_row = not isinstance(parent, ast.Dict) and isinstance(site.parents[parent], _ROWS)
            entries.add(parent if is_row else node)
    return {node for entry in entries for node in site.walk(entry)}


def _changes(site: Site, scope: Scope, clues: FailureText, node: ast.expr) -> Iterator[Change]:
    old = _literal(node)
    for change in changes_of(site, scope, node, FOR_VALUES):
        if change.kind is not EditKind.DROP_CALL:
            yield replace(change, weight=change.weight * _plausibility(old, change.text))
    if isinstance(site.parents[node], ast.JoinedStr | ast.UnaryOp) or old is None:
        return
    for one, other in clues.mismatches:
        if type(one) is type(old) and one == old:
            yield site.put(node, EditKind.CONSTANT, _EXPECTED, _spelled(other, site.text(node)))
    if isinstance(old, int | float) and not isinstance(old, bool) and 0 < abs(old) < 1e18:
        for new, weight in _rescaled(old):
            yield site.put(node, EditKind.CONSTANT, weight * _plausibility(old, new), new)
        for one, other in clues.mismatches[:2]:
            for new in _fitted(old, one, other):
                yield site.put(node, EditKind.CONSTANT, _FITTED, new)


def _fitted(value: float, got: object, wanted: object) -> Iterator[str]:
    """What a price, a fee, a tax or a discount would be, if it alone made the result wrong."""
    if not isinstance(got, int | float) or not isinstance(wanted, int | float):
        return
    if not 0 < abs(got) < 1e18 or not abs(wanted) < 1e18:
        return
    ratio = wanted / got
    fits = [value * ratio, value + wanted - got, value - wanted + got]
    if 0 < value < 1:
        fits += [(1 + value) * ratio - 1, 1 - (1 - value) * ratio]
    for fit in fits:
        new = float(f"{fit:.9g}")
        # Some number fits any one result, so only a round one near the old is worth a run.
        if _digits(new) > _digits(value) + 1 or not 0.5 <= new / value <= 2:
            continue
        if isinstance(value, float):
            yield repr(new)
        elif new.is_integer():
            yield str(int(new))


def _rescaled(value: float) -> Iterator[tuple[str, float]]:
    """A rate upside down, as a percentage, or off in its last digit."""
    if _digits(1 / value) <= 2 and abs(value) != 1:
        yield f"{1 / value:.12g}", 0.7
    yield f"{value * 100:.12g}", 0.3
    yield f"{value / 100:.12g}", 0.3
    if isinstance(value, float) and "e" not in repr(value):
        step = 10.0 ** -len(repr(value).partition(".")[2])
        yield from ((repr(float(f"{value + each:.12g}")), 0.4) for each in (step, -step))


def _plausibility(old: object, text: str) -> float:
    """People mostly choose positive, round numbers, so a fix seldom leads away from one."""
    if isinstance(old, bool):
        return 1.5 if text in ("True", "False") else 0.5
    if isinstance(old, str):
        return 0.6
    try:
        new = float(text)
    except ValueError:
        return 1.0
    if not isinstance(old, int | float) or not abs(old) < 1e18:
        return 1.0
    if old < 0 and new == -old:
        return 3.0
    if new < 0 <= old:
        return 0.3
    if _digits(new) != _digits(old):
        return 0.5 if _digits(new) > _digits(old) else 1.3
    return 1.0


def _digits(number: float) -> int:
    """How many significant digits it has."""
    return max(1, len(f"{abs(number):.11e}".partition("e")[0].replace(".", "").rstrip("0")))


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def _spelled(value: object, like: str) -> str:
    return quoted(value, like[-1]) if isinstance(value, str) else repr(value)


def _mismatches(text: str) -> Iterator[tuple[object, object]]:
    """From ``assert 30 == 60`` and unittest's ``30 != 60``, both ways round."""
    for found in re.finditer(r"(?m)^(?:AssertionError: )?(?:assert )?(.+ [=!]= .+)$", text):
        try:
            comparison = surroundings.parse_expression(found[1])
        except SyntaxError:
            continue
        if isinstance(comparison, ast.Compare) and "..." not in found[1]:
            for one, other in _differing(comparison.left, comparison.comparators[0]):
                yield from [(one, other), (other, one)]


def _differing(one: ast.expr, other: ast.expr) -> Iterator[tuple[object, object]]:
    """The literals in which two values of the same shape differ."""
    match one, other:
        case (ast.List(a), ast.List(b)) | (ast.Tuple(a), ast.Tuple(b)) if len(a) == len(b):
            for pair in zip(a, b, strict=True):
                yield from _differing(*pair)
        case ast.Dict(), ast.Dict():
            wanted = {ast.dump(k): v for k, v in zip(other.keys, other.values, strict=True) if k}
            for key, value in zip(one.keys, one.values, strict=True):
                if key and ast.dump(key) in wanted:
                    yield from _differing(value, wanted[ast.dump(key)])
        case _:
            pair_of_literals = _literal(one), _literal(other)
            if None not in pair_of_literals and _literal(one) != _literal(other):
                yield pair_of_literals
