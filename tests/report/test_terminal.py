"""The display, driven from a hook of a real pytest."""

import os
import pickle
import re
import subprocess
import sys
import textwrap
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.report import summary
from pytest_lats.report.lines import diff_lines
from pytest_lats.report.terminal import plain
from pytest_lats.report.wording import reward
from pytest_lats.result import (
    ChangedResult,
    CheckResult,
    NodeResult,
    Result,
    Suspect,
    TaskResult,
    Usage,
    Verdict,
)
from tests.report.results import LATE, SUITE
from tests.support.pseudo_terminal import pytest_in_terminal

DIFF = "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"
TASK = TaskResult(("m.py::f",), ("test_m.py::test_f",), Verdict.SOLVED, "It passes.", diff=DIFF)
RESULT = Result("tiny", (TASK,), diff=DIFF, patch="fix.patch")
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
CONFTEST = """
import pickle, time
from pathlib import Path
import pytest
from pytest_lats.report import terminal
from pytest_lats.result import Progress

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)

@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    yield
    root = Path(__file__).parent
    display = terminal.Display(session.config.pluginmanager.get_plugin("terminalreporter"))
    result = pickle.loads((root / "result").read_bytes())
{}
    pytest.exit("END", 0)
"""
SHOW = "display.result(result, root, root / 'report.json')"


def prepare(root, body=SHOW, result=RESULT):
    (root / "conftest.py").write_text(CONFTEST.format(textwrap.indent(body, "    ")))
    (root / "test_m.py").write_text("def test_f(): pass\n")
    (root / "result").write_bytes(pickle.dumps(result))


def shown(root, result=RESULT, body=SHOW, arguments=("--color=no",), cwd=None, **variables):
    prepare(root, body, result)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *arguments, root],
        cwd=cwd or root,
        env=os.environ | ALONE | {"COLUMNS": "100"} | variables,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    lines = done.stdout.decode().split("\n")
    end = next((at for at, line in enumerate(lines) if "1 passed in" in line), None)
    return "\n".join(lines[1:end]).strip()


def test_a_repair_reads_from_verdict_to_command(tmp_path):
    nodes = (
        NodeResult(0, None, 0.0, 3, 0.5, origin="start"),
        NodeResult(1, 0, 0.5, 2, 0.7, reflection="The bound is\noff by one."),
        NodeResult(2, 0, 0.25, 1, 0.25, reflection="Not on the path."),
        NodeResult(3, 1, 1.0, 1, 1.0),
    )
    task = replace(
        TASK,
        nodes=nodes,
        winner=3,
        tokens=1140,
        seconds=4,
        suspects=(Suspect("m.py::f", 0.9, "in the traceback"),),
        evidence=("40 other tests still pass.",),
        suggested_tests=("assert f(0) == 0",),
    )
    result = replace(
        RESULT,
        tasks=(task,),
        usage=Usage(4, 900, 240, 1, 0.0012),
        confinement="Landlock",
        notes=("One worker was used.",),
        seconds=65,
    )
    assert shown(tmp_path, result).split("\n", 1)[1] == textwrap.dedent("""\
        SOLVED  m.py::f
          It passes.
          Suspects:
            1. m.py::f (0.90): in the traceback
          Search: 3 candidates, 1,140 tokens, 4.0 s
            try 1: reward 0.50
              reflection: The bound is off by one.
            try 3, from try 1: reward 1.00
          Evidence:
            - 40 other tests still pass.
          Tests worth adding:
            assert f(0) == 0

        --- a/m.py
        +++ b/m.py
        @@ -1 +1 @@
        -x = 1
        +x = 2

        Note: One worker was used.
        Confinement: Landlock
        Model: tiny, 4 requests, 1,140 tokens, 1 from the cache, $0.0012, 1 min 5 s
        Report: report.json

        To apply the patch:
          git apply fix.patch""")


