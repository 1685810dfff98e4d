"""Where the private copy and the user's own run differ, the user's run is right."""

import pytest

from tests.support.projects import fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

QUICK = ("--lats-no-challenge", "--lats-workers=1", "--lats-apply")
SOUND = "def big(n):\n    return n > 10\n"
BUGGY = "def add(a, b):\n    return a - b\n"
TEST_ADD = "from m import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
ONLY_OUTSIDE_THE_COPY = "Path(__file__).parent.with_name('beside').exists()"


def project(folder, files):
    return write(folder / "project", {"../beside": ""} | files)


@pytest.mark.parametrize("stop", [["-x"], ["--maxfail=1"], []])
def test_code_is_not_bent_to_fit_a_test_that_fails_only_in_the_copy(tmp_path, stop):
    test = f"""
        from pathlib import Path
        from sound import big

        def test_big():
            assert big(10 + {ONLY_OUTSIDE_THE_COPY})
    """
    files = {"m.py": BUGGY, "test_a.py": TEST_ADD, "sound.py": SOUND, "test_b.py": test}
    folder = project(tmp_path, files | ({} if stop else {"test_0.py": "import absent_package"}))
    done = fill(folder, None, *QUICK, *stop)
    assert (folder / "sound.py").read_text() == SOUND, done.output
    assert "a + b" in (folder / "m.py").read_text()
    assert "test_b.py::test_big cannot pass in the private copy" in done.report["notes"][0]
    assert ("assert False" in done.report["notes"][0], done.status > 0) == (True, True)


def test_a_test_that_fails_once_in_the_copy_does_not_stop_the_repair(tmp_path):
    test = f"""
        from pathlib import Path
        from m import add

        def test_racy():
            with Path({str(tmp_path / "count/runs")!r}).open("a") as runs:
                assert add(0, 0) == 0
                runs.write("x")
                assert runs.tell() != 2
    """
    folder = project(tmp_path, {"m.py": BUGGY, "test_a.py": TEST_ADD, "test_b.py": test})
    (tmp_path / "count").mkdir()
    done = fill(folder, None, *QUICK, f"--lats-allow-write={tmp_path / 'count'}")
    assert (done.status, done.verdicts, done.report["notes"]) == (0, ["solved"], []), done.output


def test_a_failure_that_the_copy_skips_is_not_forgotten(tmp_path):
    test = f"""
        from pathlib import Path
        import pytest

        @pytest.mark.skipif(not {ONLY_OUTSIDE_THE_COPY}, reason="needs a file beside the project")
        def test_history():
            assert False
    """
    folder = project(tmp_path, {"m.py": BUGGY, "test_a.py": TEST_ADD, "test_b.py": test})
    done = fill(folder, None, *QUICK)
    assert (done.status, done.verdicts) == (1, ["skipped", "solved"]), done.output
    assert "is skipped in the private copy" in done.report["tasks"][0]["reason"]


def test_a_failure_for_want_of_a_file_in_the_copy_is_not_searched(tmp_path):
    test = """
        from pathlib import Path
        from m import add

        def test_add():
            assert add(len(Path("../beside").read_text()), 1) == 1
    """
    done = fill(project(tmp_path, {"m.py": BUGGY, "test_a.py": test}), None, *QUICK)
    assert (done.status, done.verdicts) == (1, ["skipped"]), done.output
    assert "fails in another way (FileNotFoundError:" in done.task["reason"]


def test_a_passing_test_with_a_new_id_in_every_run_blocks_no_patch(tmp_path):
    test = """
        import uuid
        import pytest

        @pytest.mark.parametrize("key", [uuid.uuid4().hex])
        def test_key(key):
            assert key
    """
    folder = write(tmp_path, {"m.py": BUGGY, "test_a.py": TEST_ADD, "test_b.py": test})
    done = fill(folder, None, *QUICK)
    assert (done.status, done.verdicts, done.report["notes"]) == (0, ["solved"], []), done.output


def test_a_patch_may_not_turn_a_test_outside_the_selection_into_a_skip(tmp_path):
    test = """
        import pytest
        from m import add

        @pytest.mark.skipif(add(1, 1) != 0, reason="other sums")
        def test_other():
            assert add(1, 1) == 0
    """
    folder = write(tmp_path, {"m.py": BUGGY, "test_a.py": TEST_ADD, "test_b.py": test})
    done = fill(folder, None, *QUICK, "test_a.py")
    assert (done.status, (folder / "m.py").read_text()) == (1, BUGGY), done.output


def test_tests_that_the_options_rule_out_are_owned_up_to(tmp_path):
    folder = write(tmp_path, {"m.py": BUGGY, "test_a.py": TEST_ADD, "test_b.py": ""})
    done = fill(folder, None, *QUICK, "--ignore=test_b.py")
    assert done.verdicts == ["solved"]
    assert "rule out were not run" in done.report["notes"][0]
    assert (
        done.task["evidence"][0]
        == "A fresh pytest on the tests left by --ignore=test_b.py: 1 passed."
    )


def test_a_group_of_xdist_does_not_change_a_tests_name(tmp_path):
    grouped = TEST_ADD.replace("def ", "import pytest\n@pytest.mark.xdist_group('g')\ndef ")
    folder = write(tmp_path, {"m.py": BUGGY, "test_a.py": grouped})
    done = fill(folder, None, *QUICK, "-n1", "--dist=loadgroup")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output


def test_a_target_needs_a_job(tmp_path):
    done = run_pytest(write(tmp_path, {"m.py": BUGGY}), "--lats-target=m.py::add")
    assert (done.status, "--lats-target needs a job" in done.output) == (4, True)


@pytest.mark.parametrize(
    ("value", "verdict"), [(ONLY_OUTSIDE_THE_COPY, "skipped"), ("randrange(10**9)", "solved")]
)
def test_an_assert_on_other_values_is_not_searched_unless_they_are_drawn(tmp_path, value, verdict):
    test = f"""
        from pathlib import Path
        from random import randrange
        from m import add

        def test_add():
            first = 2 + {value}
            assert add(first, 3) == first + 3
    """
    done = fill(project(tmp_path, {"m.py": BUGGY, "test_a.py": test}), None, *QUICK)
    assert done.verdicts == [verdict], done.output
    assert ("assert -1 == (2 + 3)" in done.task["reason"]) == (verdict == "skipped")


def test_the_last_failures_are_enough_to_start_from_and_the_whole_suite_still_guards(tmp_path):
    far = "from m import add\ndef test_far(): assert add(9, 9) == 0"
    folder = write(tmp_path, {"m.py": BUGGY, "test_a.py": TEST_ADD, "test_b.py": far})
    run_pytest(folder)
    with ScriptedServer([fenced("def add(a, b):\n    return a + b")]) as server:
        done = fill(folder, server, "--lf", "--lats-strategy=greedy", "--lats-no-edits", *QUICK)
    assert "1 failed in" in done.output
    assert "broke test_b.py::test_far" in done.output
    assert (done.status, done.report["applied"]) == (1, False)
    root, tried = done.task["nodes"]
    assert (root["value"], tried["reward"]) == (0.5, 0.5)
