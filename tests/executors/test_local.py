"""Whatever a candidate does costs that candidate and nothing else."""

import errno
import os
import shutil
import socket
import sys
import tempfile
import textwrap
import time

import pytest

from pytest_lats.errors import LatsError, Stop, StopReason
from pytest_lats.executors.copies import watch
from pytest_lats.probes.watch_value import WatchValue
from pytest_lats.worker.outcomes import Ending
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.support.cluster import wait_until
from tests.support.executors import run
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
TESTS = ["test_m.py::test_add"]
GOOD = {"m.py": b"def add(a, b):\n    return a+b\n"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def candidate(body):
    header = "import os, shutil, subprocess, sys, pytest\ndef add(a, b):\n"
    return {"m.py": (header + textwrap.indent(textwrap.dedent(body), "    ")).encode()}


def passes(runner, files, timeout=30):
    done = run(runner, files, TESTS, timeout=timeout, patience=1)
    return done.ending is Ending.FINISHED and done.having("passed") == TESTS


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
    assert passes(runner, GOOD)
    assert not passes(runner, candidate(body), timeout=3)
    assert passes(runner, GOOD)


def test_a_candidate_that_breaks_collection_earns_nothing(runner):
    [outcome] = run(runner, {"m.py": b"import no_such_module\n"}, TESTS).outcomes.values()
    assert (outcome.id, outcome.status, outcome.checks) == ("test_m.py", "failed", ())


def test_a_same_size_rewrite_within_a_second_runs(runner):
    minus = {"m.py": GOOD["m.py"].replace(b"+", b"-")}
    assert [passes(runner, files) for files in (GOOD, minus, GOOD)] == [True, False, True]


@linux
def test_a_child_that_loops_is_ended(runner):
    assert passes(runner, GOOD)
    before = processes_under(runner._folder)
    spin = "subprocess.Popen([sys.executable, '-c', 'while 1: pass'], start_new_session=True)"
    assert passes(runner, candidate(f"{spin}\nreturn a + b"))
    assert processes_under(runner._folder) == before


@linux
def test_too_many_processes_end_the_candidate(runner):
    many = "import time\nfor _ in range(300): subprocess.Popen(['sleep', '60'])\ntime.sleep(60)"
    assert run(runner, candidate(many), TESTS, timeout=50).ending == "processes"


def test_a_fault_of_the_runner_is_an_error_and_no_reward(runner):
    with pytest.raises(LatsError, match="runner failed"):
        run(runner, GOOD, TESTS, timeout=30, probe=WatchValue("m.py", 1, "a call()"))


def test_the_sandbox_keeps_writes_in_the_copy(runner):
    passes(runner, GOOD)
    if not runner.confinement.startswith("sandbox"):
        pytest.skip("no Landlock here")
    victim = runner.project.root / "data/input.txt"
    done = run(runner, candidate(f"os.remove({str(victim)!r})"), TESTS, timeout=30)
    assert done.outcomes["test_m.py::test_add"].failure.kind == "PermissionError"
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
            passed = run(runner, timeout=30).having("passed")
            reaches = "network open" in runner.confinement
    assert reaches or not allowed
    assert passed == ["test_n.py::test_host"] * reaches + ["test_n.py::test_own"]


def test_a_copy_is_restored_where_changes_cannot_be_watched(tmp_path, monkeypatch):
    monkeypatch.setattr(watch.Watch, "changes", lambda self: None)
    with runner_for(write(tmp_path, FILES)) as runner:
        assert not passes(runner, candidate("shutil.rmtree('data')"))
        assert passes(runner, GOOD) and passes(runner, GOOD)


def test_a_plugin_that_imports_the_target_early_gets_cold_runs(tmp_path):
    folder = write(tmp_path, FILES | {"early.py": "import m\n"})
    with runner_for(folder, "-p", "early", "-o", "pythonpath=.") as runner:
        assert [passes(runner, files) for files in ({}, GOOD, {})] == [False, True, False]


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
        alone = run(runner, timeout=60)
        assert alone.having("passed")
        assert not runner.check_side_by_side(RunRequest({}, Selection.WHOLE_SUITE, 60), alone)
        assert runner.capacity == 1


@linux
@pytest.mark.parametrize("when", ["starting", "running"])
def test_a_worker_that_is_killed_starts_again(tmp_path, when):
    folder, flag = write(tmp_path / "project", FILES), tmp_path / "killed"
    waits = f"open('waiting', 'w').close()\nwhile not os.path.exists({str(flag)!r}): pass"
    with runner_for(folder, workers=1) as runner:
        future = runner.submit(RunRequest(candidate(f"{waits}\nreturn a + b"), TESTS, 120))
        wait_until(lambda: runner._workers.processes)
        if when == "running":
            wait_until(lambda: list(runner._folder.glob("*/*/waiting")))
        [worker] = runner._workers.processes
        worker._process.kill()
        wait_until(lambda: runner._workers.processes - {worker} or future.done())
        flag.touch()
        assert future.result().having("passed") == TESTS


def test_nothing_is_left_behind(tmp_path):
    with runner_for(write(tmp_path, FILES)) as runner:
        passes(runner, GOOD)
        runner.prepare_to_verify()
    assert not runner._folder.exists()
    assert not processes_under(runner._folder)


def test_a_start_up_hook_may_print(tmp_path, monkeypatch):
    write(tmp_path / "site", {"sitecustomize.py": "print('profile loaded', flush=True)"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    with runner_for(write(tmp_path / "project", FILES)) as runner:
        runner.warm_up()
        assert passes(runner, GOOD)
        assert runner.verify(GOOD, TESTS, timeout=60).having("passed") == TESTS


def test_a_start_that_hangs_ends_at_the_cap(tmp_path, monkeypatch):
    write(tmp_path / "site", {"sitecustomize.py": "import time; time.sleep(600)"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    folder = write(tmp_path / "project", FILES)
    with runner_for(folder, max_time=1) as runner, pytest.raises(Stop) as stop:
        passes(runner, GOOD, timeout=1)
    assert stop.value.reason is StopReason.MAX_TIME
    assert not processes_under(runner._folder)


def test_a_full_temporary_folder_is_named(tmp_path, monkeypatch):
    def copy_to_a_full_disk(source, _):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(source))

    monkeypatch.setattr(shutil, "copyfile", copy_to_a_full_disk)
    with runner_for(write(tmp_path, FILES)) as runner, pytest.raises(LatsError) as error:
        passes(runner, GOOD)
    assert f"temporary folder {tempfile.gettempdir()} has no room" in str(error.value)


def test_cancelling_ends_a_run_that_is_under_way(tmp_path):
    with runner_for(write(tmp_path, FILES), workers=1) as runner:
        sleeper = candidate("open('asleep', 'w').close(); import time; time.sleep(600)")
        future = runner.submit(RunRequest(sleeper, TESTS, 600))
        while not list(runner._folder.glob("*/*/asleep")):
            time.sleep(0.05)
        assert future.cancel()
        assert passes(runner, GOOD)


def test_candidates_share_a_hash_seed_that_their_tests_do_not_inherit(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    test = "import os\ndef test(): assert 0, (hash('a'), os.environ.get('PYTHONHASHSEED'))"
    with runner_for(write(tmp_path, {"test_h.py": test}), workers=2) as runner:
        futures = [runner.submit(RunRequest({}, Selection.USERS, 60)) for _ in range(2)]
        [message] = {each.result().outcomes["test_h.py::test"].failure.message for each in futures}
    assert ", None)" in message


def test_a_verification_keeps_the_users_threshold_for_coverage(tmp_path):
    pytest.importorskip("pytest_cov")
    longer = {"m.py": GOOD["m.py"] + b"def unused():\n    return 1\n"}
    with runner_for(write(tmp_path, FILES), "--cov=m", "--cov-fail-under=90") as runner:
        enough = runner.verify(GOOD, Selection.USERS, timeout=60)
        short = runner.verify(longer, Selection.USERS, timeout=60)
    assert (enough.exit_status, enough.coverage_shortfall) == (0, "")
    assert (short.exit_status, short.having("failed")) == (1, [])
    assert short.coverage_shortfall == "Coverage is 75.00%, under your threshold of 90%."


def test_a_verification_runs_tests_in_the_order_given(tmp_path):
    files = {"test_a.py": "def test(): pass", "test_b.py": "def test(): pass"}
    with runner_for(write(tmp_path, files)) as runner:
        done = runner.verify({}, [".", "test_a.py"], timeout=60)
    assert list(done.outcomes) == ["test_b.py::test", "test_a.py::test"]


def test_a_test_that_hangs_after_a_failed_check_keeps_that_failure_and_counts_as_hanging(tmp_path):
    test = "from m import add\ndef test_add():\n    assert add(1, 1) == 2\n    assert add(3, 2)\n"
    folder = write(tmp_path, FILES | {"test_m.py": test})
    with runner_for(folder) as runner:
        done = run(runner, candidate("while a > b: pass"), TESTS, timeout=30, patience=0.2)
    [outcome] = done.outcomes.values()
    assert (outcome.failure.kind, outcome.hangs) == ("AssertionError", True)


def test_the_fixture_that_pytest_keeps_in_an_object_is_found(tmp_path):
    with runner_for(write(tmp_path, {"test_it.py": "def test(tmpdir): assert tmpdir"})) as runner:
        assert run(runner).having("passed") == ["test_it.py::test"]
