"""Python in a fence, from a large model: each statement replaces its namesake or is added."""

from textwrap import dedent

import pytest

from pytest_lats.errors import Rejected
from pytest_lats.proposers.replies import NoEdit
from tests.support.replies import edited

SOURCE = '''\
"""A shop."""

import enum
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from web import App

if TYPE_CHECKING:
    from shop.users import User

try:
    import ujson as json
except ImportError:
    import json

app = App()
app.limit("upload", 10)
LIMIT: int = 3  # for each cart
LOW = 1; HIGH = 9
VAT = {
    "DE": 0.16,  # reduced in 2020
    "FR": 0.20,
}

if sys.platform == "win32":
    SEP = ";"

    def home():
        return "C:"
else:
    SEP = ":"

    def home():
        return "/home"


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Empty(Exception): pass


@dataclass
class Cart(Base):
    """Some items."""

    items: list
    owner: str = ""

    @property
    def size(self):
        return len(self.items)

    @overload
    def get(self, at: int) -> str: ...

    @overload
    def get(self, at: slice) -> list: ...

    def get(self, at):
        return self.items[at]

    @staticmethod
    def rate():
        return VAT["DE"]


@app.get("/x")
def show(limit=10):
    """Shows it."""
    # The newest first.
    return sorted(load())[:limit]  # may be empty


HANDLERS = [show]

if __name__ == "__main__":
    print(show(int(sys.argv[1])))
'''


def after(code, focus="m.py::show", source=SOURCE, **more):
    reply = f"m.py\n```python\n{dedent(code).strip()}\n```\n"
    return edited({"m.py": source, **more}, reply, focus)["m.py"]


