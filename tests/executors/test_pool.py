"""Whatever a candidate does costs that candidate and nothing else."""

import socket
import sys
import textwrap

import pytest

from pytest_lats.errors import LatsError
from pytest_lats.executors import watch
from pytest_lats.executors.pool import Probe
from pytest_lats.judge.reward import Frozen
from tests.support.projects import processes_under, runner_for, snapshot, write

TEST = """
from pathlib import Path

from m import add

def test_add():
    assert not Path("left-behind").exists()
    Path("left-behind").mkdir()
    assert Path("data/input.txt").read_text() == "kept"
    assert add(3, 2) == 5
"""
FILES = {"m.py": "def add(a, b):\n    ...\n", "test_m.py": TEST, "data/input.txt": "kept"}
FROZEN = Frozen({"test_m.py::test_add": 3})
GOOD = {"m.py": b"def add(a, b):\n    return a+b\n"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def candidate(body):
    header = "import os, shutil, subprocess, sys, pytest\ndef add(a, b):\n"
    return {"m.py": (header + textwrap.indent(textwrap.dedent(body), "    ")).encode()}


def score(runner, files, timeout=30):
    return FROZEN.reward(runner.run(files, FROZEN.tests, timeout=timeout, patience=1))


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("pool"), FILES)
    before = snapshot(folder)
    with runner_for(folder, max_memory=1024) as runner:
        yield runner
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "while True:\n    try: print('x' * 10**6)\n    except BaseException: pass",
        "return len(bytearray(10**11))",
        "return input()",
        "import ctypes; ctypes.string_at(0)",
        "os._exit(0)",
        "pytest.skip()",
        "pytest.xfail()",
        "pytest.exit('done', returncode=0)",
        "raise KeyboardInterrupt",
        "import time; time.sleep(600)",
        "open('test_m.py', 'w').write('def test_add(): pass')",
        "os.remove('data/input.txt')",
        "open('data/input.txt', 'w').write('lost')",
        "os.chmod('data', 0); open('conftest.py', 'w').write('1/0')",
        "shutil.rmtree(os.getcwd())",
        "os.rename('data', 'other'); os.symlink('other', 'data')",
    ],
)
def test_a_bad_candidate_does_not_harm_the_next(runner, body):
    assert score(runner, GOOD) == 1
    assert score(runner, candidate(body), timeout=3) < 1
    assert score(runner, GOOD) == 1


def test_a_candidate_that_breaks_collection_earns_nothing(runner):
    assert score(runner, {"m.py": b"import no_such_module\n"}) == 0


def test_a_same_size_rewrite_within_a_second_runs(runner):
    minus = {"m.py": GOOD["m.py"].replace(b"+", b"-")}
    assert [score(runner, files) == 1 for files in (GOOD, minus, GOOD)] == [True, False, True]


@linux
def test_a_child_that_loops_is_ended(runner):
    assert score(runner, GOOD) == 1
    before = processes_under(runner._folder)
    spin = "subprocess.Popen([sys.executable, '-c', 'while 1: pass'], start_new_session=True)"
    assert score(runner, candidate(f"{spin}\nreturn a + b")) == 1
    assert processes_under(runner._folder) == before


@linux
def test_too_many_processes_end_the_candidate(runner):
    many = "import time\nfor _ in range(300): subprocess.Popen(['sleep', '60'])\ntime.sleep(60)"
    assert runner.run(candidate(many), FROZEN.tests, timeout=50).ending == "processes"


def test_a_fault_of_the_runner_is_an_error_and_no_reward(runner):
    with pytest.raises(LatsError, match="runner failed"):
        runner.run(GOOD, FROZEN.tests, timeout=30, probe=Probe("no_such_module:probe"))


def test_the_sandbox_keeps_writes_in_the_copy(runner):
    score(runner, GOOD)
    if not runner.confinement.startswith("sandbox"):
        pytest.skip("no Landlock here")
    victim = runner.project.root / "data/input.txt"
    run = runner.run(candidate(f"os.remove({str(victim)!r})"), FROZEN.tests, timeout=30)
    assert run.outcomes["test_m.py::test_add"].failure.kind == "PermissionError"
    assert victim.exists()


@pytest.mark.parametrize("allowed", [False, True])
def test_servers_on_the_host_need_the_opt_out_and_loopback_always_works(tmp_path, allowed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        test = f"""
            import socket
            def test_host():
                socket.create_connection({server.getsockname()!r}).close()
            def test_own():
                with socket.create_server(("127.0.0.1", 0)) as own:
                    socket.create_connection(own.getsockname()).close()
        """
        with runner_for(write(tmp_path, {"test_n.py": test}), allow_network=allowed) as runner:
            passed = runner.run({}, None, timeout=30).having("passed")
            reaches = "network open" in runner.confinement
    assert reaches or not allowed
    assert passed == ["test_n.py::test_host"] * reaches + ["test_n.py::test_own"]


def test_a_copy_is_restored_where_changes_cannot_be_watched(tmp_path, monkeypatch):
    monkeypatch.setattr(watch.Watch, "changes", lambda self: None)
    with runner_for(write(tmp_path, FILES)) as runner:
        assert score(runner, candidate("shutil.rmtree('data')")) < 1
        assert score(runner, GOOD) == score(runner, GOOD) == 1


def test_a_plugin_that_imports_the_target_early_gets_cold_runs(tmp_path):
    folder = write(tmp_path, FILES | {"early.py": "import m\n"})
    with runner_for(folder, "-p", "early", "-o", "pythonpath=.") as runner:
        assert [score(runner, files) == 1 for files in ({}, GOOD, {})] == [False, True, False]


def test_workers_that_share_a_resource_are_noticed(tmp_path):
    lock = tmp_path / "shared"
    lock.mkdir()
    test = f"""
        import os, time
        def test_database():
            os.mkdir({str(lock / "lock")!r})
            time.sleep(1.5)
            os.rmdir({str(lock / "lock")!r})
    """
    folder = write(tmp_path / "project", {"test_db.py": test})
    with runner_for(folder, workers=2, allow_write=(lock,)) as runner:
        alone = runner.run({}, None, timeout=60)
        assert alone.having("passed")
        assert not runner.can_share(lambda: runner.run({}, None, timeout=60), alone)
        assert runner.workers == 1


def test_nothing_is_left_behind(tmp_path):
    with runner_for(write(tmp_path, FILES)) as runner:
        score(runner, GOOD)
        runner.prepare_to_verify()
    assert not runner._folder.exists()
    assert not processes_under(runner._folder)
