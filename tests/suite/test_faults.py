"""A fault in a later stage of a suite does not cost the tests that were found before it."""

import pytest

from tests.suite.test_job import suite
from tests.support.projects import write

SOURCE = '''
    def late(days: int) -> bool:
        """
        >>> late(15)
        True
        """
        return days > 14
'''
CONFTEST = """
    import pytest
    from pytest_lats.executors.executor import RunnerError

    def fail(*arguments):
        raise {error}("it broke")

    pytest.MonkeyPatch().setattr("pytest_lats.suite.{stage}", fail)
"""


@pytest.mark.parametrize(
    ("stage", "error", "verdict", "said"),
    [
        ("rounds.Rounds._search", "ValueError", "solved", "The search ended early"),
        ("module_suite.ModuleSuite.check_properties", "RunnerError", "solved", "No property was"),
        ("verify.Verifier.verify", "RunnerError", "partial", "did not get to run them all"),
    ],
)
def test_the_earlier_tests_are_kept(tmp_path, stage, error, verdict, said):
    files = {
        "loans.py": SOURCE,
        "conftest.py": CONFTEST.format(stage=stage, error=error),
        "requirements.txt": "hypothesis\n",
    }
    done = suite(write(tmp_path, files), "loans.py")
    [task] = done.report["tasks"]
    assert task["verdict"] == verdict, done.output
    [note] = [each for each in (task["reason"], *task["evidence"]) if said in each]
    assert "it broke" in note
    assert "+def test_late_matches_its_docstring(" in task["diff"]
