"""What becomes of each kind of failure, from one real coverage run."""

import cProfile
import pstats

import pytest

from pytest_lats.errors import Stop, StopReason
from pytest_lats.worker.outcomes import Ending, Frame, Outcome, Run
from tests.support.planning import outcome_of, planner_of, project_in, surveyed, task_of
from tests.support.projects import write

FILES = {
    "pyproject.toml": '[project]\ndependencies = ["pyrandom2>=1"]\n'
    '[tool.pytest.ini_options]\npythonpath = ["."]',
    "shop/__init__.py": "",
    "shop/rates.py": """
        from dataclasses import dataclass

        def percent(n):
            return n / 10

        BASE = percent(19)
        VAT = {"DE": BASE}
        VAT.update(FR=0.2)
        UNUSED = 3
        net = 1

        @dataclass
        class Policy:
            retries: int = 2

        def logged(function):
            function.label = "x"
            return function
    """,
    "shop/cart.py": """
        from shop.rates import VAT as RATES, logged

        @logged
        def gross(net):
            return net * (1 + RATES["DE"])

        def greet(name):
            return name

        def withdraw(balance):
            return balance

        def render():
            return open("shop/page.txt").read()

        def old_export():
            raise NotImplementedError("removed in 2.0; use export()")

        def report():
            return old_export()

        class Shape:
            def area(self):
                raise NotImplementedError
            def describe(self):
                return self.area()

        class Square(Shape):
            def area(self):
                return 1

        class Circle(Shape):
            pass
    """,
    "shop/page.txt": "Helo",
    "shop/lazy.py": "def scale(n):\n    return n + 2\nSIZE = scale(5)\ndef spare(x): ...\n",
    "shop/once.py": """
        import functools

        CODES = ["a"]
        _table = None

        def load():
            return list(CODES)

        def table():
            global _table
            if _table is None:
                _table = load()
            return _table

        @functools.cache
        def limit():
            return 1

        def fits(code):
            return code in table() and len(code) <= limit()
    """,
    "test_once.py": """
        from shop.once import fits
        def test_warm(): assert fits("a")
        def test_cached(): assert fits("a") and fits("bb")
    """,
    "shop/sizes.py": "def area(side) -> int:\n    pass\nTILE = area(2)\n",
    "test_sizes.py": "from shop.sizes import TILE\ndef test_tile(): assert TILE == 4",
    "shop/empty.py": "import json\n",
    "shop/cli.py": "import sys\nif __name__ == '__main__':\n    print(len(sys.argv) + 1)\n",
    "shop/broken.py": "def f(:\n    pass\n",
    "shop/crashing.py": "from shop import rates\nLIMIT = rates.UNUSED / 0\n",
    "shop/misspelt.py": "import jsno\n",
    "shop/needy.py": "import random2\n",
    "shop/generate.py": """
        def build():
            text = open("shop/template.py").read()
            exec(compile(text, __file__.replace("generate", "template"), "exec"))
    """,
    "shop/template.py": "x = <<value>>\n",
    "src/hidden.py": "",
    ".gitignore": "generated.py",
    "generated.py": "def one():\n    return 2\n",
    "test_generated.py": "from generated import one\ndef test_ignored(): assert one() == 1",
    "test_cart.py": """
        import json, subprocess, sys
        from shop import cart, empty, rates

        def test_constant(): assert cart.gross(100) == 119
        def test_field(): assert rates.Policy().retries == 3
        def test_new_field(): assert rates.Policy(delay=1)
        def test_signature(): assert cart.greet("a", loud=True) == "A"
        def test_text(): assert cart.render() == "Hello"
        def test_removed(): cart.old_export()
        def test_caller(): cart.report()
        def test_subclass(): assert cart.Circle().describe() == 3
        def test_first():
            import shop.lazy
        def test_lazy():
            from shop.lazy import SIZE
            assert SIZE == 10
        def test_child():
            assert subprocess.check_output([sys.executable, "-m", "shop.cli"]).strip() == b"1"
        def test_vague(): assert len(dir(empty)) == 0
        def test_outside(): assert json.loads("1") == 2
        def test_program(): subprocess.run(["no-such-program"])
        def test_build():
            from shop.generate import build
            build()
    """,
    "test_syntax.py": "import shop.broken",
    "test_crash.py": "import shop.crashing",
    "test_typo.py": "import shop.misspelt",
    "test_dependency.py": "import shop.needy",
    "test_hidden.py": "import hidden",
    "test_invalid.py": "def test(:",
    "test_error.py": "from shop.cart import Overdrawn, withdraw\ndef test(): withdraw(1)",
    "test_module.py": "from shop.money import half",
}


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("shop"), FILES)
    with surveyed(project_in(folder, opened=["shop/page.txt"])) as (planner, _):
        return planner


def names(task):
    return [target.qualname or target.path for target in task.targets]


