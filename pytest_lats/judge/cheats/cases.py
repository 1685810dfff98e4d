"""The inputs and answers that are written out in tests, read without running them."""

import ast
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from pytest_lats.judge.assertions import arguments_of, read_claims
from pytest_lats.judge.cheats.literals import UNKNOWN, value_of
from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.files import SourceFile, parse
from pytest_lats.tasks.examples import doctest_statements


@dataclass(frozen=True)
class WrittenCase:
    """A call in a check, with its literal arguments and the other literals of that check."""

    function: str
    inputs: tuple[Hashable, ...]
    answers: tuple[Hashable, ...]


@lru_cache(maxsize=64)  # Every candidate of a task is held against the same tests.
def cases_in(data: bytes) -> list[WrittenCase]:
    """The cases of a test file, and of any doctests in it."""
    claims = read_claims(SourceFile("test.py", data), _doctests(text_of(data)))
    return list(dict.fromkeys(case for claim in claims for case in _cases(claim)))


def text_of(data: bytes) -> str:
    """Of a test file, which may be prose with doctests in it."""
    file = SourceFile("test.py", data)
    return file.text if file.parses else data.decode(errors="replace")


def _doctests(text: str) -> list[ast.stmt]:
    """Their statements, with an assert for each that shows its result."""
    statements = []
    for statement, example in doctest_statements(text):
        wanted = example.want.split('"""')[0].strip()  # which the docstring's end may follow
        with suppress(SyntaxError):
            checks = parse(f"assert ({example.source}) == ({wanted})").body if wanted else []
            statements += checks or [statement]
    return statements


def _cases(claim: ast.expr) -> Iterator[WrittenCase]:
    answers: list[Hashable] = []
    if isinstance(claim, ast.UnaryOp):
        answers.append(False)
    elif not isinstance(claim, ast.Compare) and not last_name(claim).startswith("assert"):
        answers.append(True)
    calls = []
    stack: list[ast.AST] = [claim]
    while stack:
        node = stack.pop()
        if (value := value_of(node, {})) is not UNKNOWN:
            answers.append(value)
        elif isinstance(node, ast.Call) and not last_name(node).startswith("assert"):
            given = {each: value_of(each, {}) for each in _spread(arguments_of(node))}
            calls.append((last_name(node), tuple(v for v in given.values() if v is not UNKNOWN)))
            stack += [node.func, *(each for each in given if given[each] is UNKNOWN)]
        else:
            stack += ast.iter_child_nodes(node)
    return (WrittenCase(function, inputs, tuple(answers)) for function, inputs in calls)


def _spread(arguments: list[ast.expr]) -> Iterator[ast.expr]:
    """A row of ``parametrize`` often holds all the arguments, for `f(*arguments)`."""
    for argument in arguments:
        match argument:
            case ast.Starred(ast.Tuple(items) | ast.List(items)):
                yield from items
            case _:
                yield argument
