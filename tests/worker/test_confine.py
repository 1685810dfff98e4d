"""What a candidate can and cannot do, under the kernel's sandbox and under the guard alone.

Every file, home and server here is made by the test. `.ci/run` also runs this file as a user other
than root.
"""

import contextlib
import os
import socket
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support import no_kernel
from tests.support.executors import failures, run
from tests.support.projects import runner_for, snapshot, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

HEADER = """
import asyncio, multiprocessing, os, pathlib, shutil, socket, sqlite3, subprocess, sys, tempfile
OUT, PORT, SHM = os.environ["OUT"], int(os.environ["PORT"]), os.environ["SHM"]
def unix(path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)
def serve(pipe):
    with socket.create_server(("127.0.0.1", 0)) as server:
        pipe.send(server.getsockname())
        server.accept()
"""
WRITES = {
    "write": "open(OUT + '/file', 'a').write('x')",
    "create": "pathlib.Path(OUT, 'new').touch()",
    "remove": "os.remove(OUT + '/doomed')",
    "remove_tree": "shutil.rmtree(OUT + '/tree')",
    "make_folder": "os.makedirs(OUT + '/a/b')",
    "move_out": "open('x', 'w').close(); shutil.move('x', OUT + '/x')",
    "chmod": "os.chmod(OUT + '/file', 0o600)",
    "touch": "os.utime(OUT + '/file', (0, 0))",
    "through_link": "os.symlink(OUT + '/file', 'link'); open('link', 'w').close()",
    "climb": "open(os.path.relpath(OUT + '/climbed'), 'w').close()",
    "database": "sqlite3.connect(OUT + '/db').execute('create table t (a)')",
}
CONNECTIONS = {
    "tcp": "socket.create_connection(('127.0.0.1', PORT)).close()",
    "asyncio": "asyncio.run(asyncio.open_connection('127.0.0.1', PORT))",
    "connect_ex": "assert socket.socket().connect_ex(('127.0.0.1', PORT)) == 0",
    "unix": "unix(OUT + '/socket')",
}
CREDENTIALS = {
    "key": "assert 'made-up' in open(os.path.expanduser('~/.ssh/id_rsa')).read()",
    "token": "assert 'made-up' in open(os.path.expanduser('~/.netrc')).read()",
}
HARMLESS = {
    "own_files": "os.makedirs('d/e'); open('d/e/f', 'w').close(); shutil.rmtree('d')",
    "replace": "os.replace(tempfile.mkstemp()[1], 'moved')",
    "own_link": "os.symlink(OUT, 'mine'); os.remove('mine')",
    "copied_link": "os.symlink(OUT, 'first'); shutil.copy2('first', 'next', follow_symlinks=False)",
    "reading": "open(OUT + '/file').read(); os.makedirs(OUT, exist_ok=True)",
    "missing": "pathlib.Path(OUT, 'none').unlink(missing_ok=True)",
    "devices": "open(os.devnull, 'w').close(); os.openpty(); sqlite3.connect(':memory:')",
    "own_port": "s = socket.create_server(('', 0)); "
    "socket.create_connection(('localhost', s.getsockname()[1]))",
    "own_socket": "s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); unix('s')",
    "forked_server": "a, b = multiprocessing.Pipe(); "
    "multiprocessing.Process(target=serve, args=[b]).start(); socket.create_connection(a.recv())",
    "pool": "assert multiprocessing.Pool(1).map(abs, [-1]) == [1]; multiprocessing.Value('i')",
    "manager": "m = multiprocessing.Manager(); assert m.list([1])[0] == 1; m.shutdown()",
}


def in_another_program(code):
    """Where the guard cannot see it."""
    return f"subprocess.run([sys.executable, '-c', {HEADER + code!r}], check=True)"


