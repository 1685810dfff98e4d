"""Review, answered through a real pseudo-terminal."""

import json
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from pytest_lats.patch.diff import diff, patched
from pytest_lats.result import TaskResult, Verdict
from tests.support.projects import block, write
from tests.support.pseudo_terminal import pytest_in_terminal

PROMPT = "[q]uit? "
CONFTEST = """
import json, pickle
from pathlib import Path
from pytest_lats.report import review
from pytest_lats.report import terminal

def pytest_sessionfinish(session):
    plugins = session.config.pluginmanager
    plugins.get_plugin("capturemanager").suspend_global_capture(in_=True)
    display = terminal.Display(plugins.get_plugin("terminalreporter"))
    tasks = pickle.loads(Path("tasks").read_bytes())
    accepted = review.choose(display, tasks) if review.has_terminal() else None
    Path("accepted").write_text(json.dumps(accepted))
"""


def change(value):
    return f"--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-x = 0\n+x = {value}\n"


FIRST = TaskResult(("m.py::f",), (), Verdict.SOLVED, "It passes.", diff=change(1))
TASKS = (
    replace(FIRST, evidence=("40 other tests pass.",), alternatives=(change(2),)),
    replace(FIRST, targets=("m.py::cheat",), verdict=Verdict.SUSPECT),
    replace(FIRST, targets=("m.py::g",), verdict=Verdict.PLAUSIBLE, diff=change("'\x1b[2J'")),
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "tasks").write_bytes(pickle.dumps(TASKS))
    return tmp_path


def accepted(project):
    return json.loads((project / "accepted").read_text())


@pytest.mark.parametrize("arguments", [(), ("-p", "no:terminal")])
def test_each_change_comes_with_its_own_evidence(project, arguments):
    with pytest_in_terminal(project, *arguments) as terminal:
        winner = terminal.expect(PROMPT)
        terminal.type(b"n\n")
        other = terminal.expect(PROMPT)
        terminal.type(b"a\n")
        last = terminal.expect(PROMPT)
        terminal.type(b"a\n")
        assert "cheat" not in terminal.finish()
    assert all(text in winner for text in ("change 1 of 2", "40 other tests", "+x = 1", "[n]ext"))
    assert "+x = 2" in other
    assert "40 other tests" not in other
    assert r"+x = '\x1b[2J'" in last
    assert "[n]ext" not in last
    assert accepted(project) == {"0": change(2), "2": TASKS[2].diff}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([b"s\n", b"skip\n"], {}),
        ([b"n\n", b"next\n", b" Apply \n", b"s\n"], {"0": change(1)}),
        ([b"a\n", b"q\n"], {"0": change(1)}),
        ([b"a\n", b"\x04"], {"0": change(1)}),
        ([b"a\n", b"\x03"], {"0": change(1)}),
        ([b"\x03"], {}),
    ],
)
def test_only_what_was_accepted_is_returned(project, answers, expected):
    with pytest_in_terminal(project) as terminal:
        for keys in answers:
            terminal.expect(PROMPT)
            terminal.type(keys)
        terminal.finish()
    assert accepted(project) == expected


def test_a_hunk_can_be_dropped(project):
    lines = [f"x{n} = 0\n".encode() for n in range(20)]
    before = {"m.py": b"".join(lines)}
    both = b"".join([b"import a\n", *lines, b"y = 1\n"])
    task = replace(FIRST, diff=diff(before, {"m.py": both}))
    (project / "tasks").write_bytes(pickle.dumps([task]))
    with pytest_in_terminal(project) as terminal:
        for keys in (b"p\n", b"s\n", b"a\n"):
            terminal.expect(PROMPT)
            terminal.type(keys)
        terminal.finish()
    assert patched(before, accepted(project)["0"]) == {"m.py": before["m.py"] + b"y = 1\n"}


def test_a_suite_is_taken_whole_or_not_at_all(project):
    before = {"test_m.py": b"x = 0\n" * 20}
    both = diff(before, {"test_m.py": b"import a\n" + before["test_m.py"] + b"y = 1\n"})
    (project / "tasks").write_bytes(pickle.dumps([replace(FIRST, kind="suite", diff=both)]))
    with pytest_in_terminal(project) as terminal:
        assert "[p]ick" not in terminal.expect(PROMPT)
        terminal.type(b"a\n")
        terminal.finish()
    assert accepted(project) == {"0": both}


SIGNAL_TO_A_THREAD = """
import signal, threading, time

def interrupt():
    while not Path("now").exists():
        time.sleep(0.2)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)

threading.Thread(target=interrupt, daemon=True).start()
"""


