"""Which errors a test may expect, and by which words."""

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
    frame = traceback.extract_tb(error.__traceback__)[-1]
    source = _source(filename) + (_source(frame.filename) if is_deliberate(error) else b"")
    best = ""
    for run in re.findall(r"[A-Za-z_][\w ,'-]*", str(error)[:200], re.ASCII):
        words = run.split(" ")[:12]
        for start in range(len(words)):
            for end in range(start + 1, min(len(words), start + 6) + 1):
                phrase = " ".join(words[start:end]).strip(" ,'")
                # One word may be in the file by chance, so it must be in the statement.
                spelt = phrase.encode() in source if " " in phrase else phrase in str(frame.line)
                if len(phrase) > len(best) and spelt:
                    best = phrase
    return best if len(best) > 3 else ""


@functools.cache
def _source(filename: str) -> bytes:
    return Path(filename).read_bytes()
