"""What is sent to a cluster, which workers are trusted, and what its faults cost."""

import pickle
import re
import signal
import socket
import sys
from contextlib import contextmanager
from pathlib import PureWindowsPath

import pytest

from pytest_lats.errors import LatsError, Stop
from pytest_lats.executors.cluster import check_cluster, open_cluster
from pytest_lats.executors.cluster.shipment import pack, portable
from pytest_lats.probes.screen import Replacement, Screen
from pytest_lats.probes.swap import FunctionSource
from pytest_lats.settings import Settings
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.support.cluster import Cluster, wait_until
from tests.support.executors import run
from tests.support.projects import fill, processes_under, runner_for, write

pytest.importorskip("distributed")

KEY = "sk-test-0123456789abcdef"
FILES = {"m.py": "def one(): return 2", "test_m.py": "import m\ndef test(): assert m.one() == 1"}
GOOD = {"m.py": b"def one(): return 1"}
# It waits on a worker until the test lets it go, and never at home.
WAITS = b"""
import os, time
def one():
    open("waiting", "w").close()
    while "WORKER" in os.environ and not os.path.exists(os.environ["TMPDIR"] + "/../../../go"):
        time.sleep(0.05)
    return 1
"""


@contextmanager
def opened(cluster, folder, *args, **settings):
    said = []
    with (
        runner_for(folder, *args, workers=1) as local,
        open_cluster(
            cluster.address, local.project, Settings(**settings), local, said.append
        ) as executor,
    ):
        executor.said, executor.local = said, local
        try:
            yield executor
        finally:
            print(*said, sep="\n")


def submit_waiting(executor, count):
    return [
        executor.submit(RunRequest({"m.py": WAITS}, Selection.USERS, 600)) for _ in range(count)
    ]


def is_waiting(cluster, number):
    return bool(list(cluster.temp(number).glob("pytest-lats-*/*/*/waiting")))


def stored(cluster):
    files = (path for path in cluster.folder.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files)


def is_clean(cluster):
    return not list(cluster.folder.glob("worker-*/pytest-lats-*"))


def test_a_repair_from_the_command_to_the_patch(cluster, tmp_path):
    done = fill(write(tmp_path, FILES), None, "--lats-apply", f"--lats-cluster={cluster.address}")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert "Running candidates on the cluster" in done.output
    assert "Traceback" not in done.output
    wait_until(lambda: is_clean(cluster))


def test_a_second_run_sends_only_what_changed(cluster, tmp_path):
    folder = write(tmp_path, FILES | {"data.txt": "x" * 100_000})
    sent = []
    for change in ({}, {"m.py": "def one(): return 33"}):
        with opened(cluster, write(folder, change)) as executor:
            wait_until(lambda: len(executor._admitted) == 2)
            assert run(executor, GOOD).having("passed")
        sent.append(executor.admission.bytes_sent)
        wait_until(lambda: is_clean(cluster))
    assert 100_000 <= sent[0] < 101_000  # the workers may have the small files already
    assert sent[1] == len("def one(): return 33")


