"""A script of our own as the model."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, Reply, Turn, estimate_tokens
from pytest_lats.result import Usage
from tests.support.projects import clean_environ, write

KEY = "sk-test-4f9a1c77b2e84d0a9c31"
STUB = {
    "m.py": "def double(x):\n    ...\n",
    "test_m.py": "from m import double\ndef test(): assert double(0) == 0 and double(4) == 8\n",
}
# It starts one child in its own group and one outside it, says who they all are, and hangs.
FAMILY = """
nap = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]
children = [subprocess.Popen(nap, start_new_session=apart) for apart in (False, True)]
print("Please log in", file=sys.stderr, flush=True)
with open(sys.argv[1] + ".new", "w") as file:
    print(os.getpid(), *(child.pid for child in children), file=file)
os.rename(sys.argv[1] + ".new", sys.argv[1])
time.sleep(120)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def script(code, *arguments):
    code = f"import json, os, subprocess, sys, time\n{code}"
    return f"command:{shlex.join([sys.executable, '-S', '-c', code, *map(str, arguments)])}"


def stop_of(model, budget=None):
    with pytest.raises(Stop) as caught:
        model.ask(Prompt("hello"), budget or Budget(50_000, 120))
    return caught.value


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def have_ended(pids):
    for pid in pids.read_text().split():
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z":
                return False
        except OSError:
            continue
    return True


def test_it_gets_the_conversation_and_its_words_in_an_empty_folder_with_no_shell(connect):
    code = "print(json.dumps([sys.stdin.buffer.read().decode(), sys.argv[1:], os.listdir()]))"
    model = connect(model=script(code) + " 'a b' $HOME * ; #1")
    prompt, budget = Prompt("café", "ignored", earlier=(Turn("a", "b"),)), Budget(5000, 120)
    text = model.ask(prompt, budget).text
    assert json.loads(text) == [prompt.as_one_text, ["a b", "$HOME", "*", ";", "#1"], []]
    assert budget.usage == Usage(1, estimate_tokens(prompt.as_one_text), estimate_tokens(text))
    assert (model.is_small, model.prefills, model.costs_money) == (False, False, True)


@on_linux
def test_a_program_is_found_from_where_the_user_is(connect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model-3b").write_text("#!/bin/sh\nprintf '\\357\\273\\277a\\r\\nb\\377'")
    Path("model-3b").chmod(0o700)
    model = connect(model="command:./model-3b --key=hunter22")
    assert (model.name, model.is_small) == ("command:model-3b", False)
    assert model.ask(Prompt(" unread" * 15_000), Budget(50_000, 120)).text == "a\nb\ufffd"


def test_its_replies_are_cached_by_its_whole_command_line_and_hold_no_key(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    code = "print(os.environ['OPENAI_API_KEY'], end='')"
    models = [connect(model=script(code, word)) for word in "aab"]
    replies = [model.ask(Prompt("hello"), Budget(5000, 120)) for model in models]
    assert replies == [Reply("[redacted]", cached=cached) for cached in (False, True, False)]


@pytest.mark.parametrize(
    ("line", "words"),
    [("no-such-program -p", "'no-such-program'.*install"), (" ", "needs a"), ("a 'b", "quote")],
)
def test_a_bad_command_line_is_a_bad_setting(connect, line, words):
    with pytest.raises(SettingsError, match=words):
        connect(model=f"command:{line}")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('half'); sys.exit('\\x1b[2JNot\\nlogged in')", "status 1 .*Not logged in"),
        ("print('Usage limit reached'); sys.exit(3)", "status 3 .*Usage limit reached"),
        ("sys.exit('Bad key ' + os.environ['LATS_API_KEY'])", r"Bad key \[redacted\]"),
        ("print(); print('Thought hard', file=sys.stderr)", "no reply .*Thought hard"),
        ("while True: print('again')", "far more than a reply.*again"),
        ("while True: print('again', file=sys.stderr)", "far more than a reply.*again"),
    ],
)
def test_a_fault_is_one_sentence_with_its_last_words(connect, monkeypatch, code, words):
    monkeypatch.setenv("LATS_API_KEY", KEY)
    budget = Budget(50_000, 120)
    with pytest.raises(Stop, match=words) as caught:
        connect(model=script(code)).ask(Prompt("hello"), budget)
    stop = caught.value
    assert stop.reason == StopReason.MODEL_ERROR
    assert stop.detail.isprintable() and len(stop.detail) < 450
    assert budget.usage.requests == 1


@pytest.mark.parametrize("caps", [(500, 120), (50_000, 120, 0.0005)], ids=["tokens", "dollars"])
def test_it_is_ended_where_its_reply_passes_a_cap(connect, caps):
    model = connect(model=script("print(' abc' * 2000, flush=True); time.sleep(200)"), price=(1, 1))
    budget = Budget(*caps)
    reply = model.ask(Prompt("hello"), budget)
    assert reply.cut and 490 <= estimate_tokens(reply.text) <= budget.usage.tokens <= 500


@on_linux
def test_silence_ends_its_whole_tree_at_the_cap_on_time(connect, tmp_path):
    pids, budget = tmp_path / "pids", Budget(5000, 1)
    with ThreadPoolExecutor(1) as pool:
        with budget.uncounted():
            stopped = pool.submit(stop_of, connect(model=script(FAMILY, pids)), budget)
            wait_until(pids.exists)
        stop = stopped.result()
    assert stop.reason == StopReason.MAX_TIME and "Please log in" in stop.detail
    wait_until(lambda: have_ended(pids))


def pytest_command(*arguments):
    return [sys.executable, "-m", "pytest", "--lats-fill", "--lats-no-challenge", *arguments]


@on_linux
def test_ctrl_c_ends_its_whole_tree(tmp_path):
    pids = tmp_path / "pids"
    command = pytest_command(f"--lats-model={script(FAMILY, pids)}", "--lats-cache=off")
    project = write(tmp_path / "project", STUB)
    with subprocess.Popen(command, cwd=project, env=clean_environ()) as run:
        wait_until(pids.exists)
        os.kill(run.pid, signal.SIGINT)
    wait_until(lambda: have_ended(pids))


def test_it_fills_a_stub(tmp_path):
    model = script("print('```python\\ndef double(x):\\n    return 2 * x\\n```')")
    command = pytest_command("--lats-apply", "--lats-cache=off")
    environ = clean_environ() | {"LATS_MODEL": model}
    subprocess.run(command, cwd=write(tmp_path, STUB), env=environ, check=True)
    assert (tmp_path / "m.py").read_text() == "def double(x):\n    return 2 * x\n"


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[tool.pytest-lats]\nmodel = " Command:sort"'},
        {"pytest.ini": "[pytest]\naddopts = --lats-model command:sort"},
        {"conftest.py": "import os\nos.environ['LATS_MODEL'] = 'command:sort'"},
    ],
    ids=["the table", "addopts", "a variable that the project sets"],
)
def test_a_projects_file_cannot_name_a_program(tmp_path, files):
    project = write(tmp_path, STUB | files)
    done = subprocess.run(pytest_command(), cwd=project, env=clean_environ(), capture_output=True)
    assert done.returncode == 4 and b"never from a project's file" in done.stderr
