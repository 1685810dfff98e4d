"""Small edits of real projects, screened in real workers."""

import textwrap
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pytest

from pytest_lats.errors import Stop
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.definitions import find
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.edits import small_edits
from pytest_lats.proposers.small_edits.program import RankedEdit
from pytest_lats.proposers.small_edits.proposer import Program, SmallEdits
from pytest_lats.proposers.small_edits.screening import Screener
from pytest_lats.result import Origin
from pytest_lats.tasks.access import find_access
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.support.projects import runner_for, write

AMPLE = 900  # seconds


@dataclass
class Repair:
    executor: object
    edits: SmallEdits
    budget: Budget

    def program(self, patch=None):
        patch = patch or Patch()
        request = RunRequest(patch.files, Selection.WHOLE_SUITE, AMPLE, coverage=True)
        run = self.executor.submit(request).result()
        return Program(self.executor.project.sources, patch, {}, run, list(run.outcomes))

    def of(self, *suspects, program=None, seconds=AMPLE):
        program = program or self.program()
        targets = [Target.parse(each) for each in suspects]
        return self.edits.of_suspects(program, targets, program.run, program.failing, seconds)


@contextmanager
def repairing(folder, files, named=(), workers=1):
    write(folder, {"pytest.ini": "[pytest]\npythonpath = .\n", "pyproject.toml": None} | files)
    budget = Budget(0, 3 * AMPLE)  # small edits need no tokens
    with runner_for(folder, workers=workers) as executor:
        access = find_access(executor.project, (), [Target.parse(each) for each in named])
        yield Repair(executor, SmallEdits(executor, budget, access), budget)


def checks(*asserts, imports="from m import *"):
    return f"{imports}\n\ndef test_it():\n" + "".join(f"    assert {each}\n" for each in asserts)


def changed(files, path, old, new):
    text = textwrap.dedent(files[path])
    assert text.count(old) == 1
    return {path: text.replace(old, new).encode()}