@pytest.mark.parametrize("verdict", [Verdict.PARTIAL, Verdict.SUSPECT])
def test_what_is_not_a_fix_is_labelled_and_gets_no_command(tmp_path, verdict):
    task = replace(TASK, verdict=verdict, patch="apart.patch", stop="max-tokens")
    text = shown(tmp_path, Result("tiny", (task,), error="The server went away."))
    assert re.search(r"Not a fix: .*apart\.patch", text)
    assert "--lats-max-tokens" in text
    assert "Error: The server went away." in text
    assert "git apply" not in text
    assert text.endswith("No patch to apply.")


def test_an_applied_patch_gets_no_command(tmp_path):
    text = shown(tmp_path, replace(RESULT, applied=True))
    assert text.endswith("Applied. The patch is kept at fix.patch")


def test_no_tasks_is_one_line(tmp_path):
    assert shown(tmp_path, Result("tiny")) == "lats: nothing to fix or fill."


@pytest.mark.parametrize(
    ("name", "start", "encoding"),
    [
        ("it's $(a) fix.patch", ".", "utf-8"),
        ("-fix.patch", "sub", "utf-8"),
        ("{root}/sub/fix.patch", "sub", "utf-8"),
        ("{root}/../outside.patch", "..", "utf-8"),
        ("réparé\n.patch", ".", "ascii"),
    ],
)
def test_the_last_line_applies_the_patch_from_where_the_user_is(tmp_path, name, start, encoding):
    root = tmp_path / "my project"
    (root / "sub").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", root], check=True)
    name = name.format(root=root)
    (root / "m.py").write_text("x = 1\n")
    (root / name).write_text(DIFF)
    text = shown(root, replace(RESULT, patch=name), cwd=root / start, PYTHONIOENCODING=encoding)
    subprocess.run(["bash", "-c", text.split("\n")[-1]], cwd=root / start, check=True)
    assert (root / "m.py").read_text() == "x = 2\n"


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_foreign_text_stays_text(tmp_path, encoding):
    secret = "correct-horse-battery-staple"
    odd = f"é\x1b[2J\r\x9b\u202e\udcff\ud800\n ::error::x\n##[group]y {secret}"
    nodes = tuple(NodeResult(n, n - 1 if n else None, 0, 1, 0, odd, note=odd) for n in range(3))
    task = TaskResult(
        (odd,), (odd,), Verdict.PARTIAL, odd, diff=odd, patch=odd, winner=2, nodes=nodes
    )
    task = replace(task, evidence=(odd,), suggested_tests=(odd,), suspects=(Suspect(odd, 1, odd),))
    result = Result(odd, (task,), diff=DIFF + odd, confinement=odd, notes=(odd,), error=odd)
    body = f"display.say(result.error)\ndisplay.progress(Progress(result.error, 0,0,0,0))\n{SHOW}"
    text = shown(
        tmp_path, result, body, ["--color=yes"], PYTHONIOENCODING=encoding, MY_API_KEY=secret
    )
    assert "\x1b[32m+x = 2\x1b[0m\n" in text
    assert "\x1b[31m-x = 1\x1b[0m\n" in text
    assert r"\x1b[2J\r\x9b\u202e\xff\ud800" in text
    assert ("é" in text) == (encoding == "utf-8")
    assert secret not in text
    for line in re.sub(r"\x1b\[\d+m", "", text).split("\n"):
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


@seed(1)
@settings(max_examples=200, database=None, deadline=None)
@given(st.lists(st.sampled_from([*" \t\n\r:#[\x85", "::", "##["]) | st.characters()))
def test_no_line_is_a_workflow_command(parts):
    line = plain("".join(parts))
    assert all(c.isprintable() or c == "\t" or unicodedata.category(c) == "Zs" for c in line)
    assert not line.lstrip().startswith("::")
    assert "##[" not in line


