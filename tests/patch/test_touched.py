import pytest

from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import changed_lines, program_key, span, touched, touched_existing

SOURCE = """\
import os

RATES = {
    "de": 19,
}


class Cart(Base):
    limit: int = 3

    @property
    def size(self):
        def count():
            return 0
        return count()


def total():
    check()
    return 1


app.mount(total)
"""


@pytest.mark.parametrize(
    ("swaps", "names"),
    [
        ({"19": "20"}, ["RATES"]),
        ({"= 3": "= 4"}, ["Cart.limit"]),
        ({"(Base)": ""}, ["Cart"]),
        ({"@property": "@cached_property"}, ["Cart.size"]),
        ({"return 0": "return 2"}, ["Cart.size.count"]),
        ({"    check()\n": ""}, ["total"]),
        ({"import os": "import re", "return 1": "return re"}, ["total"]),
        ({"def total": "def new():\n    check()\n    return 1\n\n\ndef total"}, ["new"]),
        ({"    limit: int = 3\n": ""}, ["Cart.limit"]),
        ({"import os": "import re"}, [""]),
        ({"mount": "add", "19": "20"}, ["RATES", ""]),
        ({"return 1": "return ("}, [""]),
    ],
)
def test_an_edit_is_named_by_what_holds_it(swaps, names):
    text = SOURCE
    for old, new in swaps.items():
        text = text.replace(old, new)
    found = touched({"m.py": SOURCE.encode()}, Patch({"m.py": text.encode()}))
    assert [target.qualname for target in found] == names


def test_new_broken_and_other_files():
    before = {"broken.py": b"def f(:\n    pass\n", "q.sql": b"a = 1\n", "same.py": b""}
    after = {"broken.py": b"def f():\n    pass\n", "q.sql": b"a = 2\n", "new.py": b"N = 1\n"}
    found = touched(before, Patch(before | after))
    assert list(map(str, found)) == ["broken.py::f", "new.py::N", "q.sql"]


def test_changed_lines_are_those_of_the_new_text():
    patch = Patch({"m.py": b"b\r\nc\r\nD\r\n", "new.txt": b"x\ny"})
    assert changed_lines({"m.py": b"a\r\nb\r\nc\r\nd\r\n"}, patch) == {
        "m.py": {1, 3},
        "new.txt": {1, 2},
    }


def test_a_key_follows_the_tree_only_of_python():
    def key(path, data):
        return program_key(Patch({path: data}))

    assert key("m.py", b"a='x'") == key("m.py", b'a = ("x")  # y\n') != key("m.py", b"a='y'")
    assert key("m.txt", b"a=1") != key("m.txt", b"a = 1")
    assert key("m.py", b"(\xff") != key("m.py", b"((")


def test_what_is_only_added_touches_nothing_that_existed():
    before = {"m.py": SOURCE.encode()}
    added = SOURCE.replace("import os", "import os\nimport re\nN = 1") + "def new():\n    pass\n"
    added = added.replace("= 3\n", "= 3\n    # Why.\n    def new(self): ...\n")
    patch = Patch({"m.py": added.replace("return 1", "return N").encode(), "n.py": b"A = 1\n"})
    assert list(map(str, touched_existing(before, patch))) == ["m.py::total"]


def test_a_span_covers_a_definition_a_constant_or_a_field():
    file = SourceFile("m.py", SOURCE.encode())
    names = ["RATES", "Cart.limit", "Cart.size", "missing"]
    assert [span(file, name) for name in names] == [(3, 5), (9, 9), (11, 15), None]
