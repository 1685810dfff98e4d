import pytest

from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.shrink import smaller

BEFORE = SourceFile("m.py", b"def f(x):\r\n  a = x\r\n  b = 2\n  c = 3\r\n  return a - b\r\n")
FILES = {"m.py": BEFORE.data}


def changed(*swaps):
    text = BEFORE.text
    for old, new in swaps:
        text = text.replace(old, new)
    return Patch({"m.py": BEFORE.with_text(text).data})


def test_hunks_are_put_back_largest_first_and_then_lines():
    noise, more, fix = ("a = x", "a = +x"), ("b = 2", "b = 1 + 1"), ("a - b", "a + b")
    assert list(smaller(FILES, changed(noise, more, fix)))[:4] == [
        changed(fix),
        changed(noise, more),
        changed(more, fix),
        changed(noise, fix),
    ]


def test_a_one_line_fix_is_as_small_as_it_gets():
    assert list(smaller(FILES, changed(("a - b", "a + b")))) == []


def test_variants_that_do_not_compile_are_left_out():
    after = changed(("  c = 3\n", "  c = 3\n  if a:\n    a = 0\n  print(a)\n"))
    assert list(smaller(FILES, after)) == [changed(("  c = 3\n", "  c = 3\n  if a:\n    a = 0\n"))]


def test_a_removed_line_is_restored():
    after = changed(("  b = 2\n  c = 3\n", ""))
    assert changed(("  c = 3\n", "")) in list(smaller(FILES, after))


def test_whole_files_go_first_and_text_need_not_compile():
    before = FILES | {"q.sql": b"select (\n\xe9\n1\n"}
    fix = changed(("a - b", "a + b")).files
    new, query = {"new.py": b"N = 1\n"}, {"q.sql": b"SELECT (\n\xe9\n2\n"}
    assert [each.files for each in smaller(before, Patch(fix | new | query))] == [
        fix | new,
        new | query,
        fix | query,
        fix | new | {"q.sql": b"select (\n\xe9\n2\n"},
        fix | new | {"q.sql": b"SELECT (\n\xe9\n1\n"},
    ]


SOURCE = """\
def rate(kind):
    "The rate."
    return 1


def gross(net):
    return net * rate("a")


def report():
    return rate("b")


def stub(x):
    raise NotImplementedError


class Cart:
    def __init__(self):
        self.items = []

    def clear(self):
        self.items = []
"""


def edited(swaps):
    text = SOURCE
    for old, new in swaps.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text.encode()


def smallest(files, needed):
    """What is left when every variant passes that still has the text ``needed``."""
    before, patch = {"m.py": SOURCE.encode()}, Patch(files)
    while True:
        passing = (p for p in smaller(before, patch) if needed.encode() in p.files.get("m.py", b""))
        if not (found := next(passing, None)):
            return patch.files
        patch = found


FIX = {"net *": "net +"}
HELPER = "def helper(x):\n    if x < 0:\n        return 0\n    return math.floor(x)\n\n\n"


@pytest.mark.parametrize(
    ("kept", "needed", "noise"),
    [
        (
            {"def rate(kind):": "def rate(kind, day):", '"a"': '"a", 1', '"b"': '"b", 2'},
            '"a", 1',
            {},
        ),
        (
            {"The rate.": "Twice the rate.", "return 1": "return 2"},
            "return 2",
            {"[]\n\n": "list()\n\n"},
        ),
        (FIX, "net +", {"The rate.": "A rate.", "def gross(net)": "def gross(net: float)"}),
        ({"raise NotImplementedError": "if not x:\n        return 0\n    return -x"}, "-x", FIX),
        (FIX, "net +", {"raise NotImplementedError": "y = x\n    return y"}),
        (
            {
                "def rate": "import math\n\n\ndef rate",
                "def gross": f"{HELPER}def gross",
                "net *": "helper(net) *",
            },
            "helper(net)",
            {"def stub": "def unused():\n    return 1\n\n\ndef stub"},
        ),
        (
            FIX,
            "net +",
            {
                "def rate": "import math\n\n\ndef rate",
                "def report": f"{HELPER}def report",
                'rate("b")': "helper(1)",
            },
        ),
        (
            {
                "[]\n\n": "[]\n        self.n = 0\n\n",
                "clear(self):\n": "clear(self):\n        self.n -= 1\n",
            },
            "-= 1",
            FIX,
        ),
    ],
    ids=[
        "callers",
        "docstring",
        "wording",
        "stub",
        "needless stub",
        "helper",
        "needless helper",
        "attribute",
    ],
)
def test_a_part_goes_only_if_the_rest_holds_together(kept, needed, noise):
    assert smallest({"m.py": edited(kept | noise)}, needed) == {"m.py": edited(kept)}


def test_a_new_file_goes_unless_something_uses_it():
    used = {
        "m.py": edited({"def rate": "from pkg.tax import TAX\ndef rate", "return 1": "return TAX"}),
        "pkg/__init__.py": b"",
        "pkg/tax.py": b"TAX = 2\n",
    }
    assert smallest(used | {"unused.py": b"A = 1\n"}, "return TAX") == used


def test_a_value_that_was_given_a_name_is_not_worked_out_twice():
    old = '    return net * rate("a")'
    guard = '    r = rate("a")\n    if r < 0:\n        return 0\n'
    before = {"m.py": SOURCE.encode()}
    patch = Patch({"m.py": edited({old: f"{guard}    return net * r", '"b"': '"c"'})})
    variants = [each.files["m.py"] for each in smaller(before, patch)]
    assert edited({old: f"{guard}    return net * r"}) in variants
    assert not any(each.count(b'rate("a")') == 2 for each in variants)


def test_a_corrected_hint_stays_with_the_code_that_it_describes():
    old = "def gross(net: int) -> int:\n    rate = 2\n    return net // rate\n"
    new = old.replace("-> int", "-> float").replace("//", "/")
    variants = smaller({"m.py": old.encode()}, Patch({"m.py": new.encode()}))
    assert [each.files["m.py"].decode() for each in variants] == [new.replace("/", "//")]
