"""Tests specify a change only in part, so what no test needs is written with the rest."""

from tests.benchmarks.reply_forms import as_diff
from tests.support.projects import fill, snapshot, write
from tests.support.server import ScriptedServer

TEST = """
    from bank import pay

    def test_the_payee_is_credited():
        assert pay({"a": 9, "b": 0}, "a", "b", 4)["b"] == 4
"""
BEFORE = {
    "bank.py": b"def pay(book, payer, payee, n):\n    return book\n\n\ndef old():\n    return 1\n",
    "untested.py": b"schema_extra = 1\n",
}
BANK = b"""\
def pay(book, payer, payee, n):
    if n < 0:
        raise ValueError(n)
    book[payer] -= n
    book[payee] += n
    return book
"""
AFTER = {"bank.py": BANK, "untested.py": b"json_schema_extra = 1\n"}
NEW = "from __future__ import annotations\n\n\ndef text(s: str | bytes):\n    return s\n"


def test_a_guard_a_debit_a_deletion_a_rename_and_a_new_file_are_all_written(tmp_path):
    write(tmp_path, BEFORE | {"test_bank.py": TEST})
    before = snapshot(tmp_path)
    reply = f"{as_diff(BEFORE, AFTER)}\ncodec.py\n```python\n{NEW}```"
    with ScriptedServer([reply]) as server:
        done = fill(tmp_path, server, "--lats-apply", "--lats-no-edits", "--lats-no-challenge")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert snapshot(tmp_path) == before | AFTER | {"codec.py": NEW.encode()}
