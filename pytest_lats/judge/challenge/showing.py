"""An input and its results, as words and as a test worth adding."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_lats.judge.challenge.rows import InputRow
from pytest_lats.probes.challenge.messages import CallEnding, CallResult, Input
from pytest_lats.result import ChangedResult

_WIDTH = 120
_CONTEXT = 30  # characters before the first difference between two long results
_MOST_OTHERS = 4


def call(given: Input) -> str:
    """On one line. An object that a test built goes by its name there."""
    text = _expression(given)
    if len(text) > _WIDTH:
        width = max(_WIDTH // len(given.arguments or [""]), _CONTEXT)
        cut = (replace(each, text=_line(each.text, width)) for each in given.arguments)
        text = _expression(replace(given, arguments=tuple(cut)))
    return text if given.is_source else f"{text} in {_line(_test(given).rpartition('::')[2])}"


def did(result: CallResult) -> str:
    return f"gives {_line(_text(result))}" if result.returned else _text(result)


def change(given: Input, before: CallResult, after: CallResult) -> ChangedResult:
    return ChangedResult(call(given), *contrast(before, after))


def contrast(one: CallResult, other: CallResult) -> tuple[str, str]:
    """Both results, cut to where they differ."""
    texts = [_text(one), _text(other)]
    if texts[0] == texts[1]:
        texts = [f"{_text(each)} and {each.effects or 'does no more'}" for each in (one, other)]
    pairs = enumerate(zip(*texts, strict=False))
    same = next((at for at, (a, b) in pairs if a != b), min(map(len, texts)))
    if same > 2 * _CONTEXT and max(map(len, texts)) > _WIDTH:
        texts = [f"...{text[same - _CONTEXT :]}" for text in texts]
    return _line(texts[0]), _line(texts[1])


def as_test(row: InputRow, patch: int, *, is_doubted: bool) -> str:
    """A whole test, or lines to add to the test that built the input's objects."""
    given, mine = row.input, row.patches[patch]
    notes = [f"This code {did(mine)}."]
    notes += _others("Another candidate", row.patches, mine)
    if is_doubted:
        notes += _others("A near miss", row.witnesses, mine)
    notes += _others("The original", [row.old], mine)
    if is_doubted or mine.source is None or len(mine.source) > _WIDTH or mine.shown == "None":
        check = f"assert {_expression(given)} == ...  # Fill in the right value."
    else:
        check = f"assert {_expression(given)} == {mine.source}  # Confirm this value."
    lines = [*(f"# {note}" for note in notes), check]
    if given.callee.qualname.endswith(".setter") or any(a.text[0] == "<" for a in given.arguments):
        return ""
    if not given.is_source:
        heading = f"# In {_line(_test(given))}, next to the call that is like this one:"
        return "".join(f"{line}\n" for line in (heading, *lines))

    imports = dict(given.imports)
    if not given.callee.is_method:
        first = given.callee.qualname.partition(".")[0]
        imports[first] = given.callee.module, first
    header = "".join(sorted(f"{_import(name, *home)}\n" for name, home in imports.items()))
    name = given.callee.qualname.rpartition(".")[2].strip("_")
    body = "".join(f"    {line}\n" for line in lines)
    return f"{header}\n\ndef test_{name}_on_a_new_input():\n{body}".lstrip()


def _others(label: str, results: Sequence[CallResult], mine: CallResult) -> list[str]:
    said = dict.fromkeys(did(each) for each in results if each.key and did(each) != did(mine))
    return [f"{label} {text}." for text in said][:_MOST_OTHERS]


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


def _test(given: Input) -> str:
    return given.origin[0] if given.origin else ""


def _text(result: CallResult) -> str:
    if result.returned:
        return result.source or result.shown
    return "does not finish" if result.ending is CallEnding.HUNG else f"raises {result.shown}"


def _line(text: str, width: int = _WIDTH) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text[: width + 1])
    return text if len(text) <= width else f"{text[: width - 3]}..."
