"""Small changes to a case's arguments, towards the constants that the code compares them with.

Hypothesis stays inside the domain of the examples. This finds its edges, and the guards beyond.
"""

import ast
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pytest_lats.worker.suite.cases import Case, Origin

_STRANGE = ("None", "'abc'", "1.5", "-1", "[]", "float('inf')", "-float('inf')", "float('nan')")


def constants(tree: ast.AST, lines: Sequence[int] | range) -> list[Any]:
    """The short numbers and strings on these lines, but no docstring, message or regex."""
    found, wanted, stack = [], set(lines), [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Constant) and node.lineno in wanted:
            short = type(node.value) in (int, float, str) and len(repr(node.value)) < 30
            pattern = re.search(r"\(\?|\[\^|\\[a-zA-Z1-9]|[\])][+*$]", str(node.value))
            found += [node.value] * (short and not pattern)
        elif not isinstance(node, ast.Raise) and not _is_docstring(node):
            stack += ast.iter_child_nodes(node)
    return list(dict.fromkeys(found))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def nudge(case: Case, known: Sequence[Any], chance: random.Random) -> Case | None:
    blank = replace(case, expected=None, raises=None, message="")
    if len(case.setup) > 2 and not case.documented and chance.random() < 0.5:
        at = chance.randrange(1, len(case.setup) - 1)  # a story often has a step too many
        return replace(blank, setup=case.setup[:at] + case.setup[at + 1 :])
    tree = ast.parse("\n".join([*case.setup, case.call]))
    places = list(_literals(tree))
    if not places:
        return None
    # A whole argument is as likely a choice as all of its items together.
    node, old, _ = chance.choices(places, [weight for *_, weight in places])[0]
    peers = [value for other, value, _ in places if other is not node]
    if chance.random() < 0.08:
        source, odd = chance.choice(_STRANGE), True
    else:
        new = _changed(old, known, peers, chance)
        numbers = [value for value in (old, *peers) if type(value) in (int, float)]
        source, odd = repr(new), type(new) in (int, float) and new < 0 <= min(numbers, default=0)
    swapped = _Swap(node, ast.parse(source, mode="eval").body).visit(tree)
    *setup, call = map(ast.unparse, swapped.body)
    origin = Origin.ODD if odd or case.origin is Origin.ODD else Origin.NUDGED
    return replace(blank, setup=tuple(setup), call=call, origin=origin)


def _literals(node: ast.AST, weight: float = 1.0) -> Iterator[tuple[ast.AST, Any, float]]:
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Dict):
        try:
            yield node, ast.literal_eval(node), weight
        except (ValueError, TypeError):
            pass
        else:
            children = [] if isinstance(node, ast.UnaryOp) else children
            weight /= max(1, len(children) - 1)
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("islice", "round"):
        children = list(node.args[:1])  # the rest is how the result is looked at
    for child in children:
        yield from _literals(child, weight)


class _Swap(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> Any:
        return self.new if node is self.old else self.generic_visit(node)


def _changed(old: Any, known: Sequence[Any], peers: Sequence[Any], chance: random.Random) -> Any:
    if type(old) is bool:
        return not old
    if type(old) in (int, float):
        return _number(old, [*known, *peers] if chance.random() < 0.4 else known, chance)
    if type(old) is str:
        return _text(old, known, chance)
    if type(old) is list or (type(old) is tuple and chance.random() < 0.3):
        return type(old)(_items(list(old), known, chance))
    if type(old) is dict and old:
        dropped = chance.choice(list(old))
        return chance.choice([{}, {key: old[key] for key in old if key != dropped}])
    return chance.choice([*known, old]) if old is None else old


def _number(old: Any, known: Sequence[Any], chance: random.Random) -> Any:
    numbers = [n for n in known if type(n) in (int, type(old)) and abs(n) < 1e100]
    step = 1 if type(old) is int else chance.choice([1, 0.5, 0.1])
    near = chance.choice(numbers or [0])
    options = [0, 1, 2, -1, -old, old - step, old + step, old * 2, old * 10 + 1]
    options += [near, near, near - step, near + step, near * chance.choice([2, 3, old]), old + near]
    new = chance.choice(options)
    return new if type(old) is int else round(float(new), 6) + 0.0 if abs(new) < 1e100 else old


def _text(old: str, known: Sequence[Any], chance: random.Random) -> str:
    words = [word for word in known if type(word) is str and word] or [old[:1] or "a"]
    word, at = chance.choice(words), chance.randint(0, len(old))
    letter = chance.choice(word)
    options = [
        *("", word, old + word, old[:at] + word + old[at:], old + letter, letter + old),
        *(old[:at] + letter + old[at + 1 :], old[:at], old[at:], old[:at] + old[at + 1 :]),
        *(old[:at] + old[at : at + 1].swapcase() + old[at + 1 :], old + old[::-1], old + old),
    ]
    fields = [found.span() for found in re.finditer(r"[0-9]+", old)]
    numbers = [n for n in known if type(n) is int and 0 <= n < 10**6]
    if fields and numbers and chance.random() < 0.7:  # a field of a date or a version
        start, end = chance.choice(fields)
        near = max(numbers) if chance.random() < 0.4 else chance.choice(numbers)
        number = max(0, near + chance.choice([-1, 0, 0, 1, 1]))
        return old[:start] + str(number).zfill(min(end - start, 2)) + old[end:]
    return chance.choice(options)


def _items(old: list[Any], known: Sequence[Any], chance: random.Random) -> list[Any]:
    if not old:
        return old
    item, at = chance.choice(old), chance.randrange(len(old))
    new = _changed(item, known, old, chance)
    return chance.choice(
        [
            *([], [item], old[:at] + old[at + 1 :], old[:at], old[::-1], [*old, item]),
            *([*old, new], [new, *old], [item] * len(old), chance.sample(old, len(old))),
        ]
    )