def test_keys_and_secrets_stay_at_home_unless_they_are_named(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("DB_PASSWORD", "from-the-environment")
    files = {
        ".gitignore": "*.pem\n.env\ncache.txt\nconfig.yml",
        "config.yml": "db_password: in-the-yaml-file",
        ".env": "PASSWORD=in-the-env-file",
        "client.pem": "in-the-pem-file",
        "notes.txt": f"my key is {KEY}",
        "cache.txt": "ignored, and no secret",
        "test_needs.py": "def test(): open('client.pem').close(), open('cache.txt').close()",
    }
    folder = write(tmp_path, FILES | files)
    with opened(cluster, folder, "--lats-base-url", "http://me:in-the-url@localhost") as executor:
        assert run(executor, GOOD).having("failed") == []
        assert "in-the-url" not in repr(executor._shipment.manifest)
        assert "from-the-environment" not in repr(executor._shipment.manifest)
    assert executor.remote_runs == 0
    assert "test_needs.py::test passed here, and failed there with FileNotFound" in executor.said[0]
    assert (
        ".env, client.pem, config.yml, notes.txt, which stayed at home, see --lats-send"
        in executor.said[0]
    )
    assert executor.said[1:] == ["No worker can be used, so candidates run here."]
    wait_until(lambda: is_clean(cluster))

    with opened(cluster, folder, send=(folder / "client.pem", folder / "notes.txt")) as executor:
        assert run(executor, GOOD).having("failed") == []
        assert run(executor, {"m.py": f"one = {KEY!r}".encode()}).having("failed")
        # A probe carries code too, which may be that of a file that stayed at home.
        edit = Replacement(FunctionSource("m.py", 1, f"def one(): return {KEY!r}"), 0, 0, "")
        assert run(executor, probe=Screen((edit,), (), 5, 5)).events
        wait_until(lambda: len(executor._admitted) == 2)
        there = stored(cluster)
    assert executor.remote_runs == 1
    assert b"in-the-pem-file" in there
    assert KEY.encode() not in there and b"in-the-env-file" not in there
    assert b"in-the-yaml-file" not in there
    wait_until(lambda: is_clean(cluster) and not list(cluster.folder.rglob("lats-secrets-*")))
    assert b"in-the-pem-file" not in stored(cluster)


def test_a_worker_that_spills_to_disk_keeps_the_project(cluster, tmp_path):
    from distributed import Client

    def spill(dask_worker):
        while dask_worker.data.fast:
            assert dask_worker.data.evict() >= 0

    with opened(cluster, write(tmp_path, FILES)) as executor:
        wait_until(lambda: len(executor._admitted) == 2)
        with Client(cluster.address, set_as_default=False) as client:
            client.run(spill)
        assert run(executor, GOOD).having("passed")
    assert executor.remote_runs == 1
    wait_until(lambda: is_clean(cluster))


def test_a_manifest_has_no_path_that_another_platform_cannot_build(tmp_path):
    with runner_for(write(tmp_path, FILES)) as local:
        manifest = pack(local.project, Settings(allow_write=(tmp_path,))).manifest
    kinds = set(re.findall(rb"\w*(?:Posix|Windows)Path", pickle.dumps(manifest, protocol=0)))
    assert kinds == {b"PurePosixPath"}
    assert str(portable(PureWindowsPath(r"C:\work\shop"))) == "/work/shop"


def test_a_missing_package_is_named(cluster, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "site", {"only_here.py": ""}))
    folder = write(tmp_path / "project", FILES | {"test_more.py": "import only_here"})
    with opened(cluster, folder) as executor:
        assert run(executor, GOOD).having("passed") == ["test_m.py::test"]
    assert "No module named 'only_here'; install what the project imports" in executor.said[0]
    assert (executor.remote_runs, executor.capacity) == (0, 1)


def test_an_interrupt_ends_the_remote_work(cluster, tmp_path):
    with opened(cluster, write(tmp_path, FILES)) as executor:
        futures = submit_waiting(executor, 3)
        wait_until(lambda: is_waiting(cluster, 0) and is_waiting(cluster, 1))
        executor.local.cancel()
        for future in futures:
            with pytest.raises(Stop):
                future.result()
    wait_until(lambda: is_clean(cluster) and not processes_under(cluster.temp(0)))


def test_no_fault_loses_a_candidate(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_lats.executors.cluster.executor._SILENT_SECONDS", 5)
    with (
        Cluster(tmp_path / "cluster", workers=2) as cluster,
        opened(cluster, write(tmp_path / "project", FILES)) as executor,
    ):
        futures = submit_waiting(executor, 3)
        wait_until(lambda: is_waiting(cluster, 0) and is_waiting(cluster, 1))
        cluster.workers[0].kill()
        cluster.workers[1].send_signal(signal.SIGSTOP)
        assert all(future.result().having("passed") for future in futures)

        cluster.add_workers(1)
        wait_until(lambda: executor._admitted)
        (cluster.folder / "go").touch()
        before = executor.remote_runs
        assert submit_waiting(executor, 1)[0].result().having("passed")
        assert executor.remote_runs == before + 1

        (cluster.folder / "go").unlink()
        futures = submit_waiting(executor, 2)
        cluster.scheduler.kill()
        assert all(future.result().having("passed") for future in futures)
    said = " ".join(executor.said)
    assert "has left" in said and "stopped answering" in said and "was lost" in said


def test_a_killed_workers_candidate_runs_on_the_other(tmp_path):
    with (
        Cluster(tmp_path / "cluster", workers=2) as cluster,
        opened(cluster, write(tmp_path / "project", FILES)) as executor,
    ):
        futures = submit_waiting(executor, 4)
        wait_until(lambda: is_waiting(cluster, 0) and is_waiting(cluster, 1))
        cluster.workers[0].kill()
        (cluster.folder / "go").touch()
        assert all(future.result().having("passed") for future in futures)
        assert executor.remote_runs == 4
        wait_until(lambda: executor.capacity == 1)  # the next look at the scheduler shows the loss


def test_a_wrong_address_gets_one_sentence():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"nonsense://127.0.0.1:{port}"):
            with pytest.raises(LatsError, match="No Dask scheduler was reached at") as error:
                check_cluster(address)
            assert "\n" not in str(error.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(LatsError, match=r"pip install distributed"):
        check_cluster("tcp://127.0.0.1:1")
