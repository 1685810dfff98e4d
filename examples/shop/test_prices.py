from shop.prices import gross
from shop.rates import vat


def test_gross():
    assert gross(100, "DE") == 119
    assert gross(50, "DE") == 59.5
    assert gross(100, "FR") == 120
    assert gross(10, "fr") == 12
    assert vat("de") == 0.19
