"""The run as a whole: settings, caps, secrets, faults and interruptions."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.projects import (
    clean_environ,
    fenced,
    fill,
    processes_under,
    run_pytest,
    write,
)
from tests.support.server import Answer, ScriptedServer

FILES = {
    "m.py": "def double(x):\n    ...\n",
    "test_m.py": """
        from m import double
        def test():
            assert double(0) == 0
            assert double(4) == 8
    """,
}
TWO = FILES | {
    "n.py": "def triple(x):\n    ...\n",
    "test_n.py": "from n import triple\ndef test(): assert triple(2) == 6 and triple(1) == 3",
}
RIGHT, HALF = fenced("def double(x): return x + x"), fenced("def double(x): return x")
QUICK = ("--lats-no-challenge", "--lats-no-edits")


def test_a_plain_run_loads_the_plugin_and_nothing_else(tmp_path):
    test = """
        import sys
        def test():
            ours = {n for n in sys.modules if n.startswith(("pytest_lats", "openai", "tomli"))}
            assert ours == {"pytest_lats", "pytest_lats.plugin", "pytest_lats.hookspecs"}
    """
    done = run_pytest(write(tmp_path, {"test_it.py": test}))
    assert (done.status, done.report) == (0, None), done.output


def test_options_are_known_wherever_they_are_given(tmp_path):
    green = {"test_it.py": "def test(): pass"}
    in_file = {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = ["--lats-model=none"]'}
    assert run_pytest(write(tmp_path / "a", green | in_file)).status == 0
    folder = write(tmp_path / "b", green)
    assert run_pytest(folder, PYTEST_ADDOPTS="--lats-n=2").status == 0
    assert "--lats-max-tokens" in run_pytest(folder, "--help").output


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["--lats-fill", "--lats-model=none", "--lats-n=many"], "--lats-n"),
        (["--lats-fill", "--lats-model=none", "--lats-target=test_m.py::test"], "--lats-target"),
        (["--lats-apply"], "--lats-fill"),
        (["--lats-check", "--lats-apply"], "--lats-fill"),
        (["--lats-check", "--lats-fill"], "two jobs"),
        (["--lats-update-tests"], "--lats-fill"),
        (["--lats-since=HEAD"], "--lats-check"),
    ],
)
def test_a_bad_setting_is_one_sentence_before_any_test(tmp_path, args, named):
    done = run_pytest(write(tmp_path, FILES), *args)
    [line] = [line for line in done.output.splitlines() if line.startswith("ERROR")]
    assert (done.status, named in line, "collected" in done.output) == (4, True, False)


def test_the_cap_on_tokens_holds_and_a_hard_task_leaves_some_for_the_next(tmp_path):
    numbers = itertools.count(3)

    def reply(prompt):
        wrong = f"def double(x): return x * {next(numbers)}"
        return fenced("def triple(x): return 3 * x" if "`triple`" in prompt else wrong)

    with ScriptedServer(reply) as server:
        flags = ["--lats-max-tokens=2000", "--lats-prompts=small"]  # so each stub is a task
        done = fill(write(tmp_path, TWO), server, *flags, *QUICK)
    usage, stops = done.report["usage"], [task["stop"] for task in done.report["tasks"]]
    assert (done.verdicts, stops) == (["solved", "partial"], ["solved", "max-tokens"])
    assert usage["prompt_tokens"] + usage["completion_tokens"] <= 2000


def test_the_cap_on_time_ends_a_request_that_hangs(tmp_path):
    with ScriptedServer([Answer(hang=True)]) as server:
        done = fill(write(tmp_path, FILES), server, "--lats-max-time=15", *QUICK)
    assert (done.verdicts, done.task["stop"]) == (["unsolved"], "max-time")


def test_a_final_fault_stops_the_run_and_keeps_what_was_solved(tmp_path):
    folder = write(tmp_path, TWO)
    with ScriptedServer([RIGHT, Answer("no credit", status=402)]) as server:
        done = fill(folder, server, "--lats-apply", "--tb=no", *QUICK)
    assert (done.status, done.verdicts, len(server.requests)) == (1, ["solved", "unsolved"], 2)
    assert "x + x" in (folder / "m.py").read_text()
    assert done.report["error"]
    assert "Traceback" not in done.output


def test_secrets_reach_no_candidate_prompt_report_or_cache(tmp_path):
    key, token = "sk-model-0123456789abcdef", "tok-deploy-9876543210fedcba"
    test = """
        import os
        from m import double
        def test():
            print("noise\\n" * 50_000)
            assert double(2) == os.environ["API_KEY"]
    """
    folder = write(tmp_path / "project", FILES | {"test_m.py": test})
    snoop = """
        import glob, os
        def double(x):
            seen = dict(os.environ).values()
            files = [open(p, "rb").read() for p in glob.glob("/proc/self/environ")]
            return [part[::-1] for part in map(str, [*seen, *files]) if "sk-" + "model" in part]
    """
    with ScriptedServer([fenced(snoop)]) as server:
        flags = ["--lats-n=2", "--lats-iterations=1", f"--lats-html={tmp_path}/page.html", *QUICK]
        settings = {"LATS_CACHE": "on", "LATS_CACHE_DIR": str(tmp_path / "cache")}
        done = fill(folder, server, *flags, LATS_API_KEY=key, API_KEY=token, **settings)
    assert "assert [] ==" in server.prompts[1]
    assert max(map(len, server.prompts)) < 3000
    stored = [path.read_text() for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    texts = [
        *server.prompts,
        *stored,
        json.dumps(done.report),
        (tmp_path / "page.html").read_text(),
    ]
    assert stored
    assert not [text for text in texts if key in text or token[-10:] in text]


def test_context_is_trimmed_to_the_window_or_the_cause_is_named(tmp_path):
    helpers = "".join(
        f"def helper_{n}(a, b):\n    'Step {n} of it.'\n    return a\n" for n in range(900)
    )
    folder = write(tmp_path, FILES | {"m.py": helpers + FILES["m.py"]})
    with ScriptedServer([RIGHT]) as server:
        assert fill(folder, server, "--lats-window=4000", *QUICK).verdicts == ["solved"]
        assert len(server.prompts[0]) < 4 * 3000
        assert "double(4) == 8" in server.prompts[0]
        write(folder, {"m.py": f"def double(x):\n    '{'word ' * 9000}'\n    ...\n"})
        done = fill(folder, server, "--lats-window=4000", *QUICK)
    assert "--lats-window" in done.task["reason"]
    assert len(server.requests) == 1


def test_a_rerun_pays_only_for_what_is_new(tmp_path):
    folder = write(tmp_path / "project", FILES)
    settings = {"LATS_CACHE": "on", "LATS_CACHE_DIR": str(tmp_path / "cache")}
    with ScriptedServer([HALF, RIGHT]) as server:
        runs = [
            fill(folder, server, "--lats-strategy=greedy", *QUICK, **settings) for _ in range(3)
        ]
    assert [done.verdicts for done in runs] == [["partial"], ["solved"], ["solved"]]
    assert [done.report["usage"]["requests"] for done in runs] == [1, 1, 0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_best_so_far_and_leaves_nothing_behind(tmp_path, number):
    folder, temp = write(tmp_path / "project", FILES), tmp_path / "temp"
    temp.mkdir()
    asked_again = threading.Event()

    def reply(prompt):
        if "Your edits are applied" not in prompt:
            return HALF
        asked_again.set()
        return Answer(hang=True)

    with ScriptedServer(reply) as server:
        model = ["--lats-model=scripted", f"--lats-base-url={server.url}"]
        with subprocess.Popen(
            [sys.executable, "-m", "pytest", "--lats-fill", *model, *QUICK],
            cwd=folder,
            env=clean_environ(TMPDIR=str(temp), LATS_CACHE="off"),
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as process:
            assert asked_again.wait(120)
            os.kill(process.pid, number)
    [task] = json.loads((folder / ".lats/report.json").read_text())["tasks"]
    assert (process.returncode, task["verdict"], task["stop"]) == (1, "partial", "interrupted")
    assert (folder / task["patch"]).exists()
    assert (list(temp.iterdir()), processes_under(temp)) == ([], set())


def test_two_runs_at_once_do_not_harm_each_other(tmp_path):
    folder = write(tmp_path, FILES)

    def run(body):
        with ScriptedServer([fenced(f"def double(x): return {body}")]) as server:
            output = fill(folder, server, *QUICK).output
        return (folder / output.split()[-1]).read_text()

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(run, ["x + x", "2 * x"])
    assert ("x + x" in first, "2 * x" in second) == (True, True)


def test_a_rerun_replays_a_repair_that_won(tmp_path):
    folder = write(tmp_path / "project", FILES)
    settings = {"LATS_CACHE": "on", "LATS_CACHE_DIR": str(tmp_path / "cache")}
    with ScriptedServer([HALF, RIGHT, "Something else."]) as server:
        first, again = (fill(folder, server, *QUICK, **settings) for _ in range(2))
    assert (again.verdicts, len(server.requests)) == (["solved"], 2)
    assert again.report["diff"] == first.report["diff"]


ANSWERS = f"""
import sys
from pathlib import Path
import pytest

