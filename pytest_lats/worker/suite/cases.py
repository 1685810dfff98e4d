"""A case, and a mutant: what the controller and the confined child pass to each other."""

import ast
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass
from typing import Any

from pytest_lats.compat import StrEnum

PRINTED = "capsys.readouterr().out"


class Origin(StrEnum):
    """Where a case's input came from. Only a docstring's case also brings its expectation."""

    DOCSTRING = "docstring"
    SHOWN = "shown"  # in the docstring, with no result that can be read
    MODEL = "model"
    DRAWN = "drawn"  # by Hypothesis, within the domain that hints and examples suggest
    NUDGED = "nudged"  # another case, moved towards a boundary in the code
    ODD = "odd"  # outside the domain, so of use only to reach the code's own guards


@dataclass(frozen=True)
class Case:
    """Source text: after ``setup``, ``call`` equals ``expected`` or raises ``raises``."""

    subject: str
    call: str
    setup: tuple[str, ...] = ()
    origin: Origin = Origin.DRAWN
    expected: str | None = None
    raises: str | None = None
    message: str = ""
    imports: tuple[str, ...] = ()
    covers: frozenset[str] = frozenset()  # "12" for a statement, "12>14" for a branch
    seconds: float = 0.0

    @property
    def key(self) -> str:
        return "; ".join([*self.setup, self.call])

    @property
    def documented(self) -> bool:
        return self.origin is Origin.DOCSTRING

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"covers": sorted(self.covers)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Case":
        kinds = {"setup": tuple, "imports": tuple, "covers": frozenset, "origin": Origin}
        return cls(**{**data, **{name: kind(data[name]) for name, kind in kinds.items()}})


@dataclass(frozen=True)
class Mutant:
    """The function ``qualname``, which starts on line ``at``, rewritten as ``source``."""

    id: int
    qualname: str
    at: int
    source: str
    line: int
    description: str
    statements: Sequence[str]  # a case that runs none of these cannot tell the difference

    def reached_by(self, covers: Set[str]) -> bool:
        return not covers.isdisjoint(self.statements)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def comparison(call: str, expected: str) -> str:
    """The test's assertion. Mutants are judged by the same text, so the score is the file's."""
    operator = "is" if expected in ("True", "False", "None") else "=="
    operands = (ast.parse(text, mode="eval").body for text in (call, expected))
    loose = ast.Compare | ast.BoolOp | ast.IfExp | ast.Lambda
    left, right = (
        f"({text})" if isinstance(node, loose) or text.startswith("not ") else text
        for text, node in zip((call, expected), operands, strict=True)
    )
    return f"{left} {operator} {right}"


def line_of(goal: str) -> int:
    return int(goal.partition(">")[0])


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()
