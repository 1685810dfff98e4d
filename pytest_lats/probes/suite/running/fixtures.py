"""Fixtures without a session: light stand-ins for four of pytest's, and the project's own.

A real session would cost each case many times its own time. The finished suite runs in one.
"""

import contextlib
import importlib.util
import inspect
import io
import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from pytest_lats.probes.suite.cases import FixtureFile

BUILT_IN = ("tmp_path", "monkeypatch", "capsys", "caplog")

Definitions = Mapping[str, Callable[..., Any]]


def load_fixtures(root: Path, files: Iterable[FixtureFile]) -> Definitions:
    """The plain functions behind the fixtures. A file that cannot be imported gives none."""
    found: dict[str, Callable[..., Any]] = {}
    for file in files:
        spec = importlib.util.spec_from_file_location(file.module, root / file.path)
        assert spec
        assert spec.loader
        module = sys.modules[file.module] = importlib.util.module_from_spec(spec)
        with contextlib.suppress(Exception, pytest.skip.Exception):
            spec.loader.exec_module(module)
            found |= {name: inspect.unwrap(getattr(module, name)) for name in file.fixtures}
    return found


class Output:
    """What a case prints, with the interface of ``capsys``."""

    def __init__(self) -> None:
        self.out, self.err = _stream(), _stream()

    @property
    def is_closed(self) -> bool:
        return self.out.closed or self.err.closed

    def readouterr(self) -> SimpleNamespace:
        return SimpleNamespace(out=_drained(self.out), err=_drained(self.err))


def _stream() -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)


def _drained(stream: Any) -> str:
    if stream.closed:
        return ""
    text: str = stream.buffer.getvalue().decode("utf-8", "replace")
    stream.seek(0)
    stream.truncate()
    return text


class _Log(logging.Handler):
    """With the interface of ``caplog``."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        super().__init__()
        self.records: list[logging.LogRecord] = []
        self._stack = stack
        logging.getLogger().addHandler(self)
        stack.callback(logging.getLogger().removeHandler, self)

    def emit(self, record: logging.LogRecord) -> None:
        self.records.append(record)

    @property
    def messages(self) -> list[str]:
        return [record.getMessage() for record in self.records]

    @property
    def text(self) -> str:
        return "\n".join(self.messages)

    def set_level(self, level: int | str, logger: str | None = None) -> None:
        found = logging.getLogger(logger)
        self._stack.callback(found.setLevel, found.level)
        found.setLevel(level)


class Fixtures:
    """Those of one case. ``stack`` tears them down."""

    def __init__(self, definitions: Definitions, stack: contextlib.ExitStack) -> None:
        self._definitions, self._stack = definitions, stack
        self.output = Output()
        # As under pytest, a handler is always there, so that no warning is printed to stderr.
        self.values: dict[str, Any] = {"capsys": self.output, "caplog": _Log(stack)}

    def get(self, name: str) -> Any:
        if name not in self.values:
            self.values[name] = self._make(name)
        return self.values[name]

    def _make(self, name: str) -> Any:
        if name == "tmp_path":
            folder = Path(tempfile.mkdtemp()).resolve()
            self._stack.callback(shutil.rmtree, folder, ignore_errors=True)
            return folder
        if name == "monkeypatch":
            return self._stack.enter_context(pytest.MonkeyPatch.context())
        function = self._definitions[name]
        arguments = {each: self.get(each) for each in inspect.signature(function).parameters}
        if inspect.isgeneratorfunction(function):
            return self._stack.enter_context(contextlib.contextmanager(function)(**arguments))
        return function(**arguments)