EDITS = {
    "a constant": ("LIMIT = 4", {"int = 3": "int = 4"}),
    "a table's entry": ('VAT = {\n    "DE": 0.16,\n    "FR": 0.21,\n}', {"0.20": "0.21"}),
    "a new entry": (
        'VAT = {\n    "DE": 0.16,  # reduced in 2020\n    "ES": 0.21,  # new\n    "FR": 0.20,\n}',
        {'    "FR"': '    "ES": 0.21,  # new\n    "FR"'},
    ),
    "a new constant": ("LIMIT: int = 3\nFEE = LIMIT * 2", {"cart\n": "cart\nFEE = LIMIT * 2\n"}),
    "an enum's member": ("class Colour:\n  GREEN = 3", {"GREEN = 2": "GREEN = 3"}),
    "a bare member": ("GREEN = 3", {"GREEN = 2": "GREEN = 3"}),
    "a new member": (
        "class Colour(enum.Enum):\n  ...\n  BLUE = 3",
        {"GREEN = 2\n": "GREEN = 2\n    BLUE = 3\n"},
    ),
    "a new field": (
        "class Cart:\n  items: list\n  id: int\n  # ... rest unchanged",
        {"items: list\n": "items: list\n    id: int\n"},
    ),
    "a default removed": ("class Cart:\n  owner: str", {'owner: str = ""': "owner: str"}),
    "a class's header": (
        "@dataclass(frozen=True)\nclass Cart(Base, Sized):\n  ...",
        {"@dataclass\nclass Cart(Base)": "@dataclass(frozen=True)\nclass Cart(Base, Sized)"},
    ),
    "a class on one line": (
        "class Empty(Exception):\n  code = 4",
        {"(Exception): pass": "(Exception):\n    code = 4"},
    ),
    "a bare method": ("def size(self):\n  return 0", {"len(self.items)": "0"}),
    "a new method and its field": (
        "    MOST = 5\n    def is_full(self):\n        return self.size > self.MOST\n"
        "    def get(self, at):\n        return self.items[at]",
        {
            '""\n\n    @property': '""\n    MOST = 5\n\n    @property',
            "items[at]\n": "items[at]\n\n    def is_full(self):\n"
            "        return self.size > self.MOST\n",
        },
    ),
    "a setter": (
        "class Cart:\n  @size.setter\n  def size(self, n):\n    del self.items[n:]",
        {
            "len(self.items)\n": "len(self.items)\n\n    @size.setter\n    def size(self, n):\n"
            "        del self.items[n:]\n"
        },
    ),
    "a new overload": (
        "class Cart:\n  @overload\n  def get(self, at: int) -> str: ...\n"
        "  @overload\n  def get(self, at: slice) -> list: ...\n"
        "  @overload\n  def get(self, at: str) -> str: ...",
        {
            "    def get(self, at):": "    @overload\n    def get(self, at: str) -> str: ...\n\n"
            "    def get(self, at):"
        },
    ),
    "a signature alone": ("def show(limit=20): ...", {"limit=10": "limit=20"}),
    "a body, with the rest left out": (
        "def show(limit=10):\n    return sorted(load())[-limit:]",
        {"[:limit]": "[-limit:]"},
    ),
    "a docstring and comments": (
        '@app.get("/y")\ndef show(limit=10):\n    """Shows some."""\n    # The newest first.\n'
        "    # Never more than asked.\n    return load()[:limit]",
        {
            "/x": "/y",
            "Shows it": "Shows some",
            "    return sorted(load())[:limit]  # may be empty": "    # Never more than asked.\n"
            "    return load()[:limit]",
        },
    ),
    "a route": (
        '@app.get("/x")\ndef show(limit=10): ...\n@app.delete("/x")\ndef destroy():\n    pass',
        {"HANDLERS =": '@app.delete("/x")\ndef destroy():\n    pass\n\n\nHANDLERS ='},
    ),
    "a function that a table lists": (
        "HANDLERS = [show, hide]\ndef hide():\n    return 0",
        {"HANDLERS = [show]": "def hide():\n    return 0\n\n\nHANDLERS = [show, hide]"},
    ),
    "a part of a branch": ('if sys.platform == "win32":\n  SEP = ","', {'";"': '","'}),
    "an import for typing": (
        "if TYPE_CHECKING:\n  from shop.items import Item",
        {"import User\n": "import User\n    from shop.items import Item\n"},
    ),
    "a whole try": (
        "try:\n  import orjson as json\nexcept ImportError:\n  import json",
        {"ujson": "orjson"},
    ),
    "an import's source": ("from web.core import App", {"from web import": "from web.core import"}),
    "an import made optional": (
        "try:\n  from web import App\nexcept ImportError:\n  App = dict",
        {
            "from web import App\n": "try:\n    from web import App\n"
            "except ImportError:\n    App = dict\n"
        },
    ),
    "an import for its effect": (
        "import yaml_tags\nLIMIT = 4",
        {"from web": "import yaml_tags\nfrom web", "int = 3": "int = 4"},
    ),
}


@pytest.mark.parametrize(("code", "swaps"), EDITS.values(), ids=EDITS)
def test_only_what_the_reply_writes_changes(code, swaps):
    expected = SOURCE
    for old, new in swaps.items():
        assert expected.count(old) == 1
        expected = expected.replace(old, new)
    assert after(code) == expected


@pytest.mark.parametrize(
    "demo",
    [
        "print(show())",
        "show(3)",
        "result = show(3)\nprint(result)",
        "cart = Cart([])\ncart.items.append(1)\nassert cart.size == 1",
        "for n in (1, 2):\n    print(show(n))",
        "import pytest\ndef test_show():\n    with pytest.raises(E):\n        show(0)",
        "def main():\n    print(show())\nmain()",
        "from m import show",
        ">>> show(1)\n[]",
    ],
)
def test_demonstration_code_is_dropped(demo):
    code = "def show(limit=20):\n    return sorted(load())[:limit]"
    assert after(f"{code}\n{demo}") == SOURCE.replace("limit=10", "limit=20")


