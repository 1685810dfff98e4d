import re
import textwrap

import pytest

from pytest_lats.judge.challenge.run import Finding, evidence, ranking
from pytest_lats.worker.outcomes import Status
from pytest_lats.worker.protocol import RunRequest

SPREAD = """
    import pytest
    from m import spread

    def test_fails():
        assert spread([3, 9, 5]) == 6
        assert spread([4, 1]) == 3
        assert spread([0, 7, 2, 2]) == 7
        with pytest.raises((ValueError, IndexError)):
            spread([])
    """
CALL = """
    import m

    def test_fails():
        result = m.f(6, 4)
        assert list(result) if hasattr(result, "__next__") else result
    """


def version(body, header="def spread(xs):"):
    return f"{header}\n{textwrap.indent(body, '    ')}\n"


def f(body, header="def f(a, b):"):
    return version(body, header)


BODY = "return max(xs) - min(xs)"
RIGHT = version(BODY)
ALSO_RIGHT = version("xs.sort()\nreturn xs[-1] - xs[0]")
WRONG = version("return max(xs[:2]) - min(xs)")


def test_right_code_is_not_doubted_and_gets_the_same_inputs_each_time(challenged):
    one, other = challenged(SPREAD, RIGHT, ALSO_RIGHT)
    assert one.inputs > 30
    assert one == other == Finding(one.inputs, reached_change=True, agreement=1.0)
    assert challenged(SPREAD, RIGHT, ALSO_RIGHT) == [one, other]
    assert evidence(one) == f"Challenged with {one.inputs} generated inputs: nothing to doubt."


def test_a_crash_that_another_candidate_avoids_decides_the_ranking(challenged):
    findings = challenged(SPREAD, version(f"{BODY} + 0 // (max(xs) - min(xs))"), RIGHT)
    assert ranking(findings) == [1, 0]
    assert findings[0].faults > 0
    assert findings[0].doubt.endswith("raises ZeroDivisionError.")
    assert "# Another candidate gives 0." in findings[0].test


def test_the_example_is_small_and_is_a_test_that_runs(challenged, executor):
    partial = version(f"if len(xs) == 3 and max(xs) < 9:\n    return None\n{BODY}")
    [found] = challenged(SPREAD, partial)
    numbers = re.match(r"spread\(\[(\d), (\d), (\d)\]\) gives None", found.doubt).groups()
    test = found.test.replace("...", f"{max(numbers)} - {min(numbers)}").encode()
    requests = (
        RunRequest({"m.py": code.encode(), "test_new.py": test}, ["test_new.py"], 60)
        for code in (partial, RIGHT)
    )
    passed = [executor.submit(each).result().having(Status.PASSED) for each in requests]
    assert passed == [[], ["test_new.py::test_spread_on_a_new_input"]]


def test_a_hang_is_a_fault(challenged):
    slow, _ = challenged(SPREAD, version(f"while xs and sum(xs) % 3 == 0: pass\n{BODY}"), RIGHT)
    assert slow.doubt.endswith("does not finish.")


def test_one_pause_is_no_hang(challenged):
    pause = "if xs and max(xs) < 9 and sum(xs) % 3 == 0 and not vars(spread):\n"
    pause += "    spread.paused = True\n    while True: pass\n"
    paused, _ = challenged(SPREAD, version(pause + BODY), RIGHT)
    assert not paused.doubt


def test_a_deliberate_refusal_proves_nothing(challenged):
    picky = version(f"if sum(xs) % 3 == 0:\n    raise ValueError('no')\n{BODY}")
    assert [(f.faults, f.doubt) for f in challenged(SPREAD, picky, RIGHT)] == [(0, "")] * 2


def test_witnesses_with_different_mistakes_outvote_a_candidate(challenged):
    misses = [version(f"{BODY} + (xs == {xs})") for xs in ([4, 1], [3, 9, 5])]
    [found] = challenged(SPREAD, WRONG, witnesses=misses)
    assert "other attempts agree" in found.doubt
    assert found.agreement < 0.9


