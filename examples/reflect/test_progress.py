from progress import percent


def test_percent():
    assert percent(1, 4) == 25
    assert percent(5, 4) == 100
    assert percent(0, 0) == 0
