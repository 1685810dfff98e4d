"""``pytest --lats-suite``, end to end."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.record.isolation import NO_FREEZER
from pytest_lats.proposers.small_edits.edits import mutants
from tests.support.projects import fenced, run_pytest, snapshot, write
from tests.support.server import Answer, ScriptedServer

EXAMPLE = Path(__file__).parents[2] / "examples" / "suite"
NO_MODEL = ("--lats-model=none", "--lats-iterations=1", "--lats-n=3")


def suite(folder, spec, *args, server=None, **more):
    model = ["--lats-model=scripted", f"--lats-base-url={server.url}"] if server else []
    return run_pytest(folder, f"--lats-suite={spec}", *NO_MODEL, *model, *args, **more)


def ruff(folder, *args):
    command = [sys.executable, "-m", "ruff", *args, "--isolated", "--no-cache", "tests"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("suite") / "shop")
    before = snapshot(folder)
    done = suite(folder, "shipping.py", "--lats-apply")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    return folder, before, done, (folder / "tests/test_shipping.py").read_text()


def test_the_suite_passes_without_the_plugin_and_satisfies_ruff(example):
    folder, *_ = example
    assert run_pytest(folder, "-p", "no:lats").status == 0
    ruff(folder, "check", "--select=E,F,I,B,PT006,PT007")
    ruff(folder, "format", "--diff")


def test_only_the_test_file_changes_and_its_old_test_stays(example):
    folder, before, _, text = example
    after = snapshot(folder)
    assert {path for path in after if after[path] != before.get(path)} == {"tests/test_shipping.py"}
    assert before["tests/test_shipping.py"].decode().partition("\n\n\n")[2] in text


def test_errors_floats_and_provenance_are_spelt_out(example):
    *_, text = example
    assert 'with pytest.raises(ValueError, match="weight must be positive"):' in text
    assert "pytest.approx(" in text
    assert "def test_parse_weight_matches_its_docstring(" in text
    assert "def test_postage(grams, expected):" in text


def test_a_contradicted_docstring_is_reported_and_not_recorded(example):
    _, _, done, text = example
    [bug] = done.task["details"]["possible_bugs"]
    assert "`ships_free(50.0)` is True, but it gives False" in bug
    assert "Possible bug at shipping.py" in done.output
    assert text.count("assert ships_free(") == 1  # the example that holds


def test_figures_are_given_before_and_after(example):
    _, _, done, _ = example
    details = done.task["details"]
    assert 0 < details["coverage"]["before"] < 0.3
    assert details["coverage"]["after"] == 1
    assert 0 < details["mutation_score"]["before"] < 0.8 < details["mutation_score"]["after"]
    assert "changed `total > 50` to `total >= 50`" in [s["change"] for s in details["survivors"]]


def test_a_second_run_adds_nothing_and_measures_the_same_score(example):
    folder, _, first, text = example
    again = suite(folder, "shipping.py", "--lats-apply")
    assert (again.status, again.verdicts) == (0, ["unsolved"]), again.output
    assert (folder / "tests/test_shipping.py").read_text() == text
    for figure in ("coverage", "mutation_score"):
        assert again.task["details"][figure]["before"] == first.task["details"][figure]["after"]


def test_mutants_said_to_be_killed_fail_the_patched_suite_as_real_files(tmp_path):
    source = b"def late(days: int) -> bool:\n    return days > 14\n"
    write(tmp_path, {"loans.py": source})
    before = snapshot(tmp_path)
    done = suite(tmp_path, "loans.py::late")
    assert snapshot(tmp_path) == before
    assert done.task["details"]["survivors"] == []
    subprocess.run(["git", "apply", done.report["patch"]], cwd=tmp_path, check=True)
    file = SourceFile("loans.py", source)
    edits = mutants(file, "late")
    assert len(edits) == done.task["details"]["mutants"]
    for edit in edits:
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
        (tmp_path / "loans.py").write_bytes(edit.apply(file).data)
        assert run_pytest(tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").status == 1, (
            edit.description
        )


WORLDLY = """
    import datetime, os, random

    calls = []

    def year(ahead: int) -> int:
        return datetime.date.today().year + ahead

    def lucky(n: int) -> bool:
        return random.random() < 0.999999

    def home(name: str) -> str:
        return __file__ + name

    def address(n: int) -> str:
        return hex(id(object()))

    def ticket(n: int) -> int:
        calls.append(n)
        return len(calls)

    def tidy(name: str) -> bool:
        try:
            os.remove(__file__ + "-scratch-" + name)
        except OSError:
            return False
        return True

    def spin(n: int) -> int:
        while abs(n) >= 0:
            n = abs(n)
        return n

    def unique(words: list[str]) -> list[str]:
        return list(set(words))
