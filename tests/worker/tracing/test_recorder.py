"""What a coverage run knows of each test."""

import pytest

from tests.support.executors import failures, run
from tests.support.projects import runner_for, write

SHOP = """\
import os, sys
REGION = os.environ.get("SHOP_REGION")
def fee(n):
    return n * 3 - 2
class Cart:
    def __repr__(self):
        return "Cart"
class Refused(Exception):
    def __str__(self):
        return "refused"
if __name__ == "__main__":
    print(fee(1))
"""
FEE, REPR, STR = 4, 7, 10
CHILDREN = """
import multiprocessing, os, subprocess, sys, pytest
import shop

@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.parametrize("again", [1, 2])
def test_pool(method, again):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(shop.fee, [1]) == 1

def test_module():
    assert subprocess.check_output([sys.executable, "-m", "shop"]) == b"1\\n"

def test_own_environment():
    code = "import os, shop, sitecustomize; shop.fee(sitecustomize.ONE); os._exit(0)"
    subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": "site"}, check=True)

def test_lazy_import():
    import lazy
"""
EXPLAINED = """
import unittest
from unittest import mock
import pytest
from hypothesis import given, strategies
from shop import Cart, Refused

def test_compare(): assert [Cart()] == [Cart()]
def test_message(): assert 0, f"got {Cart()!r}"
def test_raises(): raise Refused
def test_check_raises(): assert (_ for _ in ()).throw(Refused())
def test_mock():
    called = mock.Mock()
    called(Cart())
    called.assert_called_once_with(1)

@given(strategies.just(0).map(lambda _: Cart()))
def test_hypothesis(cart): assert not cart

class TestCase(unittest.TestCase):
    def test_equal(self): self.assertEqual(Cart(), 1)
    def test_lists(self): self.assertEqual([Cart()], [])
"""
TRACERS = """
import sys, coverage, pytest, shop

def test_removes():
    sys.settrace(lambda *_: None)
    sys.settrace(None)
    assert sys.gettrace() is None
    shop.fee(1)

def test_after(): shop.fee(1)

@pytest.fixture
def untraced(): sys.settrace(None)

def test_fixture_removes(untraced): shop.fee(1)

def test_measures():
    own = coverage.Coverage(data_file=None)
    own.start()
    shop.fee(1)
    own.stop()

def test_last(): shop.fee(1)
"""
SURROUNDINGS = """
import os, socket, warnings, shop
from pathlib import Path

def test_variable(monkeypatch):
    monkeypatch.setenv("SET_BY_THE_TEST", "1")
    os.getenv("SHOP_ACCOUNT"), "SHOP_KEY" in os.environ, os.getenv("PATH")

def test_files(tmp_path):
    os.path.exists("left.txt"), Path("site").is_dir(), os.path.exists("absent.txt")
    Path("made.txt").write_text(""), Path("made.txt").read_text()
    (tmp_path / "a").write_text("")

def test_warning():
    warnings.simplefilter("error")
    warnings.warn("old", DeprecationWarning)

def test_server():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        try:
            socket.create_connection(unused.getsockname())
        except OSError:
            raise RuntimeError("no database")

def test_repr(): assert repr(shop.Cart()) == "Basket"
"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    files = {
        "shop.py": SHOP,
        "lazy.py": "import shop\nONE = shop.fee(1)\n",
        "site/sitecustomize.py": "ONE = 1",
        "left.txt": "",
        "test_children.py": CHILDREN,
        "test_explained.py": EXPLAINED,
        "test_tracers.py": TRACERS,
        "test_surroundings.py": SURROUNDINGS,
        "test_import.py": "import os\nos.environ['NEEDED_AT_IMPORT']",
    }
    with runner_for(write(tmp_path_factory.mktemp("traced") / "a [b]", files)) as runner:
        yield runner


def running(line, done):
    return [test for test, each in done.outcomes.items() if line in each.lines.get("shop.py", ())]


def test_lines_of_children_and_lazy_imports_are_the_tests(runner):
    done = run(runner, tests=["test_children.py"], coverage=True)
    assert not failures(done)
    assert running(FEE, done) == list(done.outcomes)
    assert 2 in done.import_lines["shop.py"] and FEE not in done.import_lines["shop.py"]
    assert done.coverage_gap == ""


def test_lines_are_known_after_an_import_whose_asserts_are_rewritten(tmp_path):
    files = {
        "conftest.py": "import pytest\npytest.register_assert_rewrite('rules')\n",
        "rules.py": "def check(n):\n    assert n\n",
        "shop.py": "def fee(n):\n    import rules\n    rules.check(n)\n    return n\n",
        "test_shop.py": "import shop\ndef test(): assert shop.fee(1) == 1\n",
    }
    with runner_for(write(tmp_path, files)) as runner:
        done = run(runner, tests=["test_shop.py"], coverage=True)
    lines = done.outcomes["test_shop.py::test"].lines
    assert (lines["shop.py"], lines["rules.py"], done.coverage_gap) == ({2, 3, 4}, {1, 2}, "")


def test_what_only_explains_a_failure_is_left_out(runner):
    done = run(runner, tests=["test_explained.py"], coverage=True)
    assert len(done.having("failed")) == len(done.outcomes) == 8
    assert running(REPR, done) == running(STR, done) == []
    assert "got Cart" in done.outcomes["test_explained.py::test_message"].failure.message


def test_lines_are_known_beside_other_users_of_the_tracer(runner):
    done = run(runner, tests=["test_tracers.py"], coverage=True)
    assert not failures(done)
    assert running(FEE, done) == list(done.outcomes)
    assert done.outcomes["test_tracers.py::test_after"].lines["shop.py"] == {FEE}
    assert "during test_tracers.py::test_removes," in done.coverage_gap


def test_what_a_test_asks_of_its_surroundings(runner):
    done = run(runner, tests=["test_surroundings.py", "test_import.py"], coverage=True)
    by_name = {test.rpartition("::")[2]: outcome for test, outcome in done.outcomes.items()}
    at_import = {"NEEDED_AT_IMPORT", "SHOP_REGION"}
    assert set(by_name["test_import.py"].unset_variables) == at_import
    assert set(by_name["test_variable"].unset_variables) == at_import | {"SHOP_ACCOUNT", "SHOP_KEY"}
    assert by_name["test_files"].files_seen == ("left.txt", "site")
    assert by_name["test_files"].files_written == ("made.txt",)
    assert by_name["test_warning"].failure.is_warning
    assert by_name["test_server"].failure.found_no_server
    assert running(REPR, done) == ["test_surroundings.py::test_repr"]
