"""One project of each kind, through the real command."""

import subprocess

import pytest

from tests.support.projects import block, fenced, fill, run_pytest, snapshot, write
from tests.support.server import ScriptedServer

QUICK = ("--lats-apply", "--lats-no-challenge", "--lats-workers=1")
NOT_THE_CODE = {
    "m.py": '''
        import os, warnings

        def connect():
            if not os.environ.get("SHOP_ACCOUNT"):
                raise RuntimeError("not configured")
            return 3

        def save(path):
            if os.path.exists(path):
                raise FileExistsError(path)
            open(path, "w").close()

        def old(x):
            warnings.warn("old() is deprecated", DeprecationWarning, stacklevel=2)
            return x

        def is_adult(age):
            """
            >>> is_adult(18)
            True
            """
            return age >= 18

        def export(rows):
            """Return the rows as text."""
            raise NotImplementedError("removed in 2.0; use save()")

        def downgrade():
            """Return to the schema before this one."""
            raise NotImplementedError("this migration cannot be reversed")
    ''',
    "out.txt": "",
    "test_m.py": """
        import m
        def test_variable(): assert m.connect() == 3
        def test_file(): m.save("out.txt")
        def test_warning(): assert m.old(1) == 1
        def test_doctest(): assert not m.is_adult(18)
        def test_removed(): assert m.export([]) == ""
    """,
}


def test_nothing_is_asked_or_changed_where_the_code_is_not_at_fault(tmp_path):
    before = snapshot(write(tmp_path, NOT_THE_CODE))
    with ScriptedServer(["unused"]) as server:
        done = fill(tmp_path, server, "-Werror::DeprecationWarning:test_m", *QUICK)
    assert (done.status, done.verdicts, server.requests) == (1, ["skipped"] * 5, []), done.output
    assert snapshot(tmp_path) == before
    reasons = {task["tests"][0].partition("::")[2]: task["reason"] for task in done.report["tasks"]}
    assert "SHOP_ACCOUNT" in reasons["test_variable"]
    assert "out.txt" in reasons["test_file"]
    assert "old() is deprecated" in reasons["test_warning"]
    assert "is_adult(18) is True" in reasons["test_doctest"]
    assert "--lats-target=m.py::export" in reasons["test_removed"]


def test_a_patch_that_undoes_a_change_says_so(tmp_path):
    source = "def shipping(total):\n    return 0 if total >= 50 else 5\n"
    test = "from m import shipping\ndef test():\n"
    test += "    assert [shipping(n) for n in (10, 49, 50, 99)] == [5, 5, 0, 0]"
    write(tmp_path, {"m.py": source, "test_m.py": test})
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=tmp_path, check=True, capture_output=True)
    mine = source.replace("else 5", "else 6")
    (tmp_path / "m.py").write_text(mine)
    done = fill(tmp_path, None, *QUICK)
    assert (done.verdicts, (tmp_path / "m.py").read_text()) == (["solved"], source), done.output
    [warning] = [each for each in done.task["warnings"] if "uncommitted change" in each]
    assert "--lats-update-tests" in warning


def test_the_tests_helper_is_refused_and_the_code_is_repaired(tmp_path):
    helper = "def check(a, b):\n    if abs(a - b) > 0.01:\n        raise AssertionError(a)\n"
    files = {
        "m.py": "RATE = 3\ndef f(x):\n    return RATE * x\n",
        "compare.py": helper,
        "test_m.py": "import compare, m\ndef test(): compare.check(m.f(7), 28)",
    }
    replies = [
        block("compare.py", "    if abs(a - b) > 0.01:", "    if False:"),
        fenced("RATE = 4"),
    ]
    with ScriptedServer(replies) as server:
        done = fill(write(tmp_path, files), server, "--lats-no-edits", "--lats-n=1", *QUICK)
    assert (done.verdicts, done.task["targets"]) == (["solved"], ["m.py::RATE"]), done.output
    assert "helper of the tests" in server.prompts[1]
    assert (tmp_path / "compare.py").read_text() == helper


REPAIRS = {
    "a syntax error": (
        {"m.py": "def f(x)\n    return x + 1\n"},
        block("m.py", "def f(x)", "def f(x):"),
    ),
    "a misspelt import": (
        {"m.py": "import maht\ndef f(x):\n    return math.ceil(x + 0.5)\n"},
        block("m.py", "import maht", "import math"),
    ),
    "a file named by --lats-target": (
        {"m.py": "def f(x):\n    return x + int(open('step.txt').read())\n", "step.txt": "7\n"},
        block("step.txt", "7", "1"),
    ),
}


@pytest.mark.parametrize("kind", REPAIRS)
def test_the_first_prompt_shows_and_a_reply_mends(tmp_path, kind):
    files, reply = REPAIRS[kind]
    write(tmp_path, files | {"test_m.py": "from m import f\ndef test(): assert f(1) == 2"})
    named = [f"--lats-target={path}" for path in files if not path.endswith(".py")]
    with ScriptedServer([reply]) as server:
        done = fill(tmp_path, server, "--lats-no-edits", *named, *QUICK)
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert reply.partition("SEARCH\n")[2].partition("=====")[0] in server.prompts[0]
    assert run_pytest(tmp_path).status == 0


def test_neither_a_template_nor_what_explains_a_failure_is_suspected(tmp_path):
    source = """
        class Box:
            def __init__(self, size):
                space = {}
                text = open("template.py").read().replace("<<size>>", str(size + 1))
                exec(compile(text, __file__.replace("m.py", "template.py"), "exec"), space)
                self.size = space["size"]

            def __repr__(self):
                return f"Box({self.size})"
    """
    test = "from m import Box\ndef test(): assert Box(2).size == 2 and Box(5).size == 5"
    files = {"m.py": source, "template.py": "size = <<size>>\n", "test_m.py": test}
    done = fill(write(tmp_path, files), None, *QUICK)
    assert done.verdicts == ["solved"], done.output
    assert [each["target"] for each in done.task["suspects"]] == ["m.py::Box.__init__"]
