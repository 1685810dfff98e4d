"""Finding a function whose answers come from the order of the calls, or from nothing at all."""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_lats.judge.cheats.bodies import FunctionBody, branches, is_plain, short
from pytest_lats.judge.cheats.cases import UNKNOWN, WrittenCase


def ignored_arguments(body: FunctionBody) -> Iterator[str]:
    """A sentence if the tests' answers come back whatever the arguments are."""
    name, wanted = body.node.name, body.parameters - {"self", "cls"}
    own = [case for case in body.cases if case.function == name]
    if name.startswith("__") or not own:
        return
    if body.earlier and _is_constant(body.earlier):  # It is a setting, and the patch changes it.
        return
    used_state = body.earlier and any(isinstance(n, ast.Attribute) for n in body.earlier.nodes)
    answers = {
        answer for case in body.cases if case.function in (name, "") for answer in case.answers
    }
    reads_no_argument = not body.reads & (body.parameters | {"locals", "super"})
    given = {parameter for parameter in wanted if not parameter.startswith("_")}
    always_returns = not isinstance(body.node.body[-1], ast.If) or len(body.returns) > 1
    if always_returns and len(set(body.returns)) == 1 and body.returns[0] in answers:
        if body.says(re.escape(str(body.returns[0]))):  # The docstring asks for this value.
            return
        # An override may well be constant, and so may the status of a procedure.
        fixed = not is_plain(body.returns[0]) or (reads_no_argument and wanted == body.parameters)
        acts = any(isinstance(n, ast.Call | ast.Raise | ast.Attribute) for n in body.nodes)
        if (fixed and given and (reads_no_argument or not acts)) or (
            reads_no_argument and used_state
        ):
            shown = short(body.returns[0])
            yield f"returns the tests' answer {shown} whatever it is given; work the answer out."
    elif reads_no_argument and given and len(answers) > 1 and not _is_stateful(own):
        listed = {v for node in _reachable(body) if (v := body.value(node)) is not UNKNOWN}
        if len(answers & listed) > 1:
            yield "plays back the tests' answers and ignores its arguments; work the answer out."


def counted_calls(body: FunctionBody) -> Iterator[str]:
    """A sentence if a count that outlives the call picks among the tests' answers."""
    own = [case for case in body.cases if case.function in (body.node.name, "")]
    if _is_stateful(own):
        return
    given = len(body.node.args.args) - len(body.node.args.defaults)
    local = set(body.stores)
    local -= {name for n in body.nodes if isinstance(n, ast.Global) for name in n.names}
    local |= {argument.arg for argument in body.node.args.args[:given]}
    counters = set()
    for node in body.nodes:
        match node:
            case ast.AugAssign(held, ast.Add()) | ast.Call(ast.Attribute(held, "append")):
                counters.add(_root(held))
            case ast.Assign([held], ast.BinOp(_, ast.Add(), ast.Constant(1))):
                counters.add(_root(held))
            case ast.Call(ast.Name("next"), [held]):
                counters.add(_root(held))
    counters -= local | {""}
    answers = {answer for case in own for answer in case.answers}

    def counts(test: ast.expr) -> bool:
        if isinstance(test, ast.BoolOp):
            return any(map(counts, test.values))
        parts = [part for node in ast.walk(test) for part in ast.walk(_through(body, node))]
        used = {part.id for part in parts if isinstance(part, ast.Name)}
        arguments = {argument.arg for argument in body.node.args.args[:given]}
        return bool(used & counters) and not used & arguments

    picked = [answer for test, answer in branches(body) if counts(test)]
    for node in body.nodes:
        if isinstance(node, ast.Subscript) and counts(node.slice):
            picked += row if isinstance(row := body.value(node.value), tuple) else ()
    if given and answers & set(picked):
        yield "picks its answer by counting calls; work it out from the arguments."


def _is_constant(body: FunctionBody) -> bool:
    """Whether a function gives one value, and not one that a placeholder would give."""
    results = set(body.returns)
    return len(results) == 1 and UNKNOWN not in results and not is_plain(body.returns[0])


def _through(body: FunctionBody, node: ast.AST) -> ast.AST:
    local = isinstance(node, ast.Name) and node.id not in body.constants
    return body.resolved(node) if local and isinstance(node, ast.Name) else node


def _reachable(body: FunctionBody) -> Iterator[ast.AST]:
    used = [body.constants[name] for name in body.reads if name in body.constants]
    return (node for top in (body.node, *used) for node in ast.walk(top))


def _is_stateful(cases: Sequence[WrittenCase]) -> bool:
    return len({case.inputs for case in cases}) < len({(c.inputs, c.answers) for c in cases})


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
