"""Answer a model's ``VALUE:`` request: what an expression is, at a line, while tests run."""

import ast
import os
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

import pytest

from pytest_lats.errors import Rejected
from pytest_lats.probes.values.describe import describe
from pytest_lats.redact import HIDDEN, redact
from pytest_lats.worker.protocol import Emit

# The answer goes into a prompt. These show a loop's first turns for some 500 tokens at most.
_MOST_VALUES = 5
_MOST_CHARACTERS = 400
_LONGEST_EXPRESSION = 200  # characters, which keeps its nesting within what Python can compile
_NAMING = (ast.Name, ast.Attribute, ast.Subscript)
_INDEXING = (ast.Constant, ast.Slice, ast.Tuple, ast.UnaryOp, ast.USub, ast.Load)
_Tracer = Callable[[FrameType, str, object], "_Tracer | None"]


def check_expression(text: str) -> None:
    """Raises ``Rejected`` unless ``text`` is only names, attributes and indexing."""
    if len(text) > _LONGEST_EXPRESSION:
        raise Rejected(f"A VALUE expression may have {_LONGEST_EXPRESSION} characters at most.")
    try:
        node = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise Rejected(f"`{text}` is not a Python expression.") from None
    is_plain = all(isinstance(part, _NAMING + _INDEXING) for part in ast.walk(node))
    if not is_plain or not isinstance(node, _NAMING):
        raise Rejected(
            f"`{text}` was not evaluated: VALUE takes only names, attributes and indexing, such "
            "as `order.items[0].price`, with no calls or operators."
        )


@dataclass(frozen=True)
class ValueSeen:
    text: str  # the value's repr, or the error that looking it up raised


@dataclass(frozen=True)
class WatchValue:
    """A probe. It looks as the line is about to run, or after it if the line makes the value."""

    path: str
    line: int
    expression: str

    def start(self, root: Path, emit: Emit) -> object:
        check_expression(self.expression)
        watcher = _Watcher(self, str(root / self.path), emit)
        watcher.trace()
        return watcher


class _Watcher:
    """A trace function returns the one for its frame's next event, so each method is a state."""

    def __init__(self, probe: WatchValue, file: str, emit: Emit) -> None:
        self._file, self._line, self._emit = file, probe.line, emit
        self._expression = ast.parse(probe.expression.strip(), mode="eval").body
        self._statement = _statement_lines(Path(file), probe.line)
        self._left = _MOST_VALUES
        self._is_watched: dict[str, bool] = {}  # by a code object's file name

    def trace(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        self.trace()  # an earlier test may have taken the tracer
        return (yield)

    def _on_call(self, frame: FrameType, event: str, _: object) -> "_Tracer | None":
        if self._left <= 0:
            sys.settrace(None)
            return None
        name = frame.f_code.co_filename
        if name not in self._is_watched:
            self._is_watched[name] = os.path.realpath(name) == self._file
        return self._on_line if self._is_watched[name] else None

    def _on_line(self, frame: FrameType, event: str, _: object) -> _Tracer:
        if event == "line" and frame.f_lineno == self._line and self._left > 0:
            try:
                self._report(_show(_evaluate(self._expression, frame)))
            except Exception:
                return self._after_line
            return self._until_next_statement
        return self._on_line

    def _until_next_statement(self, frame: FrameType, event: str, argument: object) -> _Tracer:
        if event == "line" and frame.f_lineno in self._statement:
            return self._until_next_statement
        return self._on_line(frame, event, argument)

    def _after_line(self, frame: FrameType, event: str, argument: object) -> _Tracer:
        if event == "line" and frame.f_lineno in self._statement:
            return self._after_line
        try:
            self._report(_show(_evaluate(self._expression, frame)))
        except Exception as error:
            self._report(_shorten(f"raised {type(error).__name__}: {error}"))
        return self._on_line(frame, event, argument)

    def _report(self, text: str) -> None:
        if self._left > 0:
            self._left -= 1
            self._emit(ValueSeen(text))


def _statement_lines(file: Path, line: int) -> range:
    """The lines of the simple statement at ``line``, which has not ended while one of them runs."""
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.stmt) and not hasattr(node, "body"):
                lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
                if line in lines and len(lines) > 1:
                    return lines
    return range(0)


def _evaluate(node: ast.expr, frame: FrameType) -> object:
    if isinstance(node, ast.Attribute):
        owner = _evaluate(node.value, frame)
        return getattr(owner, _unmangled(owner, node.attr))
    scope = {**frame.f_globals, **frame.f_locals}
    if isinstance(node, ast.Subscript):
        whole = _evaluate(node.value, frame)
        # Redaction would not know a secret that was asked for a slice at a time.
        if isinstance(whole, str | bytes) and redact(repr(whole)) != repr(whole):
            return HIDDEN
        scope["@whole"] = whole
        node = ast.Subscript(ast.Name("@whole", ast.Load()), node.slice, ast.Load())
    expression = ast.fix_missing_locations(ast.Expression(node))
    return eval(compile(expression, "<value>", "eval"), scope)


def _unmangled(owner: object, name: str) -> str:
    """The name under which a class keeps a private attribute."""
    if name.startswith("__") and not name.endswith("__"):
        names = (f"_{kind.__name__.lstrip('_')}{name}" for kind in type(owner).__mro__)
        return next((each for each in names if hasattr(owner, each)), name)
    return name


def _show(value: object) -> str:
    text = repr(value)
    return _shorten(describe(value) if " at 0x" in text else text)


def _shorten(text: str) -> str:
    text = redact(text)  # first, so that the cut leaves no part of a secret
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."
