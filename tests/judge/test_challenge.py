import re
import textwrap

import pytest

from pytest_lats.judge.challenge.released import Finding, challenge, ranking
from tests.support.projects import runner_for, write

PROJECT = {
    "pyproject.toml": '[tool.pytest]\npythonpath = ["."]\nfilterwarnings = ["error"]\n',
    "m.py": """
        def spread(xs):
            return max(xs) + min(xs)
        """,
    "test_m.py": """
        import pytest
        from m import spread

        def test_spread():
            assert spread([3, 9, 5]) == 6
            assert spread([4, 1]) == 3
            assert spread([0, 7, 2, 2]) == 7

        def test_empty():
            with pytest.raises((ValueError, IndexError)):
                spread([])
        """,
    "test_other.py": """
        import m

        def test_cart():
            assert m.Cart([5, 20]).total(2) == 23
            assert m.Cart([7]).total(discount=0) == 7

        def test_call():
            result = m.f(6, 4)
            assert list(result) if hasattr(result, "__next__") else result
        """,
}
RIGHT = "return max(xs) - min(xs)"
ALSO_RIGHT = "xs.sort()\nreturn xs[-1] - xs[0]"
CRASHES = "low, *_, high = sorted(xs)\nreturn sorted(set(xs))[-1] - low + 0 // (high - low)"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with runner_for(write(tmp_path_factory.mktemp("project"), PROJECT), "-pno:asyncio") as started:
        yield started


def version(body, header="def spread(xs):"):
    return {"m.py": f"{header}\n{textwrap.indent(body, '    ')}\n".encode()}


def spread(runner, *bodies, witnesses=(), original=False, seconds=60):
    return challenge(
        runner,
        "m.py::spread",
        ["test_m.py"],
        [version(body) for body in bodies],
        original=original,
        witnesses=[version(body) for body in witnesses],
        seconds=seconds,
    )


def on_f(runner, body, header="def f(a, b):", tests=("test_other.py::test_call",)):
    files = version(body, header)
    [found] = challenge(runner, "m.py::f", tests, [files], original=False, seconds=60)
    return found


def test_right_code_is_not_doubted_and_gets_the_same_inputs_each_time(runner):
    one, other = spread(runner, RIGHT, ALSO_RIGHT)
    assert one.inputs > 30
    assert one == other == Finding(one.inputs, agreement=1.0)
    assert spread(runner, RIGHT, ALSO_RIGHT) == [one, other]


def test_a_crash_that_another_candidate_avoids_decides_the_ranking(runner):
    findings = spread(runner, CRASHES, RIGHT)
    assert ranking(findings) == [1, 0]
    assert findings[0].faults > 0
    assert findings[0].doubt.endswith("raises ZeroDivisionError.")
    assert "# Another candidate gives 0." in findings[0].test


def test_the_example_is_shrunk_and_is_a_test_that_runs(runner):
    body = "if len(xs) == 3 and max(xs) < 9:\n    return None\n" + RIGHT
    [found] = spread(runner, body)
    assert re.match(r"spread\(\[0, \d, \d\]\) gives None", found.doubt)
    added = {"test_new.py": found.test.replace("...", max(re.findall(r"\d", found.doubt))).encode()}
    statuses = [
        runner.run(version(code) | added, ["test_new.py"], timeout=60).having("passed")
        for code in (body, RIGHT)
    ]
    assert statuses == [[], ["test_new.py::test_spread_on_a_new_input"]]


def test_a_hang_is_a_fault(runner):
    slow, _ = spread(runner, "while xs and sum(xs) % 3 == 0:\n    pass\n" + RIGHT, RIGHT)
    assert slow.doubt.endswith("does not finish.")


def test_a_deliberate_refusal_proves_nothing(runner):
    picky = "if sum(xs) % 3 == 0:\n    raise ValueError('no')\n" + RIGHT
    assert [(f.faults, f.doubt) for f in spread(runner, picky, RIGHT)] == [(0, None)] * 2


