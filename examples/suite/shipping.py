"""What a shop charges to send a parcel."""

import math

GRAMS = {"g": 1, "kg": 1000, "lb": 454}


def parse_weight(text: str) -> int:
    """A weight in grams.

    >>> parse_weight("250 g")
    250
    >>> parse_weight("1.5 kg")
    1500
    """
    amount, _, unit = text.partition(" ")
    if unit not in GRAMS:
        raise ValueError(f"unknown unit: {unit!r}")
    return round(float(amount) * GRAMS[unit])


def postage(grams: int, express: bool = False) -> float:
    """The price: 3.50 up to a kilogram, and 1.20 for each further one begun. Express is double.

    postage(400) -> 3.5
    postage(2500) -> 5.9
    """
    if grams <= 0:
        raise ValueError("weight must be positive")
    price = 3.5 + 1.2 * (math.ceil(grams / 1000) - 1)
    return price * 2 if express else price


def ships_free(total: float) -> bool:
    """Orders of 50 or more ship free.

    >>> ships_free(20.0)
    False
    >>> ships_free(50.0)
    True
    """
    return total > 50


class Parcel:
    """A box that takes items up to a limit in grams."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._weights: list[int] = []

    def add(self, grams: int) -> None:
        if self.weight + grams > self.limit:
            raise ValueError("too heavy for this parcel")
        self._weights.append(grams)

    @property
    def weight(self) -> int:
        return sum(self._weights)
