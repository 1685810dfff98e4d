"""Many failing tests: one loop, which keeps every verified gain and goes on after a cap."""

import os
import signal
import subprocess

from tests.support.packages import Package
from tests.support.projects import block, fenced, fill, processes_under, run_pytest, write
from tests.support.server import Answer, ScriptedServer

QUICK = ("--lats-no-edits", "--lats-no-challenge", "--lats-workers=1")
PACKAGE = Package(6)


def writing(count):
    """A server whose model writes the first few functions that the latest message names."""

    def reply(_):
        named = PACKAGE.unwritten_in(server.requests[-1].body["messages"][-1]["content"])
        return PACKAGE.reply(dict.fromkeys(sorted(named)[:count], 0))

    server = ScriptedServer(reply)
    return server


def test_stubs_that_fit_one_prompt_take_one_request(tmp_path):
    with writing(6) as server:
        done = fill(write(tmp_path, PACKAGE.files()), server, "--lats-apply", *QUICK)
    assert (done.status, done.verdicts, len(server.requests)) == (0, ["solved"], 1), done.output


def test_a_rerun_goes_on_from_an_unapplied_patch_and_asks_for_nothing_twice(tmp_path):
    folder = write(tmp_path, PACKAGE.files())
    with writing(3) as server:
        capped = fill(folder, server, "--lats-max-tokens=1400", *QUICK)
    assert "3 passing, up from 0, and 3 still failing" in str(capped.report["notes"])
    assert "pass --lats-max-tokens=10000" in " ".join(capped.output.split())
    assert (capped.verdicts[0], set(capped.verdicts[1:])) == ("solved", {"skipped"})
    with writing(3) as server:
        done = fill(folder, server, "--lats-apply", *QUICK, is_rerun=True)
    assert [PACKAGE.unwritten_in(prompt) for prompt in server.prompts] == [[4, 5, 6]]
    assert (done.status, done.verdicts) == (0, ["solved", "solved"]), done.output
    assert run_pytest(folder).status == 0


def test_a_gain_whose_code_other_tests_still_fail_in_is_kept_as_partial_at_ctrl_c(tmp_path):
    def reply(_):
        if len(server.requests) == 1:
            return PACKAGE.reply({1: 0, 2: 0, 3: 0, 4: 1, 5: 0, 6: 0})
        os.kill(min(processes_under(tmp_path)), signal.SIGINT)
        return Answer(hang=True)

    with ScriptedServer(reply) as server:
        done = fill(write(tmp_path, PACKAGE.files()), server, *QUICK)
    kept = done.report["tasks"][0]
    assert (kept["verdict"], kept["unfinished"]) == ("partial", ["test_pack.py::test_4"])
    assert (len(kept["tests"]), done.report["diff"]) == (5, kept["diff"])
    with ScriptedServer([PACKAGE.reply({4: 0})]) as server:
        done = fill(tmp_path, server, "--lats-apply", *QUICK, is_rerun=True)
    assert (done.status, done.verdicts) == (0, ["solved", "solved"]), done.output


def test_a_reply_that_breaks_what_passed_is_never_kept(tmp_path):
    files = PACKAGE.files()
    files["pack/base.py"] = files["pack/base.py"].replace(
        "raise NotImplementedError", "return x + 1", 1
    )
    reply = "pack/base.py\n" + fenced(
        "def step_1(x):\n    return x\n\n\ndef step_2(x):\n    return x + 3"
    )
    with ScriptedServer([reply]) as server:
        done = fill(write(tmp_path, files), server, "--lats-strategy=greedy", *QUICK)
    assert (done.report["diff"], done.task["nodes"][1]["reward"] > 0) == ("", True)


def test_half_of_one_functions_fix_is_saved_apart(tmp_path):
    tests = "from m import f\ndef test_a(): assert f(0) == 0\ndef test_b(): assert f(2) == 4"
    folder = write(tmp_path, {"m.py": "def f(x):\n    ...\n", "test_m.py": tests})
    with ScriptedServer([fenced("def f(x):\n    return x")]) as server:
        done = fill(folder, server, "--lats-strategy=greedy", "--lats-apply", *QUICK)
    assert (done.verdicts, done.report["applied"], done.report["diff"]) == (["partial"], False, "")


