"""Repairs, new definitions and real layouts, through the real command."""

import cmath
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

import pytest

from tests.support.projects import fenced, fill, run_pytest, write
from tests.support.server import Answer, ScriptedServer

SHOP = '''\
RATE = 10


def tax(amount):
    """The tax on an amount, in cents."""
    return amount * RATE // 100


def total(prices):
    net = sum(prices)  # before tax
    return net - tax(net)
'''
TESTS = """
from shop import tax, total

def test_tax():
    assert tax(200) == 20

def test_total():
    assert total([100, 200]) == 330
    assert total([50]) == 55
    assert total([11]) == 12
"""
FILES = {"shop.py": SHOP, "test_shop.py": TESTS}
FIXED = SHOP.replace("net - tax", "net + tax")
QUICK = ("--lats-no-challenge", "--lats-workers=1")


def test_a_one_line_bug_gets_a_one_line_patch_with_no_model(tmp_path):
    folder = write(tmp_path, FILES)
    done = fill(folder, None, "--lats-apply")
    assert (done.status, done.verdicts, (folder / "shop.py").read_text()) == (0, ["solved"], FIXED)
    assert done.task["suspects"][0]["target"] == "shop.py::total"
    assert done.task["suspects"][0]["why"].split(";")[0] in " ".join(done.output.split())


def test_a_models_fix_is_written_as_it_came_and_no_small_edit_goes_first(tmp_path):
    folder = write(tmp_path, FILES)
    reply = "def total(prices):\n    net = sum(p for p in prices)\n    return net + tax(net)"
    with ScriptedServer([fenced(reply)]) as server:
        done = fill(folder, server, "--lats-apply", *QUICK)
    assert (folder / "shop.py").read_text() == FIXED.replace(
        "(prices)  #", "(p for p in prices)  #"
    )
    assert done.task["screened"] == 0
    for needed in ("def tax(amount)", "net - tax(net)", "def test_total", "assert 270 == 330"):
        assert needed in server.prompts[0]


def test_the_search_leaves_a_wrong_suspect(tmp_path):
    source = SHOP.replace("net - tax", "net + tax").replace("// 100", "// 1000")
    tests = "from shop import total\ndef test_total(): assert total([100, 200]) == 330"
    folder = write(tmp_path, {"shop.py": source, "test_shop.py": tests})
    replies = {
        "`tax`": "def tax(amount):\n    return amount * RATE // 100",
        "`total`": "def total(prices):\n    return sum(prices)",
    }
    with ScriptedServer(lambda p: next(fenced(r) for k, r in replies.items() if k in p)) as server:
        done = fill(folder, server, "--lats-no-edits", "--lats-prompts=small", *QUICK)
    assert (done.verdicts, done.task["targets"]) == (["solved"], ["shop.py::tax"])


def test_a_small_edit_that_gains_by_luck_does_not_lead_the_model_away(tmp_path):
    source = """
        def head(items):
            return next(items)

        def title(words, is_named):
            if is_named:
                return head(words)
            return "Untitled"
    """
    tests = """
        from m import head, title
        def test_title(): assert title(["Untitled", "2"], True) == "Untitled"
        def test_head(): assert head([7, 9]) == 7
    """
    folder = write(tmp_path, {"m.py": source, "test_m.py": tests})
    with ScriptedServer([fenced("def head(items):\n    return next(iter(items))")]) as server:
        done = fill(folder, server, *QUICK, "--lats-prompts=small")  # edits go first
    start, *others = done.task["nodes"]
    assert any(each["origin"] == "edit" and each["reward"] > start["reward"] for each in others)
    assert server.prompts[0].startswith("Fix the bug in `head`")


