"""Counts and lists in the sentences that users and models read."""

from collections.abc import Callable, Sequence


def count(number: int, noun: str) -> str:
    """Such as "1 test" or "1,200 tests"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(
    items: Sequence[str], most: int, shown: Callable[[str], str] = str, separator: str = ", "
) -> str:
    """Such as "a, b and 3 more". ``shown`` formats each item that is named."""
    named = separator.join(map(shown, items[:most]))
    if len(items) <= most:
        return named
    return f"{named} and {len(items) - most:,} more"


def shortened(text: str, most: int) -> str:
    """At most so many characters, of which the last are "..." if any were cut."""
    return text if len(text) <= most else f"{text[: most - 3]}..."


def percent(fraction: float) -> str:
    """Such as "75%". Only everything is 100%."""
    return f"{min(fraction, 0.99) if fraction < 1 else 1:.0%}"