WRONG = "return max(xs[:2]) - min(xs)"


def test_witnesses_with_different_mistakes_outvote_a_candidate(runner):
    misses = [f"return max(xs) - min(xs) + (xs == {xs})" for xs in ([4, 1], [3, 9, 5])]
    [found] = spread(runner, WRONG, witnesses=misses)
    assert "other attempts agree" in found.doubt
    assert found.agreement < 0.9


def test_witnesses_that_share_a_mistake_do_not(runner):
    [found] = spread(runner, RIGHT, witnesses=["return max(xs[1:]) - min(xs)"] * 2)
    assert found.doubt is None
    assert found.agreement < 1


def test_a_repair_shows_what_it_changed(runner):
    [found] = spread(runner, RIGHT, original=True)
    assert 0 < found.changed < 1
    assert found.doubt is None
    assert "# The original gives 2.\n    assert spread([1, 1]) == 0" in found.test


def test_a_program_that_ends_the_process_costs_only_itself(runner):
    fatal = "import os\nif sum(xs) % 3 == 0 and xs:\n    os._exit(1)\n" + RIGHT
    lost, kept = spread(runner, fatal, RIGHT, witnesses=[fatal, "syntax error"])
    assert (lost.inputs, lost.note) == (0, "a new input ended its run (crashed)")
    assert kept.inputs > 30


def test_a_method_is_called_on_copies_of_the_tests_objects(runner):
    cart = "import dataclasses\n@dataclasses.dataclass\nclass Cart:"
    method = "prices: list\ndef total(self, discount=0):\n    return sum(self.prices{}) - discount"
    versions = [version(method.format(part), cart) for part in ("", "[:2]")]
    tests = ["test_other.py::test_cart"]
    found, _ = challenge(runner, "m.py::Cart.total", tests, versions, original=False, seconds=60)
    assert 0 < found.agreement < 1
    assert found.test.startswith("from m import Cart\n")
    assert "assert Cart(prices=[2, 2, 2]).total() == 6" in found.test


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("return a + 1", "f never uses its argument b."),
        ("return a * b // (b * a)", "f gives 1 for each of"),
        ("return (a + b) // (b - 3)", "raises ZeroDivisionError."),
    ],
)
def test_a_lone_candidate_can_be_doubted(runner, body, doubt):
    assert doubt in on_f(runner, body).doubt


@pytest.mark.parametrize(
    "header", ["import functools\n@functools.cache\ndef f(a, b, *, c=1):", "def f(a, b, c=len):"]
)
@pytest.mark.parametrize(
    "body", ["return a + b if c else 0", "yield from range(a + b if c else 0)"]
)
def test_decorators_defaults_and_generators_are_no_obstacle(runner, header, body):
    found = on_f(runner, body, header)
    assert (found.inputs > 20, found.doubt) == (True, None)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("open(f'{a}-{b}', 'w').close()\nreturn True", "it writes files"),
        ("import os\nreturn os.urandom(a + b)", "it gives different results"),
    ],
)
def test_a_function_that_acts_on_the_world_is_left_alone(runner, body, note):
    found = on_f(runner, body)
    assert (found.inputs, found.doubt, found.note[: len(note)]) == (0, None, note)


def test_hints_serve_where_there_are_no_tests(runner):
    assert on_f(runner, "return a + b", "def f(a: int, b: int):", tests=()).inputs > 30
    assert "no type hint" in on_f(runner, "return a + b", tests=()).note


def test_no_time_gives_a_note(runner):
    assert spread(runner, RIGHT, seconds=0) == [
        Finding(note="there was no time left for a challenge")
    ]


def test_the_callers_order_breaks_ties():
    fine, doubted = Finding(50), Finding(50, doubt="It hangs.")
    assert ranking([doubted, fine, fine]) == [1, 2, 0]
    assert ranking([Finding(50, agreement=share) for share in (0.5, 0.88, 0.9)]) == [1, 2, 0]
