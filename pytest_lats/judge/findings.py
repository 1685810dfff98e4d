"""What a challenge found out about a candidate, and which candidate that favours."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Shares are of ``inputs``, the new inputs that were tried. With none, ``note`` says why."""

    inputs: int = 0
    faults: float = 0.0  # crashes and hangs on inputs that were shown to be fair
    agreement: float | None = None  # with the other candidates and the witnesses
    changed: float | None = None  # against the original, in a repair
    doubt: str | None = None  # a sentence, where there is reason to search on
    test: str | None = None  # pytest code that is worth adding
    note: str | None = None


def ranking(findings: Sequence[Finding]) -> list[int]:
    """Indices, best first. The caller's order breaks ties."""

    def key(at: int) -> tuple[float, ...]:
        found = findings[at]
        return (not found.inputs, found.doubt is not None, found.faults, -(found.agreement or 0))

    return sorted(range(len(findings)), key=key)
