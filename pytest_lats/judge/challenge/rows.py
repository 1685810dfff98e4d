"""Each input, with what every program did with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_lats.probes.challenge.messages import Callee, CallEnding, CallResult, Input, InputKind

IN_DOMAIN = (InputKind.NEAR, InputKind.LIKE)


@dataclass(frozen=True)
class InputRow:
    """A program that gave no answer has a result with no key."""

    input: Input
    patches: tuple[CallResult, ...]
    witnesses: tuple[CallResult, ...]
    old: CallResult

    @property
    def is_generated(self) -> bool:
        return self.input.kind is not InputKind.TESTED

    def differ(self, one: CallResult, other: CallResult) -> bool:
        if self.input.reads_clock and one.returned and other.returned:
            return False
        return bool(one.key and other.key) and one.key != other.key

    def is_changed_by(self, patch: int) -> bool:
        return self.differ(self.old, self.patches[patch])


def is_accident(result: CallResult) -> bool:
    return result.ending in (CallEnding.CRASHED, CallEnding.HUNG)


def is_small(row: InputRow, rows: Sequence[InputRow]) -> bool:
    """Whether a test passed an input as large. On a larger one, slow is not wrong."""
    sizes = (each.input.size for each in rows if not each.is_generated)
    return row.input.size <= max(sizes, default=0)


def by_callee(rows: Iterable[InputRow]) -> list[list[InputRow]]:
    groups: dict[Callee, list[InputRow]] = {}
    for row in rows:
        groups.setdefault(row.input.callee, []).append(row)
    return list(groups.values())


def simplest_first(rows: Iterable[InputRow]) -> list[InputRow]:
    """Those that can be written down and are in the domain come first."""

    def key(row: InputRow) -> tuple[bool, bool, int, float]:
        return (
            not row.input.is_source,
            row.input.kind is InputKind.EDGE,
            sum(len(argument.text) for argument in row.input.arguments),
            row.input.size,
        )

    return sorted(rows, key=key)
