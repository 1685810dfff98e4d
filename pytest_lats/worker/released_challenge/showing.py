"""An input and the replies to it, as a sentence and as a test worth adding."""

import ast
import inspect

from pytest_lats.worker.released_challenge.evidence import Evidence, Row
from pytest_lats.worker.released_challenge.programs import Program, Reply, describe
from pytest_lats.worker.values.inputs import literal

_WIDTH = 120


def sentence(template: str, row: Row, at: int, name: str) -> str:
    args, kwargs = row.call
    parts = [*map(describe, args), *(f"{key}={describe(kwargs[key])}" for key in kwargs)]
    return template.format(call=f"{name}({_line(', '.join(parts))})", reply=_did(row.replies[at]))


def as_test(
    row: Row, at: int, evidence: Evidence, program: Program, *, doubted: bool
) -> str | None:
    """None where the arguments cannot be written down."""
    name, (args, kwargs) = program.function.__qualname__, row.call
    sources = [_source(value, program) for value in (*args, *kwargs.values())]
    if None in sources:
        return None
    parts = [
        f"{key}{source}"
        for key, source in zip([""] * len(args) + [f"{k}=" for k in kwargs], sources, strict=True)
    ]
    first = next(iter(inspect.signature(program.function).parameters), "")
    owner, _, method = name.rpartition(".")
    if owner and first in ("self", "cls") and args:
        is_property = not callable(getattr(type(args[0]), method, callable))
        call = f"{parts[0]}.{method}" + ("" if is_property else f"({', '.join(parts[1:])})")
    else:
        call = f"{name}({', '.join(parts)})"

    mine = row.replies[at]
    notes = [f"This code {_did(mine)}."]
    for label, replies in (
        ("Another candidate", row.replies[: evidence.candidates]),
        (
            "A near miss",
            row.replies[evidence.candidates : len(row.replies) - evidence.repair] * doubted,
        ),
        ("The original", row.replies[-1:] * evidence.repair),
    ):
        others = dict.fromkeys(_did(r) for r in replies if r.key and r.key != mine.key)
        notes += [f"{label} {did}." for did in list(others)[:4] if did != _did(mine)]
    if doubted or mine.source is None or len(mine.source) > _WIDTH or mine.shown == "None":
        check = f"assert {call} == ...  # Fill in the right value."
    else:
        check = f"assert {call} == {mine.source}  # Confirm this value."
    used = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
    imports = ", ".join(sorted(used & vars(program.module).keys()))
    body = "".join(f"    {line}\n" for line in (*(f"# {note}" for note in notes), check))
    header = f"from {program.module.__name__} import {imports}\n\n\n" if imports else ""
    return f"{header}def test_{method.strip('_')}_on_a_new_input():\n{body}"


def _source(value: object, program: Program) -> str | None:
    if (text := literal(value)) is not None:
        return text
    try:
        with program.running(0.1):
            text = value.__name__ if isinstance(value, type) else repr(value)
            rebuilt = eval(text, dict(vars(program.module)))
            return text if text.isprintable() and describe(rebuilt) == describe(value) else None
    except BaseException:  # Most reprs are not source, and this one is the user's to write.
        return None


def _did(reply: Reply) -> str:
    if reply.returned:
        return f"gives {_line(reply.source or reply.shown)}"
    return "does not finish" if reply.how == "hung" else f"raises {reply.shown}"


def _line(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text[: _WIDTH + 1])
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
