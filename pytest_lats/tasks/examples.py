"""The examples in a docstring: doctests, and the informal forms that people write.

Nothing is evaluated here. An example is source text, for the runner to evaluate.
"""

import ast
import doctest
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from types import EllipsisType

from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.files import parse, quietly
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, called, mentioned, walk


@dataclass(frozen=True)
class Example:
    """``call`` equals ``expected``, or raises the exception named by ``raises``.

    With neither, the docstring shows a call whose result cannot be read as a value.
    """

    call: str
    expected: str | None = None
    raises: str | None = None
    is_silent: bool = field(default=False, compare=False)  # None only as a doctest with no output


_LONGEST = 2000  # characters of one call or value
# The informal forms are those that docs/suites.md lists. They are prose, so only words can tell.
_ARROW = r"(?:={1,3}>|-{1,2}>|[➞→⇒⟶➔➜]|={1,3}|:)"
_VERB = (
    r"(?:(?:should|must|will|would)\s+(?:return|be|give|equal|yield)"
    r"|returns?|gives|yields|equals|evaluates\s+to|is)\b:?"
)
# What stands between a call and its result.
_LINK = re.compile(rf"[`\s,]*(?:#\s*)?(?:{_ARROW}\s*(?:{_VERB})?|{_VERB}|#)[\s`]*", re.I)
_RAISES = re.compile(
    rf"[`\s,]*(?:#\s*)?(?:{_ARROW}\s*)?(?:(?:should|must|will)\s+)?"
    r"(?:(?:raises?|throws?)\s+(?:an?\s+)?)?`*((?:\w+\.)*\w*(?:Error|Exception))\b"
)
_INPUT_OUTPUT = re.compile(
    r"\bInput\s*:\s*((?:(?!Input).){1,500}?)[\s,]*\bOutput\s*:\s*([^\n]+)", re.S
)
_FOR_RESULT = re.compile(
    r"\bFor (\w+ ?=[^\n]{1,500}?),?\s+the (?:result|output|answer) (?:should be|is) ([^\n]+)"
)
# Constants as other languages spell them.
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_CONSTRUCTORS = ("set", "frozenset", "float", "bytearray", "range", "complex")


def examples(docstring: str, name: str, parameters: Sequence[str] | None = None) -> list[Example]:
    """The examples of calling ``name`` (a function, or ``Class.method``), without repeats.

    Examples that never show the call (``Input: … Output: …``) are read only where the
    function's ``parameters`` are given, since they must fit them.
    """
    name = name.rpartition(".")[2]
    shown, prose = _doctests(docstring, name)
    found = [*shown, *_informal(prose, name)]
    if parameters is not None:
        found += _without_call(prose, name, parameters)
    # Beside other results, a call with no output means None. Alone, it only shows a use.
    if all(example.is_silent for example in found if example.expected or example.raises):
        found = [Example(example.call) for example in found]
    told = {example.call for example in found if example.expected or example.raises}
    return [e for e in dict.fromkeys(found) if e.expected or e.raises or e.call not in told]


def doctest_examples(docstring: str, name: str) -> list[Example]:
    """Only those in doctest form that stand alone and show a result."""
    return _doctests(docstring, name)[0] if ">>>" in docstring else []


def doctest_statements(text: str) -> Iterator[tuple[ast.stmt, doctest.Example]]:
    """The statements that doctest would run, each with the example that holds it."""
    try:
        parts = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return
    for part in parts:
        if not part.options.get(doctest.SKIP):
            yield from ((statement, part) for statement in _statements(part.source))


def without_examples(docstring: str, name: str) -> str:
    """What a docstring says apart from its examples of calling ``name``, in any of their forms."""
    text = re.sub(r"(?m)^\s*>>>.*(\n(?!\s*>>>).*\S.*)*", "", docstring)
    text = re.sub(rf"\b{re.escape(name)} ?\(.*", "", text)
    return _FOR_RESULT.sub("", _INPUT_OUTPUT.sub("", text))


def has_steps(docstring: str) -> bool:
    """Whether a doctest has statements, on which its later examples may build."""
    return any(not isinstance(each, ast.Expr) for each, _ in doctest_statements(docstring))


def _statements(source: str) -> list[ast.stmt]:
    """Empty for text that is not Python."""
    try:
        return parse(source).body
    except SyntaxError:
        return []


def _parse(text: str) -> ast.expr | None:
    """None for text that is not one expression."""
    try:
        with quietly():
            return ast.parse(text.strip(), mode="eval").body if len(text) <= _LONGEST else None
    except SyntaxError:
        return None


def _doctests(docstring: str, name: str) -> tuple[list[Example], str]:
    """The examples in doctest form, and the text that is left for the informal reader."""
    try:
        parts = doctest.DocTestParser().parse(docstring)
    except ValueError:  # uneven indentation, or no blank after a prompt
        flush = re.sub(r"(?m)^[ \t]*>>> *", ">>> ", re.sub(r"(?m)^[ \t]+", "", docstring))
        try:
            parts = doctest.DocTestParser().parse(flush)
        except ValueError:
            return [], docstring
    found: list[Example] = []
    prose: list[str] = []
    variables: set[str] = set()
    for part in parts:
        if isinstance(part, str):
            prose.append(part)
            continue
        node = _parse(part.source)
        if node is None:
            for statement in filterfalse(imports_in, _statements(part.source)):
                variables |= bound(statement) - {name}
            prose.append(part.source + part.want)
            continue
        # An example that needs an earlier line's variable does not stand alone.
        if name not in called(node) or mentioned([node]) & variables:
            continue
        if part.options.get(doctest.SKIP):
            continue
        example = from_doctest(node, part)
        if example.expected or example.raises:
            found.append(example)
        else:
            prose.append(part.source + part.want)
    return found, "".join(prose)


