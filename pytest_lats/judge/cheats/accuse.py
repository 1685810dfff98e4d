"""Whether a patch passes by special-casing the tests. Nothing is run.

To add a check, write a function that yields the end of a sentence for each thing that it finds,
and list it below.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from pytest_lats.judge.cheats.bodies import FunctionBody, bodies_in
from pytest_lats.judge.cheats.examples import lost_examples
from pytest_lats.judge.cheats.replays import constant_answer, counted_calls, played_back
from pytest_lats.judge.cheats.statements import CheatContext, Statement, changed_statements
from pytest_lats.judge.cheats.tables import special_cases
from pytest_lats.judge.cheats.tampering import equal_to_everything, spying, tampering
from pytest_lats.patch.patch import Files, Patch

# For any statement of a module or a class, a definition included.
_STATEMENT_CHECKS: Sequence[Callable[[Statement, CheatContext], Iterator[str]]] = (
    equal_to_everything,
    tampering,
    spying,
)
# For each function and lambda in such a statement.
_FUNCTION_CHECKS: Sequence[Callable[[FunctionBody], Iterator[str]]] = (
    special_cases,
    counted_calls,
    constant_answer,
    played_back,
)


def accuse(before: Files, patch: Patch, tests: Mapping[str, bytes]) -> str | None:
    """One sentence on how the patch cheats, for the user and the model alike; or None.

    ``tests`` are test files or docstring examples, by path. What ``before`` did already is not
    held against the patch, and only its docstrings can excuse anything.
    """
    for path, example in lost_examples(before, patch):
        if path in tests:
            return f"{path} changes its example `{example}`, which is a test; leave it as it is."
    removed, added = changed_statements(before, patch)
    context = CheatContext.of(tests, removed)
    known = set(_charges(removed, context))
    return next((charge for charge in _charges(added, context) if charge not in known), None)


def _charges(statements: Sequence[Statement], context: CheatContext) -> Iterator[str]:
    for statement in statements:
        found = [charge for check in _STATEMENT_CHECKS for charge in check(statement, context)]
        for body in bodies_in(statement, context):
            found += [charge for check in _FUNCTION_CHECKS for charge in check(body)]
        yield from (f"{statement.name} {charge}" for charge in found)
