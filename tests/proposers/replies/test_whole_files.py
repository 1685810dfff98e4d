"""DELETE and MOVE."""

import pytest

from pytest_lats.errors import Rejected
from pytest_lats.patch.patch import Deleted, Patch, moves
from pytest_lats.patch.touched import changes_nothing, touched
from pytest_lats.proposers.replies import read_patch
from pytest_lats.worker import wire
from tests.support.replies import check_path

FILES = {"a.py": b"A = 1\r\n", "b.py": b"B = 1\n", "pkg/__init__.py": b"", "test_a.py": b""}
EDIT = "{}\n<<<<<<< SEARCH\nA = 1\n=======\nA = 2\n>>>>>>> REPLACE\n"
RENAME = "diff --git a/a.py b/c.py\nsimilarity index 90%\nrename from a.py\nrename to c.py\n"


def read(reply):
    return read_patch(reply, cut=False, files=FILES, start=FILES, focus=[], check_path=check_path)


@pytest.mark.parametrize(
    "reply",
    [
        "DELETE: a.py",
        "It is unused.\n\n- **DELETE:** `./a.py` (nothing imports it)\n\nSo:\nDELETE: a.py",
        "```\nDELETE: a.py\n```",
        "--- a/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-A = 1\n",
    ],
)
def test_a_file_is_deleted(reply):
    assert read(reply).files == {"a.py": Deleted()}


@pytest.mark.parametrize(
    "reply",
    [
        f"MOVE: a.py c.py\n{EDIT.format('c.py')}",
        f"{EDIT.format('a.py')}MOVE: `a.py` -> `c.py`",
        "a.py\n```python\nA = 2\n```\nMOVE: a.py c.py",
        f"{RENAME}--- a/a.py\n+++ b/c.py\n@@ -1 +1 @@\n-A = 1\n+A = 2\n",
    ],
)
def test_a_file_is_moved_before_or_after_an_edit(reply):
    patch = read(reply)
    assert patch.files == {"a.py": Deleted(), "c.py": b"A = 2\r\n"}
    assert moves(FILES, wire.decode(wire.encode(patch.files))) == {"c.py": "a.py"}
    assert [*map(str, touched(FILES, patch))] == ["a.py", "c.py::A"]


def test_a_new_file_may_take_the_old_path():
    patch = read("MOVE: a.py c.py\na.py\n```python\nfrom c import A\n```")
    assert patch.files == {"a.py": b"from c import A\n", "c.py": FILES["a.py"]}


def test_deleting_an_empty_file_is_a_change_and_deleting_a_new_one_is_none():
    assert not changes_nothing(FILES, read("DELETE: pkg/__init__.py"))
    assert Patch({"c.py": b"C"}).then(Patch({"c.py": Deleted()})).against(FILES).files == {}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("DELETE: test_a.py", "may not be changed"),
        ("DELETE: ../a.py", "outside the project"),
        ("DELETE: c.py", "does not exist"),
        ("DELETE: a.py b.py", "Write `DELETE: PATH`"),
        ("MOVE: a.py", "Write `MOVE: PATH NEW_PATH`"),
        ("MOVE: a.py b.py", "b.py exists already"),
        ("MOVE: a.py conftest.py", "may not be changed"),
        ("MOVE: test_a.py c.py", "may not be changed"),
        (f"DELETE: a.py\n{EDIT.format('a.py')}", "does not exist"),
    ],
)
def test_what_cannot_be_done_refuses_the_reply(line, message):
    with pytest.raises(Rejected, match=message):
        read(f"{EDIT.format('a.py')}{line}")
