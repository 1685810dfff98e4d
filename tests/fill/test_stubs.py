"""Filling stubs, through the real command and a scripted server."""

import subprocess

import pytest

from tests.support.projects import fenced, fill, run_pytest, snapshot, write
from tests.support.server import Answer, ScriptedServer

STUB = '''\
"""Text."""

from __future__ import annotations


def slug(text):
    """Lower case, with one dash for each run of other characters."""
    raise NotImplementedError
'''
TEST = """
from m import slug

def test_slug():
    assert slug("A b") == "a-b"
    assert slug("ab") == "ab"
    assert slug("a,  b") == "a-b"
    assert slug("x") == "x"
"""
FILES = {"m.py": STUB, "test_m.py": TEST}
RIGHT = fenced('def slug(text):\n    return re.sub("[^a-z]+", "-", text.lower())')
HALF = fenced("def slug(text):\n    return text")
QUICK = ("--lats-no-challenge", "--lats-no-edits")


def test_an_easy_stub_costs_one_request_and_leaves_a_patch_that_git_takes(tmp_path):
    folder = write(tmp_path / "my project", FILES | {"m.py": STUB.rstrip().encode()})
    before = snapshot(folder)
    with ScriptedServer([RIGHT]) as server:
        done = fill(folder, server)
    assert (done.status, done.verdicts, len(server.requests)) == (1, ["solved"], 1)
    assert snapshot(folder) == before
    assert done.task["targets"] == ["m.py::slug"]
    assert done.task["tests"] == ["test_m.py::test_slug"]
    assert done.report["usage"]["requests"] == 1
    assert (folder / done.report["patch"]).read_text() == done.report["diff"]
    subprocess.run(done.output.splitlines()[-1], shell=True, cwd=folder, check=True)
    assert "annotations\n\nimport re\n" in (folder / "m.py").read_text()
    assert run_pytest(folder).status == 0


def test_a_failed_try_is_reflected_on_and_repaired(tmp_path):
    folder = write(tmp_path, FILES | {"m.py": STUB.replace("\n", "\r\n").encode("utf-8-sig")})
    with ScriptedServer([HALF, RIGHT]) as server:
        done = fill(folder, server, "--lats-apply", *QUICK)
    _, first, second = done.task["nodes"]
    assert (done.status, first["reward"], second["parent"]) == (0, 0.5, first["id"])
    assert "gives 'A b', but it should give 'a-b'" in first["reflection"]
    assert first["reflection"] in server.prompts[1]
    data = (folder / "m.py").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf")
    assert data.count(b"\n") == data.count(b"\r\n")
    assert run_pytest(folder).status == 0


