"""What a challenge found out about a patch, how to say it, and which patch that favours."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.result import ChangedResult

NOISE = 0.05  # in a share of the inputs: a few, which should not overturn the caller's order


@dataclass(frozen=True)
class Finding:
    """Shares are of the generated inputs. Where none was tried, ``note`` says why."""

    inputs: int = 0
    reached_change: bool = False  # whether they ran every function that the patch changes
    doubt: str = ""  # a sentence, where there is reason to search on
    agreement: float | None = None  # with the other patches and the witnesses
    test: str = ""  # pytest code that is worth adding
    note: str = ""  # the end of a sentence: why it could not run, or what it did not reach
    changed_results: tuple[ChangedResult, ...] = ()
    warnings: tuple[str, ...] = ()
    harm: str = ""  # a sentence, where the patch must not be applied
    rival: str = ""  # a sentence, where the tests cannot choose between it and another patch
    tests_are_weak: bool = False  # so that any small edit of this task may pass by luck
    faults: float = 0.0  # the share that crashes or hangs, of inputs that were shown to be fair
    spread: float = 0.0  # the share whose result changed, of inputs near calls that were right


def ranking(findings: Sequence[Finding]) -> list[int]:
    """Indices, best first. The caller's order breaks ties."""
    sound = [found for found in findings if found.inputs and not found.doubt and not found.harm]
    most_agreement = max((found.agreement or 0 for found in sound), default=0)
    least_spread = min((found.spread for found in sound), default=0)

    def key(at: int) -> tuple[float, ...]:
        found = findings[at]
        return (
            bool(found.harm),
            not found.inputs,
            bool(found.doubt),
            found.faults,
            max(found.spread - least_spread, 0) // NOISE,
            max(most_agreement - (found.agreement or 0), 0) // NOISE,
        )

    return sorted(range(len(findings)), key=key)


def evidence(finding: Finding) -> str:
    """One sentence on what the challenge did. Empty for ``Finding()``, where there was none."""
    if not finding.inputs:
        return f"Not challenged: {finding.note}." if finding.note else ""
    done = f"Challenged with {finding.inputs} generated input{'' if finding.inputs == 1 else 's'}"
    if finding.harm:
        return f"{done}: see the results that change."
    if finding.doubt:
        return f"Generated inputs left a doubt: {finding.doubt}"
    if not finding.reached_change:
        return f"{done}, but {finding.note or 'none of them reached the changed lines'}."
    if finding.rival:
        return f"{done}: no fault, but another patch that passes gives other results."
    if finding.warnings:
        return f"{done}: see the warnings."
    return f"{done}: nothing to doubt."
