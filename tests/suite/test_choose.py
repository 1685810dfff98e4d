from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.suite.choose import choose


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sets(st.integers(0, 9)), max_size=12))
def test_every_goal_is_met_and_every_case_is_needed(sets):
    gains = {f"f({at**3})": goals for at, goals in enumerate(sets)}
    chosen = [gains[case.key] for case in choose([Case("f", call) for call in gains], gains)]
    assert set().union(*chosen) == set().union(*sets)
    for at, goals in enumerate(chosen):
        assert goals - set().union(*chosen[:at], *chosen[at + 1 :])


def test_the_smallest_input_wins_unless_a_person_chose_another():
    small, large = Case("f", "f([1])"), Case("f", "f([1, 2, 3])")
    shown = Case("f", "f([10, 20])", provenance=Provenance.DOCSTRING)
    gains = {case.key: {"goal"} for case in (small, large, shown)}
    assert choose([large, small], gains) == [small]
    assert choose([large, small, shown], gains) == [shown]
