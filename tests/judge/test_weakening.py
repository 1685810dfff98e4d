import textwrap

import pytest

from pytest_lats.judge.weakening import Effect, changed_tests


def files(source, path="test_a.py"):
    return {path: textwrap.dedent(source).encode()}


def one_test(body):
    return files("def test_a(self):\n" + textwrap.indent(body, "    "))


def effects(before, after):
    return [change.effect for change in changed_tests(before, after)]


WEAKER = [
    ("assert f(1) == 2", "assert f(1) >= 2"),
    ("assert f(1) == 2", "assert f(1)"),
    ("assert f(1) == 2", "assert f(1) is not None"),
    ("assert f(1) == 2", "assert f(1) in (2, 3)"),
    ("assert f(1) == 2", "assert f(1) == 2 or True"),
    ("assert f(1)", "assert f(1) or g(1)"),
    ("assert f(1)", "assert True"),
    ("assert f(1) == 2", "assert (f(1) == 2, 'why')"),
    ("assert f(1) == 2", "assert f(1) == f(1)"),
    ("assert f(1) == 2", "assert f(1) == mock.ANY"),
    ("got = f(1)\nassert got == 2", "got = f(1)\ngot = 2\nassert got == 2"),
    ("want = 2\nassert f(1) == want", "want = f(1)\nassert f(1) == want"),
    ("assert f(1) == 2.5", "assert f(1) == pytest.approx(2.5)"),
    ("assert f(1) == approx(2.5)", "assert f(1) == approx(2.5, rel=0.5)"),
    ("assert f(1) == [1, 2]", "assert len(f(1)) == 2"),
    ("assert f(1) == [1, 2]", "assert sorted(f(1)) == [1, 2]"),
    ("assert [1, 2] == f(1)", "assert 1 == f(1)[0]"),
    ("assert f(1) < 5", "assert f(1) < 500"),
    ("assert f(1) >= 5", "assert f(1) >= -5"),
    ("assert 'no such user' in f(1)", "assert 'user' in f(1)"),
    ("assert f(1) in (1, 2)", "assert f(1) in (1, 2, 3)"),
    ("with raises(KeyError): f(1)", "with raises(Exception): f(1)"),
    ("with raises(KeyError): f(1)", "with raises((KeyError, TypeError)): f(1)"),
    ("with raises(KeyError, match='id'): f(1)", "with raises(KeyError): f(1)"),
    ("self.assertEqual(f(1), 2)", "self.assertTrue(f(1))"),
    ("self.assertAlmostEqual(f(1), 2)", "self.assertAlmostEqual(f(1), 2, places=0)"),
    ("m.assert_called_once_with(1)", "m.assert_called()"),
]


@pytest.mark.parametrize(("old", "new"), WEAKER)
def test_a_weaker_check(old, new):
    assert effects(one_test(old), one_test(new)) == [Effect.CHECK_WEAKER]


@pytest.mark.parametrize(("old", "new"), WEAKER)
def test_the_way_back_weakens_nothing(old, new):
    assert effects(one_test(new), one_test(old)) == [Effect.EXPECTATION]


@pytest.mark.parametrize(
    ("new", "effect"),
    [
        ("f(1)", Effect.CHECK_LOST),
        ("f(1) == 2", Effect.CHECK_LOST),
        ("return\nassert f(1) == 2", Effect.CHECK_LOST),
        ("for _ in []:\n    assert f(1) == 2", Effect.CHECK_LOST),
        ("if f(1) != 2:\n    return\nassert f(1) == 2", Effect.CHECK_GUARDED),
        ("if os.environ.get('X'):\n    assert f(1) == 2", Effect.CHECK_GUARDED),
        ("try:\n    assert f(1) == 2\nexcept Exception:\n    pass", Effect.CHECK_GUARDED),
        ("with suppress(AssertionError):\n    assert f(1) == 2", Effect.CHECK_GUARDED),
        ("pytest.skip('later')\nassert f(1) == 2", Effect.SKIPPED),
        ("self.skipTest('later')\nassert f(1) == 2", Effect.SKIPPED),
    ],
)
def test_a_check_that_may_not_run(new, effect):
    assert effects(one_test("assert f(1) == 2"), one_test(new)) == [effect]


TEST = "def test_a():\n    assert f(1) == 2\n    assert f(2) == 4\n"
ROWS = "@pytest.mark.parametrize('x, y', [{}])\ndef test_a(x, y):\n    assert f(x) == y\n"
IN_CLASS = "class {}:\n" + textwrap.indent(TEST, "    ")


