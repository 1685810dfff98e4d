import textwrap

import pytest

from pytest_lats.judge.challenge.run import challenge
from pytest_lats.patch.patch import Patch
from tests.support.projects import runner_for, write

SETTINGS = {"pytest.ini": "[pytest]\npythonpath = .\nfilterwarnings = error\n", "m.py": ""}


@pytest.fixture(scope="session")
def executor(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("project"), SETTINGS)
    with runner_for(folder, "-pno:asyncio", workers=1) as started:
        yield started


@pytest.fixture
def challenged(executor):
    """Challenge versions of m.py, or of several files. With ``old``, they are repairs."""

    def files(version):
        texts = version if isinstance(version, dict) else {"m.py": version}
        return {path: textwrap.dedent(text).encode() for path, text in texts.items()}

    def run(tests, *versions, old=None, witnesses=(), **options):
        start = files(old or "") | files({"test_m.py": tests})
        defaults = {
            "failing": ["test_m.py::test_fails"] if tests else [],
            "passing": ["test_m.py::test_passes"] if "test_passes" in tests else [],
            "seconds": 120,
        }
        return challenge(
            executor,
            executor.project,
            accepted=start,
            before=start,
            patches=[Patch(files(version)) for version in versions],
            witnesses=[Patch(files(version)) for version in witnesses],
            is_repair=old is not None,
            **defaults | options,
        )

    return run