def test_the_model_settles_it_where_small_edits_pass_and_disagree(tmp_path):
    source = "def area(width, height):\n    return width - height\n"
    tests = "from m import area\ndef test_square(): assert area(2, 2) == 4"  # so does 2 + 2
    folder = write(tmp_path, {"m.py": source, "test_m.py": tests})
    right = source.replace("-", "*")
    with ScriptedServer([fenced(right)]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-prompts=small")  # edits go first
    assert (done.verdicts, (folder / "m.py").read_text()) == (["solved"], right)


def test_a_test_broken_outside_the_selection_joins_the_task(tmp_path):
    other = """
        from shop import total
        def test_refund(): assert total([-100]) < 0
        def test_known_bad(): assert False
    """
    folder = write(tmp_path, FILES | {"test_other.py": other})
    bodies = ["abs(net + tax(net))", "net + tax(net)"]
    replies = [fenced(f"def total(prices):\n    net = sum(prices)\n    return {b}") for b in bodies]
    with ScriptedServer(replies) as server:
        done = fill(folder, server, "test_shop.py", "--lats-apply", "--lats-no-edits", *QUICK)
    assert (done.status, (folder / "shop.py").read_text()) == (0, FIXED)
    assert "total([-100])" in server.prompts[1]


def test_a_no_op_on_the_way_is_not_taken_for_the_fault(tmp_path):
    source = SHOP.replace("    return net", "    log(net)\n    return net")
    folder = write(tmp_path, FILES | {"shop.py": f"{source}\n\ndef log(value):\n    pass\n"})
    done = fill(folder, None)
    assert (done.verdicts, done.task["targets"]) == (["solved"], ["shop.py::total"])


def test_a_bug_that_runs_only_on_import_is_repaired(tmp_path):
    source = "def area(w, h):\n    return w + h\nFLOOR = area(3, 5)\n"
    test = "import m\ndef test(): assert m.FLOOR == 15"
    done = fill(write(tmp_path, {"m.py": source, "test_m.py": test}), None, *QUICK)
    assert (done.verdicts, "w * h" in done.report["diff"]) == (["solved"], True)


def test_two_bugs_are_two_tasks_verified_together(tmp_path):
    more = {"text.py": "def shout(s):\n    return s.lower()\n"}
    more["test_text.py"] = "from text import shout\ndef test_shout(): assert shout('Ab') == 'AB'"
    folder = write(tmp_path, FILES | more)
    done = fill(folder, None, "-x", "--lats-apply", *QUICK)
    assert (done.status, done.verdicts) == (0, ["solved", "solved"])
    assert run_pytest(folder).status == 0


def test_two_bugs_behind_two_asserts_of_one_test_take_two_edits(tmp_path):
    source = "def area(w, h):\n    return w + h\n\ndef edge(w, h):\n    return 2 * (w - h)\n"
    tests = """
        from m import *
        def test():
            assert area(3, 5) == 15
            assert edge(3, 5) == 16
            assert area(7, 2) == 14
            assert edge(7, 2) == 18
    """
    folder = write(tmp_path, {"m.py": source, "test_m.py": tests})
    assert fill(folder, None, "--lats-apply").verdicts == ["solved"]
    assert (folder / "m.py").read_text() == source.replace("+", "*").replace("-", "+")


@pytest.mark.skipif(not hasattr(cmath, "__file__"), reason="this Python has cmath built in")
def test_a_failure_that_runs_only_a_built_extension_is_diagnosed_with_no_model_too(tmp_path):
    extension = Path(cmath.__file__)  # a real one, which needs no compiler here
    files = {
        "geo/__init__.py": "",
        "geo/cmath.py": "def sqrt(x):\n    return x\n",
        f"geo/{extension.name}": extension.read_bytes(),
        "test_geo.py": "from geo.cmath import sqrt\ndef test(): assert sqrt(4) == 3",
    }
    done = fill(write(tmp_path, files), None)
    assert done.verdicts == ["skipped"]
    assert f"imports geo/{extension.name} in place of geo/cmath.py" in done.task["reason"]


def test_a_bug_that_loops_forever_is_repaired(tmp_path):
    source = (
        "def count(n):\n    i = 0\n    while n > 0:\n        n += 1\n        i += 1\n    return i\n"
    )
    tests = "from m import count\ndef test_count(): assert count(3) == 3 and count(1) == 1"
    folder = write(tmp_path, {"m.py": source, "test_m.py": tests})
    assert fill(folder, None, "--lats-apply", "--lats-timeout=1", *QUICK).status == 0
    assert run_pytest(folder).status == 0


def test_decorated_nested_async_and_property_targets(tmp_path):
    source = """
        import functools

        @functools.cache
        def decorated(a, b):
            return a - b

        def adder(a):
            def nested(b):
                return a - b
            return nested

        async def waited(a, b):
            return a - b

        class Pair:
            a, b = 5, 2

            @property
            def both(self):
                return self.a - self.b
    """
    tests = """
        import asyncio, m
        add_five = m.adder(5)
        def test_decorated(): assert m.decorated(5, 2) == 7
        def test_nested(): assert add_five(2) == 7
        def test_async(): assert asyncio.run(m.waited(5, 2)) == 7
        def test_property(): assert m.Pair().both == 7
    """
    folder = write(tmp_path, {"m.py": source, "test_m.py": tests})
    done = fill(folder, None, "--lats-apply", *QUICK)
    assert (folder / "m.py").read_text() == textwrap.dedent(source).replace(" - ", " + "), (
        done.output
    )


@pytest.mark.parametrize(
    ("test", "target", "reply"),
    [
        ("from shop import half\ndef test(): assert half(8) == 4", "shop/__init__.py::half", ""),
        ("from shop.money import half\ndef test(): assert half(8) == 4", "shop/money.py::half", ""),
        (
            "from shop.cart import Cart\ndef test(): assert Cart().half(8) == 4",
            "shop/cart.py::Cart.half",
            "def half(self, x): return x // 2",
        ),
        (
            "from shop import cart\ndef test(): assert cart.Split(8).half == 4",
            "shop/cart.py::Split",
            "class Split:\n    def __init__(self, x): self.half = x // 2",
        ),
    ],
)
def test_what_does_not_exist_is_created(tmp_path, test, target, reply):
    files = {"shop/__init__.py": "", "shop/cart.py": "class Cart:\n    size = 0\n"}
    folder = write(tmp_path, files | {"test_shop.py": test})
    with ScriptedServer([fenced(reply or "def half(x): return x // 2")]) as server:
        done = fill(folder, server, "--lats-apply", *QUICK)
    assert (done.status, done.task["targets"]) == (0, [target]), done.output
    assert run_pytest(folder).status == 0


def test_what_no_edit_can_fix_is_skipped_with_no_request(tmp_path):
    files = {
        "test_absent.py": "import no_such_package",
        "test_outside.py": "import json, m\ndef test(): assert json.loads('1') == 2",
        "m.py": "def one():\n    return 1\nONE = one()\ndef _on_exit(): ...\ndef _later(): pass\n",
    }
    with ScriptedServer(["unused"]) as server:
        done = fill(write(tmp_path, files), server, "--lats-apply")
    assert (done.status, done.verdicts, server.requests) == (2, ["skipped"] * 2, [])
    absent, outside = (task["reason"] for task in done.report["tasks"])
    assert "'no_such_package' is not installed" in absent
    assert "no function that may be edited" in outside


def test_a_flaky_test_is_skipped(tmp_path):
    test = """
        import pathlib, shop
        def test_once():
            first = not pathlib.Path("ran").exists()
            pathlib.Path("ran").touch()
            assert shop.tax(0) == 0 and not first
    """
    done = fill(write(tmp_path, {"shop.py": SHOP, "test_shop.py": test}), None)
    assert (done.verdicts, "flaky" in done.task["reason"]) == (["skipped"], True)


def test_a_connection_error_that_a_test_fakes_is_a_bug_like_any_other(tmp_path):
    source = """
        def retry(call, times):
            for _ in range(times - 2):
                try:
                    return call()
                except ConnectionError:
                    pass
            return call()
    """
    test = """
        from unittest.mock import Mock
        import pytest
        from m import retry
        def test_gives_up():
            with pytest.raises(ConnectionError):
                retry(Mock(side_effect=[ConnectionError, ConnectionError, 7]), 2)
        def test_at_once(): assert retry(Mock(side_effect=[7]), 3) == 7
        def test(): assert retry(Mock(side_effect=[ConnectionError, ConnectionError, 7]), 3) == 7
    """
    done = fill(write(tmp_path, {"m.py": source, "test_m.py": test}), None, *QUICK)
    assert done.verdicts == ["solved"]


def test_nothing_is_solved_that_a_test_unable_to_run_in_the_copy_might_dispute(tmp_path):
    test = """
        import os, pytest, shop
        @pytest.mark.skipif(not os.path.exists("../beside"), reason="needs a checkout")
        def test_checkout(): assert shop.total([100]) == 90
    """
    folder = write(tmp_path / "project", FILES | {"test_checkout.py": test, "../beside": ""})
    done = fill(folder, None, "--lats-apply", *QUICK)
    assert (done.status, done.verdicts) == (1, ["skipped"])
    assert "test_checkout uses it" in done.task["reason"]


def test_a_target_limits_what_is_edited(tmp_path):
    folder = write(tmp_path, FILES)
    with ScriptedServer([fenced(FIXED)]) as server:
        flags = ["--lats-target=shop.py::tax", "--lats-strategy=greedy", "--lats-no-edits"]
        done = fill(folder, server, *flags)
    assert (done.verdicts, done.task["targets"]) == (["unsolved"], ["shop.py::tax"])


@pytest.mark.parametrize("install", ["editable", "finder", "ordinary"])
def test_installed_src_layouts_from_a_subfolder(tmp_path, install):
    """A namespace package with an ignored, generated file, in a path with spaces."""
    source = SHOP.replace("RATE = 10", "from acme.shop._generated import RATE")
    package = {"acme/shop/__init__.py": source, "acme/shop/_generated.py": "RATE = 10\n"}
    tests = TESTS.replace("from shop", "from acme.shop") + textwrap.dedent("""
        def test_child():
            import subprocess, sys
            code = "from acme.shop import total; assert total([10]) == 11"
            subprocess.run([sys.executable, "-c", code], check=True)
    """)
    files = {f"src/{path}": text for path, text in package.items()}
    folder = write(tmp_path / "a b", files | {"tests/test_shop.py": tests, ".gitignore": "_gen*"})
    venv.create(folder / ".venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder / ".venv"}))
    (site / "ours.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    if install == "editable":
        (site / "shop.pth").write_text(str(folder / "src"))
    elif install == "ordinary":
        write(site, package | {"pyproject.toml": None})
    else:
        finder = f"""
            import sys
            from importlib.machinery import PathFinder
            class Finder:
                @classmethod
                def find_spec(cls, name, path=None, target=None):
                    if name == "acme":
                        return PathFinder.find_spec(name, [{str(folder / "src")!r}])
            sys.meta_path.append(Finder)
        """
        write(site, {"__editable___shop.py": finder, "shop.pth": "import __editable___shop"})
    python = folder / ".venv/bin/python"
    done = fill(folder, None, *QUICK, cwd=folder / "tests", python=python)
    assert done.verdicts == ["solved"], done.output
    assert ("install it again" in " ".join(done.report["notes"])) == (install == "ordinary")
    subprocess.run(done.output.splitlines()[-1], shell=True, cwd=folder / "tests", check=True)
    assert "net + tax" in (folder / "src/acme/shop/__init__.py").read_text()


def test_a_compiled_extension_beside_the_source(tmp_path):
    import cmath

    if not hasattr(cmath, "__file__") or sys.platform != "linux":
        pytest.skip("this Python has no extension to borrow")
    extension = Path(cmath.__file__)
    files = {"shop/__init__.py": f"from . import cmath\n{SHOP}", "test_shop.py": TESTS}
    folder = write(tmp_path, files | {f"shop/{extension.name}": extension.read_bytes()})
    assert fill(folder, None, *QUICK).verdicts == ["solved"]


def test_a_small_edit_still_solves_when_the_model_cannot_be_asked(tmp_path):
    with ScriptedServer([Answer("no credit", status=402)]) as server:
        done = fill(write(tmp_path, FILES), server, *QUICK)
    assert (done.verdicts, "net + tax" in done.report["diff"]) == (["solved"], True), done.output


def test_half_of_a_functions_fix_is_not_solved(tmp_path):
    source = """
        def lookup(table, key):
            if table is not None:
                return table.get(key, "unset")
            return "unset"
    """
    tests = """
        import pytest
        from m import lookup
        @pytest.mark.parametrize("n", range(30))
        def test_found(n): assert lookup({n: n}, n) == n
        @pytest.mark.parametrize("n", range(30))
        def test_no_table(n): assert lookup(None, n) != n
        @pytest.mark.parametrize("n", range(2))
        def test_missing(n): assert lookup({}, n) is None
        def test_reason(): assert lookup(None, 1) == "there is no table"
    """
    done = fill(write(tmp_path, {"m.py": source, "test_m.py": tests}), None, "--lats-workers=1")
    assert done.verdicts == ["partial"]


def test_a_target_that_does_not_exist_is_called_so(tmp_path):
    folder = write(tmp_path, {"shop.py": SHOP, "test_shop.py": "def test(): pass"})
    assert "No such file exists" in fill(folder, None, "--lats-target=shap.py").task["reason"]
