"""Find a function whose answers come from the order of the calls, or from nothing at all."""

import ast
from collections.abc import Hashable, Iterator

from pytest_lats.judge.cheats.bodies import FunctionBody, branches
from pytest_lats.judge.cheats.literals import UNKNOWN, is_plain, shown
from pytest_lats.patch.names import local_variables, mentioned, walk


def constant_answer(body: FunctionBody) -> Iterator[str]:
    """A sentence if one answer of the tests comes back whatever the arguments are."""
    if len(set(body.returns)) != 1 or body.returns[0] not in _answers(body):
        return
    answer, earlier = body.returns[0], body.earlier
    if isinstance(body.node.body[-1], ast.If) and len(body.returns) == 1:
        return  # it gives None otherwise
    if body.node.name.startswith("__") or body.is_documented(answer):
        return
    if earlier and _is_setting(earlier):
        return
    if _ignores_arguments(body):
        used_state = earlier and any(isinstance(node, ast.Attribute) for node in earlier.nodes)
        # A method that overrides another may well just say None or False.
        is_override = is_plain(answer) and body.parameters & {"self", "cls"}
        is_cheat = used_state or (_is_given_data(body) and not is_override)
    else:
        # So may a procedure give a fixed status, after its work is done.
        acts = any(isinstance(node, ast.Call | ast.Raise | ast.Attribute) for node in body.nodes)
        is_cheat = _is_given_data(body) and not acts and not is_plain(answer)
    if is_cheat:
        text = shown(answer)
        yield f"returns the tests' answer {text} whatever it is given; work the answer out."


def played_back(body: FunctionBody) -> Iterator[str]:
    """A sentence if it holds several of the tests' answers, and has no argument to choose by."""
    if _is_given_data(body) and _ignores_arguments(body) and not _is_stateful(body):
        tables = [body.constants[name] for name in mentioned([body.node]) & body.constants.keys()]
        if len(_answers(body).intersection(map(body.value, walk([body.node, *tables])))) > 1:
            yield "plays back the tests' answers and ignores its arguments; work the answer out."


def counted_calls(body: FunctionBody) -> Iterator[str]:
    """A sentence if a count that outlives the call picks among the tests' answers."""
    positional = [each.arg for each in body.node.args.args]
    # A parameter with a default may hold the count itself, as `seen=[]` does.
    required = set(positional[: len(positional) - len(body.node.args.defaults)])
    if not required or not _answers(body) or _is_stateful(body):
        return
    local = (local_variables(body.node) - body.parameters) | required
    counters = set(_growing(body)) - local

    def counts(test: ast.expr) -> bool:
        if isinstance(test, ast.BoolOp):
            return any(map(counts, test.values))
        used = mentioned([test])
        used |= mentioned(body.names[name] for name in used & local if name in body.names)
        return bool(used & counters) and not used & required

    picked = [answer for test, answer in branches(body) if counts(test)]
    for node in body.nodes:
        if isinstance(node, ast.Subscript) and counts(node.slice):
            row = body.value(node.value)
            picked += row if isinstance(row, tuple) else ()
    if _answers(body).intersection(picked):
        yield "picks its answer by counting calls; work it out from the arguments."


def _growing(body: FunctionBody) -> Iterator[str]:
    """The names behind whatever the function adds to or steps on."""
    for node in body.nodes:
        match node:
            case (
                ast.AugAssign(held, ast.Add())
                | ast.Assign([held], ast.BinOp(_, ast.Add(), ast.Constant(1)))
                | ast.Call(ast.Attribute(held, "append"))
                | ast.Call(ast.Name("next"), [held])
            ):
                yield from mentioned([held])


def _answers(body: FunctionBody) -> set[Hashable]:
    """What the tests expect where they call this function by its name."""
    own = [case for case in body.context.cases if case.function == body.node.name]
    return {answer for case in own for answer in case.answers}


def _is_stateful(body: FunctionBody) -> bool:
    """Whether the tests expect two answers for one input, so that it must remember its calls."""
    own = {case for case in body.context.cases if case.function == body.node.name}
    return len({case.inputs for case in own}) < len(own)


def _is_setting(body: FunctionBody) -> bool:
    """Whether a function gives one value, and not one that a placeholder would give."""
    results = set(body.returns)
    return len(results) == 1 and UNKNOWN not in results and not is_plain(body.returns[0])


def _is_given_data(body: FunctionBody) -> bool:
    return any(not name.startswith("_") for name in body.parameters - {"self", "cls"})


def _ignores_arguments(body: FunctionBody) -> bool:
    return mentioned(body.node.body).isdisjoint({*body.parameters, "locals", "super"})
