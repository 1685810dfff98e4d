"""A probe calls a test what the user's pytest does, even where a parameter is a path."""

from pytest_lats.probes.challenge.messages import Input, Wanted
from pytest_lats.probes.challenge.probe import ChallengeProbe
from pytest_lats.probes.entered import MARK, Entered, WatchMarks
from pytest_lats.probes.screen import Replacement, Screen, Screened
from pytest_lats.probes.swap import FunctionSource
from tests.support.executors import run
from tests.support.projects import runner_for, write

CODE = "def one(): return 2\n"
TEST = """
    import m, pytest

    @pytest.mark.parametrize("file", [__file__])
    def test(file):
        assert m.one() == 1
"""


def test_a_test_whose_parameter_is_a_path_has_one_id(tmp_path):
    source, at = FunctionSource("m.py", 1, CODE), CODE.index("2")
    edits = tuple(Replacement(source, at, at + 1, text) for text in "31")
    test = f"test_m.py::test[{tmp_path.resolve() / 'test_m.py'}]"
    with runner_for(write(tmp_path, {"m.py": CODE, "test_m.py": TEST})) as runner:
        marked = run(runner, {"m.py": f"def one(): {MARK}".encode()}, probe=WatchMarks())
        screened = run(runner, probe=Screen(edits, (test,), patience=5, seconds=60))
        wanted = Wanted((), {}, (test,), (), has_old_code=True)
        challenged = run(runner, probe=ChallengeProbe(wanted, (), 60, 5, True, {}, frozenset()))
    assert {each.origin[0] for each in challenged.events_of(Input)} == {test}
    assert (list(marked.outcomes), marked.events) == ([test], (Entered(test),))
    assert [each.failed for each in screened.events_of(Screened)] == [test, None]
