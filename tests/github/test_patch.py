import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.errors import LatsError
from pytest_lats.github.patch import MAX_DIFF, parse
from pytest_lats.patch.diff import diff

HEADER = "--- a/m.py\n+++ b/m.py\n"
HUNK = "@@ -1 +1 @@\n-a\n+b\n"
LINES = [b"a\n", b"b\r\n", b"\n", b"-- a/x.py\n", b"++ b/x.py\n", b"@@ -1 +1 @@\n", b"\xff\x0c\n"]
FILES = st.tuples(
    st.lists(st.sampled_from(LINES), max_size=25), st.sampled_from([b"", b"end"])
).map(lambda parts: b"".join([*parts[0], parts[1]]))


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("../x.py", "outside"),
        ("a/../../x.py", "outside"),
        ("/etc/x.py", "outside"),
        ("C:/x.py", "outside"),
        ("..\\x.py", "outside"),
        (".git/hooks/x.py", "in .git"),
        ("sub/.GIT/x.py", "in .git"),
        (".git. /x.py", "in .git"),
        ("GIT~1/x.py", "in .git"),
        ("a/.\u200c\u200dgit/é.py", "no ordinary"),
        (".g\u200cit/x.py", "no ordinary"),
        ("x.yml\t.py", "'x.yml'. The bot proposes only Python"),
        (".github/workflows/ci.yml", "workflow"),
        (".GitHub/actions/run.py", "workflow"),
        (".gitlab-ci.yml", "workflow"),
    ],
)
def test_a_path_that_no_fix_may_touch_is_refused(path, why):
    with pytest.raises(LatsError, match=why):
        parse(f"{HEADER}{HUNK}--- a/{path}\n+++ b/{path}\n{HUNK}", "")


@pytest.mark.parametrize("name", ['"b/\\056\\056/x.py"', "/etc/x.py", "../../x.py", "x.py"])
def test_a_quoted_or_bare_path_is_refused(name):
    with pytest.raises(LatsError, match="outside the repository"):
        parse(f"--- /dev/null\n+++ {name}\n{HUNK}", "")


def test_a_quoted_path_is_checked_as_git_would_read_it():
    with pytest.raises(LatsError, match=r"in \.git"):
        parse(f'--- /dev/null\n+++ "b/\\056git/x.py"\n{HUNK}', "")


def test_a_project_named_as_its_package_and_an_empty_new_file_are_read(tmp_path):
    (tmp_path / ".git").mkdir()
    after = {"x/__init__.py": b"", "x/m.py": b"b\n"}
    changes = parse(diff({"x/m.py": b"a\n"}, after, tmp_path / "x"), "x/")
    assert [change.path for change in changes] == ["x/x/__init__.py", "x/x/m.py"]


@pytest.mark.parametrize(
    "text",
    [
        f"diff --git a/l.py b/l.py\nnew file mode 120000\n--- /dev/null\n+++ b/l.py\n{HUNK}",
        f"--- a/m.py\n+++ b/other.py\n{HUNK}",
        f"{HEADER}{HUNK}PATCH\ntouch x\n",
        f"{HEADER}@@ -1,2 +1,2 @@\n-a\n+b\nPATCH\n",
        f"{HEADER}@@ -1,5 +1,5 @@\n-a\n+b\n",
        f"{HEADER}{HUNK}{HUNK}",
        f"{HEADER}{HUNK}{HEADER}{HUNK}",
        f"{HEADER}@@ -1 +1 @@\n-a\n+\ud800\n",
        HEADER,
    ],
)
def test_anything_but_a_plain_diff_is_refused(text):
    with pytest.raises(LatsError, match="not a plain unified diff"):
        parse(text, "")


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{HUNK}diff --git a/m.py b/.git/config\nrename from m.py\nrename to .git/config\n",
        f"--- a/m.py\n+++ /dev/null\n{HUNK}",
    ],
)
def test_a_deletion_or_a_move_is_refused_as_such(text):
    with pytest.raises(LatsError, match="deletes or moves a file"):
        parse(text, "")


def test_a_diff_past_a_limit_is_refused():
    with pytest.raises(LatsError, match="over 2 MiB"):
        parse(" " * (MAX_DIFF + 1), "")
    with pytest.raises(LatsError, match="over 100 files"):
        parse(diff({}, {f"m{n}.py": b"x\n" for n in range(101)}), "")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(FILES, FILES)
def test_the_edits_of_a_diff_rebuild_the_file(before, after):
    text = diff({"m.py": before}, {"m.py": after})
    changes = parse(text, "")
    lines = before.splitlines(keepends=True)
    for edit in reversed([edit for change in changes for edit in change.edits]):
        lines[edit.start : edit.stop] = [edit.text.encode(errors="surrogateescape")]
    assert b"".join(lines) == after
    assert "".join(change.diff for change in changes) == text
