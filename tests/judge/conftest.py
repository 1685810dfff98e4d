import textwrap

import pytest

from pytest_lats.judge.gather import Rivals, gather
from pytest_lats.judge.trial import Trial
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Patch
from tests.support.projects import runner_for, write

SETTINGS = {"pytest.ini": "[pytest]\npythonpath = .\nfilterwarnings = error\n", "m.py": ""}


@pytest.fixture(scope="session")
def executor(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("project"), SETTINGS)
    with runner_for(folder, "-pno:asyncio", workers=1) as started:
        yield started


@pytest.fixture
def gathered(executor):
    """The evidence on a new version of m.py, or of several files. Rivals make it a picked one."""

    def files(version):
        texts = version if isinstance(version, dict) else {"m.py": version}
        return {path: textwrap.dedent(text).encode() for path, text in texts.items()}

    def run(tests, old, new, *, rivals=None, seconds=600, challenge=True):
        trial = Trial(
            executor,
            executor.project,
            Budget(0, seconds),
            files(old) | files({"test_m.py": "from m import *\n" + textwrap.dedent(tests)}),
            failing=["test_m.py::test_fails"] if tests else [],
            passing=["test_m.py::test_passes"] if "test_passes" in tests else [],
            challenge=challenge,
        )
        picked = None if rivals is None else Rivals([Patch(files(each)) for each in rivals])
        return gather(trial, Patch(files(new)), picked)

    return run
