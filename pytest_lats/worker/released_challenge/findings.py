"""What a challenge found out about a candidate, and which candidate that favours."""

from collections.abc import Sequence
from dataclasses import dataclass

_NOISE = 0.05  # in agreement: two or three inputs, which should not overturn the caller's order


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
    best = max((found.agreement or 0 for found in findings if not found.doubt), default=0)

    def key(at: int) -> tuple[float, ...]:
        found = findings[at]
        behind = max(best - (found.agreement or 0), 0) // _NOISE
        return (not found.inputs, found.doubt is not None, found.faults, behind)

    return sorted(range(len(findings)), key=key)