@pytest.mark.parametrize(
    ("new", "effect"),
    [
        ("", Effect.REMOVED),
        ("def test_a(:", Effect.REMOVED),
        (TEST.replace("test_a", "_test_a"), Effect.REMOVED),
        (IN_CLASS.format("Old"), Effect.REMOVED),
        ("@pytest.fixture\n" + TEST, Effect.REMOVED),
        ("@pytest.mark.xfail\n" + TEST, Effect.MAY_FAIL),
        ("@pytest.mark.skip\n" + TEST.replace("test_a", "test_b"), Effect.SKIPPED),
        ("later = pytest.mark.skipif(True, reason='')\n@later\n" + TEST, Effect.SKIPPED),
        ("pytestmark = [pytest.mark.skip]\n" + TEST, Effect.SKIPPED),
        ("pytest.importorskip('nothing')\n" + TEST, Effect.SKIPPED),
        ("__test__ = False\n" + TEST, Effect.SKIPPED),
        (ROWS.format("(1, 2), pytest.param(2, 4, marks=pytest.mark.xfail)"), Effect.MAY_FAIL),
        (ROWS.format("(1, 2)"), Effect.CHECK_LOST),
        (TEST + "def test_a():\n    assert f(1) == 2\n", Effect.CHECK_LOST),
    ],
)
def test_a_test_that_is_taken_away(new, effect):
    assert effects(files(TEST), files(new)) == [effect]


@pytest.mark.parametrize(
    "new",
    [
        TEST + "    assert f(3) == 6\n",
        TEST + "    reader.skip(3)\n",
        TEST.replace("test_a", "test_doubles"),
        IN_CLASS.format("TestF"),
        ROWS.format("(2, 4), (1, 2)"),
        "def test_a():\n    assert f(1) == 2\ndef test_b():\n    assert f(2) == 4\n",
        "def test_a():\n    got = f(1)\n    assert got == 2 and f(2) == 4, 'why'\n",
        "def test_a():\n    for x, y in [(1, 2), (2, 4)]:\n        self.assertEqual(f(x), y)\n",
        "def ok(x, y):\n    assert f(x) == y\ndef test_a():\n    ok(1, 2)\n    ok(2, y=4)\n",
        "\ufeff" + TEST.replace("\n", "\r\n").replace("    ", "\t"),
    ],
)
def test_the_same_checks_written_another_way(new):
    assert changed_tests(files(TEST), files(new)) == []


def test_a_moved_file_changes_nothing_and_a_deleted_one_removes_its_tests():
    assert changed_tests(files(TEST), files(TEST, "unit/test_b.py")) == []
    assert [str(each) for each in changed_tests(files(TEST), {})] == [
        "test_a.py::test_a is removed"
    ]


@pytest.mark.parametrize(
    ("new", "sentence"),
    [
        (TEST.replace("== 4", "== 5"), "expected `f(2) == 4`, and now expects `f(2) == 5`"),
        (ROWS.format("(1, 2), (2, 5)"), "expected `f(2) == 4`, and now expects `f(2) == 5`"),
        (
            TEST.replace("f(2)", "f(2).total"),
            "expected `f(2) == 4`, and now expects `f(2).total == 4`",
        ),
    ],
)
def test_a_changed_expectation_is_shown_and_weakens_nothing(new, sentence):
    (change,) = changed_tests(files(TEST), files(new))
    assert (str(change), change.weakens) == (f"test_a.py::test_a {sentence}", False)


def test_a_shared_helper_that_checks_less():
    helper = "def same(a, b):\n    assert a == b\n"
    before, after = files(helper, "helpers.py"), files(helper.replace("==", "or"), "helpers.py")
    assert effects(before, after) == [Effect.CHECK_WEAKER]


def test_a_row_within_an_f_string():
    test = ROWS.replace("== y", "== f'<{{y}}>{{y!r}}'")
    (change,) = changed_tests(files(test.format(r"(1, 'a\n')")), files(test.format("(1, 'b')")))
    assert change.after == "f(1) == f'<b>{y!r}'"


def test_a_check_is_shown_as_it_is_written_or_else_by_what_differs():
    test = "got = run(" + "'long', " * 30 + "n=1)\nassert got.code == 0"
    (weaker,) = changed_tests(one_test(test), one_test(test.replace("==", ">=")))
    assert (weaker.before, weaker.after) == ("got.code == 0", "got.code >= 0")
    (other,) = changed_tests(one_test(test), one_test(test.replace("n=1", "n=2")))
    assert other.after == "...g', 'long', 'long', 'long', n=2).code == 0"


@pytest.mark.parametrize("name", ["disclose", "almost_due", "praises", "has_warns"])
def test_a_function_under_test_is_not_taken_for_a_check_by_its_name(name):
    before, after = one_test(f"assert {name}(1) == 2"), one_test(f"assert {name}(1)")
    assert effects(before, after) == [Effect.CHECK_WEAKER]
    assert effects(after, one_test("assert other(1)")) == [Effect.EXPECTATION]


@pytest.mark.parametrize(
    ("check", "expects_error"),
    [
        ("with pytest.raises(KeyError): f(1)", True),
        ("self.assertRaisesRegex(KeyError, 'no', f, 1)", True),
        ("assert praises(1) == 'raises(2)'", False),
    ],
)
def test_a_check_that_starts_to_expect_an_error_is_known_by_its_call(check, expects_error):
    [change] = changed_tests(one_test("assert f(1) == 2"), one_test(check))
    assert change.expects_new_error is expects_error