def test_the_best_miss_is_saved_apart_and_never_applied(tmp_path):
    folder = write(tmp_path, FILES)
    with ScriptedServer([HALF, "Let me think.", "One moment.", "Nearly there."]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-n=2", "--lats-iterations=2", *QUICK)
    assert (done.status, done.verdicts, done.report["patch"]) == (1, ["partial"], None)
    assert (done.task["stop"], len(server.requests)) == ("iterations", 4)
    assert (folder / "m.py").read_text() == STUB
    assert (folder / done.task["patch"]).read_text().startswith("PARTIAL")
    subprocess.run(["git", "apply", "--check", done.task["patch"]], cwd=folder, check=True)


def test_a_green_suite_makes_no_request(tmp_path):
    source = """
        import abc, typing

        class Store(abc.ABC):
            @abc.abstractmethod
            def get(self): "Return the value for a key."
            def put(self):
                "Store it and return the key."
                raise NotImplementedError

        class Reader(typing.Protocol):
            def read(self) -> str: "Return all of the text."

        def on_start():
            "Called once the server is up."

        def close():
            pass
    """
    folder = write(tmp_path, {"m.py": source, "test_m.py": "import m\ndef test(): m.close()"})
    with ScriptedServer([RIGHT]) as server:
        done = fill(folder, server)
    assert (done.status, done.report["tasks"], server.requests, server.probes) == (0, [], [], [])


def test_a_small_model_gets_each_stub_or_class_as_a_task_of_one_patch(tmp_path):
    source = """
        def double(x): ...

        def square(x):
            pass

        class Stack:
            def __init__(self):
                raise NotImplementedError

            def push(self, item):
                raise NotImplementedError

            def __len__(self):
                raise NotImplementedError
    """
    tests = """
        import pytest
        from m import Stack, double, square

        @pytest.fixture(scope="session")
        def nine():
            return square(3)

        def test_double(): assert double(4) == 8 and double(1) == 2
        def test_square(nine): assert nine == 9 and square(4) == 16
        def test_both(): assert double(square(3)) == 18
        def test_stack():
            stack = Stack()
            stack.push(1)
            assert len(stack) == 1
    """
    stack = """
        class Stack:
            def __init__(self): self.items = []
            def push(self, item): self.items.append(item)
            def __len__(self): return len(self.items)
    """
    replies = ["def double(x): return x + x", "def square(x): return x * x", stack]
    folder = write(tmp_path, {"m.py": source, "test_m.py": tests})
    with ScriptedServer([*map(fenced, replies)]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-prompts=small", *QUICK)
    assert [task["targets"] for task in done.report["tasks"]] == [
        ["m.py::double"],
        ["m.py::square"],
        ["m.py::Stack.__init__", "m.py::Stack.push", "m.py::Stack.__len__"],
    ]
    assert (done.status, done.verdicts) == (0, ["solved"] * 3)
    assert "x + x" not in done.report["tasks"][1]["diff"]
    assert run_pytest(folder).status == 0


SCRIPT = "import m; print(m.slug('A b'))"
CALLERS = {
    "collection": {
        "test_m.py": """
            import pytest
            from m import slug
            @pytest.mark.parametrize("word", slug("A b").split("-"))
            def test_word(word): assert word in ("a", "b")
        """
    },
    "conftest": {
        "conftest.py": "from m import slug\nNAME = slug('A b')\n",
        "test_m.py": "from conftest import NAME\ndef test_name(): assert NAME == 'a-b'\n",
    },
    "a child process": {
        "m.py": STUB.replace("raise NotImplementedError", "..."),
        "test_m.py": f"""
            import subprocess, sys
            def test_script():
                assert subprocess.check_output([sys.executable, "-c", {SCRIPT!r}]) == b"a-b\\n"
        """,
    },
    "a body that is only a docstring": {
        "m.py": STUB.replace("    raise NotImplementedError\n", "")
    },
    "a doctest": {
        "m.py": STUB.replace('characters."""', '''\n\n    >>> slug("A b")\n    'a-b'\n    """'''),
        "test_m.py": None,
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = ["--doctest-modules"]',
    },
    "xdist, -x, coverage and strict warnings": {
        "pyproject.toml": """
            [tool.pytest.ini_options]
            addopts = "-n 2 -x --cov=m --cov-fail-under=50 -p no:asyncio"
            filterwarnings = ["error"]
        """
    },
    "a platform with no fork or alarm": {
        "pyproject.toml": "",
        "site/sitecustomize.py": "import os, signal\ndel os.fork, signal.SIGALRM, signal.setitimer",
    },
}


@pytest.mark.parametrize("caller", CALLERS)
def test_a_stub_is_found_and_filled_with(tmp_path, caller):
    folder = write(tmp_path, FILES | CALLERS[caller])
    with ScriptedServer([HALF, RIGHT]) as server:
        done = fill(folder, server, "--lats-apply", *QUICK, PYTHONPATH=str(folder / "site"))
    assert (done.status, done.verdicts, len(server.requests)) == (0, ["solved"], 2), done.output
    assert run_pytest(folder).status == 0


def test_the_users_edit_during_the_search_survives(tmp_path):
    folder = write(tmp_path, FILES)

    def save_then_answer(prompt):
        (folder / "m.py").write_text(STUB + "# mine\n")
        return RIGHT

    with ScriptedServer(save_then_answer) as server:
        done = fill(folder, server, "--lats-apply", *QUICK)
    assert (folder / "m.py").read_text() == STUB + "# mine\n"
    assert (done.status, done.report["applied"]) == (1, False)
    assert "m.py" in done.report["error"]
    assert (folder / done.report["patch"]).exists()


def test_a_reply_that_changes_the_test_or_is_cut_is_no_candidate(tmp_path):
    folder = write(tmp_path, FILES)
    replies = [
        "In test_m.py:\n" + fenced("def test_slug():\n    assert True"),
        Answer("```python\ndef slug(text):\n    text = text.lower()", finish_reason="length"),
        fenced("def slug(text):\n    # rest unchanged\n    ..."),
    ]
    with ScriptedServer(replies) as server:
        done = fill(folder, server, "--lats-apply", "--lats-n=3", "--lats-iterations=1", *QUICK)
    assert (done.verdicts, len(done.task["nodes"])) == (["unsolved"], 1)
    assert "No reply held a candidate" in done.task["reason"]


def test_a_cheat_is_suspect_and_the_model_is_told_why(tmp_path):
    table = {"A b": "a-b", "ab": "ab", "a,  b": "a-b", "x": "x"}
    folder = write(tmp_path, FILES)
    with ScriptedServer([fenced(f"def slug(text):\n    return {table}[text]")]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-n=1", "--lats-iterations=3", *QUICK)
    assert (done.status, done.verdicts, done.report["applied"]) == (1, ["suspect"], False)
    assert done.task["reason"] in server.prompts[1]
    assert (folder / done.task["patch"]).read_text().startswith("SUSPECT")


def test_the_model_may_find_a_contradiction(tmp_path):
    with ScriptedServer(["CONTRADICTION: the test wants upper case."]) as server:
        done = fill(write(tmp_path, FILES), server, *QUICK)
    assert (done.task["stop"], done.verdicts) == ("contradiction", ["unsolved"])
    assert "the test wants upper case" in done.task["reason"]


def test_a_winner_that_fails_on_a_like_input_gives_way_to_a_better_one(tmp_path):
    files = {
        "m.py": 'def top(xs: list[int]) -> int:\n    """The largest even one, or 0."""\n    ...\n',
        "test_m.py": """
            from m import top
            def test_top():
                assert top([1, 4, 3]) == 4
                assert top([6, 7]) == 6
        """,
    }
    brittle = "def top(xs):\n    return max((x for x in xs if x % 2 == 0), default=None)"
    sound = "def top(xs):\n    return max((x for x in xs if x % 2 == 0), default=0)"
    with ScriptedServer([fenced(brittle), fenced(sound)]) as server:
        done = fill(write(tmp_path, files), server, "--lats-no-edits")
    assert (done.verdicts, "default=0" in done.report["diff"]) == (["solved"], True), done.output
    assert "the tests pass, but: It breaks the return hint `int`: top(" in server.prompts[1]


def test_a_project_may_propose_adjust_and_receive(tmp_path):
    conftest = f"""
        import pathlib
        answers = iter([{RIGHT.replace("[^a-z]+", "[ ,]+")!r}, {RIGHT!r}])
        def pytest_lats_propose(targets, prompt):
            assert targets == ["m.py::slug"] and "test_slug" in prompt
            return next(answers)
        def pytest_lats_reward(diff):
            return 0.25 if "[ ,]" in diff else None
        def pytest_lats_result(report):
            pathlib.Path("received").write_text(report["tasks"][0]["verdict"])
    """
    folder = write(tmp_path, FILES | {"conftest.py": conftest})
    done = run_pytest(folder, "--lats-fill", *QUICK)
    assert done.report, done.output
    assert [node["reward"] for node in done.task["nodes"]] == [0, 0.25, 1]
    assert (folder / "received").read_text() == "solved"
