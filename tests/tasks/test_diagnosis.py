"""Failures that are not the code's fault, beside real bugs that look like them."""

import subprocess
from dataclasses import replace
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from pytest_lats.tasks.diagnosis.run import diagnose
from pytest_lats.worker.outcomes import Failure, Frame, Outcome
from tests.support.planning import outcome_of, project_in, surveyed, task_of
from tests.support.projects import write

FILES = {
    "pyproject.toml": """
        [tool.pytest.ini_options]
        pythonpath = ["."]
        addopts = "-p no:asyncio"
        filterwarnings = ["error"]
    """,
    "config.py": """
        import os

        REGION = os.getenv("SHOP_REGION")

        def connect():
            if not os.environ.get("SHOP_ACCOUNT"):
                raise RuntimeError("not configured")
            return 3

        def login():
            return os.environ["SHOP_USER"] + os.environ["SHOP_HOST"]

        def pair():
            return bool(os.getenv("SHOP_LEFT") and os.getenv("SHOP_RIGHT"))

        def region():
            return REGION.upper()

        def add(a, b):
            if os.environ.get("SHOP_VERBOSE"):
                print(a, b)
            return a - b

        def is_loud():
            return not os.environ.get("SHOP_LOUD")

        def total(n):
            if os.getenv("SHOP_SLOW"):
                return sum(range(n + 1))
            return n * (n - 1) // 2

        def retries():
            return int(os.getenv("SHOP_RETRIES", "0"))

        def port():
            return int(os.environ["SHOP_PORT"])
    """,
    "at_import.py": "import os\nHOST = os.environ['SHOP_SERVER']\n",
    "files.py": """
        import json, os

        def save(path):
            if os.path.exists(path):
                raise FileExistsError(path)
            open(path, "w").close()

        def is_free():
            return not os.path.exists("job.lock")

        def load(path):
            if not os.path.exists(path):
                return {"size": 1}
            with open(path) as file:
                return {"size": json.load(file)["size"] + 1}
    """,
    "out.txt": "",
    "reports/old.txt": "",
    "job.lock": "",
    "data.json": '{"size": 1}',
    "warns.py": """
        import warnings
        from library import dated

        def old(x):
            warnings.warn("old() is deprecated", DeprecationWarning, stacklevel=2)
            return x

        def uses_old(x):
            return old(x)

        def clip(x):
            if x > 9:
                warnings.warn("clipped")
            return min(x, 9)

        def double(x):
            return clip(x**x)

        def retired(function):
            def go(x):
                warnings.warn("going", FutureWarning, stacklevel=2)
                return function(x)
            return go

        @retired
        def older(x):
            return x

        def uses_older(x):
            return older(x)

        def uses_library():
            return dated("DeprecationWarning")
    """,
    "library.py": """
        space = {}
        exec("import warnings\\ndef dated(kind): warnings.warn('dated', eval(kind))", space)
        dated = space["dated"]
    """,
    "ages.py": '''
        def is_adult(age):
            """
            >>> is_adult(18)
            True
            >>> is_adult(-1)
            Traceback (most recent call last):
            ValueError: no age
            """
            if age < 0:
                raise ValueError("no age")
            return age >= 18

        def half(n):
            """
            >>> half(8)
            4
            >>> half(2)
            1
            """
            return n // 2 if n > 2 else 0

        def twice(n):
            return n * 3
    ''',
    "test_at_import.py": "import at_import\ndef test(): assert at_import.HOST",
    "test_all.py": """
        import os, unittest, warnings
        import pytest
        import ages, config, files, warns

        def test_guard(): assert config.connect() == 3
        def test_two_keys(): assert config.login() == "me@home"
        def test_pair(): assert config.pair()
        def test_region(): assert config.region() == "EU"
        def test_optional(): assert config.add(1, 2) == 3
        def test_bypass(): assert config.total(3) == 6
        def test_retries(): assert config.retries() == 1
        def test_quiet(): assert not config.is_loud()
        def test_loud(monkeypatch):
            monkeypatch.setenv("SHOP_LOUD", "1")
        def test_default(monkeypatch):
            monkeypatch.delenv("SHOP_PORT", raising=False)
            assert config.port() == 80

        def test_leftover(): files.save("out.txt")
        def test_folder(): os.mkdir("reports") or files.is_free()
        def test_lock(): assert files.is_free()
        def test_data(): assert files.load("data.json") == {"size": 1}

        def test_deprecated(): assert warns.old(1) == 1
        def test_decorated(): assert warns.older(1) == 1
        def test_calls_decorated(): assert warns.uses_older(1) == 1
        @pytest.mark.filterwarnings("error")
        def test_marked(): assert warns.old(1) == 1
        def test_clipped(): assert warns.clip(20) == 9
        def test_caller(): assert warns.uses_old(1) == 1
        def test_warns_of_a_bug(): assert warns.double(4) == 8
        def test_library(): warns.uses_library()
        def test_silence():
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                warns.old(1)

        def test_not(): assert not ages.is_adult(18)
        def test_variable():
            result = ages.half(n=8)
            assert result == 5
        @pytest.mark.parametrize("age, adult", [(18, False), (30, False)])
        def test_row(age, adult): assert ages.is_adult(age) is adult
        def test_raises():
            with pytest.raises(ValueError):
                ages.half(8)
        def test_negative(): assert ages.is_adult(-1) is False
        class Test(unittest.TestCase):
            def test_unit(self): self.assertEqual(ages.half(8), 3)
        def test_agreeing(): assert ages.half(2) == 1
        def test_other_side(): assert ages.half(8) == ages.twice(2)
    """,
}


