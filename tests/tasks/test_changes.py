import subprocess

import pytest

from pytest_lats.errors import LatsError
from pytest_lats.patch.patch import Patch
from pytest_lats.result import Checkout
from pytest_lats.tasks.changes import branch_lines, checkout, diff_since, recent_lines
from pytest_lats.tasks.diagnosis.undoing import undone_change

TEN = "".join(f"x{n} = {n}\n" for n in range(1, 11))


def git(folder, *args):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgSign=false", *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Change")


def change(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init")
    (tmp_path / "m.py").write_text(TEN)
    commit(tmp_path)
    return tmp_path


def test_without_a_repository_a_commit_or_git_there_is_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    (tmp_path / "m.py").write_text(TEN)
    assert (recent_lines(tmp_path), checkout(tmp_path)) == ({}, None)
    git(tmp_path, "init")
    assert (recent_lines(tmp_path), checkout(tmp_path)) == ({}, None)
    commit(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert (recent_lines(tmp_path), checkout(tmp_path)) == ({}, None)


def test_the_first_commit_is_no_change(repo):
    assert recent_lines(repo) == {}


def test_committed_staged_and_unsaved_lines_have_todays_numbers(repo):
    change(repo / "m.py", "x5 = 5", "x5 = 0")
    commit(repo)
    change(repo / "m.py", "x9 = 9", "x9 = 0")
    git(repo, "add", ".")
    change(repo / "m.py", "x1 = 1\n", "++ other.py\nx1 = 1\n")
    (repo / "new.py").write_text("a = 1\nb = 2")
    assert recent_lines(repo) == {"m.py": {1, 6, 10}, "new.py": {1, 2}}


def test_old_changes_fade(repo):
    change(repo / "m.py", "x5 = 5", "x5 = 0")
    for _ in range(4):
        commit(repo)
    assert recent_lines(repo) == {}


def test_a_removal_marks_its_neighbours(repo):
    change(repo / "m.py", "x5 = 5\n", "")
    assert recent_lines(repo) == {"m.py": {4, 5}}
    (repo / "m.py").unlink()
    assert recent_lines(repo) == {}


@pytest.mark.parametrize("name", ["a b.py", "é.py", "é b.py"])
def test_a_project_in_a_subfolder_whatever_the_names_and_settings(repo, name):
    root = repo / "my app"
    root.mkdir()
    (root / name).write_text(TEN)
    for _ in range(4):
        commit(repo)
    for setting in (("color.ui", "always"), ("diff.external", "false"), ("diff.context", "9")):
        git(repo, "config", *setting)
    change(root / name, "x2 = 2", "x2 = 0")
    change(repo / "m.py", "x3 = 3", "x3 = 0")
    assert recent_lines(root) == {name: {2}}
    assert checkout(root) == Checkout(git(repo, "rev-parse", "HEAD").strip(), "my app/")
    assert checkout(repo).prefix == ""


def test_a_branch_is_compared_with_where_it_left_the_default_one(repo):
    git(repo, "branch", "-M", "main")
    git(repo, "switch", "-c", "work")
    change(repo / "m.py", "x2 = 2", "x2 = 0")
    for _ in range(5):
        commit(repo)
    git(repo, "switch", "main")
    change(repo / "m.py", "x9 = 9", "x9 = 0")
    commit(repo)
    assert branch_lines(repo) == {}
    git(repo, "switch", "work")
    change(repo / "m.py", "x5 = 5", "x5 = 0")
    assert branch_lines(repo) == {"m.py": {2, 5}}
    git(repo, "branch", "-D", "main")
    assert branch_lines(repo) == {"m.py": {5}}


def test_a_branch_needs_a_commit(tmp_path):
    git(tmp_path, "init")
    with pytest.raises(LatsError, match="name a module"):
        branch_lines(tmp_path)


def warning_for(repo, old, new):
    data = (repo / "m.py").read_bytes()
    return undone_change(repo, {"m.py": data}, Patch({"m.py": data.replace(old, new)}))


@pytest.mark.parametrize(
    ("mine", "patch", "undoes"),
    [
        ("x5 = 6\n", (b"x5 = 6", b"x5 = 5"), True),
        ("y5 = 6  # why\r\n", (b"y5 = 6", b"y5 = 5"), True),
        ("", (b"x6 =", b"x5 = 5\nx6 ="), True),
        ("x5 = 5\nassert x5\n", (b"assert x5\n", b""), True),
        ("y5 = 5\n", (b"y5 = 5", b"y5 = 4"), False),
        ("x5 = 6\n", (b"x6 = 6", b"x6 = 5"), False),
        ("x5 = 5\ny = x5 + 1\n", (b"x5 + 1", b"x5"), False),
    ],
)
def test_a_patch_that_undoes_a_change_names_it(repo, mine, patch, undoes):
    (repo / "m.py").write_bytes(TEN.replace("x5 = 5\n", mine).encode())
    uncommitted = warning_for(repo, *patch)
    commit(repo)
    short = git(repo, "rev-parse", "--short", "HEAD").strip()
    (repo / "m.py").write_bytes(b"x0 = 0\n" + (repo / "m.py").read_bytes())
    commit(repo)
    committed = warning_for(repo, *patch)
    if not undoes:
        assert (uncommitted, committed) == (None, None)
        return
    assert "uncommitted" in uncommitted
    assert f'{short} by t ("Change")' in committed
    assert "Either that change or the test is wrong" in committed
    assert "--lats-update-tests" in committed


def test_neither_the_first_commit_nor_a_folder_with_no_git_is_undone(repo, monkeypatch):
    assert warning_for(repo, b"x5 = 5\n", b"") is None
    monkeypatch.setenv("PATH", "")
    assert warning_for(repo, b"x5 = 5\n", b"") is None


@pytest.mark.parametrize(
    ("path", "key"), [("client.py", "ghp_" + "a1" * 18), ("secrets.py", "correct-horse")]
)
def test_a_diff_does_not_show_a_key_that_the_change_took_out(repo, path, key):
    (repo / path).write_text(f"API_KEY = '{key}'\n")
    (repo / "plain.py").write_text("A = 1\n")
    commit(repo)
    change(repo / path, f"'{key}'", "os.environ['API_KEY']")
    change(repo / "plain.py", "1", "2")
    shown = diff_since(repo, "HEAD", [path, "plain.py"])
    assert (key in shown, "+A = 2" in shown) == (False, True)