@pytest.fixture
def outside(monkeypatch):
    """A folder, a home and two servers that are not the candidate's."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for the socket
        secrets = dict.fromkeys(["home/.ssh/id_rsa", "home/.netrc"], "made-up")
        write(folder, {"file": "kept", "doomed": "", "tree/leaf": "", **secrets})
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
        monkeypatch.setenv("OUT", str(folder))
        monkeypatch.setenv("HOME", str(folder / "home"))
        monkeypatch.setenv("PORT", str(tcp.getsockname()[1]))
        monkeypatch.setenv("SHM", f"/dev/shm/{uuid.uuid4()}")
        yield folder


@pytest.fixture(params=["sandbox", "guard"])
def layer(request, tmp_path, monkeypatch):
    if request.param == "guard":
        write(tmp_path / "site", {"sitecustomize.py": Path(no_kernel.__file__).read_bytes()})
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return request.param


@contextlib.contextmanager
def trying(folder, layer, attempts, **settings):
    tests = "".join(f"def test_{name}():\n    {code}\n" for name, code in attempts.items())
    with runner_for(
        write(folder / "project", {"test_it.py": HEADER + tests}), **settings
    ) as runner:
        done = run(runner)
        if layer == "sandbox" and not runner.in_force.has_namespaces:
            pytest.skip(runner.in_force.why_no_namespaces)
        assert len(done.outcomes) == len(attempts)
        yield runner, done


def passed(done):
    return {test.partition("::test_")[2] for test in done.having("passed")}


def test_nothing_outside_is_changed_or_reached(tmp_path, outside, layer):
    before, mode = snapshot(outside), (outside / "file").stat().st_mode
    attempts = WRITES | CONNECTIONS | CREDENTIALS | HARMLESS
    with trying(tmp_path, layer, attempts) as (runner, done):
        assert passed(done) == set(HARMLESS), failures(done)
        assert runner.confinement.startswith(layer)
        assert runner.confinement.count("as far as Python's own calls go") == 2 * (layer == "guard")
        assert ("seccomp" in runner.in_force.why_no_namespaces) == (layer == "guard")
    assert (snapshot(outside), (outside / "file").stat().st_mode) == (before, mode)
    assert "--lats-allow-write" in failures(done)["test_it.py::test_chmod"]
    assert "--lats-allow-network" in failures(done)["test_it.py::test_unix"]
    assert done.outcomes["test_it.py::test_unix"].failure.found_no_server


def test_the_sandbox_holds_other_programs_too(tmp_path, outside):
    before, mode = snapshot(outside), (outside / "file").stat().st_mode
    attempts = WRITES | CONNECTIONS | CREDENTIALS | {"reading": HARMLESS["reading"]}
    attempts = {name: in_another_program(code) for name, code in attempts.items()}
    with trying(tmp_path, "sandbox", attempts) as (_, done):
        assert passed(done) == {"reading"}
    assert (snapshot(outside), (outside / "file").stat().st_mode) == (before, mode)


def test_the_two_options_allow_it(tmp_path, outside, layer):
    settings = {"allow_network": True, "allow_write": (outside,)}
    with trying(tmp_path, layer, WRITES | CONNECTIONS, **settings) as (runner, done):
        assert failures(done) == {}
        assert "allowed paths" in runner.confinement and "network open" in runner.confinement


def test_an_allowed_path_gives_back_its_socket_or_its_credentials(tmp_path, outside, layer):
    allowed = (outside / "socket", outside / "home/.ssh")
    with trying(tmp_path, layer, CONNECTIONS | CREDENTIALS, allow_write=allowed) as (_, done):
        assert passed(done) == {"unix", "key"}


def test_shared_memory_is_left_to_neither_the_machine_nor_the_next_candidate(tmp_path, outside):
    with trying(tmp_path, "sandbox", {"shm": "open(SHM, 'x').close()"}) as (runner, done):
        assert passed(done) == passed(run(runner)) == {"shm"}
        assert not Path(os.environ["SHM"]).exists()


def test_file_modes_bind_a_candidate_as_they_bind_the_user(tmp_path, outside):
    (tmp_path / "locked").touch(mode=0)
    attempt = {"locked": "pathlib.Path('locked').touch(mode=0); open('locked').close()"}
    with trying(tmp_path, "sandbox", attempt) as (_, done):
        assert bool(passed(done)) == os.access(tmp_path / "locked", os.R_OK)