def pytest_lats_propose(targets):
    if targets == ["m.py::double"]:
        return {RIGHT!r}
"""
EXITS = "def pytest_lats_reward(targets): return sys.exit(0) if 'n.py' in targets[0] else None"


@pytest.mark.parametrize(
    ("more", "hook"),
    [
        ("    raise KeyError('oops')", "pytest_lats_propose"),
        ("    return '```python\\ndef triple(x): return 0\\n```'\n" + EXITS, "pytest_lats_reward"),
        ("def pytest_lats_result(): pytest.fail('oops')", "pytest_lats_result"),
    ],
)
def test_a_hook_that_raises_is_named_and_what_was_solved_is_kept(tmp_path, more, hook):
    folder = write(tmp_path, TWO | {"conftest.py": ANSWERS + more})
    done = fill(folder, None, "--tb=no", "--lats-strategy=greedy", *QUICK)
    assert (done.status, done.verdicts[0], "Traceback" in done.output) == (1, "solved", False)
    assert f"{hook} raised" in done.report["error"]
    assert "x + x" in (folder / done.report["patch"]).read_text()


@pytest.mark.parametrize("broken", ["fill.job.Fill.run", "report.summary.outcome"])
def test_a_fault_of_our_own_is_the_report_s_error(tmp_path, broken):
    conftest = f"import pytest\npytest.MonkeyPatch().setattr('pytest_lats.{broken}', None)"
    done = fill(write(tmp_path, FILES | {"conftest.py": conftest}), None, "--tb=no")
    assert (done.status, "Traceback" in done.output) == (1, False)
    assert done.report["error"].startswith("A fault in pytest-lats ended the run: TypeError")
    assert "A fault in pytest-lats" in done.output


@pytest.mark.parametrize(
    ("saved", "applied"), [("test_m.py", False), ("want.txt", False), ("run.log", True)]
)
def test_a_file_saved_meanwhile_never_gives_a_false_status(tmp_path, saved, applied):
    test = "from m import double\ndef test(): assert double(4) == int(open('want.txt').read())"
    saves = f"def pytest_lats_reward(): Path(__file__).with_name({saved!r}).write_text('99') * 0"
    folder = write(
        tmp_path, FILES | {"test_m.py": test, "want.txt": "8", "conftest.py": ANSWERS + saves}
    )
    done = fill(folder, None, "--lats-apply", *QUICK)
    assert (done.status, done.report["applied"]) == (0 if applied else 1, applied)
    assert (done.report["error"] or saved).startswith(saved)
    assert "x + x" in (folder / done.report["patch"]).read_text()


def test_where_nothing_can_be_saved_no_file_is_claimed(tmp_path):
    in_the_way = "Path('.lats').touch()"  # root could write to a read-only folder
    folder = write(tmp_path, FILES | {"conftest.py": ANSWERS + in_the_way})
    done = fill(folder, None, *QUICK)
    assert (done.status, "Report:" in done.output) == (1, False)
    for said in ("x + x", "No report was written", "The patch was not saved"):
        assert said in done.output


def test_a_mended_error_in_collection_is_not_the_status(tmp_path):
    test = "from m import double\nEIGHT = double(4) + 0\ndef test(): assert EIGHT == 8"
    files = FILES | {"test_m.py": test, "conftest.py": ANSWERS, "n.py": "def left(x):\n    ...\n"}
    done = fill(write(tmp_path, files), None, "--lats-apply", "--lats-strategy=greedy", *QUICK)
    assert (done.status, done.report["applied"]) == (1, True)
