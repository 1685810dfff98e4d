"""Which errors a test may expect, and by which words."""

import ast
import functools
import re
import traceback
from collections.abc import Set
from pathlib import Path

from pytest_lats.probes.suite.subjects import Subject
from pytest_lats.probes.values.describe import is_deliberate
from pytest_lats.probes.values.effects import CASE_FILE

_LOOKUPS = ("__getitem__", "__delitem__", "pop", "popitem", "remove")
_DECLINED = re.compile("unsupported operand|'.+' not supported between")


def is_expected(error: BaseException, subject: Subject, covers: Set[str]) -> bool:
    """A crash says that the input is outside the domain, which no test should pin down."""
    kind = type(error)
    if kind is SystemExit:
        return True
    if not isinstance(error, Exception):
        return False
    if re.search(rf"\b{kind.__name__}\b", subject.docstring):
        return True
    if isinstance(error, AssertionError | NotImplementedError | RecursionError):
        return False
    if isinstance(error, KeyError) and subject.name.rpartition(".")[2] in _LOOKUPS:
        return True
    if kind is TypeError and _DECLINED.match(str(error)):  # an operator gave NotImplemented
        last = traceback.extract_tb(error.__traceback__)[-1]
        return (last.filename, last.name) == (CASE_FILE, "<module>")
    ran_a_raise = not subject.raise_lines.isdisjoint(covers)
    # A library such as pydantic wraps the error of a validator in one of its own.
    return is_deliberate(error) or (ran_a_raise and kind.__name__ == "ValidationError")


def gist(error: BaseException, filename: str) -> str:
    """The longest run of plain words in the message that the source spells out too."""
    phrases = _phrases(filename)
    if is_deliberate(error):
        phrases = phrases | _phrases(traceback.extract_tb(error.__traceback__)[-1].filename)
    message = str(error)
    return max(sorted(each for each in phrases if each in message), key=len, default="")


@functools.cache
def _phrases(filename: str) -> set[str]:
    """Those in the file's strings, between the places where a value is filled in."""
    nodes = ast.walk(ast.parse(Path(filename).read_bytes()))
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    fixed = re.sub(r"%(\(\w+\))?\w|\{.*?\}", "\n", "\n".join(texts))
    return set(re.findall(r"[A-Za-z_][\w ,'-]{2,}\w", fixed, re.ASCII))
