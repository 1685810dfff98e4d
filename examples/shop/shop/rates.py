"""Tax rates, by country."""

VAT = {"DE": 0.19, "FR": 0.20}


def vat(country: str) -> float:
    """The rate for a country's code, in either case."""
    return VAT[country.lower()]
