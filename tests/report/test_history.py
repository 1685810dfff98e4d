"""What a rerun goes on from, whatever has run in between."""

from dataclasses import replace

from pytest_lats.report.history import FILL, SUITE, History, rerun_order
from pytest_lats.report.outputs import Outputs
from pytest_lats.result import Result, TaskKind
from pytest_lats.settings import Settings
from tests.report.results import LATE
from tests.report.test_outputs import TASK

FILLED = Result("fill", (TASK,))
SUITED = Result("suite", (replace(TASK, kind=TaskKind.SUITE),))
CHECKED = Result("check", (replace(TASK, kind=TaskKind.CHECK),))


def end_a_run(root, result, takes_over=None, **paths):
    history = History(root, Settings(**paths))
    if takes_over:
        history.take_over(takes_over)
    history.make_room()
    Outputs(root, Settings(**paths)).save_reports(result)


def last(root, job, **paths):
    return History(root, Settings(**paths)).last(job)


def test_reruns_take_every_task_in_turn(tmp_path):
    tried = []
    for _ in range(3):
        order = rerun_order(last(tmp_path, FILL))
        queue = sorted("abcdef", key=lambda name: order.get(name, 0))
        tried += queue[:2]
        tasks = [replace(TASK if name in queue[:2] else LATE, tests=(name,)) for name in queue]
        end_a_run(tmp_path, Result("tiny", tuple(tasks)), FILL)
        end_a_run(tmp_path, CHECKED)
    assert tried == list("abcdef")


def test_a_damaged_report_gives_no_order(tmp_path):
    (tmp_path / "report.json").write_text('{"tasks": [')
    assert rerun_order(last(tmp_path, FILL, report=tmp_path / "report.json")) == {}


def test_each_job_finds_its_own_last_report(tmp_path):
    end_a_run(tmp_path, FILLED, FILL)
    assert last(tmp_path, SUITE) is None
    end_a_run(tmp_path, SUITED, SUITE)
    end_a_run(tmp_path, CHECKED)
    end_a_run(tmp_path, Result("ended at once", (LATE,)))
    end_a_run(tmp_path, CHECKED, report=tmp_path / "other.json")
    assert (last(tmp_path, FILL), last(tmp_path, SUITE)) == (FILLED, SUITED)
    assert last(tmp_path, FILL, report=tmp_path / "other.json") is None


def test_to_delete_the_report_starts_afresh(tmp_path):
    end_a_run(tmp_path, FILLED, FILL)
    end_a_run(tmp_path, CHECKED)
    (tmp_path / ".lats/report.json").unlink()
    assert last(tmp_path, FILL) is None
    end_a_run(tmp_path, CHECKED)
    assert last(tmp_path, FILL) is None


def test_a_report_that_falls_back_on_the_default_place_keeps_what_was_there(tmp_path):
    end_a_run(tmp_path, FILLED, FILL)
    end_a_run(tmp_path, SUITED, SUITE, report=tmp_path)  # a folder, so it cannot be written
    assert "is a folder" in (tmp_path / ".lats/report.json").read_text()
    assert last(tmp_path, FILL) == FILLED
