"""What the user is told of a patch that passes for a reason that they might reject."""

import json
import re

import pytest

from tests.support.projects import fenced, fill, snapshot, write
from tests.support.pseudo_terminal import pytest_in_terminal
from tests.support.server import ScriptedServer

BANK = '''
    def withdraw(balance, amount):
        """Take money out."""
        if amount > balance:
            raise ValueError("insufficient funds")
        return balance - amount
    '''


def project(folder, code, tests):
    files = {"m.py": code, "test_m.py": f"from m import *\n{tests}"}
    return write(folder, {"pytest.ini": "[pytest]\npythonpath = .\n"} | files)


def test_a_small_edit_that_defeats_a_guard_is_suspect(tmp_path):
    tests = "def test_ok(): assert withdraw(100, 30) == 70\n"
    tests += "def test_overdraft(): assert withdraw(10, 30) == -20\n"
    before = snapshot(project(tmp_path, BANK, tests))
    done = fill(tmp_path, None, "--lats-apply")
    assert done.verdicts == ["suspect"]
    assert "amount > balance" in done.task["reason"]
    assert snapshot(tmp_path) == before


def test_a_guard_that_is_the_bug_is_repaired(tmp_path):
    tests = "def test_ok(): assert withdraw(100, 30) == 70\n"
    tests += "def test_all(): assert withdraw(30, 30) == 0\n"
    tests += "def test_more():\n    import pytest\n    for amount in (31, 45, 500):\n"
    tests += "        pytest.raises(ValueError, withdraw, 30, amount)\n"
    done = fill(project(tmp_path, BANK.replace(" > ", " >= "), tests), None, "--lats-apply")
    assert done.verdicts == ["solved"]
    assert "if amount > balance:" in (tmp_path / "m.py").read_text()
    assert done.task["changed_results"][0]["before"] == "raises ValueError"


def test_a_warning_is_not_deleted_to_pass(tmp_path):
    code = "import warnings\ndef old(x):\n    warnings.warn('use new()')\n    return x * 2\n"
    before = snapshot(project(tmp_path, code, "def test_old(): assert old(2) == 4\n"))
    done = fill(tmp_path, None, "--lats-apply", "-Werror")
    assert "use new()" in done.task["reason"]
    assert snapshot(tmp_path) == before


def test_a_handler_that_hides_every_error_is_named(tmp_path):
    code = "import json\ndef load(text):\n    return json.loads(text)['port']\n"
    tests = "def test_odd(): load('{}')\ndef test_port(): assert load('{\"port\": 1}') == 1\n"
    reply = """
        def load(text):
            try:
                return json.loads(text)['port']
            except Exception:
                return None
        """
    with ScriptedServer([fenced(reply)]) as server:
        done = fill(project(tmp_path, code, tests), server, "--lats-no-edits")
    assert done.verdicts == ["solved"]
    assert "hides every error" in done.task["warnings"][0]


def test_a_wrong_constant_is_mended_where_it_is_set(tmp_path):
    code = "RATE = -0.2\ndef gross(net):\n    return net + net * RATE\n"
    code += "def tax(net):\n    return net * RATE\n"
    tests = "def test_gross():\n    assert gross(100) == 120\n    assert gross(50) == 60\n"
    tests += "    assert tax(10) == 2\n"
    done = fill(project(tmp_path, code, tests), None, "--lats-apply")
    assert (tmp_path / "m.py").read_text() == code.replace("-0.2", "0.2")
    assert any(change["call"].startswith("tax(") for change in done.task["changed_results"])


INITIAL = "def initial(name):\n    return name[:1]\n"
INITIAL_TESTS = (
    "def test_ok(): assert initial('Al') == 'A'\ndef test_low(): assert initial('bo') == 'B'"
)
CRASHES = fenced("def initial(name):\n    return name[0].upper()")


def answered(folder, code, tests, replies, *options):
    """The last reply is given for ever."""
    waiting = list(replies)
    with ScriptedServer(lambda _: waiting.pop(0) if waiting[1:] else waiting[0]) as server:
        done = fill(project(folder, code, tests), server, "--lats-no-edits", *options)
    return done, [str(request) for request in server.requests]


def test_the_same_answer_to_the_same_objection_ends_the_spending(tmp_path):
    done, requests = answered(tmp_path, INITIAL, INITIAL_TESTS, [CRASHES])
    assert done.verdicts == ["suspect"]
    assert "initial('') gave '', and now raises IndexError" in done.task["reason"]
    assert len(requests) == 3
    assert "now raises IndexError" in requests[1]


