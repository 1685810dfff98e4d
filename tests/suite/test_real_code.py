"""Suites for code that takes real arguments, has effects, or misbehaves."""

import re
import subprocess

import pytest

from tests.suite.test_job import ruff, suite
from tests.support.projects import run_pytest, snapshot, write

ON_PATH = {"pytest.ini": "[pytest]\npythonpath = .\n"}
QUICK = ("--lats-apply", "--lats-n=1")

ITEM = """
    from dataclasses import dataclass

    @dataclass
    class Item:
        price: int
        count: int
"""
CONFTEST = """\
    import pytest

    from shop import Till


    @pytest.fixture
    def open_till():
        return Till(" ".join(word for word in ("open", "sesame")))
"""
SHOP = """
    from __future__ import annotations
    import csv, enum, json, logging, os, time, warnings
    from datetime import date
    from pathlib import Path
    from typing import TYPE_CHECKING
    from pydantic import BaseModel, field_validator

    if TYPE_CHECKING:
        from item import Item

    log = logging.getLogger(__name__)

    class Door:
        class State(enum.Enum):
            OPEN = "o"
            SHUT = "s"

        class Jammed(Exception):
            pass

    class Rights(enum.Flag):
        READ = 1
        WRITE = 2

    class _Refused(Exception):
        pass

    class User(BaseModel):
        email: str

        @field_validator("email")
        @classmethod
        def check_email(cls, value: str) -> str:
            if "@" not in value:
                raise ValueError("invalid email")
            return value.lower()

    class Bag:
        def __init__(self, size: int) -> None:
            self.size = size

        def __getattribute__(self, name: str) -> object:
            if name.startswith("__") and name != "__class__":
                raise AttributeError(name)
            return object.__getattribute__(self, name)

    class Till:
        def __init__(self, code):
            self.is_open = sum(map(ord, code)) * len(code) == 12144

        def takings(self):
            return "counted" if self.is_open else "locked"

    class Meter:
        def __init__(self):
            self._ticks = 0

        def tick(self):
            self._ticks += 1
            if self._ticks >= 7:
                return "due"
            return "fine"

    def state(locked: bool) -> Door.State:
        return Door.State.SHUT if locked else Door.State.OPEN

    def rights():
        return Rights.READ | Rights.WRITE

    def push(force: int) -> int:
        if force > 90:
            raise Door.Jammed("too hard")
        if force == 0:
            raise _Refused("no force")
        return force

    def cost(item: Item, off: int) -> int:
        return item.price * item.count - off

    def label(order: dict) -> str:
        if order["status"] == "paid" and 3 * order["total"] + 7 == 7000:
            return "priority"
        return "standard"

    def is_weekend(day: date) -> bool:
        return day.weekday() >= 5

    def load_config(path: Path) -> dict:
        return {"retries": 3} | json.loads(path.read_text())

    def save(path: Path, note: str) -> None:
        path.write_text(note.upper())

    def quantities(stream):
        return [int(row["qty"]) for row in csv.DictReader(stream)]

    def region() -> str:
        return os.environ.get("SHOP_REGION", "eu").upper()

    def audit(user: str) -> None:
        log.info("seen %s", user)

    def old(n: int) -> int:
        warnings.warn("use new", DeprecationWarning, stacklevel=2)
        return n

    def stamp(name: str) -> str:
        return f"{name} {date.today()}"

    def crash(n: int) -> int:
        os._exit(n)
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    files = {"shop.py": SHOP, "item.py": ITEM, "tests/conftest.py": CONFTEST}
    write(folder, files | ON_PATH | {"requirements-dev.txt": "freezegun\n"})
    done = suite(folder, "shop.py", *QUICK)
    assert done.verdicts == ["solved"], done.output
    return folder, done, (folder / "tests/test_shop.py").read_text()


@pytest.mark.parametrize(
    "written",
    [
        r"\(True, Door.State.SHUT\)",
        r"Rights.READ \| Rights.WRITE",
        r"pytest.raises\(Door.Jammed",
        r"pytest.raises\(_Refused",
        r'pytest.raises\(ValidationError, match="invalid email"',
        r"Item\(price=\d",
        r"date\(202\d",
        r"open_till.takings\(\) == .counted",
        r'"total": 2331',
        r"def test_push_raises_refused\(",
        r'meter.tick\(\) == "due"',
        r"path.write_text\(.*\n.*load_config\(path\)",
        r"save\(path, .*\n.*read_text\(\) ==",
        r'quantities\(StringIO\("qty',
        r'monkeypatch.(set|del)env\("SHOP_REGION"',
        r'caplog.messages == \["seen ',
        r"pytest.warns\(DeprecationWarning",
        r"@freeze_time\(.*\ndef test_stamp",
    ],
)
def test_arguments_and_effects_are_written_as_a_person_would(shop, written):
    assert re.search(written, shop[2]), shop[2]


def test_a_function_that_ends_the_process_costs_only_itself(shop):
    assert shop[1].task["details"]["untested"] == {"crash": "it ends the process"}


def test_the_suite_satisfies_ruff_and_leaves_no_file_when_run_from_elsewhere(shop, tmp_path):
    folder, *_ = shop
    ruff(folder, "check", "--select=E,F,I,B")
    before = snapshot(folder)
    assert run_pytest(folder, folder / "tests", "-p", "no:lats", cwd=tmp_path).status == 0
    assert (snapshot(folder), snapshot(tmp_path)) == (before, {})


def test_the_module_is_imported_by_the_name_that_pytest_gives_it(tmp_path):
    files = {
        "pytest.ini": "[pytest]\npythonpath = app\n",
        "app/__init__.py": "",
        "app/shop.py": "def free(n: int) -> bool:\n  return n > 10\n",
        "tests/test_other.py": "def test_other():\n  pass\n",
    }
    assert suite(write(tmp_path, files), "app/shop.py", *QUICK).verdicts == ["solved"]
    text = (tmp_path / "tests/test_shop.py").read_text()
    assert "from shop import free\n" in text
    assert "(11, True)" in text
    assert "\n  assert free(n) is expected\n" in text


MONEY = """
    import calendar, decimal

    def use_precision(digits: int) -> int:
        decimal.getcontext().prec = min(digits, 5)
        return digits

    def start_on_sunday() -> str:
        calendar.setfirstweekday(6)
        return "Sunday"

    def double(n: int) -> int:
        return 2 * n