def test_witnesses_that_share_a_mistake_do_not(challenged):
    [found] = challenged(SPREAD, RIGHT, witnesses=[version("return max(xs[1:]) - min(xs)")] * 2)
    assert found.doubt == ""
    assert found.agreement < 1


def test_a_program_that_ends_the_process_costs_only_itself(challenged):
    fatal = version(f"import os\nif sum(xs) % 3 == 0 and xs:\n    os._exit(1)\n{BODY}")
    lost, kept = challenged(SPREAD, fatal, RIGHT, witnesses=[fatal, "syntax error"])
    assert (lost.inputs, lost.note) == (0, "a new input ended its run (crashed)")
    assert kept.inputs > 30


def test_a_method_is_called_on_objects_like_the_tests_own(challenged):
    tests = """
        import m

        def test_fails():
            assert m.Cart([5, 20]).total(2) == 23
            assert m.Cart([7]).total(discount=0) == 7
        """
    cart = "import dataclasses\n@dataclasses.dataclass\nclass Cart:"
    method = "prices: list\ndef total(self, discount=0):\n    return sum(self.prices{}) - discount"
    found, _ = challenged(tests, *(version(method.format(part), cart) for part in ("", "[:2]")))
    assert 0 < found.agreement < 1
    assert found.rival.startswith("The tests cannot choose")
    assert found.test.startswith("from m import Cart\n")
    prices, total = re.search(r"assert Cart\(prices=(.*)\).total\(\) == (\d+)", found.test).groups()
    assert (len(eval(prices)), sum(eval(prices))) == (3, int(total))


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("return a + 1", "f never uses its argument b."),
        ("return a * b // (b * a)", "f gives 1 for each of"),
        ("return (a + b) // (b - 3)", "raises ZeroDivisionError."),
    ],
)
def test_a_lone_candidate_can_be_doubted(challenged, body, doubt):
    assert doubt in challenged(CALL, f(body))[0].doubt


@pytest.mark.parametrize(
    "header", ["import functools\n@functools.cache\ndef f(a, b, *, c=1):", "def f(a, b, c=len):"]
)
@pytest.mark.parametrize(
    "body", ["return a + b if c else 0", "yield from range(a + b if c else 0)"]
)
def test_decorators_defaults_and_generators_are_no_obstacle(challenged, header, body):
    [found] = challenged(CALL, f(body, header))
    assert (found.inputs > 20, found.doubt) == (True, "")


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("open(f'{a}-{b}', 'w').close()\nreturn True", "it writes files"),
        ("import os\nreturn os.urandom(a + b)", "it gives different results"),
    ],
)
def test_a_function_that_acts_on_the_world_is_left_alone(challenged, body, note):
    [found] = challenged(CALL, f(body))
    assert (found.inputs, found.doubt) == (0, "")
    assert evidence(found).startswith(f"Not challenged: {note}")


def test_hints_serve_where_there_are_no_tests(challenged):
    assert challenged("", f("return a + b", "def f(a: int, b: int):"))[0].inputs > 30
    assert "no type hint" in challenged("", f("return a + b"))[0].note


def test_no_time_gives_a_note(challenged):
    assert challenged(SPREAD, RIGHT, seconds=0) == [
        Finding(note="no time was left to try generated inputs; raise --lats-max-time")
    ]


def test_a_test_that_never_ends_gives_a_note(challenged):
    [found] = challenged(CALL, f("import time\ntime.sleep(3600)"), seconds=1)
    assert found.note == "the tests take too long to run again with generated inputs"


def test_the_callers_order_breaks_ties():
    fine, doubted = Finding(50), Finding(50, doubt="It hangs.")
    assert ranking([doubted, fine, fine]) == [1, 2, 0]
    assert ranking([Finding(50, agreement=share) for share in (0.5, 0.88, 0.9)]) == [1, 2, 0]
    assert ranking([Finding(50, harm="It crashes."), doubted]) == [1, 0]
