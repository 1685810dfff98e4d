"""Show an input and its results, as words and as a test worth adding."""

import builtins
from dataclasses import replace

from pytest_lats.probes.challenge.messages import ITERATOR, CallEnding, CallResult, Input

_WIDTH = 120  # characters of a call or a result, so that each fits two lines of a terminal
_CONTEXT = 30  # characters before the first difference between two long results


def call(given: Input) -> str:
    """On one line. An object that a test built is shown by its class, with that test."""
    text = _expression(given)
    if len(text) > _WIDTH:
        width = max(_WIDTH // len(given.arguments or [""]), _CONTEXT)
        cut = (replace(each, text=_line(each.text, width)) for each in given.arguments)
        text = _expression(replace(given, arguments=tuple(cut)))
    if given.origin and not given.is_source:
        text += f" in {_line(given.origin[0].rpartition('::')[2])}"
    return text


def contrast(one: CallResult, other: CallResult) -> tuple[str, str]:
    """Both results, cut to where they differ."""
    texts = [text_of(one), text_of(other)]
    if one.effects != other.effects and (texts[0] == texts[1] or other.changed_arguments):
        texts = [" and ".join(filter(None, [text_of(it), it.effects])) for it in (one, other)]
    pairs = enumerate(zip(*texts, strict=False))
    same = next((at for at, (a, b) in pairs if a != b), min(map(len, texts)))
    if same > 2 * _CONTEXT and max(map(len, texts)) > _WIDTH:
        texts = [f"...{text[same - _CONTEXT :]}" for text in texts]
    return _line(texts[0]), _line(texts[1])


def as_test(given: Input, result: CallResult, comment: str) -> str:
    """A test that expects this result. Empty if the call or the result cannot be written down."""
    if not given.is_source:
        return ""
    imports = dict(given.imports)
    expression = _expression(given)
    if given.callee.is_async:
        imports["asyncio"] = "asyncio", ""
        expression = f"asyncio.run({expression})"
    if result.kind == ITERATOR:
        expression = f"list({expression})"
    if result.source in ("None", "True", "False"):
        lines = [f"assert {expression} is {result.source}"]
    elif result.source and len(result.source) <= _WIDTH:
        lines = [f"assert {expression} == {result.source}"]
    elif not result.returned and hasattr(builtins, result.shown):
        imports["pytest"] = "pytest", ""
        lines = [f"with pytest.raises({result.shown}):", f"    {expression}"]
    else:
        return ""
    if not given.callee.is_method:
        first = given.callee.qualname.partition(".")[0]
        imports[first] = given.callee.module, first
    header = "".join(sorted(f"{_import(name, *home)}\n" for name, home in imports.items()))
    name = given.callee.qualname.rpartition(".")[2].strip("_")
    body = "".join(f"    {line}\n" for line in [f"# {comment}", *lines])
    return f"{header}\n\ndef test_{name}_on_a_new_input():\n{body}".lstrip()


def _expression(given: Input) -> str:
    callee = given.callee
    parts = [f"{a.name}={a.text}" if a.by_keyword else a.text for a in given.arguments]
    if not callee.is_method or not parts:
        return f"{callee.qualname}({', '.join(parts)})"
    holder, listed = parts[0], ", ".join(parts[1:])
    name = callee.qualname.removesuffix(".setter").rpartition(".")[2]
    if callee.is_property:
        return f"{holder}.{name} = {listed}" if listed else f"{holder}.{name}"
    if name == "__getitem__":
        return f"{holder}[{listed}]"
    if name in ("__init__", "__call__"):
        return f"{holder}({listed})"
    return f"{holder}.{name}({listed})"


def _import(name: str, module: str, attribute: str) -> str:
    if attribute:
        return f"from {module} import {attribute}"
    return f"import {module}" if name == module else f"import {module} as {name}"


def text_of(result: CallResult) -> str:
    """The value, or what the call did in place of giving one."""
    if result.kind == ITERATOR:
        return f"{ITERATOR} of {result.source or result.shown}"
    if result.returned:
        return result.source or result.shown
    return "does not finish" if result.ending is CallEnding.HUNG else f"raises {result.shown}"


def _line(text: str, width: int = _WIDTH) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text[: width + 1])
    return text if len(text) <= width else f"{text[: width - 3]}..."
