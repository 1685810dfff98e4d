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
    new, query = {"new.py": b"a = 1\n"}, {"q.sql": b"SELECT (\n\xe9\n2\n"}
    assert [each.files for each in smaller(before, Patch(fix | new | query))] == [
        fix | new,
        new | query,
        fix | query,
        fix | new | {"q.sql": b"select (\n\xe9\n2\n"},
        fix | new | {"q.sql": b"SELECT (\n\xe9\n1\n"},
    ]
