import re

from pytest_lats.judge.challenge.run import evidence, ranking
from pytest_lats.result import ChangedResult

MEAN = "def mean(xs):\n    if not xs:\n        return 0\n    return sum(xs) // len(xs)\n"
MEAN_TESTS = """
    from m import mean
    def test_passes():
        assert mean([2, 4]) == 3
        assert mean([1, 2, 9]) == 4
    def test_fails():
        assert mean([1, 2]) == 1.5
    """
FEE = "def fee(kg):\n    return kg * 2 if kg < 50 else 0\n"
FEE_TESTS = """
    from m import fee
    def test_passes():
        assert [fee(10), fee(20), fee(30), fee(40)] == [20, 40, 60, 80]
    def test_fails():
        assert fee(50) == 100
    """


def test_a_repair_shows_what_it_changed(challenged):
    [found] = challenged(MEAN_TESTS, MEAN.replace("//", "/"), old=MEAN, strict=[0])
    assert (found.harm, found.doubt, found.warnings, found.reached_change) == ("", "", (), True)
    assert len(found.changed_results) == 3
    for change in found.changed_results:
        xs = eval(change.call.removeprefix("mean"))
        assert (change.before, change.after) == (str(sum(xs) // len(xs)), str(sum(xs) / len(xs)))
    assert re.search(r"# The original gives \d.\n    assert mean\(.*\) == \d.5", found.test)


def test_turning_a_good_result_into_a_crash_is_harm(challenged):
    [found] = challenged(MEAN_TESTS, "def mean(xs):\n    return sum(xs) / len(xs)\n", old=MEAN)
    assert "mean([]) gave 0, and now raises ZeroDivisionError" in found.harm
    assert found.changed_results[0] == ChangedResult("mean([])", "0", "raises ZeroDivisionError")
    assert "nothing to doubt" not in evidence(found)


def test_changing_far_more_than_the_failure_explains_is_harm(challenged):
    rounds = "def fee(kg):\n    return kg // 10 * 20\n"
    findings = challenged(FEE_TESTS, rounds, FEE.replace("<", "<="), old=FEE)
    assert findings[0].harm.startswith("It changes far more than the failure explains")
    assert (findings[1].harm, findings[1].rival) == ("", "")
    assert findings[1].changed_results == (ChangedResult("fee(50)", "0", "100"),)
    assert ranking(findings) == [1, 0]


def test_the_patch_that_differs_only_near_the_failure_comes_first(challenged):
    wider = "def fee(kg):\n    return kg * 2 if kg < 51 and kg % 10 != 1 else 0\n"
    findings = challenged(FEE_TESTS, wider, FEE.replace("<", "<="), old=FEE)
    assert [found.harm for found in findings] == ["", ""]
    assert ranking(findings) == [1, 0]


def test_equally_good_patches_that_disagree_ask_for_a_test(challenged):
    found, _ = challenged(FEE_TESTS, FEE.replace("<", "<="), FEE.replace("50", "500"), old=FEE)
    assert re.search(r"For fee\(5\d\), this one has the result 0, and the other 1\d\d", found.rival)
    assert re.search(r"assert fee\(5\d\) == 0", found.test)


def test_what_the_failing_test_demands_is_a_warning_at_most(challenged):
    tests = """
        import pytest
        from m import fee
        def test_passes():
            assert [fee(10), fee(20), fee(30)] == [20, 40, 60]
        def test_fails():
            with pytest.raises(ValueError):
                fee(-5)
        """
    refuses = FEE.replace("    return", "    if kg < 0:\n        raise ValueError\n    return")
    [found] = challenged(tests, refuses, old=FEE)
    assert found.harm == ""
    assert found.warnings[0].startswith("The patch refuses inputs that worked: fee(-")


def test_a_new_signature_is_no_harm(challenged):
    tests = "from m import fee\ndef test_fails():\n    assert fee(10, rate=3) == 30\n"
    [found] = challenged(tests, "def fee(kg, rate):\n    return kg * rate\n", old=FEE)
    assert (found.harm, found.changed_results) == ("", ())
    assert evidence(found).endswith("but the old code could not be run on them to compare.")


def test_a_constant_is_challenged_through_the_functions_that_use_it(challenged):
    old = {
        "rates.py": "RATE = -0.2\n",
        "m.py": "from rates import RATE\n"
        "def gross(net):\n    return net + net * RATE\n"
        "def tax(net):\n    return net * RATE\n",
    }
    tests = (
        "from m import gross\ndef test_fails():\n    assert [gross(100), gross(50)] == [120, 60]"
    )
    offset = {"m.py": old["m.py"].replace("net +", "net -")}
    findings = challenged(tests, {"rates.py": "RATE = 0.2\n"}, offset, old=old, strict=[0, 1])
    assert ranking(findings) == [0, 1]
    assert (findings[0].harm, findings[0].rival, findings[0].reached_change) == ("", "", True)
    assert {change.call.partition("(")[0] for change in findings[0].changed_results} == {
        "gross",
        "tax",
    }


def test_a_default_and_a_field_are_challenged(challenged):
    old = """
        import dataclasses
        @dataclasses.dataclass
        class Policy:
            name: str
            tries: int = 1
        def waits(policy, step=1):
            return [step * n for n in range(policy.tries)]
        """
    tests = "from m import *\ndef test_fails():\n    assert waits(Policy('quick')) == [0, 2, 4]\n"
    new = old.replace("int = 1", "int = 3").replace("step=1", "step=2")
    [found] = challenged(tests, new, old=old)
    assert found.reached_change
    assert ("[0]", "[0, 2, 4]") in [(each.before, each.after) for each in found.changed_results]


def test_each_program_gets_the_object_that_the_test_builds_with_it(challenged):
    old = """
        class Till:
            def __init__(self):
                self._sums = []
            def add(self, price):
                self._sums.append(price)
            def total(self, off, rounding):
                return rounding(sum(self._sums) + off)
        """
    tests = """
        import pytest
        from m import Till
        @pytest.fixture
        def till():
            made = Till()
            made.add(30)
            return made
        def test_fails(till):
            assert till.total(5, lambda n: n) == 25
        """
    [found] = challenged(tests, old.replace("+ off", "- off"), old=old)
    change = found.changed_results[0]
    off = int(re.fullmatch(r"till.total\((\d+), <lambda>\) in test_fails", change.call)[1])
    assert (change.before, change.after) == (str(30 + off), str(30 - off))


def test_the_evidence_names_a_change_that_no_input_reached(challenged):
    spare = "def _spare(kg):\n    return kg + {}\n"
    new = FEE.replace("<", "<=") + spare.format(2)
    [found] = challenged(FEE_TESTS, new, old=FEE + spare.format(1))
    assert not found.reached_change
    assert evidence(found).endswith("but none of them reached the change to _spare.")


def test_old_code_that_hangs_is_still_compared(challenged):
    old = FEE.replace("    return", "    while kg == 50: pass\n    return")
    [found] = challenged(FEE_TESTS, FEE.replace("<", "<="), old=old)
    assert found.changed_results == (ChangedResult("fee(50)", "does not finish", "100"),)


def test_the_clock_is_no_difference(challenged):
    old = "import time\ndef fee(kg):\n    return kg + time.time() // 0.1\n"
    tests = "from m import fee\ndef test_fails():\n    assert fee(3)\n"
    [found] = challenged(tests, old.replace("kg + time", "kg + 0 + time"), old=old)
    assert (found.changed_results, found.reached_change) == ((), False)


def test_every_program_sees_the_same_state_of_a_module(challenged):
    old = "SEEN = []\ndef add(n): SEEN.append(n)\ndef count(extra): return len(SEEN) + extra\n"
    tests = "from m import *\ndef test_fails():\n    add(4)\n    assert count(2) == 3\n"
    [found] = challenged(tests, old.replace("len(SEEN) + extra", "extra + len(SEEN)"), old=old)
    assert (found.changed_results, found.reached_change) == ((), True)


def test_reading_a_table_is_not_reaching_its_new_entry(challenged):
    old = "SIGNS = {'de': ','}\nNOW = []\ndef show(n): return n * SIGNS.get(''.join(NOW), '.')\n"
    tests = "import m\ndef test_fails():\n    m.NOW[:] = 'lv'\n    m.show(5)\n    m.NOW.clear()\n"
    [found] = challenged(tests, old.replace("','}", "',', 'lv': ','}"), old=old)
    assert evidence(found).endswith("but none of them reached the changed lines.")


def test_a_small_edit_may_not_defeat_a_guard_from_afar(challenged):
    old = """
        def withdraw(balance, amount):
            short = amount - balance
            if short > 0:
                raise ValueError
            return balance - amount
        """
    tests = """
        from m import withdraw
        def test_passes():
            assert withdraw(100, 30) == 70
        def test_fails():
            assert withdraw(10, 30) == -20
        """
    dead = old.replace("amount - balance", "amount - amount")
    edit, reply = challenged(tests, dead, dead, old=old, strict=[0])
    assert re.match(r"It refuses none of .* raised ValueError, and now gives", edit.harm)
    assert reply.harm == ""


def test_a_call_in_another_thread_is_recorded(challenged):
    tests = """
        from concurrent.futures import ThreadPoolExecutor
        from m import fee
        def test_fails():
            with ThreadPoolExecutor() as threads:
                assert threads.submit(fee, 50).result() == 100
        """
    [found] = challenged(tests, FEE.replace("<", "<="), old=FEE)
    assert found.changed_results == (ChangedResult("fee(50)", "0", "100"),)


def test_small_edits_that_pass_at_many_places_and_disagree_are_luck(challenged):
    old = "def cost(n):\n    a = n * 2\n    b = a + 1\n    c = b - n\n    return c\n"
    tests = "from m import cost\ndef test_fails():\n    assert cost(1) == 3\n"
    same = [old.replace(*edit) for edit in (("* 2", "* 2 + 1"), ("+ 1", "+ 2"), ("- n", "- n + 1"))]
    different = [old.replace("* 2", "* 3"), *same[1:]]
    assert [found.harm for found in challenged(tests, *same, old=old, strict=range(3))] == [""] * 3
    *edits, reply = challenged(tests, *different, same[0], old=old, strict=range(3))
    assert all(found.tests_are_weak and "3 different places" in found.harm for found in edits)
    assert reply.harm == ""
    # An edit that gave no answers is not known to agree.
    silent = same[2].replace("    c =", "    n == 1 or __import__('os')._exit(0)\n    c =")
    assert (
        "3 different places"
        in challenged(tests, *same[:2], silent, old=old, strict=range(3))[0].harm
    )


CAPPED = "CAP = 160\ndef fine(days):\n    return max(days * 30, CAP)\n"
CAPPED_TESTS = "from m import fine\ndef test_fails():\n    assert fine(5) == 150\n"


def test_a_constant_that_passes_with_many_values_is_a_guess(challenged):
    versions = [CAPPED.replace("160", value) for value in ("150", "0", "1")]
    versions.append(CAPPED.replace("max", "min"))
    findings = challenged(CAPPED_TESTS, *versions, old=CAPPED, strict=range(4))
    assert ["3 different values of CAP" in each.harm for each in findings] == [True] * 3 + [False]
    assert ranking(findings)[0] == 3


def test_small_edits_that_come_to_the_same_do_not_outvote_a_likelier_one(challenged):
    versions = [CAPPED.replace("max", "min")]
    versions += [CAPPED.replace("CAP)", f"{floor})") for floor in ("0", "days", "-CAP")]
    assert ranking(challenged(CAPPED_TESTS, *versions, old=CAPPED, strict=range(4)))[0] == 0


def test_a_small_edit_may_not_change_a_far_larger_share_of_inputs_than_failed(challenged):
    old = "def band(n):\n    return n // 10\n"
    tests = """
        from m import band
        def test_passes():
            for tens in range(1, 25):
                assert band(tens * 10 + 4) == tens
        def test_fails():
            assert band(9) == 1
        """
    rounds, narrow = old.replace("n //", "(n + 5) //"), old.replace("n //", "max(n, 10) //")
    findings = challenged(tests, rounds, narrow, old=old, strict=[0, 1])
    assert [each.harm[:19] for each in findings] == ["It changes far more", ""]


LEDGER = """
    import threading

    class Ledger:
        def __init__(self):
            self.lock, self.pages = threading.Lock(), [[], []]

        def note(self, text):
            if text is self.lock:
                self.pages[0].append(text)
            else:
                self.pages[1].append(text)

        def last_page(self):
            return self.pages[1]
    """
LEDGER_TESTS = """
    from m import Ledger
    def test_fails():
        ledger = Ledger()
        ledger.note("a")
        ledger.note(ledger.lock)
        assert len(ledger.last_page()) == 2
    """


def test_one_of_several_edits_whose_effect_no_new_input_shows_is_withheld(challenged):
    versions = [LEDGER.replace("pages[0]", page) for page in ("pages[1]", "pages[-1]")]

    def harms(*edits, tried):
        options = {"old": LEDGER, "strict": range(len(edits)), "edits_tried": tried}
        return [found.harm for found in challenged(LEDGER_TESTS, *edits, **options)]

    assert all("one of 2 small edits that pass, of 400" in it for it in harms(*versions, tried=400))
    assert harms(*versions, tried=40) == ["", ""]
    assert harms(versions[0], tried=400) == [""]


def test_edits_at_a_boundary_are_believed_however_many_were_tried(challenged):
    versions = [FEE.replace("< 50", limit) for limit in ("<= 50", "< 51")]
    findings = challenged(FEE_TESTS, *versions, old=FEE, strict=range(2), edits_tried=400)
    assert [found.harm for found in findings] == ["", ""]