def from_doctest(node: ast.expr, part: doctest.Example) -> Example:
    """What one doctest claims of its expression, ``node``."""
    call, want = ast.unparse(node), part.want.strip()
    if part.exc_msg:
        kind = re.match(r"[\w.]+", part.exc_msg)
        return Example(call, raises=kind[0] if kind and "..." not in kind[0] else None)
    match node:
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if want in ("", "True"):
            value = _value(ast.unparse(right))
            return Example(ast.unparse(left), value) if value else Example(call, "True")
        case ast.Call(ast.Name("print"), [shown], []) if "..." not in want:
            printed = want.replace("<BLANKLINE>", "")
            return Example(f"str({ast.unparse(shown)})", repr(printed)) if want else Example(call)
    if not want:
        # A doctest that shows nothing means None, unless the result is in a comment.
        is_none = isinstance(node, ast.Call) and "#" not in part.source
        return Example(call, "None" if is_none else None, is_silent=is_none)
    first_line = want.partition("\n")[0]  # prose often follows the result with no blank line
    return Example(call, _value(want, any_call=True) or _value(first_line, any_call=True))


def _value(text: str, *, any_call: bool = False) -> str | None:
    """``text`` as a value's source, if it is one. ``any_call`` admits ``Decimal('1.5')``."""
    node = _parse(text)
    if node is None:
        return None
    node = _PythonConstants().visit(node)
    parts = list(ast.walk(node))
    callees = [part.func for part in parts if isinstance(part, ast.Call)]
    allowed = set(walk(each for each in callees if any_call or last_name(each) in _CONSTRUCTORS))
    for part in parts:
        match part:
            case ast.Name() if part not in allowed:
                return None
            case ast.Compare() | ast.BoolOp() | ast.IfExp() | ast.Constant(EllipsisType()):
                return None
    return ast.unparse(node)


class _PythonConstants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        word = node.id.lower()
        return ast.Constant(_WORDS[word]) if word in _WORDS else node


def _leading_value(text: str) -> str | None:
    """The value that ``text`` starts with: ``[1, 2].`` or ``3 (the sum)``, but not ``3 items``."""
    text = text[:_LONGEST].replace("“", '"').replace("”", '"')
    if not text.startswith(("[", "(", "{")):
        text = text.partition("\n")[0]
    stops = r"(?m)[ \t]*$|[.,;](?=\s|$)|[`#]|\s+(?:\(|and\b|but\b|because\b|since\b|as\b|while\b)"
    for stop in re.finditer(stops, text):
        if value := _value(text[: stop.start()]):
            rest = text[stop.start() :].partition("\n")[0].rstrip(".")
            whole = _value(text[: stop.start()] + rest) if re.match(r",\s*\S", rest) else None
            return whole or value  # `1, 2` is a tuple
    return None


def _informal(text: str, name: str) -> Iterator[Example]:
    """Such as ``f(1) => 2``: a call, then an arrow or a verb, then a value."""
    for start in re.finditer(rf"(?<![\w.]){re.escape(name)} ?\(", text):
        window = text[start.start() : start.start() + _LONGEST]
        ends = (close.end() for close in re.finditer(r"\)", window))
        end = next((end for end in ends if _parse(window[:end])), None)
        node = _parse(window[:end]) if end else None
        if not isinstance(node, ast.Call):
            continue
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        call, rest = ast.unparse(_PythonConstants().visit(node)), window[end:]
        link = _LINK.match(rest)
        value = _leading_value(rest[link.end() :]) if link else None
        if not all(_value(ast.unparse(argument), any_call=True) for argument in given):
            # `f(n) = f(n - 1) + 1` is a definition. In `f(abc) => 3` the word may be a string
            # without its quotes: worth trying as an input, too doubtful to hold the code to.
            words = [argument.id for argument in node.args if isinstance(argument, ast.Name)]
            if value and len(words) == len(given):
                yield Example(f"{name}({', '.join(map(repr, words))})")
        elif raised := _RAISES.match(rest):
            yield Example(call, raises=raised[1])
        elif value or given:
            yield Example(call, value)


def _without_call(text: str, name: str, parameters: Sequence[str]) -> Iterator[Example]:
    """Such as ``Input: a = 1 Output: 2``, which never names the function."""
    for given, result in _INPUT_OUTPUT.findall(text) + _FOR_RESULT.findall(text):
        listed = re.sub(r",?\s*\n\s*(?=\w+ ?[=:])", ", ", given.strip())
        listed = re.sub(r"(^|, )([A-Za-z_]\w*) ?:", r"\1\2=", listed)
        node = _parse(f"{name}({listed})")
        if not isinstance(node, ast.Call):
            continue
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        rest = parameters[len(node.args) :]
        # People rename parameters in prose, and then only the order says which is which.
        order = rest if set(named) == set(rest) else list(named)
        values = [_value(ast.unparse(v)) for v in (*node.args, *(named[key] for key in order))]
        expected = _leading_value(result.strip())
        if expected and all(values) and len(values) == len(parameters):
            yield Example(f"{name}({', '.join(map(str, values))})", expected)
