"""A small edit of a model's failed try, which may be the fix or may pass by luck."""

from tests.support.projects import fenced, fill, write
from tests.support.server import ScriptedServer

STUB = "def over(numbers: list[int], limit: int) -> int:\n    raise NotImplementedError\n"
TEST = """
from m import over

def test_over():
    assert over([1, 5, 9], 3) == 2
    assert over([1, 5, 9], 5) == 1
    assert over([4, 4, 7, 8], 4) == 2
"""
NEAR = "return sum(n >= limit for n in numbers)"


def search(folder, *bodies):
    write(folder, {"m.py": STUB, "test_m.py": TEST})
    replies = [fenced(f"def over(numbers, limit):\n    {body}") for body in bodies]
    with ScriptedServer(replies) as server:
        return fill(folder, server, "--lats-apply", "--lats-n=3", "--lats-iterations=1")


def test_an_edit_that_other_tries_bear_out_is_solved(tmp_path):
    done = search(tmp_path, NEAR, "return len([n for n in numbers if n >= limit])", NEAR)
    assert done.verdicts == ["solved"], done.output
    assert "n > limit" in (tmp_path / "m.py").read_text()


def test_an_edit_that_other_tries_speak_against_is_saved_and_not_applied(tmp_path):
    done = search(tmp_path, NEAR, "return len(numbers) // 2", "return max(len(numbers) - 2, 0)")
    assert (done.status, done.verdicts) == (1, ["partial"]), done.output
    assert "may pass by luck" in done.task["reason"]
    assert "n > limit" in (tmp_path / done.task["patch"]).read_text()
    assert (tmp_path / "m.py").read_text() == STUB