def test_diff_lines_are_split_only_at_line_ends_and_headers_are_told_from_changes():
    diff = "--- a/m.py\n+++ b/m.py\n@@ -1,2 +1,2 @@\n--- x\r\n+++ y\x0cz\r\n"
    assert list(diff_lines(diff + " end\n"))[2:] == [
        ("@@ -1,2 +1,2 @@", "hunk"),
        ("--- x", "drop"),
        ("+++ y\\x0cz", "add"),
        (" end", "same"),
    ]


def test_only_a_pass_reads_as_one():
    assert [reward(value) for value in (0.999, 0.29, 1)] == ["0.99", "0.29", "1.00"]


def test_a_log_gets_a_line_only_when_the_task_or_the_best_reward_changes(tmp_path):
    steps = [("a", 0, 0), ("a", 0, 1), ("a", 0.5, 2), ("a", 0.5, 3), ("b", 0.5, 1)]
    body = f"for step in {steps}: display.progress(Progress(*step, 1500, 61))"
    assert [line[:-1] for line in shown(tmp_path, body=body).split("\n")] == [
        "lats: a  best 0.00, 0 candidates, 1,500 tokens, 1:0",
        "lats: a  best 0.50, 2 candidates, 1,500 tokens, 1:0",
        "lats: b  best 0.50, 1 candidate, 1,500 tokens, 1:0",
    ]


def test_a_quiet_log_gets_a_heartbeat(tmp_path):
    body = "terminal._HEARTBEAT = 0\ndisplay.progress(Progress('a', 0, 0, 0, 0))\nwait_for('go')"
    prepare(tmp_path, body)
    with pytest_in_terminal(tmp_path, TERM="dumb", **ALONE) as terminal:
        terminal.expect("lats: a  best")
        assert "\x1b" not in terminal.expect("lats: a  best")


def test_a_terminal_gets_one_line_whose_clock_ticks_by_itself(tmp_path):
    body = (
        "display.progress(Progress('src/' * 30 + 'm.py::f', 0.5, 2, 9, 59.9))\n"
        "wait_for('go')\ndisplay.say('A note.')\ndisplay.end_progress()\ndisplay.say('Done.')"
    )
    prepare(tmp_path, body)
    with pytest_in_terminal(tmp_path, "-q", **ALONE) as terminal:
        terminal.expect("m.py::f  best 0.50, 2 candidates, 9 tokens")
        terminal.expect("9 tokens, 1:0")
        (tmp_path / "go").touch()
        output = terminal.finish()
    rows = [row.split("\r\x1b[K") for row in output.split("\r\n")]
    assert [row[-1] for row in rows[1:3]] == ["lats: A note.", "lats: Done."]
    assert {len(drawn) for row in rows[1:3] for drawn in row[:-1]} == {79}


