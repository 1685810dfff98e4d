"""A test's name: its subject, what its cases show, and the condition in the code that they meet."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, count

from pytest_lats.probes.suite.cases import Case, snake_case

_LONGEST = 72  # characters, so that the `def` fits on its line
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
_EFFECTS = {"pytest.warns(": "warns", "capsys": "prints", "caplog.messages": "logs"}
_DANGLING = re.compile(r"(_(when|is|and|or|not|in|at|under|over|least|most|\d+))+$")
_SCAFFOLDING = {"assert", "result", "tmp_path", "monkeypatch", "pytest", "with", "is", "len"}
_SCAFFOLDING |= {"true", "false", "none", "raising", "delenv", "match"}

Branch = ast.If | ast.ExceptHandler


def name_for(
    cases: Sequence[Case],
    conditions: Sequence[str],
    first: Case,
    options: Sequence[str],
    taken: Collection[str],
) -> str:
    """For one test's cases. ``first`` is that of the subject's first test, which needs no more.

    ``options`` are the parameters that these cases give and ``first`` does not.
    """
    case, subject = cases[0], snake_case(cases[0].subject)
    parts = [_common(list(map(_outcome, cases))), _common(conditions)]
    if case is first and not case.raises:
        parts = []
    if case.documented:  # only a promise has `docstring` in its name
        parts = [parts[0], "as_in_its_docstring"] if case.raises else ["matches_its_docstring"]
    else:
        parts = [part.replace("docstring", "doc") for part in parts]
    name = "_".join(filter(None, ["test", subject, *parts]))
    if len(name) > _LONGEST and not case.documented:
        name = _DANGLING.sub("", name[: _LONGEST + 1].rpartition("_")[0])
    return next(each for each in _variants(name, case, first, options) if each not in taken)


def _variants(name: str, case: Case, first: Case, options: Sequence[str]) -> Iterator[str]:
    """The name, and then with what sets the case apart, since a number would say nothing."""
    yield name
    own, usual = list(dict.fromkeys([*options, *_words(case)])), _words(first)
    new = [word for word in own if word not in usual and f"_{word}" not in name]
    yield from (f"{name}_with_{word}" for word in new)
    yield from (f"{name}_with_{words}" for words in accumulate(new[:3], "{}_and_{}".format))
    if case is first:  # the file has a test of this name already
        yield f"{name}_in_typical_use"
    if len(case.setup) != len(first.setup):
        yield f"{name}_after_{'more' if len(case.setup) > len(first.setup) else 'fewer'}_steps"
    yield from (f"{name}_without_{word}" for word in usual if word not in own)
    yield from (name + "_with_other_input" + "_again" * times for times in count())


def _words(case: Case) -> list[str]:
    """Its keywords and methods, and then the other names that it uses."""
    code = re.sub(r"'[^']*'", "", "\n".join([*case.setup, case.call])) + f" {case.message}"
    found = re.findall(r"(\w+)=(?!=)", code) + re.findall(r"\.(\w+)\(", code)
    words = (snake_case(word).rstrip("0123456789_") for word in found + re.findall(r"\w+", code))
    return [word for word in dict.fromkeys(words) if word and word not in _SCAFFOLDING]


def _common(texts: Sequence[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else ""


def _outcome(case: Case) -> str:
    if case.raises:
        return f"raises_{snake_case(case.raises)}"
    text = "\n".join(case.statements)
    if effect := next((name for mark, name in _EFFECTS.items() if mark in text), None):
        return effect
    is_returned = re.search(rf"\b{case.subject.rpartition('.')[2]}\(", case.call)
    if is_returned and (
        word := re.fullmatch(r"True|False|None|[\w.]+\.([A-Z_]+)", str(case.expected))
    ):
        return f"returns_{snake_case(word[1] or word[0])}"
    return ""


def condition(branches: Sequence[Branch], case: Case, first: Case) -> str:
    """Such as ``when_status_is_paid``: a branch that the case takes and ``first`` does not."""

    def takes(each: Case, branch: Branch) -> bool:
        return str(branch.body[0].lineno) in each.covers

    taken = [branch for branch in branches if takes(case, branch)]
    if case.raises:
        raising = (branch for branch in taken if isinstance(branch.body[-1], ast.Raise))
        ways = [(branch, True) for branch in raising]
    else:
        ways = [(branch, True) for branch in taken if case is first or not takes(first, branch)]
        passed = (b for b in branches if str(b.lineno) in case.covers and b not in taken)
        ways += [(branch, False) for branch in passed if takes(first, branch)]
    for branch, holds in ways:
        if isinstance(branch, ast.ExceptHandler):
            return f"on_{_last_word(branch.type) or 'an_error'}"
        if words := _in_words(branch.test, holds=holds):
            return f"when_{words}"
    return ""


def _in_words(test: ast.expr, *, holds: bool) -> str:
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return _in_words(inner, holds=not holds)
        case ast.BoolOp(operator, [first, second, *_]):
            joint = "_and_" if isinstance(operator, ast.And) == holds else "_or_"
            sides = (_in_words(each, holds=holds) for each in (first, second))
            return joint.join(filter(None, sides))
        case ast.Compare(
            left, [ast.In() | ast.NotIn() as operator], [ast.Tuple() | ast.Set() | ast.List()]
        ):
            is_in = isinstance(operator, ast.In) == holds
            return f"{_last_word(left)}_is_{'known' if is_in else 'unknown'}".removeprefix("_is_")
        case ast.Call(ast.Attribute(holder, method), [_, *_]) if _last_word(holder):
            return f"{_last_word(holder)}_{'' if holds else 'not_'}{snake_case(method)}"
        case ast.Compare(left, [operator], [right]):
            relation = _RELATIONS[type(operator)][0 if holds else 1]
            before, after = _last_word(left), _last_word(right)
            return f"{before}_{relation}_{after}" if before and after else ""
        case ast.Call(ast.Name("isinstance"), [value, kind]):
            return f"{_last_word(value) or 'it'}_{'is' if holds else 'is_not'}_{_last_word(kind)}"
    word = _last_word(test)
    return f"not_{word}" if word and not holds else word


def _last_word(node: ast.expr | None) -> str:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word):
            return snake_case(word) if len(word) > 1 else ""
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return "zero" if number == 0 else "one" if number == 1 else "the_limit"
        case ast.Constant(value):
            return snake_case(str(value))[:20].rstrip("0123456789_") if value != "" else "empty"
        case ast.Subscript(_, ast.Constant(str()) as key):
            return _last_word(key)
        case ast.Call(ast.Name("len" | "list" | "dict" | "str" | "type"), [inner]):
            return _last_word(inner)
        case ast.Call(inner) | ast.Subscript(inner) | ast.Tuple([inner, *_]):
            return _last_word(inner)
        case ast.UnaryOp(ast.USub(), inner):
            return f"minus_{_last_word(inner)}"
    return ""