def test_one_hard_test_does_not_starve_the_rest(tmp_path):
    names = ["hard", "easy"]
    files = {f"{name}.py": f"def {name}(x):\n    ...\n" for name in names}
    files["test_it.py"] = "".join(
        f"from {n} import {n}\ndef test_{n}(): assert {n}(2) == 4\n" for n in names
    )

    def reply(prompt):
        if "`easy`" in prompt:
            return fenced("def easy(x):\n    return x + x")
        return fenced(f"def hard(x):\n    return x - {len(server.requests)}")

    with ScriptedServer(reply) as server:
        flags = ["--lats-prompts=small", "--lats-max-tokens=2000"]
        done = fill(write(tmp_path, files), server, *flags, *QUICK)
    asked = ["`easy`" in prompt for prompt in server.prompts]
    assert (asked[0], asked.count(True), asked[-1]) == (False, 1, False)
    assert sorted(done.verdicts) == ["solved", "unsolved"]
    assert sum(task["tokens"] for task in done.report["tasks"]) > 1500


def test_the_failures_of_one_feature_are_one_task(tmp_path):
    files = {
        "out.py": "def dump(n, form):\n    return str(n)\n",
        "back.py": "def load(text, form):\n    return int(text)\n",
        "test_hex.py": """
            from back import load
            from out import dump
            def test_dump(): assert dump(255, "hex") == "ff"
            def test_load(): assert load("ff", "hex") == 255
        """,
    }
    reply = block("out.py", "    return str(n)", '    return f"{n:x}" if form == "hex" else str(n)')
    reply += block(
        "back.py", "    return int(text)", '    return int(text, 16 if form == "hex" else 10)'
    )
    with ScriptedServer([reply]) as server:
        done = fill(write(tmp_path, files), server, *QUICK)
    assert (done.verdicts, len(server.requests)) == (["solved"], 1), done.output
    assert "def dump" in server.prompts[0] and "def load" in server.prompts[0]


TWO_BUGS = {
    "m.py": "def f(x):\n    return x - 1\n\n\ndef g(x):\n    return x - 2\n",
    "test_m.py": "import m\ndef test_f(): assert m.f(1) == 2\ndef test_g(): assert m.g(1) == 3",
}
MEND_F, MEND_G = (block("m.py", f"    return x - {n}", f"    return x + {n}") for n in (1, 2))
NO_CREDIT = Answer("no credit", status=402)


def cut_short_after_f(folder):
    with ScriptedServer([MEND_F, NO_CREDIT]) as server:
        assert "x + 1" in fill(write(folder, TWO_BUGS), server, *QUICK).report["diff"]


def test_a_rerun_that_ends_at_once_does_not_lose_the_earlier_patch(tmp_path):
    cut_short_after_f(tmp_path)
    with ScriptedServer([MEND_G]) as server:
        fill(tmp_path, server, "--lats-max-time=0.01", *QUICK, is_rerun=True)
        named = ["--lats-target=m.py::f", "--lats-target=m.py::g"]
        done = fill(tmp_path, server, "--lats-apply", *named, *QUICK, is_rerun=True)
    assert (done.status, done.verdicts, len(server.requests)) == (0, ["solved"] * 2, 1), done.output


def test_other_jobs_in_between_do_not_lose_the_earlier_patch(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    write(tmp_path, TWO_BUGS | {"n.py": "SIZE = 1\n", "test_n.py": "def test_n(): pass"})
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], check=True)
    cut_short_after_f(tmp_path)
    for job in (["--lats-check"], ["--lats-suite=n.py"], ["--lats-fill", "test_n.py"]):
        between = run_pytest(tmp_path, *job, "--lats-model=none", is_rerun=True)
        assert between.report["diff"] == "", between.output
    with ScriptedServer([MEND_G]) as server:
        done = fill(tmp_path, server, "--lats-apply", *QUICK, is_rerun=True)
    assert (done.status, done.verdicts, len(server.requests)) == (0, ["solved"] * 2, 1), done.output


def test_a_move_is_resumed_below_the_top_of_the_repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    test = "import importlib.util\ndef test_moved(): assert importlib.util.find_spec('new')"
    files = TWO_BUGS | {"old.py": "SIZE = 1\n", "test_m.py": TWO_BUGS["test_m.py"] + "\n" + test}
    folder = write(tmp_path / "project", files)
    with ScriptedServer(["MOVE: old.py new.py\n" + MEND_F, NO_CREDIT]) as server:
        assert "rename to project/new.py" in fill(folder, server, *QUICK).report["diff"]
    with ScriptedServer([MEND_G]) as server:
        done = fill(folder, server, "--lats-apply", *QUICK, is_rerun=True)
    assert (done.status, len(server.requests)) == (0, 1), done.output
    assert [path.name for path in folder.glob("???.py")] == ["new.py"]


