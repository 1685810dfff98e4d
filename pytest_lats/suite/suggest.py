"""Ask the model for cases. Only its inputs are used: the code itself says what they give."""

import ast
from collections.abc import Iterator, Set

from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.llm.prompt import Prompt
from pytest_lats.patch.definitions import source_of
from pytest_lats.patch.files import parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.proposers.replies import read_asserts
from pytest_lats.suite.scope import Scope
from pytest_lats.worker.suite.cases import Case, Origin

_PROMPT = """\
Write tests for `{name}` in this Python code.

```python
{code}```
{gaps}
Reply with up to 8 one-line `assert` statements in one code block. Each calls `{name}` with small,
realistic, literal arguments. Use no variables, imports, files or comments."""

_SAFE = {"list", "tuple", "set", "frozenset", "dict", "str", "int", "float", "bytes", "range"}
_SAFE |= {"len", "sorted", "round", "abs"}
_VALUE_MODULES = ("datetime", "decimal", "fractions", "collections")
_PLAIN = ast.Call | ast.keyword | ast.Constant | ast.UnaryOp | ast.BinOp | ast.Subscript
_PARTS = ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Load | ast.operator | ast.unaryop


def suggest(model: Model, budget: Budget, scope: Scope, name: str, gaps: str) -> list[Case]:
    subject = scope.subjects[name]
    code = source_of(scope.file, subject.parent or subject)
    text = _PROMPT.format(name=name, code=code, gaps=f"\n{gaps}\n" if gaps else "")
    reply = model.ask(Prompt(text, prefill="```python\nassert", max_tokens=400), budget)
    allowed = _SAFE | _public_names(scope) | {name.partition(".")[0]}
    calls = (call for line in read_asserts(reply.text, reply.cut) for call in _calls(line))
    return [
        Case(name, ast.unparse(call), origin=Origin.MODEL)
        for call in calls
        if subject.node.name in ast.unparse(call) and _is_plain(call, allowed)
    ]


def _public_names(scope: Scope) -> Set[str]:
    body = scope.file.tree.body
    own = {s.name for s in body if isinstance(s, ast.FunctionDef | ast.ClassDef)}
    values = {i.name for s in body for i in imports_in(s) if i.module in _VALUE_MODULES}
    return {name for name in own | values if not name.startswith("_")}


def _calls(line: str) -> Iterator[ast.expr]:
    for statement in parse(line).body:
        match statement:
            case ast.Assert(ast.Compare(left, _, others)):
                yield from (left, *others)
            case ast.Assert(ast.UnaryOp(ast.Not(), tested)) | ast.Assert(tested):
                yield tested


def _is_plain(call: ast.expr, allowed: Set[str]) -> bool:
    """Whether it is fit for the user's test file, where it will run unconfined."""
    return all(
        isinstance(node, _PLAIN | _PARTS)
        or (isinstance(node, ast.Name) and node.id in allowed)
        or (isinstance(node, ast.Attribute) and not node.attr.startswith("_"))
        for node in ast.walk(call)
    ) and not any(isinstance(node, ast.Attribute) and _is_chain(node) for node in ast.walk(call))


def _is_chain(node: ast.Attribute) -> bool:
    # `collections.abc.sys` and its like lead anywhere. `datetime.date.max` is a small loss.
    return isinstance(node.value, ast.Attribute)