@pytest.mark.parametrize(
    ("test", "first", "others"),
    [
        ("test_constant", "gross", {"VAT", "BASE", "percent", "logged", "shop/rates.py"}),
        ("test_field", None, {"Policy", "Policy.retries"}),
        ("test_new_field", "Policy", set()),
        ("test_signature", "greet", set()),
        ("test_lazy", "SIZE", {"scale"}),
        ("test_cached", None, {"load", "CODES", "limit"}),
        ("test_child", "shop/cli.py", set()),
        ("test_subclass", None, {"Circle", "Shape.describe"}),
        ("test_syntax.py", "shop/broken.py", set()),
        ("test_crash.py", "LIMIT", {"UNUSED"}),
        ("test_typo.py", "shop/misspelt.py", set()),
    ],
)
def test_the_suspects_of_a_repair(planner, test, first, others):
    task = task_of(planner, test)
    assert (task.kind, task.skipped) == ("repair", None)
    assert first in (None, names(task)[0])
    assert others <= set(names(task))
    assert not {"net", "spare", "withdraw"} & set(names(task))


def test_neither_a_template_nor_a_removed_function_is_a_suspect(planner):
    assert names(task_of(planner, "test_build")) == ["build"]
    assert "old_export" not in names(task_of(planner, "test_caller"))
    assert names(task_of(planner, "test_caller"))[0] == "report"


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("test_removed", "--lats-target=shop/cart.py::old_export"),
        ("test_ignored", "git ignores it: if that is the code to change, pass --lats-target="),
        ("test_outside", "no function that may be edited"),
        ("test_program", "no-such-program, which was not found"),
        ("test_dependency.py", "'random2' is not installed"),
        ("test_hidden.py", "add src to pytest's pythonpath"),
        ("test_invalid.py", "test_invalid.py is not valid Python"),
    ],
)
def test_what_no_edit_can_mend_is_skipped(planner, test, words):
    assert words in task_of(planner, test).skipped


def test_a_failure_with_no_suspect_is_left_to_a_model_that_reads(planner):
    assert task_of(planner, "test_vague").needs_reading


def test_a_missing_name_is_created_with_the_code_around_it_in_view(planner):
    task = task_of(planner, "test_error.py")
    assert (task.kind, names(task)) == ("create", ["Overdrawn"])
    assert "shop/cart.py::withdraw" in [each.target for each in task.suspects]
    assert list(map(str, task_of(planner, "test_module.py").targets)) == ["shop/money.py::half"]


def test_a_stub_that_ran_only_on_import_is_needed_for_its_result(planner):
    task = task_of(planner, "test_tile")
    assert (task.kind, names(task)) == ("stub", ["area"])


def test_named_targets(planner):
    def task(test, *named):
        return task_of(planner_of(planner.project, planner.survey, named=named), test)

    assert names(task("test_constant", "shop/rates.py::VAT")) == ["VAT"]
    assert names(task("test_text", "shop/page.txt")) == ["shop/page.txt"]
    assert "--lats-target" in task("test_signature", "shop/rates.py::VAT").skipped
    assert task("test_removed", "shop/cart.py::old_export").kind == "stub"
    idle = planner_of(planner.project, named=["shop/rates.py::percnt", "shop/rates.py::VAT"])
    misspelt, unused = (each.skipped for each in idle.unreached().tasks)
    assert "did you mean percent?" in misspelt
    assert "no failing test" in unused


def test_a_test_that_names_a_constant_uses_it(planner):
    [target] = [t for t in task_of(planner, "test_constant").targets if t.name == "BASE"]
    assert planner.uses(outcome_of(planner, "test_constant"), [target])
    assert not planner.uses(outcome_of(planner, "test_outside"), [target])


def many_failures(folder, count, body):
    files = {"m.py": "".join(f"def f{n}(x):\n    {body}\n" for n in range(count))}
    files["test_m.py"] = "import m\n"
    files["test_m.py"] += "".join(f"def test_{n}(): assert m.f{n}(1)\n" for n in range(count))
    outcomes = [
        Outcome(
            f"test_m.py::test_{n}",
            "failed",
            place=Frame("test_m.py", n + 2, f"test_{n}"),
            lines={"m.py": frozenset([2 * n + 2]), "test_m.py": frozenset([n + 2])},
        )
        for n in range(count)
    ]
    survey = Run(Ending.FINISHED, {each.id: each for each in outcomes})
    return project_in(write(folder, files)), survey, outcomes


@pytest.mark.parametrize("body", ["return x - 1", "raise NotImplementedError"])
def test_the_work_of_planning_grows_linearly(tmp_path, body):
    calls = []
    for count in (50, 500):
        project, survey, failing = many_failures(tmp_path / str(count), count, body)
        planner = planner_of(project, survey)
        with cProfile.Profile() as profile:
            tasks = planner.tasks(failing)
            for task in tasks:
                planner.reaching(task.targets)
        assert [names(task) for task in tasks] == [[f"f{n}"] for n in range(count)]
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[1] < 11 * calls[0]


def test_planning_checks_the_clock(tmp_path):
    def out_of_time():
        raise Stop(StopReason.MAX_TIME)

    project, survey, failing = many_failures(tmp_path, 3, "return x - 1")
    with pytest.raises(Stop):
        planner_of(project, survey, check_clock=out_of_time).tasks(failing)
