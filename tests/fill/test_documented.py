"""Stubs that have only a docstring."""

import subprocess

from tests.support.projects import fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

STUB = '''\
def middle(numbers):
    """Return the middle one of an odd count of numbers, by size.

    >>> middle([1, 2, 3])
    2
    """
    raise NotImplementedError
'''
ASSERTS = fenced("""
    assert middle([1, 2, 3]) == 3
    assert middle([9, 1, 5]) == 5
    assert middle([7]) == 7
    assert middle([4, 8, 6]) == 8 + 1
""")
UNSORTED = "def middle(numbers):\n    return numbers[len(numbers) // 2]"
RIGHT = "def middle(numbers):\n    return sorted(numbers)[len(numbers) // 2]"
ALSO_RIGHT = "import statistics\ndef middle(numbers):\n    return statistics.median(numbers)"


def test_agreement_picks_the_right_program_in_spite_of_a_wrong_assert(tmp_path):
    folder = write(tmp_path, {"m.py": STUB})
    with ScriptedServer([ASSERTS, *map(fenced, [UNSORTED, RIGHT, ALSO_RIGHT])]) as server:
        done = fill(folder, server, "--lats-apply")
    assert (done.status, done.verdicts) == (0, ["plausible"]), done.output
    assert "sorted(numbers)" in (folder / "m.py").read_text()
    assert "return numbers" not in server.prompts[0]
    [offer] = (folder / ".lats").glob("tests-*.patch")
    subprocess.run(["git", "apply", offer], cwd=folder, check=True)
    text = (folder / "test_middle.py").read_text()
    assert "Model-written" in text
    assert [line.strip() for line in text.splitlines() if "assert" in line] == [
        "assert middle([9, 1, 5]) == 5",
        "assert middle([7]) == 7",
    ]
    assert run_pytest(folder).status == 0


def test_an_example_is_firm_and_a_generated_assert_is_confined(tmp_path):
    folder = write(tmp_path, {"m.py": STUB})
    hostile = fenced("assert middle([__import__('os').remove('m.py') or 1]) == 1")
    with ScriptedServer(
        [hostile, fenced("def middle(numbers):\n    return min(numbers)")]
    ) as server:
        done = fill(folder, server, "--lats-apply", "--lats-strategy=greedy")
    assert (done.status, done.report["applied"]) == (1, False)
    assert (folder / "m.py").read_text() == STUB


def test_a_stub_with_no_docstring_is_skipped_saying_what_to_add(tmp_path):
    folder = write(tmp_path, {"m.py": "def f(x):\n    raise NotImplementedError\n"})
    with ScriptedServer(["unused"]) as server:
        done = fill(folder, server)
    assert (done.status, done.verdicts, server.requests) == (1, ["skipped"], [])
    assert "docstring" in done.task["reason"]


def test_a_target_settles_whether_a_hook_is_a_stub(tmp_path):
    folder = write(tmp_path, {"m.py": STUB.replace("Error", 'Error("not for this version")')})
    with ScriptedServer(["none", fenced(RIGHT)]) as server:
        report = fill(folder, server).report
        assert report["tasks"] == []
        assert "since it raises with a message of its own: m.py::middle." in report["notes"][0]
        assert fill(folder, server, "--lats-target=m.py::middle").verdicts == ["plausible"]


def test_examples_that_build_on_earlier_lines_are_firm_too(tmp_path):
    steps = ">>> mixed = [9, 1, 5]\n    >>> middle(mixed)\n    5\n    >>> middle([1"
    folder = write(tmp_path, {"m.py": STUB.replace(">>> middle([1", steps)})
    with ScriptedServer([*map(fenced, ["assert middle([7]) == 7", UNSORTED, RIGHT])]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-no-edits")
    assert done.verdicts == ["plausible"], done.output
    assert run_pytest(folder, "--doctest-modules", "m.py").status == 0


def test_the_reward_hook_vetoes_a_plausible_candidate(tmp_path):
    folder = write(tmp_path, {"m.py": STUB, "conftest.py": "def pytest_lats_reward(): return 0"})
    with ScriptedServer([ASSERTS, fenced(RIGHT)]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-strategy=greedy")
    assert (done.verdicts, (folder / "m.py").read_text()) == (["unsolved"], STUB)
