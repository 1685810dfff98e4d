import subprocess

import pytest

from pytest_lats.result import Checkout
from pytest_lats.tasks.changes import checkout, recent_lines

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
