"""The properties that a module's functions offer: round trips, idempotence and invariants."""

import ast
import re
from collections.abc import Iterator, Sequence

from pytest_lats.patch.files import parse
from pytest_lats.probes.suite.cases import snake_case
from pytest_lats.probes.suite.properties import Property
from pytest_lats.suite.scope import SuiteScope

_MOST = 20
_UNDONE_BY = {"encode": "decode", "dumps": "loads", "serialize": "deserialize", "pack": "unpack"}
_UNDONE_BY |= {"serialise": "deserialise", "compress": "decompress", "escape": "unescape"}
_UNDONE_BY |= {"quote": "unquote", "encrypt": "decrypt", "marshal": "unmarshal", "to": "from"}
_UNDOES = re.compile(r"(?:inverse|reverse) of|undoes|reverses|inverts", re.IGNORECASE)
_IDEMPOTENT = re.compile(r"(?<!not )idempotent", re.IGNORECASE)
_TIDIES = re.compile(r"(^|_)(normali[sz]e|canonicali[sz]e|dedupe|deduplicate)($|_)")
_RESULT = r"(?:results?|returns?|returned|output)\b[^.]*?"
_RANGE = r"between (-?\d+(?:\.\d+)?) and (-?\d+(?:\.\d+)?)"
_SAME_LENGTH = r"(?:keeps|preserves) (?:the|its) length|same length as"
# What a docstring may say, the test's name, and its claim about `result` and the `first` argument.
_INVARIANTS = (
    (rf"never negative|{_RESULT}non-?negative", "is_never_negative", "{result} >= 0"),
    (r"always positive", "is_always_positive", "{result} > 0"),
    (rf"(?:always |{_RESULT}){_RANGE}", "stays_in_range", "{0} <= {result} <= {1}"),
    (r"always sorted|result is sorted", "is_sorted", "{result} == sorted({result})"),
    (_SAME_LENGTH, "keeps_the_length", "len({result}) == len({first})"),
    (r"never longer", "is_never_longer", "len({result}) <= len({first})"),
    (r"never empty", "is_never_empty", "len({result}) > 0"),
)  # fmt: skip
_STRATEGIES = {
    "int": "st.integers(-1000, 1000)",
    "float": "st.floats(-1e6, 1e6)",
    "str": "st.text()",
    "bytes": "st.binary()",
    "bool": "st.booleans()",
    "None": "st.none()",
}


def properties(scope: SuiteScope, module: str) -> list[Property]:
    nodes = (subject.node for subject in scope.subjects.values() if not subject.parent)
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    everything = [node for node in scope.file.tree.body if isinstance(node, ast.FunctionDef)]
    found = []
    for function in functions:
        arguments = _arguments(function)
        for name, claim in _claims(function, everything) if arguments else ():
            used = {node.id for node in ast.walk(parse(claim)) if isinstance(node, ast.Name)}
            imports = [f"from {module} import {f.name}" for f in everything if f.name in used]
            imports += ["import pytest"] if "pytest" in used else []
            title = f"test_{snake_case(name)}"
            found.append(Property(function.name, title, arguments, claim, tuple(imports)))
    return found[:_MOST]


def _required(function: ast.FunctionDef) -> list[ast.arg]:
    parameters = [*function.args.posonlyargs, *function.args.args]
    return parameters[: len(parameters) - len(function.args.defaults)]


def _arguments(function: ast.FunctionDef) -> tuple[tuple[str, str], ...]:
    """Empty unless each required parameter has a hint that says what to draw."""
    strategies = {each.arg: _strategy(each.annotation) for each in _required(function)}
    known = tuple((name, source) for name, source in strategies.items() if source)
    return known if len(known) == len(strategies) else ()


def _strategy(hint: ast.expr | None) -> str | None:
    match hint:
        case ast.Name(name) | ast.Constant(name):
            return _STRATEGIES.get(str(name))
        case ast.BinOp(left, ast.BitOr(), right):
            parts, form = [left, right], "{} | {}"
        case ast.Subscript(ast.Name("list" | "List" | "Sequence" | "Iterable"), item):
            parts, form = [item], "st.lists({})"
        case ast.Subscript(ast.Name("set" | "Set"), item):
            parts, form = [item], "st.sets({})"
        case ast.Subscript(ast.Name("dict" | "Dict" | "Mapping"), ast.Tuple([key, value])):
            parts, form = [key, value], "st.dictionaries({}, {})"
        case _:
            return None
    inner = [_strategy(part) for part in parts]
    return form.format(*inner) if all(inner) else None


def _claims(
    function: ast.FunctionDef, others: Sequence[ast.FunctionDef]
) -> Iterator[tuple[str, str]]:
    name, docstring = function.name, " ".join((ast.get_docstring(function) or "").split())
    first, *rest = (each.arg for each in _required(function))
    result = f"{name}({', '.join([first, *rest])})"
    hint = ast.unparse(_required(function)[0].annotation or ast.Name(""))
    same = f"pytest.approx({first}, abs=1e-6)" if hint == "float" else first
    for other in others:
        if _undoes(other, function) and len(_required(other)) == 1 + len(rest):
            undone = f"{other.name}({', '.join([result, *rest])})"
            yield f"{other.name}_undoes_{name}", f"{undone} == {same}"
    returns_its_kind = function.returns is None or ast.unparse(function.returns) == hint
    if _IDEMPOTENT.search(docstring) or (
        _TIDIES.search(name) and returns_its_kind and "float" not in hint
    ):
        yield f"{name}_is_idempotent", f"{name}({', '.join([result, *rest])}) == {result}"
    for pattern, title, claim in _INVARIANTS:
        if said := re.search(pattern, docstring, re.IGNORECASE):
            yield f"{name}_{title}", claim.format(*said.groups(), result=result, first=first)


def _undoes(second: ast.FunctionDef, first: ast.FunctionDef) -> bool:
    if second is first:
        return False
    words = first.name.split("_")
    opposite = "_".join(_UNDONE_BY.get(word, word) for word in words)
    turned = "_to_".join(reversed(first.name.split("_to_")))
    docstring = ast.get_docstring(second) or ""
    says_so = re.search(rf"(?i:{_UNDOES.pattern})\W+(?::\w+:\W+)?{first.name}\b", docstring)
    return second.name in (opposite, turned) or bool(says_so)