TAX = "def gross(net):\n    return net + net * RATE\n"
TAX_TEST = checks("gross(100) == 120", "gross(50) == 60")
TABLE = "".join(f"    'C{n}': {n + 100},\n" for n in range(300))
CAUSES = {
    "a constant that a sign could offset": (
        {"m.py": f"RATE = -0.2\n{TAX}", "test_m.py": TAX_TEST},
        "m.py::gross",
        ("m.py", "-0.2", "0.2"),
    ),
    "a sign that the constant could offset": (
        {"m.py": f"RATE = 0.2\n{TAX}".replace("+", "-"), "test_m.py": TAX_TEST},
        "m.py::gross",
        ("m.py", " - ", " + "),
    ),
    "a boundary at a round constant": (
        {
            "m.py": "FREE = 50\ndef is_free(total):\n    return total > FREE\n",
            "test_m.py": checks("is_free(50)", "is_free(51)", "not is_free(49)"),
        },
        "m.py::is_free",
        ("m.py", ">", ">="),
    ),
    "a price that an offset could hide": (
        {
            "m.py": "FINE = 25\ndef fine(days):\n    return days * FINE\n",
            "test_m.py": checks("fine(5) == 150", "fine(2) == 60"),
        },
        "m.py::fine",
        ("m.py", "25", "30"),
    ),
    "a tax that an offset could hide": (
        {
            "m.py": "VAT = 0.2\ndef gross(net):\n    return round(net * (1 + VAT))\n",
            "test_m.py": checks("gross(100) == 121"),
        },
        "m.py::gross",
        ("m.py", "0.2", "0.21"),
    ),
    "a default": (
        {
            "m.py": "def ranked(xs, *, best=False):\n    return sorted(xs, reverse=best)\n",
            "test_m.py": checks("ranked([1, 3, 2]) == [3, 2, 1]"),
        },
        "m.py::ranked",
        ("m.py", "False", "True"),
    ),
    "a constant behind another, in another module": (
        {
            "units.py": "MINUTE = 6\nHOUR = MINUTE * MINUTE\n",
            "m.py": "from units import HOUR as H\ndef seconds(hours):\n    return hours * H\n",
            "test_m.py": checks("seconds(2) == 7200"),
        },
        "m.py::seconds",
        ("units.py", "6", "60"),
    ),
    "a field of a dataclass": (
        {
            "m.py": """
                from dataclasses import dataclass
                @dataclass
                class Client:
                    retries: int = 2
                    def attempts(self):
                        return list(range(self.retries))
            """,
            "test_m.py": checks("Client().attempts() == [0, 1, 2]", "Client(1).attempts() == [0]"),
        },
        "m.py::Client.attempts",
        ("m.py", "2", "3"),
    ),
    "an entry of a long table": (
        {
            "m.py": f"FEES = {{\n{TABLE}}}\ndef fee(code):\n    return FEES[code]\n",
            "test_m.py": checks("fee('C1') == 101", "fee('C250') == 75"),
        },
        "m.py::fee",
        ("m.py", "350", "75"),
    ),
    "a constant that only the test reads, in a file with a BOM and CRLF": (
        {"m.py": b"\xef\xbb\xbfNAME = 'Germny'\r\nX = 1", "test_m.py": checks("NAME == 'Germany'")},
        "m.py",
        {"m.py": b"\xef\xbb\xbfNAME = 'Germany'\r\nX = 1"},
    ),
    "a function that runs at import": (
        {
            "m.py": "def half(n):\n    return n * 2\nSIZES = [half(4), half(10)]\n",
            "test_m.py": checks("repr(SIZES) == '[2.0, 5.0]'"),
        },
        "m.py::half",
        ("m.py", "*", "/"),
    ),
    "a function that runs only in a child process": (
        {
            "m.py": "def fee(n):\n    return n - 2\n",
            "test_m.py": checks(
                "check_output([executable, '-Sc', 'from m import *; print(fee(1), fee(4))'])"
                ".split() == [b'3', b'6']",
                imports="import m\nfrom subprocess import check_output\nfrom sys import executable",
            ),
        },
        "m.py::fee",
        ("m.py", "-", "+"),
    ),
    "a closure made at import, in a class": (
        {
            "m.py": """
                class Scale:
                    @staticmethod
                    def by(factor):
                        def scale(n):
                            return n + factor
                        return scale
                triple = Scale.by(3)
            """,
            "test_m.py": checks("triple(2) == 6", "triple(5) == 15"),
        },
        "m.py::Scale.by.scale",
        ("m.py", "+", "*"),
    ),
}


@pytest.mark.parametrize(("files", "suspect", "fix"), CAUSES.values(), ids=CAUSES)
def test_the_edit_at_the_cause_comes_first(tmp_path, files, suspect, fix):
    with repairing(tmp_path, files) as repair:
        best = repair.of(suspect)[0]
    assert best.patch.files == (fix if isinstance(fix, dict) else changed(files, *fix)), best.note
    assert best.origin is Origin.EDIT


def test_a_constant_that_is_out_of_bounds_stays(tmp_path):
    files = {"m.py": f"RATE = -0.2\n{TAX}", "test_m.py": TAX_TEST}
    with repairing(tmp_path, files, named=["m.py::gross"]) as repair:
        found = repair.of("m.py::gross")
    assert found
    assert all(each.patch.files["m.py"].startswith(b"RATE = -0.2\n") for each in found)


WEAK = {"m.py": "def f(a, b):\n    return a - b\n", "test_m.py": checks("f(2, 2) == 4")}


def test_rivals_come_too_and_the_answer_is_the_same_with_more_workers(tmp_path):
    answers = []
    for workers in (1, 2):
        with repairing(tmp_path, WEAK, workers=workers) as repair:
            answers.append([each.note for each in repair.of("m.py::f")])
    assert answers[0] == answers[1]
    assert answers[0][:2] == ["changed `a - b` to `a + b`", "changed `a - b` to `a * b`"]


def test_a_less_likely_rival_that_gives_other_results_comes_too(tmp_path):
    files = {"m.py": "def double(n):\n    return n * 3\n", "test_m.py": checks("double(2) == 4")}
    with repairing(tmp_path, files) as repair:
        notes = [each.note for each in repair.of("m.py::double")]
    assert notes[0] == "changed `3` to `2`"
    assert "changed `3` to `n`" in notes


