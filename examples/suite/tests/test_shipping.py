from shipping import postage


def test_a_letter_pays_the_base_price():
    assert postage(20) == 3.5