@pytest.fixture(scope="module")
def diagnosed(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("shop"), FILES)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", "add", "data.json", "out.txt"], cwd=folder, check=True)
    with surveyed(project_in(folder)) as (planner, executor):

        def diagnosed(*tests):
            task = planner.repair([outcome_of(planner, test) for test in tests])
            return diagnose(task, planner, executor, {}, 120)

        yield diagnosed


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("test_guard", "SHOP_ACCOUNT, which is not set, and passes"),
        ("test_two_keys", "SHOP_USER, which is not set"),
        ("test_region", "SHOP_REGION"),
        ("test_at_import.py", "SHOP_SERVER"),
        ("test_leftover", "out.txt is gone, which an earlier run of it left"),
        ("test_folder", "reports is gone"),
        ("test_lock", "job.lock is gone"),
        ("test_deprecated", "DeprecationWarning: old() is deprecated"),
        ("test_decorated", "FutureWarning: going"),
        ("test_clipped", "UserWarning: clipped"),
        ("test_not", "test_not fails on `assert not ages.is_adult(18)`"),
        ("test_variable", "half(8) is 4"),
        ("test_row[18-False]", "is_adult(18) is True"),
        ("test_raises", "half(8) is 4"),
        ("test_negative", "is_adult(-1) raises ValueError"),
        ("test_unit", "half(8) is 4"),
        ("test_pair", "SHOP_LEFT, SHOP_RIGHT"),
    ],
)
def test_a_cause_outside_the_code_is_named(diagnosed, test, words):
    [task] = diagnosed(test)
    assert words in (task.skipped or "")


@pytest.mark.parametrize(
    ("test", "warning"),
    [
        ("test_optional", None),
        ("test_default", None),
        ("test_quiet", "SHOP_LOUD"),
        ("test_bypass", "SHOP_SLOW"),
        ("test_retries", "SHOP_RETRIES"),
        ("test_data", None),
        ("test_caller", "old() is deprecated"),
        ("test_calls_decorated", "going"),
        ("test_marked", None),
        ("test_library", "dated"),
        ("test_warns_of_a_bug", None),
        ("test_silence", None),
        ("test_row[30-False]", None),
        ("test_agreeing", None),
        ("test_other_side", None),
    ],
)
def test_a_real_bug_is_still_a_repair(diagnosed, test, warning):
    [task] = diagnosed(test)
    assert task.skipped is None
    assert [warning in each for each in task.warnings] == ([True] if warning else [])