"""
TOTALS = """
    import calendar
    from decimal import Decimal

    def test_sum():
        assert Decimal("1234.56") + Decimal("0.01") == Decimal("1234.57")

    def test_week():
        assert calendar.firstweekday() == 0

    def test_broken_anyway():
        assert False
"""


def test_tests_that_would_break_others_are_left_out_with_the_reason(tmp_path):
    write(tmp_path, {"money.py": MONEY, "tests/test_totals.py": TOTALS} | ON_PATH)
    done = suite(tmp_path, "money.py", *QUICK)
    assert done.verdicts == ["solved"], done.output
    assert done.task["details"]["untested"] == {
        "use_precision": "it leaves decimal's context changed, which may break other tests",
        "start_on_sunday": "its tests would break tests/test_totals.py::test_week",
    }
    assert run_pytest(tmp_path, "-k", "not anyway").status == 0


CONSOLE = """
    import enum, os, sys

    def errors():
        return sys.stderr

    def finish() -> bool:
        sys.stdout.close()
        return True

    def leave() -> bool:
        if getattr(sys.modules.get("stops_at_leave"), "is_in_a_test", False):
            os._exit(3)
        return True

    class Level(enum.Enum):
        LOW, HIGH = 1, 2

        def __lt__(self, other):
            return isinstance(other, Level) and self.value < other.value
"""
IN_A_TEST = """
    is_in_a_test = False

    def pytest_runtest_call():
        global is_in_a_test
        is_in_a_test = True
"""


def test_a_function_that_would_crash_pytest_costs_only_its_own_tests(tmp_path):
    files = {"console.py": CONSOLE, "stops_at_leave.py": IN_A_TEST}
    files["conftest.py"] = "pytest_plugins = ['stops_at_leave']\n"
    done = suite(write(tmp_path, files | ON_PATH), "console.py", *QUICK)
    assert done.verdicts == ["solved"], done.output
    closes = "a test of it would close stdout or stderr, which pytest needs"
    assert done.task["details"]["untested"] == {
        "errors": closes,
        "finish": closes,
        "leave": "its tests crash pytest",
    }
    assert run_pytest(tmp_path).status == 0
    ruff(tmp_path, "check", "--extend-select=PLR0124")


COMMAND = """
    import argparse, sys

    def usage() -> str:
        return argparse.ArgumentParser().format_usage()

    def package() -> str:
        return str(sys.modules["__main__"].__package__)

    def double(n: int) -> int:
        return 2 * n