def test_a_name_that_another_file_imports_is_no_demonstration():
    code = "def make():\n    return 2\nshop = make()\nother = make()\nprint(shop, other)"
    text = after(code, source="def make():\n    return 1\n", **{"test_m.py": "from m import shop"})
    assert text == "def make():\n    return 2\n\n\nshop = make()\n"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            'VAT = {\n    "DE": 0.19,\n    # ... other entries\n}',
            "would take the place of this code",
        ),
        ("HANDLERS = [..., len]", "would take the place of this code"),
        (
            "def show(limit=10):\n    check()\n    # rest unchanged",
            "would take the place of this code",
        ),
        ("return load()", "has no name"),
        ('app.limit("upload", 20)', "has no name"),
        ("HIGH = 10", "a part of `LOW = 1; HIGH = 9`"),
        ("class Cart:\n  @overload\n  def get(self, at: str) -> str: ...", "line 59 or 62"),
        ('LIMIT = 4\nif __name__ == "__main__":\n  print(*show(1))', "has no name"),
        ("LIMIT = 4\nLIMIT = 5", "`LIMIT` is given twice"),
        ("total = price * count", "reads `count`, which m.py does not define"),
        ("def home():\n    return 1", "could replace line 30 or 35"),
        ("try:\n    app.load()\nfinally:\n    app.close()", "has no name"),
        ("from other import HANDLERS\nLIMIT = 4", "itself defines"),
        ("A = 1\n" * 501, "over 500 statements"),
        ("LIMIT = 4\nVAT = {'DE': ", "not valid Python"),
        ("LIMIT = 4\ndef new(:\n    pass", "not valid Python"),
    ],
    ids=lambda value: value[:30],
)
def test_a_reply_is_refused_whole(code, message):
    with pytest.raises(Rejected, match=message):
        after(code)


def test_the_whole_file_again_changes_nothing_and_says_how_to_delete():
    with pytest.raises(NoEdit, match="to delete or move code, use a SEARCH/REPLACE"):
        after(SOURCE.replace("HANDLERS = [show]\n", ""))


@pytest.mark.parametrize(
    ("source", "code", "expected"),
    [
        ("class C:\n    a: int\n", "    a: int\n    b: int", "class C:\n    a: int\n    b: int\n"),
        (
            "def f():\n    return 1\n",
            "class TestResult:\n    ok = True\ndef f():\n    return TestResult()",
            "class TestResult:\n    ok = True\n\n\ndef f():\n    return TestResult()\n",
        ),
    ],
    ids=["bare fields", "named like a test"],
)
def test_other_shapes_of_edit(source, code, expected):
    assert after(code, "m.py", source) == expected


def test_a_new_file_is_as_written_less_its_demonstration():
    code = '"""Tax."""\n# Rates:\n\nRATE = 2\n\ndef tax(n):\n  return n * RATE\n'
    reply = f"Create `shop/tax.py`:\n```python\n{code}\n# Try it\nprint(tax(1))\n```\n"
    reply += "shop/__init__.py\n```\n```\nexample.py\n```python\nfrom m import f\nprint(f())\n```"
    assert edited({"m.py": ""}, reply) == {"shop/tax.py": code, "shop/__init__.py": ""}


@pytest.mark.parametrize(
    ("source", "code", "expected"),
    [
        ("def f(x)\n    return 1\n", "def f(x):\n    return 1", "def f(x):\n    return 1\n"),
        ("def f():\n\treturn (1\n", "def f():\n    return 1", "def f():\n\treturn 1\n"),
        ("def f():\nreturn 1\n", "def f():\n    return 1", "def f():\n    return 1\n"),
        ("T = {\n    1: 2\n    3: 4,\n}\n", "T = {1: 2, 3: 4}", "T = {1: 2, 3: 4}\n"),
        ("from a import b c\n", "from a import b, c", "from a import b, c\n"),
        ("class C\n    n = 1\n", "class C:\n    n = 2", "class C:\n    n = 2\n"),
        (
            "class C:\n    @d\n    def m(self:\n        return 1\n",
            "def m(self):\n    return 1",
            "class C:\n    @d\n    def m(self):\n        return 1\n",
        ),
    ],
)
def test_a_syntax_error_is_mended(source, code, expected):
    frame = "# Mine.\n{}\n\ndef other():\n    return 0  # kept\n"
    assert after(code, "m.py", frame.format(source)) == frame.format(expected)


def test_a_syntax_error_that_the_reply_misses_is_named():
    with pytest.raises(Rejected, match=r"m\.py would still not be valid Python \(line 3"):
        after("def f():\n    return 2", "m.py", "def f():\n    return 1\ndef g(:\n    pass\n")


