from grades import median


def test_median():
    assert median([70, 80, 90]) == 80
    assert median([90, 55, 70]) == 70
    assert median([]) == 0