def test_a_ctrl_c_that_does_not_break_the_read_still_ends_the_review(project):
    (project / "conftest.py").write_text(CONFTEST + SIGNAL_TO_A_THREAD)
    with pytest_in_terminal(project) as terminal:
        terminal.expect(PROMPT)
        (project / "now").touch()
        assert "Review ended with 0 changes accepted." in terminal.finish()


def test_an_unclear_answer_is_asked_again(project):
    with pytest_in_terminal(project) as terminal:
        terminal.expect(PROMPT)
        for keys in (b"\n", b"as\n", "ф\n".encode()):
            terminal.type(keys)
            terminal.expect("Type one of a, s, n, q: ")
        terminal.type(b"\xff\nq\n")
        terminal.finish()
    assert accepted(project) == {}


def test_a_pipe_is_not_a_terminal(project):
    command = [sys.executable, "-m", "pytest"]
    subprocess.run(command, cwd=project, input=b"a\na\n", capture_output=True)
    assert accepted(project) is None


BUGS = "def last(items):\n    return items[-2]\n\n\ndef is_adult(age: int):\n    return age > 18\n"
TESTS = """
from m import is_adult, last

def test_last():
    assert last([1, 2, 3]) == 3
    assert last("ab") == "b"

def test_is_adult():
    assert [is_adult(age) for age in (0, 17, 18, 19, 90)] == [False, False, True, True, True]
"""
REVIEW = ("--lats-fill", "--lats-review", "--lats-model=none", "--color=no")


@pytest.fixture
def buggy(tmp_path):
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "m.py").write_text(BUGS)
    (tmp_path / "test_m.py").write_text(TESTS)
    return tmp_path


def test_the_command_writes_the_candidate_that_was_accepted_and_no_other(buggy):
    with pytest_in_terminal(buggy, *REVIEW) as terminal:
        for _ in range(2):
            winner = terminal.expect(PROMPT).rpartition(" of 2 --")[2]
            assert (buggy / "m.py").read_text() == BUGS
            if "m.py::is_adult" in winner:
                terminal.type(b"n\n")
                (line,) = re.findall(r"^\+(    return .*)\r", terminal.expect(PROMPT), re.M)
                assert line not in winner
            terminal.type(b"a\n" if "m.py::is_adult" in winner else b"s\n")
        assert "Applied" in terminal.finish()
        assert terminal.process.returncode == 1  # test_last still fails
    assert (buggy / "m.py").read_text() == BUGS.replace("    return age > 18", line)


@pytest.mark.parametrize(("answers", "status"), [([b"a\n", b"a\n"], 0), ([b"\x03"], 1)])
def test_the_command_s_status_is_what_pytest_says_afterwards(buggy, answers, status):
    with pytest_in_terminal(buggy, *REVIEW) as terminal:
        for keys in answers:
            terminal.expect(PROMPT)
            terminal.type(keys)
        assert "Traceback" not in terminal.finish()
        assert terminal.process.returncode == status
    assert ((buggy / "m.py").read_text() == BUGS) == bool(status)
    command = [sys.executable, "-m", "pytest"]
    assert subprocess.run(command, cwd=buggy, capture_output=True).returncode == status


def test_sigterm_ends_a_review(buggy):
    with pytest_in_terminal(buggy, *REVIEW, "-k", "last") as terminal:
        terminal.expect(PROMPT)
        terminal.process.terminate()
        assert "Review ended with 0 changes accepted." in terminal.finish()
    assert (buggy / "m.py").read_text() == BUGS


def test_hunks_that_do_not_hold_cost_neither_the_verified_patch_nor_its_verdict(buggy):
    source = "STEP = 1\n" + "\n" * 9 + "def up(x):\n    return x - STEP\n"
    reply = block("m.py", "STEP = 1", "STEP = 2") + block("m.py", "x - STEP", "x + STEP")
    reply = reply.replace("\nx ", "\n    return x ")
    files = {"m.py": source, "test_m.py": "from m import up\ndef test(): assert up(1) == 3"}
    write(buggy, files | {"conftest.py": f"def pytest_lats_propose(): return {reply!r}"})
    with pytest_in_terminal(buggy, *REVIEW, "--lats-no-challenge") as terminal:
        for keys in (b"p\n", b"s\n", b"a\n"):
            terminal.expect(PROMPT)
            terminal.type(keys)
        assert "do not hold together" in terminal.finish()
    report = json.loads((buggy / ".lats/report.json").read_text())
    assert (report["applied"], (buggy / "m.py").read_text()) == (False, source)
    assert "+STEP = 2" in report["diff"]
    assert report["tasks"][0]["diff"] == report["diff"] == (buggy / report["patch"]).read_text()


def test_the_command_asks_for_a_terminal_before_any_test_runs(buggy):
    command = [sys.executable, "-m", "pytest", *REVIEW]
    done = subprocess.run(command, cwd=buggy, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (4, "")
    assert "--lats-review needs a terminal" in done.stderr
