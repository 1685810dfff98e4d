"""The small edits of a constant, a table entry, a class field or a default.

Such a value is set at import, so each of its edits costs a real run and there can be only few.
The failures help to choose: they may name the entry, and say what was got and what was wanted.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pytest_lats.patch.files import parse
from pytest_lats.patch.names import walk
from pytest_lats.proposers.small_edits.constants import Constant
from pytest_lats.proposers.small_edits.edits import Edit, Editor
from pytest_lats.proposers.small_edits.operators import FOR_VALUES
from pytest_lats.proposers.small_edits.operators.leaves import literal, spelled
from pytest_lats.proposers.small_edits.operators.scope import Scope, is_number
from pytest_lats.proposers.small_edits.operators.site import Change, Check, Site
from pytest_lats.worker.outcomes import Outcome

# At a real run each, these allow a few minutes for the edits of one table.
_MOST_NODES = 40
_MOST_OF_A_NODE = 12
# More failures than this, or longer ones, mostly repeat what the first have said.
_MOST_TESTS = 10
_MOST_CHECKS = 3
_MOST_TEXT = 1000
_LONG_TABLE = 8  # nodes, past which an entry that no failure mentions is an unlikely fault
_UNMENTIONED = 0.4  # the share of its weight that such an entry keeps
_EXPECTED = 1.5  # the weight of the value that a test wanted, which beats every operator's
_FITTED = 0.6  # and of a number that is worked out from it, which is as likely as a wrong operator
# As in pytest's `assert 30 == 60` and unittest's `AssertionError: 30 != 60`.
_COMPARISON = re.compile(r"(?m)^(?:AssertionError: )?(?:assert )?(.+) [=!]= (.+)$")


@dataclass(frozen=True)
class FailureText:
    """What the failing tests say about the values in play."""

    text: str
    words: set[str]
    mismatches: list[tuple[object, object]]  # literals that were meant to be equal, both ways round

    @classmethod
    def of(cls, failing: Sequence[Outcome]) -> "FailureText":
        parts = []
        for outcome in failing[:_MOST_TESTS]:
            parts.append(outcome.id.partition("[")[2])  # its parameters
            failed = [check for check in outcome.checks if not check.passed and check.message]
            for check in failed[:_MOST_CHECKS]:
                parts += [check.text, check.message]
            if outcome.failure:
                parts.append(outcome.failure.message)
        text = "\n".join(part[:_MOST_TEXT] for part in parts)
        return cls(text, set(re.findall(r"\w+", text)), list(_mismatches(text)))

    def mentions(self, node: ast.AST) -> bool:
        """Whether a failure shows this literal, or the last part of this name."""
        match node:
            case ast.Constant(str(value) | float(value)):
                return value in self.words or repr(value) in self.text
            case ast.Constant(value) | ast.Name(value) | ast.Attribute(attr=value):
                return str(value) in self.words
        return False


def _mismatches(text: str) -> Iterator[tuple[object, object]]:
    """The literals in which the two sides of a failed comparison differ, if they have one shape."""
    for sides in _COMPARISON.findall(text):
        with suppress(SyntaxError, ValueError):
            left, right = (_literals(parse(side)) for side in sides)
            for one, other in list(zip(left, right, strict=True)):
                if one != other and "..." not in sides[0] + sides[1]:  # which pytest has cut short
                    yield from [(one, other), (other, one)]


def _literals(node: ast.AST) -> list[object]:
    if (value := literal(node)) is not None:
        return [value]
    if isinstance(node, ast.Call):  # its literals are arguments, and no result
        return []
    return [value for child in ast.iter_child_nodes(node) for value in _literals(child)]


def edits_of(constant: Constant, failures: FailureText, check: Check) -> Iterator[Edit]:
    """Likeliest first."""
    site = Site(constant.file, constant.statement, constant.statement, check)
    comment = constant.file.lines[constant.values[-1].lineno - 1].partition("#")[2]
    editor = Editor(site, Scope(site, f"{comment}\n{failures.text}"))
    nodes = [node for node in walk(constant.values) if isinstance(node, ast.expr)]
    # A long table has an entry on each line, so a mention of one part stands for the line.
    mentioned = {node.lineno for node in nodes if failures.mentions(node)}
    nodes.sort(key=lambda node: node.lineno not in mentioned)
    found = []
    for node in nodes[:_MOST_NODES]:
        is_unlikely = node.lineno not in mentioned and (mentioned or len(nodes) > _LONG_TABLE)
        changes = sorted(_changes(editor, failures, node), key=lambda change: -change.weight)
        for change in changes[:_MOST_OF_A_NODE]:
            found.append(change.scaled(_UNMENTIONED if is_unlikely else 1))
    for edit in editor.edits(found):
        yield replace(edit, description=f"{edit.description} in `{constant.target.qualname}`")


def _changes(editor: Editor, failures: FailureText, node: ast.expr) -> Iterator[Change]:
    site, old = editor.site, literal(node)
    if isinstance(node, ast.Call):
        return  # its arguments are the values, as in `Decimal("0.2")` or `field(default=2)`
    for change in editor.changes_at(node, None, FOR_VALUES):
        yield change.scaled(_plausibility(old, change.text))
    if old is None or isinstance(site.parents[node], ast.JoinedStr | ast.UnaryOp):
        return
    for got, wanted in failures.mismatches:
        if type(got) is type(old) and got == old:
            yield site.put(node, _EXPECTED, spelled(wanted, site.text(node)))
    for got, wanted in failures.mismatches[:2]:  # the first mismatch, both ways round
        if is_number(old) and is_number(got) and is_number(wanted) and old and got:
            for new in _fitted(old, got, wanted):
                yield site.put(node, _FITTED, new)


def _fitted(value: float, got: float, wanted: float) -> Iterator[str]:
    """What a price, a fee, a tax or a discount would be, if it alone made the result wrong."""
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


def _plausibility(old: object, text: str) -> float:
    """People mostly choose positive, round numbers, so a fix seldom leads away from one."""
    if isinstance(old, bool):
        return 1.5  # the wrong default is likelier than a lost `not` where it is used
    if isinstance(old, str):
        return 0.6  # it has many edits, of which few make sense
    if not is_number(old) or not re.fullmatch(r"-?[\d.]+", text):
        return 1.0
    new = float(text)
    if old < 0 and new == -old:
        return 3.0
    if new < 0 <= old:
        return 0.3
    if _digits(new) != _digits(old):
        return 0.5 if _digits(new) > _digits(old) else 1.3
    return 1.0


def _digits(number: float) -> int:
    """How many significant digits it has."""
    mantissa = f"{abs(number):.11e}".partition("e")[0]
    return max(1, len(mantissa.replace(".", "").rstrip("0")))