def test_later_calls_go_on_and_repeat_nothing(tmp_path):
    with repairing(tmp_path, WEAK) as repair:
        program, notes = repair.program(), []
        assert repair.of("m.py::f", program=program, seconds=0) == []
        while repair.edits.has_more(program):
            notes += [each.note for each in repair.of("m.py::f", program=program)]
        every = small_edits(SourceFile("m.py", WEAK["m.py"].encode()), "f")
        assert repair.edits.screened == len(every)
    assert len(set(notes)) == len(notes) > 2


def test_one_of_two_faults_is_offered_and_then_the_other(tmp_path):
    code = "def a(x):\n    return x.uper()\ndef b(x):\n    return x.strp()\n"
    files = {
        "m.py": f"{code}def run(x):\n    return b(a(x))\n",
        "test_m.py": checks("run(' a ') == 'A'"),
    }
    with repairing(tmp_path, files) as repair:
        first = repair.of("m.py::a", "m.py::run")
        assert len(first) <= 3
        assert first[0].note == "changed `x.uper` to `x.upper`"
        second = repair.of("m.py::b", program=repair.program(first[0].patch))
    mended = files["m.py"].replace("uper", "upper").replace("strp", "strip")
    assert second[0].patch.files == {"m.py": mended.encode()}


def test_a_crash_where_an_error_is_expected_is_no_progress(tmp_path):
    test = "import pytest, m\ndef test_it():\n    with pytest.raises(OSError):\n        m.f(1)\n"
    with repairing(tmp_path, {"m.py": "def f(a):\n    return a\n", "test_m.py": test}) as repair:
        assert repair.of("m.py::f") == []
        assert repair.edits.screened


def test_a_near_miss_is_edited_on_top_of_what_earlier_tasks_fixed(tmp_path):
    files = {
        "m.py": "from n import one\nclass C:\n    def f(self, a): ...\n",
        "n.py": "one = None\n",
        "test_m.py": checks("C().f(1) == 2", "C().f(5) == 6"),
    }
    near = files["m.py"].replace("...", "return a - one").encode()
    fixed = {"n.py": b"one = 1\n"}
    with repairing(tmp_path, files) as repair:
        program = repair.program(Patch({"m.py": near, **fixed}))
        program = replace(program, patch=Patch({"m.py": near}), fixed=fixed)
        found = repair.of("m.py::C", program=program)
    assert found[0].patch.files == {"m.py": near.replace(b"a - one", b"a + one")}


def test_an_edit_that_never_ends_or_breaks_another_test_is_not_offered(tmp_path):
    files = {
        "m.py": "def f(n):\n    while n > 3:\n        n -= 3\n    return n\n",
        "test_m.py": checks("f(6) == 0") + "def test_rest():\n    assert f(7) == f(1) == 1\n",
    }
    with repairing(tmp_path, files) as repair:
        found = repair.of("m.py::f")
        assert found[0].note == "changed `n > 3` to `n >= 3`"
        assert not any(repair.program(each.patch).failing for each in found)


def test_a_cancelled_budget_ends_the_search(tmp_path):
    with repairing(tmp_path, WEAK) as repair:
        program = repair.program()
        repair.budget.cancel()
        with pytest.raises(Stop):
            repair.of("m.py::f", program=program)


def test_each_edit_of_a_wave_is_tried_once_whatever_their_order(tmp_path):
    source = f"RATE = -0.2\n{TAX}"
    file = SourceFile("m.py", source.encode())
    edits = small_edits(file, "gross")
    swapped = RankedEdit(0.5, file, edits[0], find(file, "gross"))
    wave = [swapped, RankedEdit(0.4, file, edits[1], None), RankedEdit(0.6, file, edits[2], None)]
    with repairing(tmp_path, {"m.py": source, "test_m.py": TAX_TEST}) as repair:
        screener = Screener(repair.executor, repair.budget)
        results = screener.results(repair.program(), wave, time.monotonic() + AMPLE)
        assert [edit.weight for edit, _ in results] == [0.6, 0.5, 0.4]
