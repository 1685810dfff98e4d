"""The surface of version 0.1.0, on which scripts depend. It may grow; nothing here may change.

The files in tests/released/ were written by that version.
"""

import inspect
import json
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

import pytest_lats
from pytest_lats import hookspecs
from pytest_lats.cli import main
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, Reply, open_model
from pytest_lats.report.document import to_json
from pytest_lats.report.reading import read_report
from pytest_lats.settings import Settings, load
from tests.support.projects import clean_environ, fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

STORED = Path(__file__).with_name("released")
# Each setting's default, something that a user may write for it, and what that means.
SETTINGS = {
    "model": (None, "local:a/b", "local:a/b"),
    "base-url": (None, "http://localhost:11434/v1/", "http://localhost:11434/v1"),
    "window": (None, "4096", 4096),
    "price": (None, "0.25,2", (0.25, 2)),
    "cache": ("on", "replay", "replay"),
    "cache-dir": (None, "cache", Path("cache")),
    "target": ((), "a.py::A::f", ("a.py::A.f",)),
    "strategy": ("lats", "reflexion", "reflexion"),
    "n": (5, "3", 3),
    "iterations": (8, "2", 2),
    "c": (1.0, "0.5", 0.5),
    "max-tokens": (50_000, "2e4", 20_000),
    "max-time": (600, "1.5", 1.5),
    "max-cost": (None, "0.50", 0.5),
    "timeout": (None, "30", 30),
    "workers": (min(2, os.cpu_count() or 1), "3", 3),
    "max-memory": (4096, "512", 512),
    "allow-network": (False, "1", True),
    "allow-write": ((), "data", (Path("data"),)),
    "no-edits": (False, "true", True),
    "no-challenge": (False, "yes", True),
    "apply": (False, "on", True),
    "review": (False, "1", True),
    "patch": (None, "a.patch", Path("a.patch")),
    "report": (None, "a.json", Path("a.json")),
    "html": (None, "a.html", Path("a.html")),
}
STUB = {
    "m.py": "def double(x):\n    ...\n",
    "test_m.py": "from m import double\ndef test(): assert double(0) == 0 and double(4) == 8\n",
}
RIGHT = "def double(x):\n    return x + x\n"


def within(folder, value):
    if isinstance(value, tuple):
        return tuple(within(folder, item) for item in value)
    return folder / value if isinstance(value, Path) else value


def has_all_of(old, new):
    """Whether JSON holds everything that older JSON did."""
    if isinstance(old, dict):
        return all(key in new and has_all_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(has_all_of, old, new))
    return old == new


@pytest.mark.parametrize("key", SETTINGS)
def test_a_setting_has_its_default_its_variable_and_its_key(key, tmp_path, monkeypatch):
    default, written, meant = SETTINGS[key]
    name, meant = key.replace("-", "_"), within(tmp_path, meant)
    monkeypatch.chdir(tmp_path)
    assert getattr(load({}, tmp_path), name) == default
    with monkeypatch.context() as environment:
        environment.setenv(f"LATS_{name.upper()}", written)
        assert getattr(load({}, tmp_path), name) == meant
    (tmp_path / "pyproject.toml").write_text(f'[tool.pytest-lats]\n{key} = "{written}"\n')
    assert getattr(load({}, tmp_path), name) == meant


def test_every_option_is_taken_on_the_command_line(tmp_path):
    switches = [key for key, (_, _, meant) in SETTINGS.items() if meant is True]
    flags = [f"--lats-{key}" for key in ["fill", *switches]]
    flags += [f"--lats-{key}=x" for key in ["suite", *SETTINGS] if key not in switches]
    flags += ["--lats-target=y", "--lats-allow-write=y"]
    show = """
        def pytest_cmdline_main(config):
            print(config.option.lats_target, config.option.lats_allow_write)
            return 0
    """
    done = run_pytest(write(tmp_path, {"conftest.py": show}), *flags)
    assert (done.status, done.output.strip()) == (0, "['x', 'y'] ['x', 'y']")


def test_the_hooks_keep_their_names_and_arguments():
    def arguments(name):
        return list(inspect.signature(getattr(hookspecs, name)).parameters)

    assert arguments("pytest_lats_propose") == ["targets", "prompt"]
    assert arguments("pytest_lats_reward") == ["targets", "diff", "reward"]
    assert arguments("pytest_lats_result") == ["report"]


