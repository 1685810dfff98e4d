"""Weigh generated asserts by agreement between candidates, as CodeT does (arXiv:2207.10397)."""

import ast
import math
from collections import Counter
from collections.abc import Sequence

from pytest_lats.tasks.examples import Example

Passed = frozenset[str]  # the asserts that one candidate passes


def usable(asserts: Sequence[str], name: str, examples: Sequence[Example]) -> list[str]:
    """The asserts that call ``name`` with an input on which the docstring is silent.

    One that repeats an example's input adds nothing if it agrees, and is wrong if it does not.
    """
    shown = {example.call for example in examples if example.expected or example.raises}
    kept = []
    for line in asserts:
        calls = [node for node in ast.walk(ast.parse(line)) if isinstance(node, ast.Call)]
        own = [c for c in calls if getattr(c.func, "id", getattr(c.func, "attr", "")) == name]
        if own and not any(ast.unparse(call) in shown for call in own):
            kept.append(line)
    return kept


def scores(passed: Sequence[Passed]) -> list[float]:
    """For each candidate: how many others behave as it does, times how many asserts they pass.

    No assert has a veto: a wrong one is failed by the right programs alike, and costs them all
    the same.
    """
    alike = Counter(passed)
    return [math.sqrt(alike[each]) * (1 + len(each)) for each in passed]
