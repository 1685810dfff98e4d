"""Which files the change has, and their bytes on each side."""

import shutil

import pytest

from pytest_lats.check.change import read_change, start_of_change
from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.executors.command import Command
from pytest_lats.executors.project import Project
from pytest_lats.patch.patch import Deleted
from tests.support.projects import write
from tests.support.repositories import commit, git


def change_in(root, since=None):
    return read_change(Project.read(Command(root, root)), start_of_change(root, since), [])


def test_committed_staged_deleted_and_untracked_files_of_a_project_in_a_folder(tmp_path):
    names = ["committed.py", "staged é.py", "deleted.py", "same.py"]
    commit(tmp_path, {f"app/{name}": "1" for name in names} | {"app/pyproject.toml": ""})
    git(tmp_path, "switch", "-c", "topic")
    commit(tmp_path, {"app/committed.py": "2", "elsewhere.py": "2", ".gitignore": "*.log"})
    root = write(tmp_path / "app", {"staged é.py": "2"})
    git(root, "add", ".")
    write(root, {"new\t.py": "2", "run.log": "", "env/pyvenv.cfg": "", "env/lib.py": ""})
    (root / "deleted.py").unlink()
    change = change_in(root)
    assert {path: (change.before[path], change.after[path]) for path in change.after} == {
        "committed.py": (b"1", b"2"),
        "staged é.py": (b"1", b"2"),
        "deleted.py": (b"1", Deleted()),
        "new\t.py": (Deleted(), b"2"),
    }
    assert "committed.py" not in change_in(root, "HEAD").after


def test_what_the_named_branch_has_gained_since_is_no_part_of_it(tmp_path):
    commit(tmp_path, {"m.py": "1"})
    git(tmp_path, "branch", "topic")
    commit(tmp_path, {"theirs.py": "1"})
    git(tmp_path, "switch", "topic")
    commit(tmp_path, {"m.py": "2"})
    assert list(change_in(tmp_path, "main").after) == ["m.py"]


def test_a_copied_checkout_has_no_change_and_a_new_link_is_left_alone(tmp_path):
    write(tmp_path / "a", {"m.py": "1", "large.bin": b"0" * 2 * 10**6})
    (tmp_path / "a/link").symlink_to("m.py")
    commit(tmp_path / "a")
    root = shutil.copytree(tmp_path / "a", tmp_path / "b", symlinks=True, copy_function=shutil.copy)
    assert (change_in(root).after, change_in(root).left_alone) == ({}, ())
    (root / "other").symlink_to("m.py")
    assert (change_in(root).after, change_in(root).left_alone) == ({}, ("other",))


def test_the_old_side_has_the_line_ends_of_a_checkout(tmp_path):
    commit(tmp_path, {".gitattributes": "*.py text eol=crlf", "m.py": b"a = 1\r\n"})
    (tmp_path / "m.py").write_bytes(b"a = 2\r\n")
    assert change_in(tmp_path).before == {"m.py": b"a = 1\r\n"}


@pytest.mark.parametrize("since", ["nowhere", "--all", "HEAD~5"])
def test_a_start_that_git_does_not_have_is_a_bad_setting(tmp_path, since):
    with pytest.raises(SettingsError, match="name a branch, a tag or a commit"):
        change_in(commit(tmp_path, {"m.py": "1"}), since)


def test_a_repository_with_no_commit(tmp_path):
    git(tmp_path, "init")
    with pytest.raises(LatsError, match="git has no commit"):
        change_in(tmp_path)