def test_the_reward_hook_can_veto_the_patch_of_an_earlier_run(tmp_path):
    cut_short_after_f(tmp_path)
    veto = "def pytest_lats_reward(diff):\n    return 0 if 'x + 1' in diff else None\n"
    with ScriptedServer([NO_CREDIT]) as server:
        done = fill(write(tmp_path, {"conftest.py": veto}), server, *QUICK, is_rerun=True)
    assert done.report["diff"] == ""


EASY = {
    "m.py": "def f(x):\n    return x - 7\n\n\ndef g(x):\n    return x - 20\n",
    "test_m.py": """
        import m
        def test_f(): assert [m.f(x) for x in (1, 5, 30)] == [8, 12, 37]
        def test_g(): assert [m.g(x) for x in (1, 5, 30)] == [21, 25, 50]
    """,
}


def test_small_edits_repair_each_of_the_bugs_that_a_model_failed_at(tmp_path):
    with ScriptedServer([NO_CREDIT]) as server:
        done = fill(write(tmp_path, EASY), server, "--lats-apply")
    assert (done.status, done.verdicts, len(server.requests)) == (0, ["solved"] * 2, 1), done.output
    assert done.report["error"] is None


def test_an_edit_that_mends_one_of_several_bugs_must_still_be_pinned(tmp_path):
    files = {
        "m.py": "def f(x):\n    return x - 2\n\n\ndef g(x):\n    return x.upper()\n",
        "test_m.py": """
            import m
            def test_f(): assert m.f(2) == 4  # as with `x + 2`, and with `x * 2`
            def test_g(): assert m.g("a") == "no edit gives this"
        """,
    }
    with ScriptedServer([NO_CREDIT]) as server:
        done = fill(write(tmp_path, files), server)
    found = sorted((task["verdict"], task["tests"]) for task in done.report["tasks"])
    assert found == [("suspect", ["test_m.py::test_f"]), ("unsolved", ["test_m.py::test_g"])]
    assert (done.report["diff"], len(server.requests)) == ("", 1)
    assert "402" in done.report["error"]


def test_a_contradiction_in_one_test_does_not_end_the_others(tmp_path):
    def reply(prompt):
        return (
            "CONTRADICTION: g cannot do that."
            if "m.g(1)" in prompt.partition("It fails")[2]
            else MEND_F
        )

    with ScriptedServer(reply) as server:
        done = fill(write(tmp_path, TWO_BUGS), server, *QUICK)
    found = sorted((task["verdict"], task["tests"]) for task in done.report["tasks"])
    assert found == [("solved", ["test_m.py::test_f"]), ("unsolved", ["test_m.py::test_g"])]


def test_a_step_that_breaks_a_test_outside_the_task_is_told_so(tmp_path):
    files = TWO_BUGS | {"h.py": "SIZE = 1\n", "test_h.py": "import h\ndef test_h(): assert h.SIZE"}
    with ScriptedServer([MEND_F + block("h.py", "SIZE = 1", "SIZE = 0"), NO_CREDIT]) as server:
        done = fill(write(tmp_path, files), server, *QUICK)
    assert "now failing: test_h.py::test_h" in server.prompts[1]
    assert done.report["diff"] == ""


def test_the_job_looks_again_where_a_stub_kept_a_whole_folder_from_being_collected(tmp_path):
    files = PACKAGE.files()
    files["tests/test_pack.py"] = files.pop("test_pack.py")
    files["tests/conftest.py"] = "from pack.base import step_1\n\nONE = step_1(0)\n"
    with writing(2) as server:
        done = fill(
            write(tmp_path, files), server, "--lats-apply", *QUICK, PYTHONPATH=str(tmp_path)
        )
    assert (done.status, set(done.verdicts)) == (0, {"solved"}), done.output


def test_the_tests_of_a_file_that_could_not_be_collected_are_all_counted(tmp_path):
    tests = """
        import pytest
        from m import size
        @pytest.mark.parametrize("n", [size("a"), size("ab"), size("abc")])
        def test_size(n): assert n > 0
    """
    files = {"m.py": "def size(text):\n    raise NotImplementedError\n", "test_m.py": tests}
    with ScriptedServer([fenced("def size(text):\n    return len(text)")]) as server:
        done = fill(write(tmp_path, files), server, *QUICK)
    assert done.task["reason"].startswith("The 3 failing tests now pass")