def test_the_hooks_are_called_and_a_new_report_has_every_old_field(tmp_path):
    hooks = f"""
        def pytest_lats_propose(targets, prompt):
            assert targets == ["m.py::double"] and "double" in prompt
            return {RIGHT!r}
        def pytest_lats_reward(targets, diff, reward):
            print("reward of", targets, "+    return x + x" in diff, reward)
        def pytest_lats_result(report):
            print("result:", report["tasks"][0]["verdict"])
    """
    folder = write(tmp_path, STUB | {"conftest.py": hooks})
    done = run_pytest(folder, "--lats-fill", "--lats-no-challenge")
    assert (done.status, done.verdicts) == (1, ["solved"]), done.output
    assert "reward of ['m.py::double'] True 1" in done.output
    assert "result: solved" in done.output

    old = json.loads((STORED / "report.json").read_bytes())
    assert done.report["version"] == old["version"]
    assert old.keys() <= done.report.keys()
    assert old["usage"].keys() <= done.report["usage"].keys()
    assert old["tasks"][0].keys() <= done.task.keys()
    assert old["tasks"][0]["nodes"][0].keys() <= done.task["nodes"][0].keys()


def test_run_lats_keeps_its_signature_and_its_result():
    parameters = inspect.signature(pytest_lats.run_lats).parameters
    assert [(name, parameter.default) for name, parameter in parameters.items()] == [
        ("task", inspect.Parameter.empty),
        ("value_fn", None),
        ("n_expand", None),
        ("iterations", None),
        ("c", None),
        ("solved_threshold", 0.9),
        ("propose_fn", None),
    ]
    result = pytest_lats.run_lats("task", lambda *_: 1, propose_fn=lambda *_: "answer")
    assert isinstance(result, pytest_lats.LatsResult)
    assert result == (result.answer, result.value, result.nodes_explored) == ("answer", 1, 1)


def test_serve_keeps_its_options_and_reports_a_fault_as_json(tmp_path):
    weights = tmp_path / "damaged.gguf"
    weights.write_bytes(b"GGUF")
    options = ["--port=0", "--threads=1", "--window=512", "--slots=1", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "pytest_lats.llm.serve", weights, *options]
    done = subprocess.run(command, capture_output=True, text=True, env=clean_environ(), timeout=120)
    assert (done.returncode, list(json.loads(done.stdout))) == (1, ["error"])


@pytest.mark.parametrize(
    ("files", "args", "status"),
    [
        (STUB, ["--lats-apply"], 0),
        (STUB, ["--lats-apply", "--lats-n=0"], 4),
        (STUB | {"m.py": RIGHT}, [], 0),
        ({"m.py": RIGHT}, [], 5),
    ],
    ids=["applied", "a bad setting", "nothing fails", "no tests"],
)
def test_the_exit_status_describes_the_tree_as_it_is_left(tmp_path, files, args, status):
    with ScriptedServer([fenced(RIGHT)]) as server:
        done = fill(write(tmp_path, files), server, "--lats-no-challenge", *args)
    assert done.status == status, done.output


def test_the_status_is_1_where_pytest_ran_nothing_and_work_remains(tmp_path):
    stub = 'def double(x):\n    """Twice x.\n\n    >>> double(2)\n    4\n    """\n    ...\n'
    done = fill(write(tmp_path, {"m.py": stub}), None)
    assert done.status == 1, done.output


def test_a_stored_report_opens_and_can_be_proposed(tmp_path, capsys, monkeypatch):
    stored = Path(shutil.copy(STORED / "report.json", tmp_path))
    assert has_all_of(json.loads(stored.read_bytes()), json.loads(to_json(read_report(stored))))
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    assert main(["propose", str(stored), "--dry-run"]) == 0
    assert "+    start = (number - 1) * size" in capsys.readouterr().out


def test_a_stored_reply_answers_the_same_request(tmp_path):
    cache = shutil.copytree(STORED / "cache", tmp_path / "cache")
    props = {"default_generation_settings": {"n_ctx": 4096}, "model_alias": "stored-model"}
    prompt = Prompt("Write add(a, b), for a café.", "def add(a, b):", ("```",), 200, temperature=0)
    with ScriptedServer(["a new reply"], {"/props": props}) as server:
        model = open_model(Settings(model="m", base_url=server.url, cache_dir=cache), print)
        reply = model.ask(prompt, Budget(5000, 60))
    assert reply == Reply("def add(a, b):\n    return a + b", cached=True)


def test_another_servers_replies_are_stored_under_its_address(tmp_path):
    with ScriptedServer(["fine"]) as server:
        model = open_model(Settings(model="m", base_url=server.url, cache_dir=tmp_path), print)
        model.ask(Prompt("hello"), Budget(5000, 60))
    digest = sha256(f'[["{server.url}", "m"], ["hello", "", [], 1024, 0.8]]'.encode()).hexdigest()
    assert (tmp_path / "replies" / digest[:2] / f"{digest[2:]}-1.json").is_file()
