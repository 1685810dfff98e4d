from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.probe import Explore
from tests.probes.suite.support import AMPLE, Module


def test_a_variable_with_nothing_to_show_is_not_written(tmp_path):
    module = Module(tmp_path, "def double(n):\n    return 2 * n\n")
    given = Case("double", "double(4)", ("other = double(1)",), Provenance.SHOWN)
    order = SubjectOrder("double", (1,), module.goals, given=(given,))
    events = module.run(Explore(module.address, (order,), AMPLE, passes=0))
    [case] = (event for event in events if isinstance(event, Case))
    assert case.statements == ("double(1)", "assert double(4) == 8")
