"""Tax rates, by country."""

VAT = {"DE": 0.19, "FR": 0.02}


def vat(country: str) -> float:
    return VAT[country]
