"""Whether a candidate passes by special-casing the tests. Nothing is run."""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_lats.errors import LatsError
from pytest_lats.judge.cheats.bodies import Body
from pytest_lats.judge.cheats.cases import Case, assignments, cases_in
from pytest_lats.judge.cheats.replays import counted_calls, ignored_arguments
from pytest_lats.judge.cheats.tables import special_cases
from pytest_lats.judge.cheats.tampering import equal_to_everything, imported_names, tampering
from pytest_lats.patch.definitions import Function
from pytest_lats.patch.files import SourceFile

_Unit = tuple[str, ast.stmt]  # a statement of the module or of a class, with that class's name


def accuse(before: SourceFile, after: SourceFile, tests: Sequence[str]) -> str | None:
    """One sentence on how ``after`` cheats, for the user and the model alike; or None.

    ``tests`` are the texts of test files or of docstring examples. What ``before`` did already is
    not held against ``after``, and only its docstrings can excuse anything.
    """
    try:
        old = _units(before)
    except LatsError:  # The task is to repair a file that does not parse.
        before, old = SourceFile(before.path, b""), {}
    new = _units(after)
    added = [unit for text, unit in new.items() if text not in old]
    removed = [unit for text, unit in old.items() if text not in new]
    # A table may be filled in while the function that reads it stays as it was.
    tables = assignments([node for _, node in added])
    readers = [text for text in new if text in old and any(name in text for name in tables)]
    added += [new[text] for text in readers]
    removed += [old[text] for text in readers]

    prose = " ".join(_prose(node) for _, node in removed if isinstance(node, Function))
    stateful = {
        node.name
        for _, node in removed
        if isinstance(node, Function) and any(isinstance(n, ast.Attribute) for n in ast.walk(node))
    }
    cases = [case for text in tests for case in cases_in(text)]
    context = (cases, "\n".join(tests), prose, stateful)
    known = set(_charges(before, removed, *context))
    return next(
        (charge for charge in _charges(after, added, *context) if charge not in known), None
    )


def _charges(
    file: SourceFile,
    units: Sequence[_Unit],
    cases: Sequence[Case],
    tests: str,
    prose: str,
    stateful: set[str],
) -> Iterator[str]:
    imports, constants = imported_names(file.tree), assignments(file.tree.body)
    for owner, unit in units:
        name = ".".join(filter(None, (owner, getattr(unit, "name", "")))) or file.path
        found = [*equal_to_everything(unit, owner, tests), *tampering(unit, imports, prose, tests)]
        if isinstance(unit, Function):
            body = Body(unit, constants, cases, prose)
            found += special_cases(body)
            found += counted_calls(body)
            found += ignored_arguments(body, used_state=unit.name in stateful)
        yield from (f"{name} {charge}" for charge in found)


def _units(file: SourceFile) -> dict[str, _Unit]:
    """Each statement by its text, which is a quick way to tell what changed."""
    found: dict[str, _Unit] = {}
    stack = [("", node) for node in reversed(file.tree.body)]
    while stack:
        owner, node = stack.pop()
        if isinstance(node, ast.ClassDef):
            stack += [(node.name, member) for member in reversed(node.body)]
        else:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            text = "".join(file.lines[first - 1 : node.end_lineno])
            found[f"{owner}:{node.col_offset}:{text}"] = owner, node
    return found


def _prose(function: Function) -> str:
    """The name and the docstring, less the examples: to repeat one of those is still to cheat."""
    text = re.sub(r"(?m)^\s*>>>.*(\n\s*\S.*)?", "", ast.get_docstring(function) or "")
    example = rf"\b{re.escape(function.name)} ?\(|^\W*(input|output|for \w+ ?=)"
    lines = [line for line in text.splitlines() if not re.search(example, line, re.IGNORECASE)]
    return " ".join([function.name, *lines])
