"""`pytest-lats doctor`, as a user runs it."""

import subprocess
import sys
from pathlib import Path

from tests.support.projects import clean_environ, snapshot, write
from tests.support.server import Answer, ScriptedServer

KEY = "sk-test-4f9a1c77b2e84d0a9c31"
FILES = {
    "pyproject.toml": "[tool.pytest-lats]\nmax-tokens = 20000\nn = 1\n",
    "m.py": "def double(x):\n    return x\n",
    "test_m.py": "import m, pathlib\ndef test(): pathlib.Path(m.__file__).unlink()\n",
}


class Checkup:
    def __init__(self, folder, *args, **environ):
        done = subprocess.run(
            [Path(sys.executable).with_name("pytest-lats"), "doctor", *args],
            cwd=folder,
            env=clean_environ(**environ),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.status, self.output = done.returncode, done.stdout

    def line(self, start):
        lines = (" ".join(line.split()) for line in self.output.splitlines())
        found = [line for line in lines if line.startswith(start)]
        assert len(found) == 1, self.output
        return found[0]


def test_a_sound_set_up_is_described_and_left_as_it_was(tmp_path):
    folder = write(tmp_path, FILES)
    before = snapshot(folder)
    pages = {"/v1/models": {"data": [{"id": "big", "max_model_len": 65_536}]}}
    with ScriptedServer([f"ready \x1b[2J{KEY}"], pages) as server:
        flags = ["--lats-model=big", "--lats-base-url", server.url, "--lats-price=1,2"]
        done = Checkup(folder, *flags, "test_m.py", LATS_N="3", LATS_API_KEY=KEY)
    assert done.status == 0, done.output
    assert done.line("model big") == "model big (--lats-model)"
    assert done.line("n ") == "n 3 (LATS_N)"
    assert done.line("max-tokens") == f"max-tokens 20000 ({folder / 'pyproject.toml'})"
    assert done.line("strategy") == "strategy lats (default)"
    assert "1 test collected" in done.line("ok tests")
    assert "2 files of the project came from the copy" in done.line("ok imports")
    assert "private copy" in done.output.partition("confinement")[2]
    assert "'ready" in done.line("ok model") and "at most $0.04" in done.line("ok model")
    assert "65,536 tokens (by the server), with large prompts" in done.line("ok window")
    assert len(server.requests) == 1
    assert KEY not in done.output and "\x1b" not in done.output
    assert snapshot(folder) == before


def test_each_fault_names_its_remedy(tmp_path):
    conftest = f"""
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("m", {str(tmp_path / "installed/m.py")!r})
        sys.modules["m"] = importlib.util.module_from_spec(spec)
    """
    write(tmp_path / "installed", FILES)
    broken = {"conftest.py": conftest, "test_broken.py": "import absent"}
    folder = write(tmp_path / "project", FILES | broken)
    with ScriptedServer([Answer("Incorrect API key", status=401)]) as server:
        done = Checkup(folder, LATS_MODEL="big", LATS_BASE_URL=server.url, LATS_API_KEY=KEY)
    assert done.status == 1
    assert "test_broken.py cannot be collected" in done.line("warn tests")
    assert "pip install -e ." in done.line("FAIL imports")
    assert "check LATS_API_KEY" in done.line("FAIL model")


def test_a_narrow_window_and_code_outside_the_project_are_warnings(tmp_path):
    sibling = write(tmp_path / "sibling", {"prices.py": "VAT = 0.2"})
    folder = write(tmp_path / "project", FILES | {"m.py": "import prices"})
    pages = {"/api/ps": {"models": [{"name": "big", "context_length": 4096}]}}
    with ScriptedServer(["ready"], pages) as server:
        done = Checkup(folder, LATS_MODEL="big", LATS_BASE_URL=server.url, PYTHONPATH=str(sibling))
    assert done.status == 0
    assert "OLLAMA_CONTEXT_LENGTH" in done.line("warn window")
    assert "prices comes from" in done.line("warn imports")


def test_a_plugin_that_is_turned_off_and_a_wrong_cluster_are_named(tmp_path):
    settings = {"LATS_MODEL": "none", "LATS_CLUSTER": "nonsense://127.0.0.1:0"}
    done = Checkup(write(tmp_path, FILES), "-p", "no:lats", **settings)
    assert done.status == 1
    assert "-p no:lats" in done.line("FAIL plugin")
    assert done.line("FAIL cluster") and done.line("ok model")


def test_a_bad_setting_is_all_that_is_said(tmp_path):
    done = Checkup(write(tmp_path, FILES | {"pyproject.toml": "[tool.lats]\nn = 1"}))
    assert (done.status, len(done.output.splitlines())) == (4, 1)
    assert "rename it to [tool.pytest-lats]" in done.line("FAIL settings")


def test_a_pytest_that_cannot_start_is_named(tmp_path):
    done = Checkup(write(tmp_path, FILES | {"conftest.py": "import absent"}))
    assert done.status == 4
    assert "absent" in done.output and done.line("FAIL pytest")
