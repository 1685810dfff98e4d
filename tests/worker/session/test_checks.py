"""The reward counts checks, and never changes what pytest says of a test."""

import pytest

from pytest_lats.judge.reward import TaskTests
from pytest_lats.worker.protocol import Selection
from tests.support.executors import run
from tests.support.projects import runner_for, write

CASES = """
import asyncio, contextlib, subprocess, sys, unittest, warnings
from unittest import mock

import pytest
from hypothesis import given, settings, strategies as st

from checks_helper import is_double
from m import f

def test_first_of_four_fails():
    assert f(1) == 0
    assert f(1) == 2
    assert f(2) == 0
    assert f(2) == 4

def test_a_check_that_raises():
    assert f(None) == 0
    assert f(1) == 2

def test_unreached_checks_fail():
    assert f(1) == 2
    f(None)
    assert f(1) == 2
    assert f(1) == 2
    assert f(1) == 2

def test_fails_after_its_checks():
    assert f(1) == 2
    f(None)

def test_a_loop_is_one_check():
    for x in range(5):
        assert f(x) == x
    assert f(1) == 2

def test_blocks_and_calls():
    with pytest.raises(ValueError):
        f(1)
    with pytest.warns(UserWarning):
        warnings.warn("x")
    double = mock.Mock()
    double.assert_called()
    is_double(2, f(1))

def test_within_a_patch():
    with mock.patch("os.getcwd"):
        assert f(1) == 0
        assert f(1) == 2

def test_no_check_fails():
    f(None)

def test_expects_an_assertion_error():
    with pytest.raises(AssertionError):
        assert f(1) == 0

def test_catches_its_assert():
    try:
        assert f(1) == 0
    except AssertionError:
        return
    raise RuntimeError

def test_suppresses():
    with contextlib.suppress(AssertionError):
        assert f(1) == 0
        raise RuntimeError

def test_retries():
    for attempt in range(3):
        try:
            assert attempt == 2
            break
        except AssertionError:
            continue

def test_ends_by_failing():
    n = 0
    while True:
        n += 1
        assert n < 3

def test_skips_after_failing():
    assert f(1) == 0
    pytest.skip("too late")

@pytest.mark.xfail(strict=True)
def test_xfail():
    assert f(1) == 0

@pytest.mark.parametrize("x", [1, 2])
def test_parametrised(x):
    assert f(x) == 2
    assert f(x) > 0

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.mark.anyio
async def test_async():
    await asyncio.sleep(0)
    assert f(1) == 0
    assert f(1) == 2

@settings(database=None, max_examples=20, derandomize=True)
@given(st.integers(0, 9))
def test_property(x):
    assert f(x) < 4
    assert f(x) == x + x

def test_subtests(subtests):
    with subtests.test():
        assert f(1) == 0
    assert f(1) == 2

@pytest.fixture(scope="session")
def shared():
    return f(3)

def test_session_fixture(shared):
    assert shared == 6

@pytest.fixture
def bad_teardown():
    yield
    f(None)

@pytest.mark.usefixtures("shared")
def test_with_a_mark_for_fixtures():
    assert f(1) == 0
    assert f(1) == 2

def test_teardown(bad_teardown):
    assert f(1) == 2

def test_starts_python():
    out = subprocess.check_output([sys.executable, "-c", "import m; print(m.f(4))"], text=True)
    assert out == "8\\n"

class Old(unittest.TestCase):
    def twice(self, x):
        self.assertEqual(f(x), 2 * x)

    def test_methods(self):
        self.assertEqual(f(1), 0)
        self.twice(3)

    def test_sub_test(self):
        for x in (1, 2):
            with self.subTest(x=x):
                self.assertEqual(f(x), 2)
        self.assertTrue(f(1))

    @unittest.expectedFailure
    def test_expected(self):
        self.assertEqual(f(1), 0)
"""
MODULE = '''
def f(x):
    """
    >>> f(1)
    0
    >>> f(2)
    4
    """
    return x * 2
'''
REWARDS = {
    "test_first_of_four_fails": 0.5,
    "test_a_check_that_raises": 0.5,
    "test_unreached_checks_fail": 0.25,
    "test_fails_after_its_checks": 0.5,
    "test_a_loop_is_one_check": 0.5,
    "test_blocks_and_calls": 0.5,
    "test_within_a_patch": 0.5,
    "test_no_check_fails": 0,
    "test_expects_an_assertion_error": 1,
    "test_catches_its_assert": 1,
    "test_suppresses": 1,
    "test_retries": 1,
    "test_ends_by_failing": 0,
    "test_skips_after_failing": 0,
    "test_parametrised[1]": 1,
    "test_parametrised[2]": 0.5,
    "test_async": 0.5,
    "test_property": 0.5,
    "test_subtests": 0.5,
    "test_session_fixture": 1,
    "test_with_a_mark_for_fixtures": 0.5,
    "test_teardown": 0.5,
    "test_starts_python": 1,
    "Old::test_methods": 0.5,
    "Old::test_sub_test": 0.5,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    helper = "def is_double(a, b):\n    assert a == b\n"
    files = {"m.py": MODULE, "test_m.py": CASES, "checks_helper.py": helper}
    folder = write(tmp_path_factory.mktemp("checks"), files)
    with runner_for(folder, "--doctest-modules") as runner:
        return run(runner), runner.verify({}, Selection.WHOLE_SUITE, timeout=120)


def reward(run, test):
    return TaskTests.of([run.outcomes[test]]).reward(run)


@pytest.mark.parametrize(("test", "expected"), REWARDS.items())
def test_reward(runs, test, expected):
    assert reward(runs[0], f"test_m.py::{test}") == expected


def test_each_doctest_example_is_a_check(runs):
    assert reward(runs[0], "m.py::m.f") == 0.5


def test_instrumented_tests_end_as_they_do_in_plain_pytest(runs):
    counted, plain = ({test: o.status for test, o in each.outcomes.items()} for each in runs)
    assert counted == plain
    assert plain["test_m.py::test_xfail"] == plain["test_m.py::Old::test_expected"] == "xfailed"
    assert plain["test_m.py::Old::test_sub_test"] == "failed"


def test_the_first_failure_keeps_pytests_explanation(runs):
    failure = runs[0].outcomes["test_m.py::test_first_of_four_fails"].failure
    assert "assert 2 == 0" in failure.message
    assert "where 2 = f(1)" in failure.message


def test_the_first_failure_has_only_the_frame_of_its_own_line(runs):
    failure = runs[0].outcomes["test_m.py::test_first_of_four_fails"].failure
    assert [frame.function for frame in failure.frames] == ["test_first_of_four_fails"]


def test_verification_is_not_instrumented(runs):
    assert not runs[1].outcomes["test_m.py::test_first_of_four_fails"].checks


def test_a_helper_is_known_by_what_it_does_and_not_by_its_path(tmp_path):
    files = {
        "latest.py": "def push(items, x):\n    assert x\n    items.append(x)\n",
        "support/same.py": "def same(a, b):\n    assert a == b\n",
        "support/rows.py": """
            from support.same import same
            def all_are(items, x):
                for item in items:
                    same(item, x)
        """,
        "test_it.py": """
            from latest import push
            from support.rows import all_are as each_is
            def test():
                items = []
                push(items, 1)
                each_is(items, 1)
        """,
    }
    with runner_for(write(tmp_path, files)) as runner:
        [outcome] = run(runner).outcomes.values()
    assert [(each.text, each.passed) for each in outcome.checks] == [("each_is(items, 1)", True)]


def test_a_skip_for_want_of_rows_is_not_the_users_mark(tmp_path):
    tests = """
        import pytest
        @pytest.mark.parametrize("row", [])
        def test_no_rows(row): pass
        @pytest.mark.skip(reason="an empty parameter is not supported yet")
        @pytest.mark.parametrize("row", [1])
        def test_marked(row): pass
    """
    with runner_for(write(tmp_path, {"test_it.py": tests})) as runner:
        outcomes = run(runner).outcomes.values()
    assert [(o.status, o.marked) for o in outcomes] == [("skipped", False), ("skipped", True)]


def test_a_check_keeps_the_joiners_and_wide_spaces_of_its_file(tmp_path):
    check = "assert 'a\u3000b' == '👩\u200d💻' != '\\xa0'"
    with runner_for(write(tmp_path, {"test_it.py": f"def test():\n    {check}\n"})) as runner:
        [outcome] = run(runner, {}, Selection.USERS).outcomes.values()
    assert [each.text for each in outcome.checks] == [check]
