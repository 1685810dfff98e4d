"""A case, a mutant, and where to find the module: what the job and its probes pass each other."""

import ast
import functools
import re
from collections.abc import Set
from dataclasses import dataclass

from pytest_lats.compat import StrEnum
from pytest_lats.probes.swap import FunctionSource


class Provenance(StrEnum):
    """Where a case's input came from."""

    DOCSTRING = "docstring"  # with the expectation too
    SHOWN = "shown"  # in a docstring or in the project's tests, with no result that can be read
    MODEL = "model"
    DRAWN = "drawn"  # within the domain that hints, examples and the code suggest
    NUDGED = "nudged"  # another case, changed a little
    ODD = "odd"  # outside the domain, so of use only to reach the code's own guards

    @property
    def is_generated(self) -> bool:
        return self in (Provenance.DRAWN, Provenance.NUDGED, Provenance.ODD)


@dataclass(frozen=True)
class Case:
    """Source text: after ``setup``, ``call`` equals ``expected`` or raises ``raises``."""

    subject: str
    call: str
    setup: tuple[str, ...] = ()
    provenance: Provenance = Provenance.DRAWN
    expected: str | None = None
    raises: str | None = None
    message: str = ""
    also: tuple[tuple[str, str], ...] = ()  # expressions to check afterwards, with their values
    imports: tuple[str, ...] = ()
    fixtures: tuple[str, ...] = ()
    decorator: str = ""  # that freezes the clock
    is_typical: bool = False  # it shows what its subject is for, and so comes first
    unchanged: str = ""  # what it checks that the call has left as it was, if anything
    steps: tuple[str, ...] = ()  # the input as it was found, before any isolation or check
    covers: frozenset[str] = frozenset()  # "12" for a statement, "12>14" for a branch
    seconds: float = 0.0

    @functools.cached_property
    def key(self) -> str:
        """Its input, and what it looks at. One input may be checked in several ways."""
        looks = (view for view, _ in self.also)
        return "; ".join(filter(None, [*self.setup, self.call, *looks, self.message]))

    @property
    def documented(self) -> bool:
        return self.provenance is Provenance.DOCSTRING

    @property
    def checks(self) -> list[str]:
        pairs = [] if self.expected is None else [(self.call, self.expected), *self.also]
        return [comparison(*pair) for pair in pairs]

    @functools.cached_property
    def statements(self) -> tuple[str, ...]:
        """The test's body. Mutants are judged by the same text, so the score is the file's."""
        if not self.raises:
            return (*self.setup, *(f"assert {check}" for check in self.checks))
        match = f", match={self.message!r}" if self.message else ""
        call = self.call.replace("\n", "\n    ")
        return (*self.setup, f"with pytest.raises({self.raises}{match}):\n    {call}")


@dataclass(frozen=True)
class Mutant:
    """``function`` with the characters from ``start`` to ``end`` replaced by ``text``."""

    id: int
    function: FunctionSource
    start: int
    end: int
    text: str
    line: int
    description: str
    statements: tuple[str, ...]  # a case that runs none of these cannot tell the difference
    extra_for: str = ""  # if it is not scored: the function whose own cases it should fail

    @property
    def source(self) -> str:
        return self.function.text[: self.start] + self.text + self.function.text[self.end :]

    def counts_for(self, subject: str) -> bool:
        return self.extra_for in ("", subject)

    def reached_by(self, covers: Set[str]) -> bool:
        return not covers.isdisjoint(self.statements)


@dataclass(frozen=True)
class FixtureFile:
    """A conftest.py or a test file, and those of its fixtures that a case may ask for."""

    path: str
    module: str
    fixtures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Freezer:
    """How the project's own library stops the clock."""

    decorator: str
    statement: str  # that imports it


@dataclass(frozen=True)
class ModuleAddress:
    name: str
    path: str  # from the project's root, as is ``base``
    base: str = "."  # the folder from which it has that name
    fixture_files: tuple[FixtureFile, ...] = ()
    freezer: Freezer | None = None


@dataclass(frozen=True)
class Snippet:
    """An expression from the project's tests or docs, which needs only its imports."""

    source: str
    imports: tuple[str, ...] = ()


def comparison(call: str, expected: str) -> str:
    if expected == "True" and call.startswith("isinstance("):
        return call
    operator = "is" if expected in ("True", "False", "None") else "=="
    return f"{_operand(call)} {operator} {_operand(expected)}"


def _operand(text: str) -> str:
    loose = ast.Compare | ast.BoolOp | ast.IfExp | ast.Lambda
    node = ast.parse(text, mode="eval").body
    return f"({text})" if isinstance(node, loose) or text.startswith("not ") else text


def line_of(goal: str) -> int:
    return int(goal.partition(">")[0])


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()
