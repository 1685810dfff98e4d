"""What the user is told of a patch that passes for a reason that they might reject."""

from tests.support.projects import fenced, fill, snapshot, write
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
    done = fill(project(tmp_path, code, tests), None, "--lats-apply")
    assert (tmp_path / "m.py").read_text() == code.replace("-0.2", "0.2")
    assert any(change["call"].startswith("tax(") for change in done.task["changed_results"])


def test_a_reply_that_makes_good_inputs_crash_is_suspect(tmp_path):
    code = "def initial(name):\n    return name[:1]\n"
    tests = (
        "def test_ok(): assert initial('Al') == 'A'\ndef test_low(): assert initial('bo') == 'B'"
    )
    with ScriptedServer([fenced("def initial(name):\n    return name[0].upper()")]) as server:
        options = ["--lats-no-edits", "--lats-n=1", "--lats-iterations=1"]
        done = fill(project(tmp_path, code, tests), server, *options)
    assert done.verdicts == ["suspect"]
    assert "initial('') gave '', and now raises IndexError" in done.task["reason"]
