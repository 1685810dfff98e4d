"""Ask a small model for inputs that reach what is still missed.

It is seldom right about what a call gives, so only its calls are used, and the code itself says
what they give.
"""

import ast
from collections.abc import Iterator, Set
from concurrent.futures import ThreadPoolExecutor

from pytest_lats.job import Context
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.llm.prompt import Prompt, Reply, TooLong
from pytest_lats.patch.definitions import Definition, definitions, header_of, source_of
from pytest_lats.patch.files import parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.proposers.replies import read_asserts
from pytest_lats.suite import prompts
from pytest_lats.suite.module_suite import ModuleSuite
from pytest_lats.suite.scope import SuiteScope, body_lines
from pytest_lats.suite.summary import gaps

_REQUESTS = 20  # for one module, which takes a small model on a processor a few minutes
_SAFE = {"list", "tuple", "set", "frozenset", "dict", "str", "int", "float", "bytes", "range"}
_SAFE |= {"len", "sorted", "round", "abs"}
_VALUE_MODULES = ("datetime", "decimal", "fractions", "collections")
_PLAIN = ast.Call | ast.keyword | ast.Constant | ast.UnaryOp | ast.BinOp | ast.Subscript
_PARTS = ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Load | ast.operator | ast.unaryop


def suggested_inputs(
    model: Model, suite: ModuleSuite, context: Context, budget: Budget
) -> Iterator[list[Case]]:
    """For each function with gaps, those with most first. Raises Stop if it cannot go on."""
    measured, scope = suite.measured, suite.measured.scope
    score = measured.score(suite.scored)
    lines = {
        n: {i for unit in _shown(scope, n) for i in body_lines(unit)} for n in measured.subjects
    }
    left = {name: gaps(scope.file, score, lines[name]) for name in lines}

    def ask(name: str) -> list[Case]:
        notes = "".join(f"\n{note}\n" for note in (left[name], context.settings.hint) if note)
        text = prompts.SUGGEST_INPUTS.format(name=name, code=_code(scope, name), notes=notes)
        prompt = Prompt(text, prefill=prompts.SUGGEST_INPUTS_PREFILL, max_tokens=400)
        try:
            return _inputs(scope, name, model.ask(prompt, budget))
        except TooLong:
            context.say(f"{name} is too long for the model's window; it is not asked.")
            return []

    names = sorted(filter(left.get, left), key=lambda name: -len(left[name]))[:_REQUESTS]
    if names:
        model.fetch(budget)
    with ThreadPoolExecutor(model.parallel) as threads:
        yield from threads.map(ask, names)


def _shown(scope: SuiteScope, name: str) -> list[Definition]:
    """The subject's functions, and the private ones that they name."""
    text = "".join(source_of(scope.file, unit) for unit in scope.bodies[name])
    return [*scope.bodies[name], *(unit for unit in scope.helpers if f"{unit.node.name}(" in text)]


def _code(scope: SuiteScope, name: str) -> str:
    """The imports, the subject with its class's constructor, and its helpers."""
    subject, file = scope.subjects[name], scope.file
    holder = subject.parent or subject
    units = dict.fromkeys([*scope.bodies.get(holder.qualname, []), *_shown(scope, name)])
    pieces = ["".join(f"{ast.unparse(each)}\n" for each in file.tree.body if imports_in(each))]
    pieces += [source_of(file, unit) for unit in units if not unit.parent]
    if members := ["".join(file.lines[u.first - 1 : u.last]) for u in units if u.parent == holder]:
        pieces += [header_of(file, holder), *members]
    return "\n".join(filter(None, pieces))


def _inputs(scope: SuiteScope, name: str, reply: Reply) -> list[Case]:
    """The plain calls in the reply's asserts."""
    body = scope.file.tree.body
    values = {i.name for s in body for i in imports_in(s) if i.module in _VALUE_MODULES}
    defined = {each.qualname.partition(".")[0] for each in definitions(scope.file)}
    public = {each for each in defined | values if not each.startswith("_")}
    allowed = _SAFE | public | {name.partition(".")[0]}
    calls = (call for line in read_asserts(reply.text, reply.cut) for call in _calls(line))
    return [
        Case(name, ast.unparse(call), provenance=Provenance.MODEL)
        for call in calls
        if scope.subjects[name].node.name in ast.unparse(call) and _is_plain(call, allowed)
    ]


def _calls(line: str) -> Iterator[ast.expr]:
    for statement in parse(line).body:
        match statement:
            case ast.Assert(ast.Compare(left, _, others)):
                yield from (left, *others)
            case ast.Assert(ast.UnaryOp(ast.Not(), tested)) | ast.Assert(tested):
                yield tested


def _is_plain(call: ast.expr, allowed: Set[str]) -> bool:
    """Whether it is fit for the user's test file, where it will run unconfined."""
    for node in ast.walk(call):
        if isinstance(node, ast.Name):
            is_fit = node.id in allowed
        elif isinstance(node, ast.Attribute):
            # `collections.abc.sys` and its like lead anywhere. `datetime.date.max` is a small loss.
            is_fit = not node.attr.startswith("_") and not isinstance(node.value, ast.Attribute)
        else:
            is_fit = isinstance(node, _PLAIN | _PARTS)
        if not is_fit:
            return False
    return True