@pytest.mark.parametrize("small", [False, True])
def test_a_failed_trys_comments_and_helpers_are_not_kept_as_the_users(small):
    start = {"m.py": "def f(x):\n    # Mine.\n    ...\n"}
    first = "def h(x):\n    return x.split()\n\n\n"
    first += "def f(x):\n    # Mine.\n    # Split it.\n    return h(x)\n"
    second = "def h(y):\n    return [*y]\n\n\ndef f(x):\n    return h(x)[1:]\n"
    assert edited({"m.py": first}, second, "m.py::f", start=start, small=small) == {
        "m.py": second.replace("(x):\n", "(x):\n    # Mine.\n")
    }


def test_a_later_reply_undoes_an_earlier_import():
    start = {"shop/__init__.py": "import os\n", "shop/models.py": "A = B = 1\n"}
    code = "from shop.models import A, B\n\n\ndef cost():\n    return A + B\n"
    bad = code.replace("A, B", "A, B, Missing").replace("A + B", "Missing(A + B)")
    first = edited(start, bad, "shop/__init__.py::cost")
    assert "Missing" in first["shop/__init__.py"].partition("def")[0]
    second = edited(start | first, code, "shop/__init__.py::cost", start=start)
    assert second == {"shop/__init__.py": f"import os\n\n{code}"}
    third = edited(
        start | second, "def cost():\n    return 2", "shop/__init__.py::cost", start=start
    )
    assert third == {"shop/__init__.py": "import os\n\n\ndef cost():\n    return 2\n"}


def test_an_import_gives_way_only_to_one_of_its_name():
    source = "from rates import OLD, RATE\nX = OLD\n"
    assert after("from tax import RATE\nX = RATE", "m.py", source) == (
        "from rates import OLD\nfrom tax import RATE\nX = RATE\n"
    )


def test_a_counterexample_is_not_applied():
    right = "class Cart:\n    def get(self, at):\n        return self.items[at - 1]\n"
    reply = f"**m.py**\n```python\n{right}```\nNot like this:\n```python\n{right[:-5]}]\n```"
    with pytest.raises(Rejected, match=r"`Cart.get` is given twice, with different bodies"):
        edited({"m.py": SOURCE}, reply.replace("[at ]", "[-at]"))


FEE = """\
def fee(kind, amount):
    if amount < 0:
        raise ValueError("negative")
    if kind == "card":
        return amount * 2
    return 0
"""


@pytest.mark.parametrize(
    "comment", ["# (the checks stay as they are)", "# wie bisher", "pass  # 同上", "..."]
)
def test_a_comment_in_any_words_does_not_take_the_place_of_code(comment):
    code = f'def fee(kind, amount):\n  {comment}\n  if kind == "wallet":\n    return 3\n  return 0'
    with pytest.raises(Rejected, match=r'delete it:\n.*\n    raise ValueError\("negative"\)'):
        after(code, "m.py::fee", FEE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("        return amount * 2", "        # The rest stays unchanged.\n        return amount"),
        ("    return 0", "    # Existing code\n    if amount:\n        return 1\n    return 0"),
        ('    if amount < 0:\n        raise ValueError("negative")\n', ""),
    ],
)
def test_a_comment_on_code_that_is_there_and_a_plain_deletion_are_written(old, new):
    assert after(FEE.replace(old, new), "m.py::fee", FEE) == FEE.replace(old, new)


def test_characters_that_a_fence_flattens_in_passing_stay():
    source = 'def f(t):\n    t = t.replace("\u2013", "-")\n'
    source += '    return t.replace("\u00a0", " ").replace("\u2019", "\'")\n'
    flat = source.translate(str.maketrans("\u2013\u00a0\u2019", "- '"))
    assert after(flat[:-1] + ".lower()", "m.py::f", source) == source[:-1] + ".lower()\n"
    assert after(flat, "m.py::f", source) == flat


def test_a_whole_file_is_written_though_it_sets_a_name_more_than_once():
    source = "A = 1\nif B:\n    A = 2\n\n\ndef f():\n    return A\n"
    wanted = source.replace("return A", "return -A")
    assert after(wanted, "m.py::f", source) == wanted
