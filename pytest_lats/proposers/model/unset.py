"""The variable that a function reads before anything has set it."""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.patch import definitions as defs
from pytest_lats.patch.files import SourceFile
from pytest_lats.worker.outcomes import Outcome

# An UnboundLocalError has its name in the message alone.
_QUOTED_NAME = re.compile(r"'(\w+)'")


@dataclass(frozen=True)
class Unset:
    name: str
    line: int  # where it is read


def unset_variable(
    failing: Sequence[Outcome], file: SourceFile, function: defs.Definition
) -> Unset | None:
    for failure in filter(None, (outcome.failure for outcome in failing)):
        named = _QUOTED_NAME.search(failure.message)
        if failure.kind not in ("NameError", "UnboundLocalError") or not (named and failure.frames):
            continue
        frame = failure.frames[-1]
        is_here = frame.path == file.path and function.first <= frame.line <= function.last
        if is_here and not _belongs_to_module(named[1], function):
            return Unset(named[1], frame.line)
    return None


def _belongs_to_module(name: str, function: defs.Definition) -> bool:
    """A missing import, constant, class or helper is not to be set inside the function."""
    called = [node.func for node in ast.walk(function.node) if isinstance(node, ast.Call)]
    is_called = any(isinstance(each, ast.Name) and each.id == name for each in called)
    return is_called or name != name.lower() or name in sys.stdlib_module_names
