"""A test's name, from what its case shows and the condition in the code that it meets."""

import ast
import re
from collections.abc import Sequence

from pytest_lats.patch.definitions import Definition
from pytest_lats.probes.suite.cases import Case, snake_case

_LONGEST = 76  # characters, so that the `def` fits on its line
_RELATIONS: dict[type, tuple[str, str]] = {  # where it holds, and where it does not
    ast.Eq: ("is", "is_not"),
    ast.Is: ("is", "is_not"),
    ast.NotEq: ("is_not", "is"),
    ast.IsNot: ("is_not", "is"),
    ast.Lt: ("is_under", "is_at_least"),
    ast.LtE: ("is_at_most", "is_over"),
    ast.Gt: ("is_over", "is_at_most"),
    ast.GtE: ("is_at_least", "is_under"),
    ast.In: ("is_in", "is_not_in"),
    ast.NotIn: ("is_not_in", "is_in"),
}
_EFFECTS = {"capsys": "prints", "caplog": "logs", "read_text()": "writes_a_file"}
_KINDS = (
    (r"\[\]|\{\}|\(\)|''|set\(\)", "nothing"),
    (r"-?\d.*|pytest.approx\(-?\d.*", "a_number"),
    (r"['\"].*", "text"),
    (r"b['\"].*", "bytes"),
    (r"\[.*|pytest.approx\(\[.*", "a_list"),
    (r"\(.*|pytest.approx.*", "a_tuple"),
    (r"\{.*:.*", "a_dict"),
    (r"\{.*", "a_set"),
)


def name_of_test(subject: str, what: str) -> str:
    name = f"test_{snake_case(subject)}_{what}"
    while len(name) > _LONGEST:
        name = name.rpartition("_")[0]
    return re.sub(r"(_(when|is|and|or|not|in|at|a|after|under|over|least|most))+$", "", name)


def behaviour(functions: Sequence[Definition], case: Case) -> str:
    """Such as ``returns_priority_when_status_is_paid``. Only a promise has `docstring` in it."""
    if case.documented and not case.raises:
        return "matches_its_docstring"
    if case.raises:
        words = snake_case(case.message).split("_")[:5] if case.message else []
        name = f"raises_{'_'.join(words) or snake_case(case.raises)}"
        return (
            f"{name}_as_in_its_docstring" if case.documented else name.replace("docstring", "doc")
        )
    ran = [
        n
        for f in functions
        for n in ast.walk(f.node)
        if str(getattr(n, "lineno", "")) in case.covers
    ]
    parts = [_outcome(functions[0], ran, case), _condition(ran, case) or _history(case)]
    return "_".join(filter(None, parts)).replace("docstring", "doc")


def _outcome(function: Definition, ran: Sequence[ast.AST], case: Case) -> str:
    if any("pytest.warns(" in line for line in case.setup):
        return "warns"
    if effect := next((name for mark, name in _EFFECTS.items() if mark in case.call), None):
        return effect
    is_constructor = function.parent and not case.subject.endswith(function.node.name)
    if is_constructor and not case.subject.endswith("setter"):
        return "is_built"
    has_result = any(line.startswith("result = ") for line in case.setup)
    is_last_step = bool(case.steps) and _shape(case.steps[-1]) == _shape(case.call)
    if case.setup and case.steps and not has_result and not is_last_step:
        return f"changes_{_last_word(ast.parse(case.call, mode='eval').body)}"
    returns = [node for node in ran if isinstance(node, ast.Return) and node.value]
    value = max(returns, key=lambda node: node.lineno).value if returns else None
    if isinstance(value, ast.Name | ast.Attribute) and _last_word(value) not in (
        "result",
        "rv",
        "",
    ):
        return f"returns_{_last_word(value)}"
    constants = (node.value for node in returns if isinstance(node.value, ast.Constant))
    same = next((each for each in constants if repr(each.value) == case.expected), None)
    if word := _last_word(same):
        return f"returns_{word}"
    if has_result:
        return (
            f"returns_{_last_word(value)}" if isinstance(value, ast.Call) else "returns_an_object"
        )
    return f"returns_{_kind(str(case.expected))}"


def _shape(source: str) -> str:
    """The same for a step before and after its object was given a name."""
    return re.sub(r"(?<![.\w])\w+", "", source)


def _kind(expected: str) -> str:
    if kind := next((name for pattern, name in _KINDS if re.fullmatch(pattern, expected)), None):
        return kind
    if " | " in expected:
        return "flags"
    name = snake_case(expected.partition("(")[0].rpartition(".")[2])
    return f"a_{name}" if "(" in expected else name


def _condition(ran: Sequence[ast.AST], case: Case) -> str:
    """The last ``if`` whose body the case runs, or the last error that it meets."""
    entered = [
        node
        for node in ran
        if isinstance(node, ast.If | ast.ExceptHandler) and str(node.body[0].lineno) in case.covers
    ]
    last = max(entered, key=lambda node: node.lineno, default=None)
    if isinstance(last, ast.ExceptHandler):
        return f"on_{_last_word(last.type)}" if last.type else "on_an_error"
    words = _in_words(last.test, holds=True) if last else ""
    return f"when_{words}" if words else ""


def _in_words(test: ast.expr, *, holds: bool) -> str:
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return _in_words(inner, holds=not holds)
        case ast.BoolOp(operator, [first, second, *_]):
            joint = "_and_" if isinstance(operator, ast.And) == holds else "_or_"
            sides = (_in_words(each, holds=holds) for each in (first, second))
            return joint.join(filter(None, sides))
        case ast.Compare(left, [operator], [right]):
            relation = _RELATIONS[type(operator)][0 if holds else 1]
            before, after = _last_word(left), _last_word(right)
            return f"{before}_{relation}_{after}" if before and after else ""
        case ast.Call(ast.Name("isinstance"), [value, kind]):
            return f"{_last_word(value)}_{'is' if holds else 'is_not'}_{_last_word(kind)}"
    word = _last_word(test)
    return f"not_{word}" if word and not holds else word


def _last_word(node: ast.expr | None) -> str:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word):
            return snake_case(word)
        case ast.Constant(value):
            return snake_case(str(value))[:20] if value != "" else "empty"
        case ast.Subscript(_, ast.Constant(str()) as key):
            return _last_word(key)
        case ast.Call(ast.Name("len" | "list" | "dict" | "str" | "type"), [inner]):
            return _last_word(inner)
        case ast.Call(inner) | ast.Subscript(inner) | ast.Tuple([inner, *_]):
            return _last_word(inner)
        case ast.UnaryOp(ast.USub(), inner):
            return f"minus_{_last_word(inner)}"
    return ""


def _history(case: Case) -> str:
    """Such as ``after_add``: what was done to the object before."""
    calls = (re.match(r"_it_\.(\w+)\(|_it_(\[).* = ", step) for step in case.steps[:-1])
    verbs = [snake_case(found[1] or "setitem") for found in calls if found]
    return f"after_{'_and_'.join(dict.fromkeys(verbs[-2:]))}" if verbs else ""
