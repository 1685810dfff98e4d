import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.errors import LatsError
from pytest_lats.patch.diff import diff, patched
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Deleted, existing
from pytest_lats.patch.splicing.splice import spliced


def git(folder, *arguments, patch=""):
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    data = patch.encode("utf-8", "surrogateescape")
    done = subprocess.run(
        ["git", *arguments], cwd=folder, input=data, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def check_applies(root, before, after):
    root.mkdir(exist_ok=True)
    for path, data in before.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    patch = diff(before, after, root)
    git(root, "apply", patch=patch)
    on_disk = {path: (root / path).read_bytes() for path in after if (root / path).exists()}
    assert on_disk == existing(after)
    assert patched(before, diff(before, after)) == after


def test_a_patch_is_plain_and_leaves_out_what_did_not_change():
    before = {"m.py": b"a\nb\n", "same.py": b"c\n", "other.py": b""}
    assert diff(before, {"m.py": b"a\nc\n", "same.py": b"c\n"}) == (
        "--- a/m.py\n+++ b/m.py\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
    )


@pytest.mark.parametrize("repository", [None, "lib", "."])
@pytest.mark.parametrize("path", ["m.py", "lib/m.py", "my code/кот x.py", 'a/"q\\\t.py'])
@pytest.mark.parametrize("before", [None, b"a\n"])
def test_git_takes_a_patch_from_the_projects_root(tmp_path, repository, path, before):
    if repository:
        git(tmp_path, "init", "-q", repository)
    check_applies(tmp_path / "lib", {path: before} if before else {}, {path: b"b\n"})


@pytest.mark.parametrize("repository", [None, "lib", "."])
@pytest.mark.parametrize("folder", ["", "lib/", "my code/кот ", 'a/"q\\\t'])
def test_git_deletes_and_moves_files(tmp_path, repository, folder):
    if repository:
        git(tmp_path, "init", "-q", repository)
    before = {"empty": b"", "gone": b"a\nb", "moved": b"c\n", "edited": b"d\n", "z": b"e\n"}
    after = {"empty": Deleted(), "gone": Deleted(), "z": b"E\n", "m": b"c\n", "e": b"D\n"}
    after |= {"moved": Deleted(f"{folder}m"), "edited": Deleted(f"{folder}e")}
    before, after = ({folder + path: side[path] for path in side} for side in (before, after))
    check_applies(tmp_path / "lib", before, after)
    assert patched(before, diff(before, after))[f"{folder}moved"].moved_to == f"{folder}m"
    assert patched(before, diff(before, after, tmp_path / "lib"), tmp_path / "lib") == after


def test_git_creates_an_empty_file(tmp_path):
    check_applies(tmp_path, {}, {"pkg/__init__.py": b"", "pkg/m.py": b"a\n"})


@pytest.mark.parametrize("source", [b"def f():\n\t...", b"\xef\xbb\xbfdef f():\r\n  pass\r\n"])
def test_git_takes_a_filled_stub(tmp_path, source):
    after = spliced(SourceFile("m.py", source), "def f():\n    return math.pi")
    check_applies(tmp_path, {"m.py": source}, {"m.py": after.data})


LINES = [b"a\n", b"b\n", b"\n", b"a\r\n", b"\xe9\r", b"-- a/x\n", b"++ b/x\n", b"\\ \f\n", b"end"]
CONTENTS = st.lists(st.sampled_from(LINES), max_size=12).map(b"".join)


@seed(4)
@settings(database=None, deadline=None)
@given(CONTENTS, CONTENTS, CONTENTS, CONTENTS, CONTENTS)
def test_git_and_patched_agree_on_any_bytes(top, old, middle, new, end):
    before = {"a.py": top + old + middle * 2 + new + end, "b.py": old}
    after = {"a.py": top + new + middle * 2 + b"x\n" + end, "b.py": new + b"x", "c.py": end}
    with tempfile.TemporaryDirectory() as folder:
        check_applies(Path(folder), before, after)


def test_a_stale_or_damaged_patch_is_refused():
    patch = diff({"m.py": b"a\n"}, {"m.py": b"b\n"})
    for before in ({"m.py": b"edited\n"}, {}):
        with pytest.raises(LatsError, match=r"does not fit m\.py"):
            patched(before, patch)
    with pytest.raises(LatsError, match="damaged"):
        patched({"m.py": b"a\n"}, patch.removesuffix("+b\n"))
