from paging import footer, page, page_count

LETTERS = list("abcdefg")


def test_page_count():
    assert page_count(7, 3) == 3
    assert page_count(6, 3) == 2


def test_pages():
    assert page(LETTERS, 1, 3) == ["a", "b", "c"]
    assert page(LETTERS, 3, 3) == ["g"]


def test_footer():
    assert footer(7, 2, 3) == "Page 2 of 3"
