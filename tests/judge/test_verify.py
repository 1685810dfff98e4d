"""The gate tells a test that a patch breaks from one that fails now and then by itself."""

import pytest

from tests.support.projects import block, fill, write
from tests.support.server import ScriptedServer

SOURCE = "def double(x):\n    return x\n"
RIGHT = block("m.py", "    return x", "    return x + x")
# It runs none of the project's code, so only the gate runs it. Its trouble starts with that run.
UNSTEADY = """
import pathlib

def test_other():
    is_patched = "x + x" in pathlib.Path("m.py").read_text()
    tally = pathlib.Path({tally!r})
    if is_patched or tally.read_text():
        tally.write_text(tally.read_text() + ".")
    runs = len(tally.read_text())
    assert not ({fails})
"""


def search(tmp_path, fails):
    tally = write(tmp_path / "outside", {"tally": ""}) / "tally"
    files = {
        "m.py": SOURCE,
        "test_m.py": "from m import double\ndef test_double(): assert double(3) == 6",
        "test_other.py": UNSTEADY.format(tally=str(tally), fails=fails),
    }
    flags = ["--lats-apply", "--lats-no-edits", "--lats-no-challenge", "--lats-strategy=greedy"]
    with ScriptedServer([RIGHT]) as server:
        folder = write(tmp_path / "project", files)
        return fill(folder, server, *flags, f"--lats-allow-write={tally.parent}")


def test_a_flaky_test_is_not_blamed_on_the_patch_and_the_user_hears_of_it(tmp_path):
    done = search(tmp_path, "runs % 2")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert "test_other.py::test_other passed on a rerun" in done.task["evidence"][0]


def test_after_a_rare_flake_the_patch_goes_through_the_gate_again(tmp_path):
    done = search(tmp_path, "runs == 1")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output


@pytest.mark.parametrize("fails", ["is_patched", "is_patched or runs % 2"])
def test_a_test_that_never_passes_with_the_patch_is_broken_even_if_it_is_flaky(tmp_path, fails):
    done = search(tmp_path, fails)
    assert (done.status, done.report["applied"]) == (1, False), done.output
    assert "solved" not in done.verdicts
