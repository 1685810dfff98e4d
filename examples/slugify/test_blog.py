from blog import slugify


def test_words_are_joined_by_hyphens():
    assert slugify("Hello World") == "hello-world"
    assert slugify("Python") == "python"


def test_extra_spaces_are_dropped():
    assert slugify("  Tree   search ") == "tree-search"
