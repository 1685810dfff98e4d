"""For a large model a node is a conversation, whose first message is short and gives facts."""

import subprocess

from tests.support.projects import block, fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

QUICK = ("--lats-no-edits", "--lats-no-challenge", "--lats-apply")
SOURCE = "def fee(n):\n    if n < 0:\n        return 0\n    return n\n"
TESTS = """
import pytest
from m import fee

def test_refund():
    assert fee(-5) == 0

@pytest.mark.parametrize("n", range(1, 9))
def test_fee(n):
    assert fee(n) == 2 * n
"""
FILES = {"m.py": SOURCE, "test_m.py": TESTS, "notes.md": "Fees are doubled.\n"}


def returning(old, new):
    return block("m.py", f"    return {old}", f"    return {new}")


def conversations(server):
    return [[each["content"] for each in request.body["messages"]] for request in server.requests]


def test_a_childs_request_is_its_parents_messages_and_one_more(tmp_path):
    miss = returning("n", "n + 1") + "READ: notes.md\n"
    with ScriptedServer([miss, returning("n + 1", "n + n")]) as server:
        done = fill(write(tmp_path, FILES), server, *QUICK)
    [first], [again, reply, outcome] = conversations(server)
    assert (done.verdicts, again, reply) == (["solved"], first, miss)
    assert "Now passing: test_m.py::test_fee[1]" in outcome
    assert "Fees are doubled." in outcome  # edits and requests may share a reply
    assert "def test_fee" not in outcome  # the conversation already has it


def test_a_reply_that_breaks_a_test_is_told_so_and_a_fresh_try_starts_from_the_root(tmp_path):
    breaks = block("m.py", "        return 0", "        return 1")
    worse = block("m.py", "        return 1", "        return 2")
    with ScriptedServer([breaks, worse, returning("n", "n + n")]) as server:
        done = fill(write(tmp_path, FILES), server, *QUICK)
    first, second, third = conversations(server)
    assert "now failing: test_m.py::test_refund" in second[-1]
    assert (third, done.verdicts) == (first, ["solved"])
    assert (tmp_path / "m.py").read_text() == SOURCE.replace("return n", "return n + n")


def test_a_refusal_costs_one_turn_and_no_try(tmp_path):
    right = returning("n", "n + n")
    with ScriptedServer(
        [right + block("notes.md", "Fees are doubled.", "Twice."), right]
    ) as server:
        done = fill(write(tmp_path, FILES), server, "--lats-strategy=greedy", *QUICK)
    [first], [_, _, refusal] = conversations(server)
    assert ("Only Python files" in first, "without notes.md" in refusal) == (True, True)
    assert done.verdicts == ["solved"]


def test_a_model_that_keeps_giving_a_refused_reply_is_asked_no_more(tmp_path):
    with ScriptedServer(lambda _: block("notes.md", "Fees are doubled.", "Twice.")) as server:
        done = fill(write(tmp_path, FILES), server, *QUICK)
    [task] = done.report["tasks"]
    assert (task["verdict"], task["stop"], len(server.requests)) == ("unsolved", "exhausted", 6)
    assert "keeps giving the same answer" in task["reason"]
    assert "notes.md" in task["reason"]


def test_each_round_of_reading_is_answered_and_says_how_many_are_left(tmp_path):
    with ScriptedServer(["GREP: doubled", "READ: notes.md", returning("n", "n + n")]) as server:
        done = fill(write(tmp_path, FILES), server, "--lats-strategy=greedy", *QUICK)
    _, _, found, _, read = conversations(server)[-1]
    assert ("notes.md:1:" in found, found.endswith("left: 5."), read.endswith("left: 4.")) == (
        True,
    ) * 3
    assert done.verdicts == ["solved"]


def test_a_long_conversation_starts_afresh_from_its_nodes_program(tmp_path):
    wordy = "Counting: " + "1 " * 6000 + "\n" + returning("n", "n + 1")
    with ScriptedServer([wordy, returning("n + 1", "n + n")]) as server:
        done = fill(write(tmp_path, FILES), server, *QUICK)
    _, [afresh] = conversations(server)
    assert ("+    return n + 1" in afresh, "`fee(n)` gives 3" in afresh) == (True, True)
    assert done.verdicts == ["solved"]


def test_the_first_message_has_one_failure_of_each_cause_and_the_recent_change(tmp_path):
    def commit(subject):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
        for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", subject]):
            subprocess.run([*git, *args], cwd=tmp_path, check=True)

    write(tmp_path, FILES | {"m.py": SOURCE.replace("return n", "return 2 * n")})
    commit("Start")
    write(tmp_path, FILES)
    commit("Simplify the fee")
    with ScriptedServer(["No idea."]) as server:
        fill(tmp_path, server, "--lats-strategy=greedy", *QUICK)
    [[first]] = conversations(server)
    assert first.count("\nassert fee(n) == 2 * n") == 1
    assert "Also failing: test_fee[6], test_fee[7], test_fee[8]" in first
    assert "m.py: Simplify the fee" in first and "-    return 2 * n" in first
    assert "likeliest" not in first and "Write" not in first


def test_the_hook_gets_the_conversation_as_one_text(tmp_path):
    conftest = f"""
        def pytest_lats_propose(targets, prompt):
            assert targets == ["m.py::fee"]
            if "return n + 1" not in prompt:
                return {returning("n", "n + 1")!r}
            assert prompt.index("def test_fee") < prompt.index("n + 1") < prompt.index("Now")
            return {returning("n + 1", "n + n")!r}
    """
    done = run_pytest(write(tmp_path, FILES | {"conftest.py": conftest}), "--lats-fill", *QUICK)
    assert (done.verdicts, len(done.task["nodes"])) == (["solved"], 3), done.output


def test_a_malformed_request_is_answered_and_loses_no_edit_beside_it(tmp_path):
    malformed = "VALUE: n in fee\n"
    with ScriptedServer([malformed, returning("n", "n + n") + malformed]) as server:
        done = fill(write(tmp_path, FILES), server, "--lats-strategy=greedy", *QUICK)
    assert done.verdicts == ["solved"]
    assert "Write `VALUE: PATH:LINE EXPRESSION`" in conversations(server)[-1][-1]


def test_what_stood_for_a_secret_in_the_prompt_is_never_written_over_it(tmp_path):
    source = SOURCE.replace("    if n", "    token = 'local-dev-token'\n    if n")
    copied = source.replace("local-dev-token", "[redacted]").replace("return n", "return n + n")
    with ScriptedServer([fenced(copied), returning("n", "n + n")]) as server:
        folder = write(tmp_path, FILES | {"m.py": source})
        fill(folder, server, *QUICK, SHOP_TOKEN="local-dev-token")
    assert "token = '[redacted]'" in conversations(server)[0][0]
    assert (tmp_path / "m.py").read_text() == source.replace("return n", "return n + n")
