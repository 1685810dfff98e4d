from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.shrink import smaller

BEFORE = SourceFile("m.py", b"def f(x):\r\n  a = x\r\n  b = 2\n  c = 3\r\n  return a - b\r\n")


def changed(*swaps):
    text = BEFORE.text
    for old, new in swaps:
        text = text.replace(old, new)
    return BEFORE.with_text(text)


def test_hunks_are_put_back_largest_first_and_then_lines():
    noise, more, fix = ("a = x", "a = +x"), ("b = 2", "b = 1 + 1"), ("a - b", "a + b")
    assert list(smaller(BEFORE, changed(noise, more, fix)))[:4] == [
        changed(fix),
        changed(noise, more),
        changed(more, fix),
        changed(noise, fix),
    ]


def test_a_one_line_fix_is_as_small_as_it_gets():
    assert list(smaller(BEFORE, changed(("a - b", "a + b")))) == []


def test_variants_that_do_not_compile_are_left_out():
    after = changed(("  c = 3\n", "  c = 3\n  if a:\n    a = 0\n  print(a)\n"))
    assert list(smaller(BEFORE, after)) == [changed(("  c = 3\n", "  c = 3\n  if a:\n    a = 0\n"))]


def test_a_removed_line_is_restored():
    after = changed(("  b = 2\n  c = 3\n", ""))
    assert changed(("  c = 3\n", "")) in list(smaller(BEFORE, after))
