from shop.prices import gross


def test_gross():
    assert gross(100, "DE") == 119
    assert gross(50, "DE") == 59.5
    assert gross(100, "FR") == 120
    assert gross(10, "fr") == 12
