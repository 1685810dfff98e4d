"""A large model's conversation about a module, against a scripted server."""

import textwrap

import pytest

from tests.suite.test_job import ruff, suite
from tests.support.projects import fenced, run_pytest, write
from tests.support.server import ScriptedServer

VAULT = """
    import os
    from collections import ChainMap

    def unlock(key):
        if sum(map(ord, str(key.code))) * len(str(key.code)) == 3828:
            return "open"
        return "shut"

    def setting(name, values):
        return dict(ChainMap(values, os.environ))[name]

    def is_private(path):
        return path.stat().st_mode % 512 == 0o600

    def home():
        return os.path.expanduser("~")
"""
AS_WRITTEN = """\
# Only the owner may read a key.
@pytest.mark.parametrize(("mode", "private"), [(0o600, True), (0o644, False)])
def test_is_private(key_file, mode, private):
    key_file.chmod(mode)  # as a user would
    assert is_private(key_file) is private
"""
FIRST = """
    import getpass, os, pathlib, subprocess
    from types import SimpleNamespace
    from vault import home, is_private, setting, unlock

    @pytest.fixture
    def key_file(tmp_path):
        (tmp_path / "key").write_text("x")
        return tmp_path / "key"

    def test_another_code_leaves_it_shut():
        assert unlock(SimpleNamespace(code="other")) == "shut"

    def test_adds_nothing():
        assert unlock(SimpleNamespace(code="a third")) == "shut"

    def test_the_right_code_opens_it():
        assert unlock(SimpleNamespace(code="sesame")) == "ajar"

    def test_checks_nothing():
        unlock(SimpleNamespace(code="sesame"))
        assert True

    def test_writes_outside():
        open("stray.txt", "w").close()
        assert unlock(SimpleNamespace(code="sesame")) == "open"

    def test_runs_a_program():
        assert unlock(SimpleNamespace(code=subprocess.getoutput("echo sesame"))) == "open"

    def test_skips():
        pytest.skip()
        assert unlock(SimpleNamespace(code="sesame")) == "open"

    def test_ends_the_process():
        assert unlock(os._exit(0))

    def test_leaves_a_variable():
        os.environ["LEFT"] = "1"
        assert setting("LEFT", {}) == "1"

    def test_needs_this_folder():
        assert unlock(SimpleNamespace(code="sesame")) == "open"
        assert pathlib.Path("vault.py").exists()

    def test_values_beat_the_environment(monkeypatch):
        monkeypatch.setenv("A", "env")
        assert setting("A", {"A": "file"}) == "file"
        assert setting("A", {}) == "env"
"""
BROKEN = """
    from vault import missing

    def test_the_right_code_opens_it():
        assert missing(SimpleNamespace(code="sesame")) == "open"
"""
MENDED = """
    def test_the_right_code_opens_it():
        assert unlock(SimpleNamespace(code="sesame")) == "open"
"""


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    files = {"vault.py": VAULT, "pytest.ini": "[pytest]\npythonpath = .\n"}
    files["tests/test_vault.py"] = "def test_old():\n    assert 1\n"
    folder = write(tmp_path_factory.mktemp("vault"), files)
    replies = [textwrap.dedent(FIRST) + "\n" + AS_WRITTEN, BROKEN, MENDED]
    with ScriptedServer([*map(fenced, replies), "That is all."]) as server:
        options = ("--lats-apply", "--lats-n=5", "--lats-hint=a fairy tale", "--lats-window=100000")
        done = suite(folder, "vault.py", *options, server=server)
    assert done.verdicts == ["solved"], done.output
    messages = [request.body["messages"][-1]["content"] for request in server.requests]
    return folder, done, messages, (folder / "tests/test_vault.py").read_text()


def test_the_model_writes_first_and_is_asked_until_it_has_nothing_to_add(vault):
    _, done, messages, _ = vault
    assert "def unlock(key):" in messages[0]
    assert "a fairy tale" in messages[0]
    assert len(messages) == 4
    assert [node["origin"] for node in done.task["nodes"]][:4] == ["start", *["model"] * 3]


@pytest.mark.parametrize(
    "line",
    [
        "- test_adds_nothing: it adds nothing to another test",
        "\"sesame\")) == \"ajar\"` fails with AssertionError: assert 'open' == 'ajar'",
        "- test_checks_nothing: it has no assert that can fail",
        "- test_writes_outside: it writes outside tmp_path",
        "- test_runs_a_program: it uses the network or another program",
        "- test_skips: it is skipped",
        "- test_ends_the_process: it hangs or ends the process",
        "- test_leaves_a_variable: it leaves the environment changed",
        "- test_needs_this_folder: it fails for another user, or in another folder",
        'never runs: `return "open"`',
        "has surviving mutants: changed `3828` to `3829`",
    ],
)
def test_the_model_hears_what_failed_and_what_is_untested(vault, line):
    assert line in vault[2][1]


def test_a_file_that_cannot_be_collected_costs_a_turn_and_no_test(vault):
    _, _, messages, text = vault
    assert "cannot import name 'missing'" in messages[2]
    assert [line[4:].partition("(")[0] for line in text.splitlines() if line[:4] == "def "] == [
        *("test_old", "key_file", "test_another_code_leaves_it_shut"),
        *("test_the_right_code_opens_it", "test_values_beat_the_environment", "test_is_private"),
    ]


def test_a_kept_test_is_as_it_was_written(vault):
    folder, _, _, text = vault
    assert AS_WRITTEN in text
    ruff(folder, "check", "--select=E,F,I,B")


def test_the_count_is_pytests(vault):
    folder, done, *_ = vault
    assert "6 passed" in run_pytest(folder, "-p", "no:lats").output  # with the old one
    assert done.task["details"]["tests"] == 5
    assert done.task["reason"].startswith("Wrote 5 tests")
