import json
import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_lats.errors import SettingsError
from pytest_lats.patch.diff import diff
from pytest_lats.patch.patch import Deleted
from pytest_lats.report.outputs import Outputs, check_outputs
from pytest_lats.result import Result, TaskResult, Verdict
from pytest_lats.settings import Settings
from tests.support.projects import fill, snapshot, write

SOURCES = {"m.py": b"x = 1\n"}
DIFF = diff(SOURCES, {"m.py": b"x = 2\n"})
TASK = TaskResult(("m.py::f",), ("t.py::f",), Verdict.SOLVED, "It passes.", diff=DIFF)
RESULT = Result("tiny", (TASK,), diff=DIFF)
OPTIONS = ["patch", "report", "html"]


def save(root, result=RESULT, **paths):
    outputs = Outputs(root, Settings(**paths))
    return outputs.save_reports(outputs.save_patches(result, SOURCES))


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"[project]\n",
        b'{"version": "2.0.0", "tasks": []}',
        b"<!doctype html><title>Shop</title>",
        b"diff --git a/m.py b/m.py\n" + DIFF.encode(),
        b"{\xff\0",
    ],
)
def test_a_file_of_the_user_s_is_refused_and_never_overwritten(tmp_path, option, data):
    (tmp_path / "mine").write_bytes(data)
    (tmp_path / "link").symlink_to("mine")
    for path in (tmp_path / "mine", tmp_path / "link"):
        with pytest.raises(SettingsError, match=f"--lats-{option} names .* already exists"):
            check_outputs(Settings(**{option: path}))
    # It may also appear during the search. The run's work is then kept in .lats/.
    result = save(tmp_path, **{option: tmp_path / "mine"})
    assert (tmp_path / "mine").read_bytes() == data
    assert (tmp_path / result.patch).read_text() == DIFF
    assert "already exists" in json.loads((tmp_path / ".lats/report.json").read_text())["error"]


def test_each_output_replaces_its_own_kind_and_no_other(tmp_path):
    paths = {option: tmp_path / "new" / option for option in OPTIONS}
    for _ in range(2):
        check_outputs(Settings(**paths))
        assert save(tmp_path, **paths).error is None
    for option, other in zip(OPTIONS, OPTIONS[1:] + OPTIONS[:1], strict=True):
        with pytest.raises(SettingsError):
            check_outputs(Settings(**{option: paths[other]}))


def test_a_file_that_waits_to_be_filled_and_a_device_have_nothing_to_lose(tmp_path):
    (tmp_path / "empty.json").touch()
    with tempfile.NamedTemporaryFile() as page:
        paths = {
            "report": tmp_path / "empty.json",
            "html": Path(page.name),
            "patch": Path(os.devnull),
        }
        assert save(tmp_path, **paths).error is None


@pytest.mark.parametrize("name", [".", "file/report.json", "loop", "n" * 300])
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(SettingsError, match="choose another path"):
        check_outputs(Settings(report=tmp_path / name))


def test_the_command_refuses_a_settings_file_before_any_test_runs(tmp_path):
    before = snapshot(write(tmp_path, {"test_m.py": "def test_m(): assert 0"}))
    done = fill(tmp_path, None, "--lats-report", "pyproject.toml")
    assert (done.status, snapshot(tmp_path)) == (4, before)
    assert "is not a report from pytest-lats" in done.output
    assert "test_m" not in done.output


def test_a_gain_that_is_in_the_patch_gets_no_patch_of_its_own(tmp_path):
    gain = replace(TASK, verdict=Verdict.PARTIAL, unfinished=("t.py::g",))
    result = save(tmp_path, replace(RESULT, tasks=(gain,)))
    assert list(tmp_path.glob(".lats/*.patch")) == [tmp_path / result.patch]


def test_git_takes_the_move_in_a_partial_patch_below_the_top_of_the_repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    root = write(tmp_path / "project", SOURCES)
    moved = diff(SOURCES, {"m.py": Deleted("n.py"), "n.py": SOURCES["m.py"]})
    [task] = save(root, Result("tiny", (replace(TASK, verdict=Verdict.PARTIAL, diff=moved),))).tasks
    subprocess.run(["git", "apply", task.patch], cwd=root, check=True)
    assert [path.name for path in root.glob("*.py")] == ["n.py"]


def test_a_patch_that_only_moves_a_file_is_known_as_ours(tmp_path):
    moved = diff({"m.py": b"x\n"}, {"m.py": Deleted("n.py"), "n.py": b"x\n"})
    for _ in range(2):
        assert save(tmp_path, replace(RESULT, diff=moved), patch=tmp_path / "p").error is None
