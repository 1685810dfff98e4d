"""Each input, with what every program did with it."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_lats.probes.challenge.messages import CallResult, Input, InputKind


@dataclass(frozen=True)
class Row:
    """A program that gave no answer has a result with no key."""

    input: Input
    new: CallResult
    old: CallResult
    rivals: tuple[CallResult, ...] = ()

    @property
    def is_generated(self) -> bool:
        return self.input.kind is not InputKind.TESTED

    @property
    def is_changed(self) -> bool:
        return self.differs_from(self.old)

    @property
    def is_like_the_tests(self) -> bool:
        """Nothing shows that an input is fair if no test calls its function."""
        return self.input.kind is not InputKind.UNTESTED and not self.new.is_outside_hints

    def differs_from(self, other: CallResult) -> bool:
        if self.input.reads_clock and self.new.returned and other.returned:
            return False
        return bool(self.new.key and other.key) and self.new.key != other.key


def simplest_first(rows: Iterable[Row]) -> list[Row]:
    """Those that can be written down and are surely in the domain come first."""

    def key(row: Row) -> tuple[bool, bool, int, float]:
        return (
            not row.input.is_source,
            row.input.kind is InputKind.EDGE,
            sum(len(argument.text) for argument in row.input.arguments),
            row.input.size,
        )

    return sorted(rows, key=key)
