"""A probe that overrules the settings which make errors of warnings, and says what was warned of.

A test's own mark or filter still has the last word.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_lats.worker.protocol import Emit

_DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)


@dataclass(frozen=True)
class Deprecated:
    """The line that a warning of deprecation is addressed to, which its ``stacklevel`` chooses."""

    file: str  # its name, without the folder
    line: int


@dataclass(frozen=True)
class AllowWarnings:
    def start(self, root: Path, emit: Emit) -> object:
        return _Plugin(emit)


class _Plugin:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit

    def pytest_configure(self, config: pytest.Config) -> None:
        # pytest applies the settings' filters, then -W, then marks, and the last one wins.
        given = config.known_args_namespace.pythonwarnings or []
        config.known_args_namespace.pythonwarnings = [*given, "default"]

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if issubclass(warning_message.category, _DEPRECATIONS):
            self._emit(Deprecated(Path(warning_message.filename).name, warning_message.lineno))
