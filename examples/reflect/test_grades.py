from grades import average


def test_average():
    assert average([70, 80, 90]) == 80
    assert average([55]) == 55
    assert average([]) == 0
