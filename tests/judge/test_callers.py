import pytest

from pytest_lats.judge.callers import broken_callers
from pytest_lats.patch.patch import Patch
from tests.support.projects import block, fill, write
from tests.support.server import ScriptedServer

SOURCE = """\
def gross(net, rounded=True): ...

class Cart:
    def __init__(self, owner): ...
    def total(self, day): ...
    def get(self, key): ...
    @classmethod
    def load(cls, path): ...
"""


@pytest.mark.parametrize(
    ("old", "new", "call", "is_broken"),
    [
        ("(net,", "(net, country,", "gross(1)", True),
        ("(net,", "(net, country,", "m.gross(1)", True),
        ("(net,", "(net, country,", "gross(1, country='nl')", False),
        ("(net,", "(net, country,", "gross(*args)", False),
        ("(net,", "(net, country,", "def gross(a): ...\ngross(1)", False),
        ("=True", "=True, country=None", "gross(1)", False),
        ("=True", "=True, *, country", "gross(1)", True),
        (", rounded=True", "", "gross(1, False)", True),
        ("rounded", "whole", "gross(1, rounded=False)", True),
        ("rounded", "whole", "gross()", False),
        ("owner", "owner, shop", "Cart('Ada')", True),
        ("day", "day, hour", "cart.total(1)", True),
        ("day", "day, hour", "cart.total(1, 2)", False),
        ("self, day", "self", "Cart.total(cart)", False),
        ("path", "path, shop", "Cart.load(1)", True),
        ("key", "key, default", "{}.get(1)", False),
    ],
)
def test_only_a_call_that_stops_fitting_is_named(old, new, call, is_broken):
    before = {"m.py": SOURCE.encode(), "user.py": call.encode()}
    found = broken_callers(before, Patch({"m.py": SOURCE.replace(old, new).encode()}))
    assert ["user.py:1" in sentence for sentence in found] == ([True] if is_broken else [])


def test_a_caller_that_no_test_runs_is_a_warning(tmp_path):
    files = {
        "m.py": "def gross(net):\n    return net * 2\n",
        "summary.py": "from m import gross\n\ndef summary():\n    return gross(1)\n",
        "test_m.py": "from m import gross\ndef test(): assert gross(2, 3) == 6\n",
    }
    old, new = files["m.py"].strip(), "def gross(net, rate):\n    return net * rate"
    with ScriptedServer([block("m.py", old, new)]) as server:
        done = fill(write(tmp_path, files), server, "--lats-no-edits")
    assert done.verdicts == ["solved"]
    assert any("old way at summary.py:4" in warning for warning in done.task["warnings"])
