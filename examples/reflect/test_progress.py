from progress import percent


def test_percent():
    assert percent(1, 4) == 25
    assert percent(2, 3) == 66
    assert percent(0, 0) == 0