"""


def test_nothing_depends_on_the_world_or_the_hash_seed(tmp_path):
    write(tmp_path, {"world.py": WORLDLY})
    done = suite(tmp_path, "world.py", "--lats-apply", "--lats-n=1")
    assert done.task["details"]["untested"] == {
        "year": NO_FREEZER,
        "lucky": "it depends on chance",
        "home": "its result cannot be written down",
        "address": "its result cannot be written down",
        "tidy": "it depends on files that a test cannot put in tmp_path",
        "spin": "it takes too long",
    }
    text = (tmp_path / "test_world.py").read_text()
    assert "sorted(unique(" in text
    assert 'monkeypatch.setattr(world, "calls", [])' in text
    assert run_pytest(tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONHASHSEED="77").status == 0


SHAPES = '''
    import enum, functools
    from dataclasses import dataclass

    class Size(enum.Enum):
        SMALL = 1
        LARGE = 2

    @dataclass
    class Point:
        x: int
        y: int

    def mirrored(point: Point) -> Point:
        return Point(-point.x, point.y)

    @functools.cache
    def size(n: int) -> Size:
        return Size.LARGE if n > 5 else Size.SMALL

    def evens(limit):
        yield from range(0, limit, 2)

    def pad(items: list[int]) -> None:
        items.append(0)

    def greet(name: str) -> None:
        print("Hello", name)

    async def doubled(n: int) -> int:
        return 2 * n

    class Stack:
        """
        >>> stack = Stack()
        >>> stack.push(3)
        >>> stack.pop()
        3
        """

        def __init__(self):
            self.__items = []

        def push(self, item):
            self.__items.append(item)

        def pop(self):
            return self.__items.pop()

        def __len__(self):
            return len(self.__items)
'''


def test_results_that_are_not_plain_values_from_a_subfolder_of_a_src_layout(tmp_path):
    files = {"src/kit/__init__.py": "", "src/kit/shapes.py": SHAPES, "tests/conftest.py": ""}
    write(tmp_path, files | {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n'})
    done = suite(tmp_path, "kit/shapes.py", "--lats-apply", "--lats-n=2", cwd=tmp_path / "src")
    assert done.task["details"]["coverage"]["after"] == 1, done.output
    text = (tmp_path / "tests/test_shapes.py").read_text()
    for written in (
        *(
            "assert mirrored(Point(x=",
            ") == Point(x=-",
            "Size.LARGE",
            "list(evens(",
            "    pad(items)\n    assert items == [",
        ),
        *("capsys.readouterr().out", "asyncio.run(doubled(", "len(stack)"),
        "    stack = Stack()\n    stack.push(3)\n    assert stack.pop() == 3\n",
    ):
        assert written in text
    ruff(tmp_path, "check", "--select=E,F,I,B")
    ruff(tmp_path, "format", "--diff")


LOCK = """
    def opens(code: str) -> bool:
        if code.encode().hex() == "736573616d65":
            return True
        return False
"""


def test_a_small_model_hears_of_missed_lines_and_only_its_plain_inputs_are_used(tmp_path):
    write(tmp_path, {"lock.py": LOCK})
    reply = """
        assert opens("sesame") is False
        assert opens(__import__("string").ascii_letters) is False
    """
    with ScriptedServer([fenced(reply)]) as server:
        done = suite(tmp_path, "lock.py", "--lats-apply", "--lats-prompts=small", server=server)
    assert "never runs: `return True`" in server.prompts[0]
    text = (tmp_path / "test_lock.py").read_text()
    assert re.search(r'"sesame"(\) is|,) True', text, re.IGNORECASE)
    assert "__import__" not in text
    assert done.task["details"]["coverage"]["after"] == 1


def test_a_failing_model_leaves_the_suite_made_without_it(tmp_path):
    write(tmp_path, {"lock.py": LOCK})
    with ScriptedServer([Answer("no such key", status=401)]) as server:
        done = suite(tmp_path, "lock.py", server=server)
    assert done.verdicts == ["solved"]
    assert any("went on without the model" in line for line in done.task["evidence"])


def test_a_module_that_cannot_be_imported_is_skipped_with_the_cause(tmp_path):
    write(tmp_path, {"m.py": "import not_installed\n\ndef f(n: int):\n    return n\n"})
    done = suite(tmp_path, "m.py")
    assert (done.status, done.verdicts) == (1, ["skipped"])
    assert "No module named 'not_installed'" in done.task["reason"]


LOOSE = '''
    import datetime, math, os

    TODAY, PASSWORD = datetime.date.today(), os.environ["DB_PASSWORD"]
    CACHE = os.path.expanduser("~/.app")

    def area(radius):
        """area(1.0) -> 3.14"""
        return math.pi * radius**2

    def binary(n):
        """binary(5) => 101"""
        return f"{n:b}"

    def countdown(n):
        """countdown(2) returns [2, 1]"""
        yield from range(n, 0, -1)

    def show(n):
        """
        >>> show(3)
        3
        """
        print(n)

    def twice(n):
        """>>> twice(int(4))"""
        return 2 * n

    def day():
        return TODAY.day

    def login():
        return PASSWORD

    def is_password(guess: str):
        return guess == PASSWORD

    def cache_folder():
        return CACHE
'''


def test_a_cache_that_outlives_a_test_does_not_change_the_scores(tmp_path):
    source = """
        from functools import lru_cache

        @lru_cache
        def rate(tier: int) -> int:
            if tier > 2:
                return 15
            return 5 * tier
    """
    tests = """
        from rates import rate

        def test_is_a_number():
            assert all(isinstance(rate(tier), int) for tier in range(4))

        def test_values():
            assert [rate(tier) for tier in range(4)] == [0, 5, 10, 15]
    """
    done = suite(write(tmp_path, {"rates.py": source, "test_rates.py": tests}), "rates.py")
    assert done.verdicts == ["unsolved"], done.output
    assert done.task["details"]["mutation_score"] == pytest.approx(
        {"before": 5 / 6, "after": 5 / 6}
    )


def test_loose_examples_are_no_bugs_and_what_was_read_on_import_is_not_recorded(tmp_path):
    write(tmp_path, {"loose.py": LOOSE})
    done = suite(tmp_path, "loose.py", "--lats-apply", "--lats-n=1", DB_PASSWORD="x7Kq2-Zr94-vB1m")
    assert done.task["details"]["possible_bugs"] == []
    assert set(done.task["details"]["untested"]) == {"day", "login", "is_password", "cache_folder"}
    text = (tmp_path / "test_loose.py").read_text()
    assert "pytest.approx(3.14, abs=0.01)" in text
    assert "int(" not in text
    assert "Zr94" not in text + done.output
