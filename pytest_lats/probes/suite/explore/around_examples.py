"""Calls in the domain that a function's examples suggest, drawn as the challenge draws them."""

import ast
import random
from collections.abc import Iterator, Sequence

from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.running.module import QUICK
from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.calls import Arguments, Examples
from pytest_lats.probes.values.source import spell

_DRAWS = 90


def calls_like(subject: Subject, cases: Sequence[Case], chance: random.Random) -> Iterator[str]:
    shown = [] if subject.owner else [call for call in _arguments(subject, cases) if call]
    examples = Examples(shown)
    for _ in range(_DRAWS if shown else 0):
        call = chance.choice([examples.near, examples.like])(chance.choice(shown), chance)
        parts = {name: spell(value, subject.module.names) for name, value in call.items()}
        if None not in parts.values():
            given = (
                str(text) if name.isdigit() else f"{name}={text}" for name, text in parts.items()
            )
            yield f"{subject.name}({', '.join(given)})"


def _arguments(subject: Subject, cases: Sequence[Case]) -> Iterator[Arguments]:
    """Of each call to the subject: by keyword, or by the number of their place."""
    nodes = [(node, case) for case in cases for node in ast.walk(ast.parse(case.call))]
    for node, case in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == subject.name:
            taken = ast.Call(ast.Name("(lambda *a, **k: (a, k))"), node.args, node.keywords)
            made = subject.module.attempt([ast.unparse(taken)], QUICK, imports=case.imports)
            if not made.error and spell(made.value, subject.module.names):
                args, kwargs = made.value
                yield {str(at): value for at, value in enumerate(args)} | kwargs
