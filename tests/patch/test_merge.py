import pytest

from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.merge import merge, merge_patches
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.splicing.splice import spliced

STUBS = "def f(x):\n    ...\n\n\ndef g(x):\n    ...\n"
HELPER = "def half(x):\n    return x / 2\n"


def merged(base, f, g):
    file = SourceFile("m.py", base)
    return merge(base, spliced(file, f).data, spliced(file, g).data)


@pytest.mark.parametrize(
    "base",
    [
        STUBS,
        STUBS.rstrip(),
        "\ufeff" + STUBS.replace("\n", "\r\n"),
        f'"""Doc."""\n\n\n{STUBS}',
        f"import os\n\n\n{STUBS}",
        "def f(x): ...\ndef g(x): ...\n",
        "",
        "x = 1",
    ],
)
@pytest.mark.parametrize(
    ("f", "g"),
    [
        ("return 1", "return 2"),
        ("return re.escape(x)", "return re.compile(x)"),
        ("return re.escape(x)", "return math.floor(x)"),
        ("return 1", "return math.floor(x)"),
    ],
)
def test_joining_two_tasks_is_like_doing_one_after_the_other(base, f, g):
    f, g = f"def f(x):\n    {f}", f"def g(x):\n    {g}"
    in_turn = spliced(spliced(SourceFile("m.py", base.encode()), f), g)
    assert merged(base.encode(), f, g) == in_turn.data


@pytest.mark.parametrize("base", [STUBS, "", "x = 1\n"])
def test_a_helper_that_both_add_is_there_once(base):
    f, g = "def f(x):\n    return half(x)\n", "def g(x):\n    return -half(x)\n"
    data = merged(base.encode(), f"{HELPER}\n\n{f}", f"{HELPER}\n\n{g}")
    assert data.decode().removeprefix("x = 1\n\n\n") == f"{HELPER}\n\n{f}\n\n{g}"


def test_patches_are_joined_file_by_file():
    before = {"a.sql": b"a\nb\n", "m.py": b"A = 1\n"}
    ours, theirs = Patch({"a.sql": b"A\nb\n"}), Patch({"a.sql": b"a\nB\n", "m.py": b"A = 2\n"})
    assert merge_patches(before, ours, theirs).files == {"a.sql": b"A\nB\n", "m.py": b"A = 2\n"}
    assert merge_patches(before, theirs, Patch({"m.py": b"A = 3\n"})) is None


def test_a_name_is_imported_once():
    data = merged(STUBS.encode(), "def f(x): return deque(x)", "def g(x): return Counter(deque(x))")
    assert data.partition(b"def ")[0].count(b"deque") == 1
    assert b"import Counter" in data


def test_two_helpers_of_one_name_conflict():
    f, g = f"def f(x): half(x)\n{HELPER}", "def g(x): half(x)\ndef half(x): return x // 2"
    assert merged(STUBS.encode(), f, g) is None


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (b"A\nb\n", b"a\nB\n", b"A\nB\n"),
        (b"A\nb\n", b"A\nb\nc\n", b"A\nb\nc\n"),
        (b"a\nx\nb\n", b"a\ny\nb\n", b"a\nx\ny\nb\n"),
        (b"A\nb\n", b"Z\nb\n", None),
        (b"b\n", b"Z\nb\n", None),
    ],
)
def test_lines_conflict_only_where_both_sides_change_them(ours, theirs, expected):
    assert merge(b"a\nb\n", ours, theirs) == expected