"""


def test_no_test_depends_on_how_pytest_was_started(tmp_path):
    done = suite(write(tmp_path, {"command.py": COMMAND} | ON_PATH), "command.py", *QUICK)
    assert done.verdicts == ["solved"], done.output
    assert done.task["details"]["untested"].keys() == {"usage", "package"}
    assert run_pytest(tmp_path).status == 0


CODEC = '''
    def encode(text: str) -> bytes:
        return text.encode("utf-8")

    def decode(data: bytes) -> str:
        return data.decode("utf-8")

    def squeeze(numbers: list[int]) -> list[int]:
        """Without a negative number in front. It is idempotent."""
        return numbers[1:] if numbers and numbers[0] < 0 else numbers
'''


def test_a_round_trip_gets_a_property_test_and_a_counterexample_is_a_possible_bug(tmp_path):
    files = {"wire.py": CODEC, "requirements.txt": "hypothesis>=6\n", "tests/conftest.py": ""}
    done = suite(write(tmp_path, files | ON_PATH), "wire.py", *QUICK)
    assert done.verdicts == ["solved"], done.output
    text = (tmp_path / "tests/test_wire.py").read_text()
    assert "@given(text=st.text())\ndef test_decode_undoes_encode(text):\n" in text
    assert "is_idempotent" not in text
    [bug] = done.task["details"]["possible_bugs"]
    assert "squeeze(numbers)` is false for numbers = [-1, -1]" in bug
    ruff(tmp_path, "check", "--select=E,F,I,B")


PACKAGE = {
    "kit/__init__.py": "",
    "kit/broken.py": "def (",
    "kit/constants.py": "LIMIT = 3\n",
    "kit/sizes.py": "def big(n: int):\n    return n > 9\n\ndef small(n: int):\n    return n < 2\n",
    "kit/words.py": "def shout(word: str):\n    return word.upper()\n",
    "tests/conftest.py": "",
}


def test_a_folder_gets_a_suite_for_each_module_and_a_reason_for_the_rest(tmp_path):
    done = suite(write(tmp_path, PACKAGE | ON_PATH), "kit", *QUICK)
    tasks = {task["targets"][0]: task for task in done.report["tasks"]}
    assert [(path, task["verdict"]) for path, task in tasks.items()] == [
        ("kit/broken.py", "skipped"),
        ("kit/sizes.py", "solved"),
        ("kit/words.py", "solved"),
    ]
    assert "not valid Python" in tasks["kit/broken.py"]["reason"]
    assert done.report["notes"] == [
        "Left out, with no public function or method: kit/constants.py."
    ]
    assert done.status == 0
    assert {"tests/test_sizes.py", "tests/test_words.py"} <= snapshot(tmp_path).keys()


def test_changed_takes_only_the_functions_that_differ(tmp_path):
    write(tmp_path, PACKAGE | ON_PATH)
    author = ("-c", "user.name=a", "-c", "user.email=a@example.com")
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "start"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    write(tmp_path, {"kit/sizes.py": PACKAGE["kit/sizes.py"].replace("< 2", "< 3")})
    done = suite(tmp_path, "changed", *QUICK)
    assert (done.task["targets"], done.verdicts) == (["kit/sizes.py"], ["solved"])
    text = (tmp_path / "tests/test_sizes.py").read_text()
    assert "(3, False)" in text
    assert "big" not in text


def test_a_table_that_cannot_be_built_on_import_costs_only_its_own_test(tmp_path):
    box = """
        import sys

        class Box:
            def __init__(self, side: int):
                if sys._getframe(1).f_locals.get("__name__") == "test_sizes":
                    raise RuntimeError("not while the tests are imported")
                self.side = side
    """
    sizes = """
        from box import Box

        def double(n: int):
            return 2 * n

        def postage(box: Box):
            for limit in (1, 2, 3):
                if box.side == limit:
                    return 5
            if box.side == 4:
                return 7
            if box.side == 5:
                return 8
            if box.side == 6:
                return 9
            return 10
    """
    folder = write(tmp_path, {"box.py": box, "sizes.py": sizes})
    done = suite(folder, "sizes.py", *QUICK)
    assert done.verdicts == ["solved"], done.output
    assert any("def test_postage(box" in node["diff"] for node in done.task["nodes"])
    written = (folder / "test_sizes.py").read_text()
    assert "double(" in written and "def test_postage(box" not in written