def test_a_large_model_may_say_that_a_changed_result_is_intended(tmp_path):
    replies = [CRASHES, "INTENDED: The hint says that names are never empty."]
    done, _ = answered(tmp_path, INITIAL, INITIAL_TESTS, replies)
    assert done.verdicts == ["solved"]
    [warning] = done.task["warnings"]
    assert "raises IndexError" in warning
    assert warning.endswith("names are never empty.")


def test_a_broken_example_joins_the_reward_and_no_reason_excuses_it(tmp_path):
    code = 'def clamp(x):\n    """\n    >>> clamp(-5)\n    0\n    """\n    return max(x, 0)\n'
    head = code.rpartition("return")[0]
    replies = [fenced(f"{head}return min(x, 10)"), "INTENDED: The test asks for it."]
    replies.append(fenced(f"{head}return min(max(x, 0), 10)"))
    tests = "def test_high(): assert clamp(15) == 10"
    done, requests = answered(tmp_path, code, tests, replies, "--lats-apply")
    assert done.verdicts == ["solved"]
    assert "`clamp(-5)` gives 0" in requests[1]
    assert done.task["nodes"][1]["reward"] == 0.5
    assert "min(max(x, 0), 10)" in (tmp_path / "m.py").read_text()


def test_an_edit_that_the_tests_do_not_pin_is_saved_and_not_applied(tmp_path):
    code = 'def can_edit(user, doc):\n    return user["id"] == doc["owner"]\n'
    tests = 'def test_owner(): assert can_edit({"id": 1}, {"owner": 1})\n'
    tests += 'def test_admin(): assert can_edit({"id": 2, "admin": True}, {"owner": 1})\n'
    before = snapshot(project(tmp_path, code, tests))
    done = fill(tmp_path, None, "--lats-apply")
    assert (done.status, done.verdicts, snapshot(tmp_path)) == (1, ["suspect"], before)
    assert '>= doc["owner"]' in (tmp_path / done.task["patch"]).read_text()
    call = done.task["question"]["call"]
    assert f"A test of {call} would settle it" in done.task["reason"]
    assert f"assert {call} is " in done.task["suggested_tests"][0]


def test_an_offset_for_a_generated_file_is_not_applied(tmp_path):
    code = "from limits import MOST\ndef room(count):\n    return MOST - count\n"
    tests = "def test_room(): assert [room(0), room(5), room(21)] == [21, 16, 0]"
    write(tmp_path, {"limits.py": "# Generated by gen.py. DO NOT EDIT.\nMOST = 20\n"})
    done = fill(project(tmp_path, code, tests), None)
    assert done.verdicts == ["suspect"]
    assert "--lats-target=limits.py" in done.task["reason"]


def test_the_review_asks_which_result_is_right(tmp_path):
    project(tmp_path, "def double(n):\n    return n * 3\n", "def test_it(): assert double(2) == 4")
    options = ("--lats-fill", "--lats-model=none", "--lats-review")
    with pytest_in_terminal(tmp_path, *options) as terminal:
        asked = terminal.expect("[q]uit? ")
        terminal.type(b"2\n")
        terminal.finish()
    call, result = re.search(r"right for (.*)\?.*\[2\] It gives (-?\d+)", asked, re.S).groups()
    names = {}
    exec((tmp_path / "m.py").read_text(), names)
    assert eval(call, names) == int(result) != 2 * int(call[7:-1])
    assert (
        json.loads((tmp_path / ".lats/report.json").read_text())["tasks"][0]["verdict"] == "solved"
    )


def test_the_count_of_tests_is_given_once_and_is_the_last(tmp_path):
    code = "def up(n):\n    return n - 1\ndef twice(n):\n    return n * 3\n"
    tests = "def test_up(): assert up(4) == 5\ndef test_twice(): assert twice(4) == 8\n"
    done = fill(project(tmp_path, code, tests), None, "--lats-no-challenge")
    assert done.verdicts == ["solved", "solved"]
    said = [each for task in done.report["tasks"] for each in task["evidence"] if "pytest" in each]
    assert said == ["A fresh pytest on the whole suite: 2 passed."]


@pytest.mark.parametrize(("prompts", "kept"), [("small", "n + n"), ("large", "2 * n")])
def test_a_needless_rewrite_goes_back_only_if_a_small_model_made_it(tmp_path, prompts, kept):
    code = "def twice(n):\n    return n + n\n\n\ndef odd(n):\n    return twice(n) - 1\n"
    reply = fenced(code.replace("n + n", "2 * n").replace("- 1", "+ 1"))
    options = (f"--lats-prompts={prompts}", "--lats-no-challenge", "--lats-apply")
    done, _ = answered(tmp_path, code, "def test_it(): assert odd(4) == 9", [reply], *options)
    assert done.verdicts == ["solved"]
    assert (tmp_path / "m.py").read_text() == code.replace("n + n", kept).replace("- 1", "+ 1")
