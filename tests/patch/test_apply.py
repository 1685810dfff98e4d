import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_lats.errors import LatsError
from pytest_lats.patch.apply import apply, write_atomically
from pytest_lats.patch.patch import Deleted


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_files_are_written_with_their_mode_and_through_links(tmp_path):
    real = tmp_path / "real.py"
    real.write_bytes(b"old")
    real.chmod(0o751)
    (tmp_path / "m.py").symlink_to("real.py")
    apply(tmp_path, {"m.py": b"old"}, {"m.py": b"new\r\n", "pkg/new.py": b"x"})
    assert contents(tmp_path) == {"real.py": b"new\r\n", "m.py": b"new\r\n", "pkg/new.py": b"x"}
    assert (tmp_path / "m.py").is_symlink()
    assert real.stat().st_mode & 0o777 == 0o751
    (tmp_path / "usual").touch()
    assert (tmp_path / "pkg/new.py").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize(
    ("before", "now", "event"),
    [(b"old", b"saved", "changed"), (b"old", None, "deleted"), (None, b"", "created")],
)
def test_the_users_edit_survives_and_nothing_is_written(tmp_path, before, now, event):
    (tmp_path / "a.py").write_bytes(b"a")
    if now is not None:
        (tmp_path / "b.py").write_bytes(now)
    was = contents(tmp_path)
    start = {"a.py": b"a"} | ({"b.py": before} if before else {})
    with pytest.raises(LatsError, match=f"^b.py was {event} during the search"):
        apply(tmp_path, start, {"a.py": b"A", "b.py": b"B"})
    assert contents(tmp_path) == was


@pytest.mark.parametrize(
    ("path", "message"), [("a.py/b.py", "cannot be written"), ("../b.py", "outside the project")]
)
def test_a_file_that_cannot_be_written_stops_them_all(tmp_path, path, message):
    root = tmp_path / "project"
    write_atomically(root / "a.py", b"a")
    with pytest.raises(LatsError, match=message):
        apply(root, {"a.py": b"a"}, {"a.py": b"A", path: b"B"})
    assert contents(tmp_path) == {"project/a.py": b"a"}


def test_a_refusal_leaves_no_new_folder(tmp_path):
    (tmp_path / "a.py").write_bytes(b"a")
    with pytest.raises(LatsError, match="cannot be written"):
        apply(tmp_path, {}, {"new/deep/m.py": b"m", "a.py/b.py": b"b"})
    assert [path.name for path in tmp_path.iterdir()] == ["a.py"]


@pytest.mark.parametrize("fault", ["is read-only", "has other hard links"])
def test_a_file_that_a_new_copy_cannot_stand_for_is_refused(tmp_path, fault):
    (tmp_path / "m.py").write_bytes(b"old")
    if fault == "is read-only":
        (tmp_path / "m.py").chmod(0o444)
    else:
        os.link(tmp_path / "m.py", tmp_path / "twin.py")
    was = contents(tmp_path)
    with pytest.raises(LatsError, match=f"^m.py {fault}.*nothing was written.*saved patch"):
        apply(tmp_path, {"m.py": b"old"}, {"a.py": b"a", "m.py": b"new"})
    assert contents(tmp_path) == was


def test_extended_attributes_stay_and_the_time_moves_on(tmp_path):
    path = tmp_path / "m.py"
    path.write_bytes(b"old")
    os.utime(path, (1000, 1000))
    try:
        os.setxattr(path, "user.origin", b"mine")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    apply(tmp_path, {"m.py": b"old"}, {"m.py": b"new"})
    assert os.getxattr(path, "user.origin") == b"mine"
    assert path.stat().st_mtime > 1000


def test_a_death_while_writing_leaves_the_file_whole(tmp_path):
    (tmp_path / "m.py").write_bytes(b"old")
    script = """
import pathlib, resource, signal
from pytest_lats.patch.apply import apply
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
apply(pathlib.Path(), {"m.py": b"old"}, {"m.py": b"new" * 1000})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode < 0
    assert (tmp_path / "m.py").read_bytes() == b"old"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", b"report")
        assert reader.read() == b"report"


OLD = {"old/run.py": b"run", "gone.py": b"", "a.py": b"a"}
NEW = {"old/run.py": Deleted("run.py"), "run.py": b"RUN", "gone.py": Deleted(), "a.py": b"A"}


@pytest.fixture
def project(tmp_path):
    for path, data in OLD.items():
        write_atomically(tmp_path / path, data)
    (tmp_path / "old/run.py").chmod(0o750)
    return tmp_path


def test_files_are_deleted_and_moved_with_their_mode(project):
    apply(project, OLD, NEW)
    assert contents(project) == {"run.py": b"RUN", "a.py": b"A"}
    assert (project / "run.py").stat().st_mode & 0o777 == 0o750
    assert not (project / "old").exists()


@pytest.mark.parametrize("path", ["gone.py", "old/run.py", "run.py"])
def test_no_file_is_deleted_or_moved_over_an_edit_that_was_saved_meanwhile(project, path):
    (project / path).write_bytes(b"saved")
    with pytest.raises(LatsError, match=f"^{path} was c"):
        apply(project, OLD, NEW)
    assert contents(project) == OLD | {path: b"saved"}


def test_a_failure_at_the_last_file_puts_the_others_back(project, monkeypatch):
    replace = Path.replace

    def locked(temporary, target):
        if target.name == "z.py":
            raise PermissionError(13, "Permission denied")
        return replace(temporary, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(LatsError, match=r"z\.py cannot be written"):
        apply(project, OLD, NEW | {"z.py": b"z"})
    assert contents(project) == OLD
    assert (project / "old/run.py").stat().st_mode & 0o777 == 0o750
