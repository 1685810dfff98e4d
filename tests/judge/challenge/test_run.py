"""What can be called on generated inputs, and what is said where it cannot."""

import textwrap

import pytest

CALL = """
    def test_fails():
        result = f(6, 4)
        assert list(result) if hasattr(result, "__next__") else result
    """
STUB = "def f(a, b): ..."


def f(body, header="def f(a, b):"):
    return f"{header}\n{textwrap.indent(body, '    ')}\n"


def test_the_inputs_are_the_same_each_time(gathered):
    one, other = (gathered(CALL, f("return a - b"), f("return a + b")).comparison for _ in "12")
    assert one == other
    assert one.inputs > 30


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("import functools\n@functools.cache\ndef f(a, b, *, c=1):", "return a + b if c else 0"),
        ("def f(a, b, c=len):", "yield from range(a + b if c else 0)"),
    ],
)
def test_decorators_defaults_and_generators_are_no_obstacle(gathered, header, body):
    found = gathered(CALL, STUB, f(body, header)).comparison
    assert (found.inputs > 20, found.gap, found.crash) == (True, "", "")


def test_a_stubs_crash_is_named_and_its_refusal_is_not(gathered):
    crash = gathered(CALL, STUB, f("return (a + b) // (b - 3)")).comparison.crash
    assert crash.endswith(", 3) raises ZeroDivisionError")
    refusal = f("if b == 3:\n    raise ValueError\nreturn a + b")
    assert gathered(CALL, STUB, refusal).comparison.crash == ""


def test_a_hang_is_named_and_one_pause_is_none(gathered):
    hang = f("while (a, b) == (5, 4): pass\nreturn a")
    assert gathered(CALL, STUB, hang).comparison.crash == "f(5, 4) does not finish"
    pause = f("if (a, b) == (5, 4) and not vars(f):\n    f.paused = 1\n    while 1: pass\nreturn a")
    assert gathered(CALL, STUB, pause).comparison.crash == ""


def test_a_call_that_is_no_slower_than_a_tested_one_is_no_hang(gathered):
    tests = 'def test_fails():\n    assert all(map(f, [*"abcdef", "longer"]))'
    slow = """
        import time
        def f(text):
            end = time.process_time() + 0.12
            while len(text) > 1 and time.process_time() < end:
                pass
            return text
        """
    found = gathered(tests, "def f(text): ...", slow).comparison
    assert (found.inputs > 0, found.crash) == (True, "")


@pytest.mark.parametrize(
    ("body", "gap"),
    [
        ("open(f'{a}-{b}', 'w').close()\nreturn True", "it writes files"),
        ("import os\nreturn os.urandom(a + b)", "it gives different results"),
    ],
)
def test_a_function_that_acts_on_the_world_is_left_alone(gathered, body, gap):
    found = gathered(CALL, STUB, f(body)).comparison
    assert found.inputs == 0
    assert found.gap.startswith(gap)


def test_hints_serve_where_there_are_no_tests(gathered):
    assert gathered("", STUB, f("return a + b", "def f(a: int, b: int):")).comparison.inputs > 30
    assert "no type hint" in gathered("", STUB, f("return a + b")).comparison.gap


def test_with_no_time_nothing_is_claimed(gathered):
    found = gathered("", STUB, f("return a + b"), seconds=0.8).comparison
    assert found.gap == "no time was left to try generated inputs; raise --lats-max-time"


def test_a_change_that_no_input_reached_is_named(gathered):
    old = f("return a - b") + "def _spare(kg):\n    return kg - 1\n"
    found = gathered(CALL, old, old.replace(" - ", " + ")).comparison
    assert found.gap == "none of them reached the change to _spare"


def test_reading_a_table_is_not_reaching_its_new_entry(gathered):
    old = "SIGNS = {'de': ','}\nNOW = []\ndef show(n): return n * SIGNS.get(''.join(NOW), '.')\n"
    tests = "def test_fails():\n    NOW[:] = 'lv'\n    show(5)\n    NOW.clear()\n"
    found = gathered(tests, old, old.replace("','}", "',', 'lv': ','}")).comparison
    assert found.gap == "none of them reached the change to SIGNS"
