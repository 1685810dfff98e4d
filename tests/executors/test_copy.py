"""The private copy behaves as the user's tree does."""

import getpass
import subprocess
import tempfile
from pathlib import Path

import pytest

from pytest_lats.errors import LatsError
from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.private_files import ignored
from pytest_lats.executors.project import Project
from pytest_lats.settings import Settings
from tests.support.executors import failures, run
from tests.support.projects import clean_environ, runner_for, write

GIT = ("git", "-c", "user.name=A", "-c", "user.email=a@example.com")
USES_GIT = f"""
    import subprocess
    from pathlib import Path

    def git(*args):
        return subprocess.run([*{GIT}, *args], check=True, capture_output=True, text=True).stdout

    def test_git():
        top = Path(git("rev-parse", "--show-toplevel").strip())
        assert (top / git("ls-files", "--full-name", "test_git.py").strip()).samefile(__file__)
        assert git("diff-index", "HEAD", "--", ".") == ""
        assert git("log", "--format=%s") == "Start\\n"
        assert git("describe", "--tags") == "v1\\n"
        Path("new.txt").write_text("new")
        git("add", "new.txt")
        git("commit", "-m", "From a test")
        git("tag", "v2")
"""


def git(folder, *args):
    subprocess.run([*GIT, *args], cwd=folder, check=True, capture_output=True)


def commit(folder):
    for args in (["init"], ["add", "."], ["commit", "-m", "Start"], ["tag", "v1"]):
        git(folder, *args)


def every_file(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["plain", "below the top", "worktree", "submodule"])
def test_tests_have_a_repository_of_their_own(tmp_path, kind):
    top = tmp_path / "repository"
    folder = write(top / "a/b" if kind == "below the top" else top, {"test_git.py": USES_GIT})
    commit(top)
    if kind == "worktree":
        folder = tmp_path / "elsewhere"
        git(top, "worktree", "add", str(folder))
    if kind == "submodule":
        outer = write(tmp_path / "outer", {})
        commit(outer)
        git(outer, "-c", "protocol.file.allow=always", "submodule", "add", str(top), "inner")
        folder = outer / "inner"
    before = every_file(tmp_path)
    with runner_for(folder) as runner:
        for _ in range(2):
            done = run(runner)
            assert done.having("passed") == ["test_git.py::test_git"], failures(done)
    assert every_file(tmp_path) == before


def test_links_read_as_they_do_for_the_user(tmp_path):
    test = """
        import os
        from pathlib import Path

        def test_links():
            assert os.readlink("data/dangling") == "nowhere"
            assert os.readlink("data/inside") == "../m.py"
            assert os.readlink("data/outside") == "../../../shared/table.txt"
            assert Path("data/outside").read_text() == "table"
            assert Path("data/inside").read_text() == Path("data/absolute").read_text() == "patched"
            os.remove("data/inside")
            os.remove("../../shared/table.txt")
    """
    write(tmp_path / "shared", {"table.txt": "table"})
    folder = write(tmp_path / "deep/project", {"test_links.py": test, "m.py": "", "data/x": ""})
    (folder / "data/dangling").symlink_to("nowhere")
    (folder / "data/inside").symlink_to("../m.py")
    (folder / "data/absolute").symlink_to(folder / "m.py")
    (folder / "data/outside").symlink_to("../../../shared/table.txt")
    with runner_for(folder) as runner:
        for _ in range(2):
            done = run(runner, {"m.py": b"patched"})
            assert done.having("passed") == ["test_links.py::test_links"], failures(done)
    assert (tmp_path / "shared/table.txt").exists()


def test_tmp_path_is_no_longer_than_in_a_plain_run(tmp_path):
    plain = Path(tempfile.gettempdir(), f"pytest-of-{getpass.getuser()}/pytest-0/test_short0")
    test = f"def test_short(tmp_path): assert len(str(tmp_path)) <= {len(str(plain.resolve()))}"
    with runner_for(write(tmp_path, {"test_t.py": test})) as runner:
        assert run(runner).having("passed")


def test_a_run_may_add_change_and_go_without_files(tmp_path):
    test = """
        import os
        from pathlib import Path

        def test_files():
            from new.deep.module import VALUE
            assert Path("page.html").read_text() == os.environ["WANTED"] == VALUE
            assert not Path("cache").exists()

        def test_as_it_was():
            assert Path("page.html").read_text() == "old" and Path("cache/a").exists()
            assert not Path("new").exists() and "WANTED" not in os.environ
    """
    folder = write(tmp_path, {"test_f.py": test, "page.html": "old", "cache/a": ""})
    files = {"new/deep/module.py": b"VALUE = 'new'", "page.html": b"new"}
    with runner_for(folder) as runner:
        changed = run(runner, files, env={"WANTED": "new"}, removed=("cache", "../beside"))
        assert changed.having("passed") == ["test_f.py::test_files"]
        assert run(runner).having("passed") == ["test_f.py::test_as_it_was"]


def test_a_file_is_never_laid_through_a_link_that_leads_out(tmp_path):
    outside = write(tmp_path / "outside", {})
    folder = write(tmp_path / "project", {})
    (folder / "link").symlink_to(outside)
    project = Project.read(Command(folder, folder, environ=clean_environ()))
    with LocalExecutor(project, Settings()) as executor, pytest.raises(LatsError, match="outside"):
        run(executor, {"link/new.py": b""})
    assert not (outside / "new.py").exists()


def test_only_text_under_the_opened_paths_is_a_source(tmp_path):
    files = {"m.py": "", "pages/a.html": "a", "pages/logo.png": b"\x89PNG\0", "notes.txt": ""}
    folder = write(tmp_path, files)
    assert set(Project.read(Command(folder, folder), ["pages"]).sources) == {"m.py", "pages/a.html"}


def test_only_a_path_that_starts_with_the_project_is_pointed_at_the_copy(tmp_path, monkeypatch):
    """In a container the project may be /app, and so may the end of an address or of a path."""
    root = write(tmp_path.resolve(), {"data/a.db": ""})
    kept = ["postgres://db{}", "postgres://{}", "http:/{}:8000", "tests{}", "/usr/src{}/data"]
    moved = ["{}", "/bin:{}/data", "sqlite:///{}/data/a.db", "--data={}/data", "-I{}/data"]
    for number, form in enumerate(kept + moved):
        monkeypatch.setenv(f"V{number}", form.format(root))
    expected = [form.format(root) for form in kept] + moved
    test = f"""
        import os
        def test():
            expected = [form.format(os.getcwd()) for form in {expected}]
            assert [os.environ[f"V{{n}}"] for n in range(len(expected))] == expected
    """
    with runner_for(write(root, {"test_m.py": test})) as runner:
        done = run(runner)
    assert done.having("passed"), failures(done)


def test_an_ignored_file_stays_private_where_git_fails_to_answer(tmp_path):
    folder = write(tmp_path, {".gitignore": "*.pem", "key.pem": "", "real/m.py": ""})
    (folder / "link").symlink_to("real")
    commit(folder)
    # git refuses the whole question for one path beyond a link.
    assert ignored(folder, ["link/m.py", "key.pem", "real/m.py"]) == {"key.pem"}