def test_without_a_reporter_it_is_silent(tmp_path):
    prepare(tmp_path, f"display.say('a')\ndisplay.progress(Progress('a', 0, 0, 0, 0))\n{SHOW}")
    command = [sys.executable, "-m", "pytest", "-p", "no:terminal", "-s"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | ALONE, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.fixture
def summed_up(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    return lambda *tasks: "\n".join(
        line.text for line in summary.outcome(Result("tiny", tasks), Path.cwd())
    )


def test_warnings_and_changed_results_are_shown_and_a_note_s_command_works_from_here(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "m.py").write_text("x = 2\n")
    (tmp_path / "fix.patch").write_text(DIFF)
    warning, note = "It undoes your change.", "Word " * 14 + "`git apply -R fix.patch`"
    changed = (ChangedResult("f(2)", "5", "6"), ChangedResult("f(3)", "7" * 80, "8"))
    task = replace(TASK, warnings=(warning,), changed_results=changed)
    result = replace(RESULT, tasks=(task,), notes=(note,), applied=True)
    text = shown(tmp_path, result, cwd=tmp_path / "sub")
    assert "    f(2)   before: 5   after: 6\n" in text
    assert f"    f(3)\n      before: {'7' * 80}\n      after:  8\n  Warning: It undoes" in text
    assert "Read the 1 warning above." in text
    subprocess.run(["bash", "-c", text.split("`")[1]], cwd=tmp_path / "sub", check=True)
    assert (tmp_path / "m.py").read_text() == "x = 1\n"


def test_a_passing_candidate_is_shown_at_once_and_only_once(tmp_path):
    body = f"for _ in range(2): display.progress(Progress('a', 1, 1, 0, 0, {DIFF!r}))"
    assert shown(tmp_path, body=body).split("\n")[1:] == [
        "lats: This candidate passes, and is being verified:",
        "      m.py",
        "      -x = 1",
        "      +x = 2",
    ]


def test_tasks_that_were_not_reached_take_a_few_lines(summed_up):
    text = summed_up(TASK, *[LATE] * 50)
    assert "Not reached: m.py::late, " in text
    assert "and 40 more" in text
    assert "time cap (--lats-max-time). Run the same command again" in text
    assert "Tasks: 1 solved, 50 not reached" in text
    assert len(text.splitlines()) < 12


def test_a_rerun_alone_is_not_advised_where_it_would_end_the_same_way(summed_up):
    assert "raise that cap" in summed_up(LATE)
    assert "Once that is mended" in summed_up(TASK, replace(LATE, stop="model-error"))


@pytest.mark.parametrize("verdict", [Verdict.UNSOLVED, Verdict.PARTIAL])
def test_a_search_with_no_fix_says_what_came_closest_and_what_still_fails(summed_up, verdict):
    checks = (CheckResult("t::a", "f(1)", True), CheckResult("t::b", "f(2) == 4", False, "5 != 4"))
    nodes = (
        NodeResult(0, None, 0.5, 3, 0.5, origin="start"),
        NodeResult(1, 0, 0.0, 1, 0.0),
        NodeResult(2, 0, 0.5, 1, 0.5, diff=DIFF, checks=checks),
    )
    text = summed_up(replace(TASK, verdict=verdict, nodes=nodes))
    assert "Closest: try 2, reward 0.50" in text
    assert "It still fails 1 of 2 checks:\n    - t::b: f(2) == 4\n      5 != 4\n" in text
    assert text.count("+x = 2") == 1


def test_a_candidate_that_breaks_more_does_not_hide_the_failure(summed_up):
    failure, broken = CheckResult("t::b", "f(2) == 4", False), CheckResult("t::a", "f(1)", False)
    nodes = (
        NodeResult(0, None, 0.5, 2, 0.5, origin="start", checks=(failure,)),
        NodeResult(1, 0, 0.0, 1, 0.0, diff=DIFF, checks=(broken, failure)),
    )
    text = summed_up(replace(TASK, verdict=Verdict.UNSOLVED, nodes=nodes))
    assert "Closest: the starting code, reward 0.50; every candidate did worse" in text
    assert "It still fails 1 of 1 check:\n    - t::b" in text


def test_several_suites_share_one_table(summed_up):
    skipped = replace(SUITE, targets=("shop/x.py",), verdict=Verdict.SKIPPED, details={})
    text = summed_up(SUITE, skipped, replace(LATE, kind="suite"))
    assert "No test for send: it opens a socket." in text
    assert "Possible bug at shop/cart.py:3" in text
    assert (
        "Module        Verdict  Tests  Coverage    Mutants killed  Left out  Possible bugs\n"
        "shop/cart.py  solved   12     25% -> 99%  0% -> 68%       1         1\n"
        "shop/x.py     skipped  -      -           -               -         -\n\n"
    ) in text


def test_a_check_of_a_large_change_fits_a_screen(summed_up, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    long = "word " * 400
    task = replace(TASK, kind="check", evidence=(long,) * 6, warnings=(long,) * 50)
    text = summed_up(task)
    assert len(text.splitlines()) <= 40
    assert "and 48 more in the report" in text
