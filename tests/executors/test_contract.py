"""What every executor promises."""

from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace

import pytest

from pytest_lats.executors.cluster import open_cluster
from pytest_lats.executors.executor import RunnerError
from pytest_lats.probes.watch_value import ValueSeen, WatchValue
from pytest_lats.settings import Settings
from pytest_lats.worker.outcomes import Ending
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.support.cluster import wait_until
from tests.support.executors import run
from tests.support.projects import runner_for, snapshot, write

TEST = """
import pathlib, subprocess, pytest
from m import add

@pytest.mark.parametrize("here", [__file__], ids=[__file__])
def test_add(here):
    assert subprocess.check_output("./tool.sh") == pathlib.Path("link").read_bytes()
    assert add(3, 2) == 5
    assert add(0, 0) == 0
"""
FILES = {
    "src/m.py": "def add(a, b):\n    return a - b\n",
    "pytest.ini": "[pytest]\npythonpath = src",
    "test_m.py": TEST,
    "tool.sh": "#!/bin/sh\necho kept",
    "data/input.txt": "kept\n",
}


def adding(body):
    return {"src/m.py": f"import os, time\ndef add(a, b):\n    {body}\n".encode()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("contract"), FILES)
    (folder / "tool.sh").chmod(0o755)
    (folder / "link").symlink_to("data/input.txt")
    before = snapshot(folder)
    with runner_for(folder, workers=2) as local:
        yield local
    assert snapshot(folder) == before


@pytest.fixture(scope="module", params=["local", "cluster"])
def executor(request, home):
    with ExitStack() as stack:
        if request.param == "local":
            yield home
            return
        address, said = request.getfixturevalue("cluster").address, []
        opened = open_cluster(address, home.project, Settings(), home, said.append)
        executor = stack.enter_context(opened)
        yield executor
        assert said == [f"Running candidates on the cluster at {address}."]
        assert executor.remote_runs >= 10


def only(done):
    [outcome] = done.outcomes.values()
    return outcome


def test_each_request_gets_its_own_run(executor):
    bodies = ["return a + b", "return 5", "return 1 / 0", "return a + b"]
    futures = [executor.submit(RunRequest(adding(body), Selection.USERS, 60)) for body in bodies]
    checks = [[check.passed for check in only(each.result()).checks] for each in futures]
    assert checks == [[True] * 3, [True, True, False], [True, False, False], [True] * 3]
    assert executor.capacity == 2


def test_a_run_is_the_same_as_at_home(executor, home):
    files = adding("from new.part import plus; return plus(a, b)")
    files["src/new/part.py"] = b"def plus(a, b):\n    raise ValueError(set('abcdef'))\n"
    tests = list(run(home).outcomes)
    theirs, ours = (run(each, files, tests, coverage=True) for each in (executor, home))
    assert replace(only(theirs), seconds=0) == replace(only(ours), seconds=0)
    assert only(theirs).lines["src/new/part.py"] == {1, 2}


@pytest.mark.parametrize(
    ("body", "ending", "kind"),
    [
        ("time.sleep(600)", Ending.TIMEOUT, "Timeout"),
        ("while True: pass", Ending.FINISHED, "Timeout"),
        ("os._exit(1)", Ending.CRASHED, "Ended"),
    ],
)
def test_a_bad_candidate_costs_only_itself(executor, body, ending, kind):
    done = run(executor, adding(body), timeout=60 if ending != "timeout" else 3, patience=0.2)
    assert (done.ending, only(done).failure.kind) == (ending, kind)
    assert run(executor, adding("return a + b")).having("passed")


def test_a_probes_events_come_back_typed(executor):
    done = run(executor, probe=WatchValue("src/m.py", 2, "a"))
    assert done.events == (ValueSeen("3"), ValueSeen("0"))


def test_a_fault_of_a_probe_is_raised_and_costs_no_worker(executor):
    with pytest.raises(RunnerError):
        run(executor, tests=Selection.NO_SESSION, probe=WatchValue("src/m.py", 2, "f()"))
    assert executor.capacity == 2


def test_cancelling_frees_the_workers(executor, home, request):
    sleeper = adding("open('asleep', 'w').close(); time.sleep(600)")
    futures = [executor.submit(RunRequest(sleeper, Selection.USERS, 600)) for _ in range(3)]
    folder = home._folder if executor is home else request.getfixturevalue("cluster").folder
    wait_until(lambda: len(list(folder.rglob("asleep"))) == 2)
    for future in reversed(futures):
        future.cancel()
        with pytest.raises(CancelledError):
            future.result()
    assert run(executor, adding("return a + b"), timeout=30).having("passed")
