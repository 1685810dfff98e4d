"""What a customer pays."""

from shop.rates import vat


def gross(net: float, country: str) -> float:
    """The price with tax, to the cent."""
    return round(net * (1 - vat(country)), 2)
