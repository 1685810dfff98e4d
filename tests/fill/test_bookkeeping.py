"""The job's records, reached directly: the ledger, patience, and which tasks go together."""

import pytest

from pytest_lats.fill.ledger import Ledger
from pytest_lats.fill.patience import GaveWay, Patience
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.target import Target
from pytest_lats.result import NodeResult, TaskKind, TaskResult, Usage, Verdict
from pytest_lats.tasks.task import Task
from pytest_lats.tasks.together import that_fit
from pytest_lats.worker.outcomes import Ending, Outcome, Run, Status


def result(verdict, *tests, **more):
    return TaskResult((), tests, verdict, "", nodes=(NodeResult(0, None, 0, 0, 0),), **more)


def passing(*tests):
    return Run(Ending.FINISHED, {test: Outcome(test, Status.PASSED) for test in tests})


def test_a_change_takes_over_the_tests_that_it_mends_and_the_cost_of_what_it_settles():
    ledger = Ledger([result(Verdict.UNSOLVED, "a", tokens=5), result(Verdict.UNSOLVED, "b", "c")])
    ledger.add_change(result(Verdict.SOLVED, "d", tokens=2), ["e"], passing(*"abde"))
    assert [(each.verdict, each.tests, each.tokens) for each in ledger.results] == [
        (Verdict.UNSOLVED, ("c",), 0),
        (Verdict.SOLVED, ("d", "e", "a", "b"), 7),
    ]


def test_a_kept_gain_is_solved_only_once_every_test_of_its_code_passes():
    ledger = Ledger([result(Verdict.PARTIAL, "a", unfinished=("b", "c"))])
    ledger.add_change(result(Verdict.SOLVED, "b"), [], passing(*"ab"))
    assert (ledger.results[0].verdict, ledger.results[0].unfinished) == (Verdict.PARTIAL, ("c",))
    ledger.add_change(result(Verdict.SOLVED, "c"), [], passing(*"abc"))
    assert ledger.results[0].verdict == Verdict.SOLVED


def test_of_two_searches_of_the_same_tests_the_closer_is_reported_with_the_cost_of_both():
    ledger = Ledger([result(Verdict.PARTIAL, "a", reward=0.5, tokens=3)])
    ledger.add_miss(result(Verdict.UNSOLVED, "a", tokens=4))
    assert [(each.verdict, each.tokens) for each in ledger.results] == [(Verdict.PARTIAL, 7)]


def test_a_task_gives_way_once_it_has_spent_an_even_part_since_its_last_gain():
    patience = Patience(Budget(1000, 600).child(), waiting=3)
    patience.budget.charge(Usage(prompt_tokens=240))
    patience.check()
    patience.renew()
    patience.budget.charge(Usage(prompt_tokens=180))
    patience.check()
    patience.budget.charge(Usage(prompt_tokens=20))
    with pytest.raises(GaveWay):
        patience.check()


def test_the_last_task_never_gives_way():
    patience = Patience(Budget(1000, 600).child(), waiting=0)
    patience.budget.charge(Usage(prompt_tokens=999))
    patience.check()
    assert patience.seconds_left > 600


def test_what_does_not_fit_the_prompt_waits_but_the_first_task_always_goes():
    def stubs(path, count):
        return Task(TaskKind.STUB, tuple(Target(path, f"f{n}") for n in range(count)))

    repairs = [Task(TaskKind.REPAIR, failing=(str(n),)) for n in range(6)]
    large, medium, small = stubs("a.py", 150), stubs("b.py", 90), stubs("c.py", 10)
    assert that_fit([large, medium]) == [large]
    assert that_fit([medium, large, small, *repairs]) == [medium, small, *repairs[:4]]


def test_no_test_is_listed_twice_where_a_second_search_groups_them_otherwise():
    ledger = Ledger([result(Verdict.UNSOLVED, "a", "b"), result(Verdict.UNSOLVED, "c")])
    ledger.add_miss(result(Verdict.UNSOLVED, "c", "a"))
    assert [each.tests for each in ledger.results] == [("b",), ("c", "a")]