def test_the_other_tests_of_a_task_get_one_of_their_own(diagnosed):
    skipped, rest = diagnosed("test_guard", "test_optional")
    assert (skipped.failing, rest.failing) == (
        ("test_all.py::test_guard",),
        ("test_all.py::test_optional",),
    )
    assert "connect" not in [target.name for target in rest.targets]


POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:ab12\nsize 2048\n"
BUILT = f"shape{EXTENSION_SUFFIXES[0]}"
LOADED = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]',
    ".gitattributes": "*.bin filter=lfs",
    "sales.csv": POINTER.replace("\n", "\r\n"),
    "table.bin": POINTER,
    "unused.bin": POINTER,
    "m.py": "def size(path):\n    return len(open(path).read())\ndef one():\n    return 2\n",
    "shape.py": "def area(a, b):\n    return a + b\n",
    BUILT: "not a library, but Python tries it first",
    "test_early.py": "import m\nSIZE = m.size('table.bin')\ndef test_on_import(): assert SIZE == 1",
    "test_m.py": """
        import m
        def test_pointer(): assert m.size("sales.csv") == 2048
        def test_bug(): assert m.one() == 1
        def test_stale():
            from shape import area
            assert area(2, 2) == 4
        def test_compiled():
            from shape import area
            assert area(2, 3) == 6
        def test_late():
            from collections import Mapping
        def test_name(): assert m.one() == TWO
        def test_attribute(): assert m.one().size
    """,
    "test_own.py": "from collections import Mapping\nimport m",
    "test_star.py": "from m import *\ndef test_star(): assert one() == two()",
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("loaded"), LOADED)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", "add", "table.bin", "unused.bin"], cwd=folder, check=True)
    with surveyed(project_in(folder, "--continue-on-collection-errors")) as found:
        yield found


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("test_pointer", "reads sales.csv, which is only a Git LFS pointer"),
        ("test_on_import", "reads table.bin, which is only a Git LFS pointer"),
        ("test_stale", f"imports {BUILT} in place of shape.py, with which it passes"),
        ("test_compiled", f"imports {BUILT} in place of shape.py, so no edit"),
        ("test_bug", None),
    ],
)
def test_a_file_is_blamed_only_where_the_test_loaded_it(loaded, test, words):
    planner, executor = loaded
    repair = replace(planner.repair([outcome_of(planner, test)]), skipped=None)
    [task] = diagnose(repair, planner, executor, {}, 120)
    assert words in task.skipped if words else task.skipped is None


def test_a_slip_in_the_test_itself_is_not_searched(loaded):
    planner, _ = loaded
    own = task_of(planner, "test_own.py").skipped
    assert "`from collections import Mapping` in test_own.py, line 1" in own
    assert "cannot import name 'Mapping'" in task_of(planner, "test_late").skipped
    assert "name 'TWO' is not defined" in task_of(planner, "test_name").skipped
    assert not task_of(planner, "test_attribute").skipped
    assert not task_of(planner, "::test_star").skipped


@pytest.mark.parametrize(
    ("message", "function", "is_obstacle"),
    [
        ("OperationalError: Verbindung fehlgeschlagen", "connect", True),
        ("OperationalError: no such column: pages", "execute", False),
        ("TypeError: unexpected keyword 'hots'", "connect", False),
        ("redis.exceptions.ConnectionError: Error 111", "send", True),
    ],
)
def test_a_server_that_is_down_is_known_by_the_kind_of_error(
    loaded, message, function, is_obstacle
):
    planner, _ = loaded
    frames = (Frame("m.py", 4, "one"), Frame("/lib/driver.py", 1, function))
    failure = Failure(message.partition(":")[0].rpartition(".")[2], message, frames)
    [task] = planner.tasks([Outcome("test_m.py::test_bug", "failed", failure=failure)])
    assert ("cannot reach a server" in (task.skipped or "")) == is_obstacle
