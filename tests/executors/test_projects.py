"""A repair, from the command to the patch, in projects whose tests lean on their surroundings."""

import os
import sys

import pytest

from tests.executors.test_copy import commit
from tests.support.projects import fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

INI = {"pytest.ini": "[pytest]\npythonpath = .", "pyproject.toml": None}
AREA = "def area(width, height):\n    return width + height\n"
TEST = "from m import area\ndef test_area():\n    assert (area(3, 4), area(1, 7)) == (12, 7)\n"
IN_A_CHILD = """
    import subprocess, sys
    def test_area():
        code = "import m; print(m.area(3, 4), m.area(1, 7))"
        assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"12", b"7"]
"""
OVER_A_SOCKET = """
    import socket
    from m import area
    def test_area(tmp_path):
        with socket.socket(socket.AF_UNIX) as end:
            end.bind(str(tmp_path / "s").ljust(100, "s"))
        assert (area(3, 4), area(1, 7)) == (12, 7)
"""
FROM_A_TEMPLATE = """
    from pathlib import Path
    def area(width, height):
        file, names = Path(__file__).with_name("template.py"), {}
        text = file.read_text().replace("<<size>>", str(width + height))
        exec(compile(text, file, "exec"), names)
        return names["SIZE"]
"""
PROJECTS = {
    "a child process": ({"test_m.py": IN_A_CHILD}, []),
    "a socket's path": ({"test_m.py": OVER_A_SOCKET}, []),
    "a template named .py": ({"m.py": FROM_A_TEMPLATE, "template.py": "SIZE = <<size>>"}, []),
    "a removed tracer": ({"test_a.py": "import sys\ndef test(): sys.settrace(None)"}, []),
    "settings elsewhere": (
        {"ci/pytest.ini": "[pytest]\npythonpath = ..", "pytest.ini": None, "pyproject.toml": ""},
        ["-c", "ci/pytest.ini", "test_m.py"],
    ),
}


@pytest.mark.parametrize("kind", PROJECTS)
def test_the_fault_is_repaired(tmp_path, kind):
    files, args = PROJECTS[kind]
    folder = write(tmp_path, INI | {"m.py": AREA, "test_m.py": TEST} | files)
    done = fill(folder, None, "--lats-apply", "--lats-no-challenge", *args)
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert "width * height" in (folder / "m.py").read_text()


def test_a_thread_that_an_import_starts_does_not_stall_small_edits(tmp_path):
    jobs = """
        from concurrent.futures import ThreadPoolExecutor

        POOL = ThreadPoolExecutor(max_workers=1)

        def area(width, height):
            return width + height

        def areas(pairs):
            return [POOL.submit(area, w, h).result() for w, h in pairs]

        UNIT = areas([(2, 2)])[0]
    """
    test = "from jobs import *\ndef test(): assert areas([(3, 4), (5, 2), (1, 7)]) == [12, 10, 7]"
    done = fill(write(tmp_path, {"jobs.py": jobs, "test_jobs.py": test}), None)
    assert done.verdicts == ["solved"], done.output
    assert "+    return width * height" in done.report["diff"]


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such a name")
def test_a_file_whose_name_is_not_utf8_stops_nothing(tmp_path):
    files = {
        os.fsdecode(b"gr\xf6sse.py"): "from m import area\nX = area(1, 1)",
        "m.py": "def area(w, h):\n    return w + h\n",
        "test_m.py": "from m import area\ndef test(): assert (area(2, 3), area(4, 5)) == (6, 20)",
    }
    with ScriptedServer([fenced("def area(w, h):\n    return w * h")]) as server:
        done = fill(write(tmp_path, files), server, "--lats-no-edits", "--lats-apply")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output


def test_a_test_that_calls_git_guards_the_patch(tmp_path):
    guard = """
        import subprocess, sys
        def test_cli():
            top = subprocess.check_output(["git", "rev-parse", "--show-toplevel"], text=True)
            assert subprocess.check_output([sys.executable, f"{top.strip()}/cli.py"]) == b"8\\n"
    """
    files = {"m.py": AREA, "test_m.py": TEST, "cli.py": "import m\nprint(m.area(5, 3))"}
    folder = write(tmp_path, INI | files | {"test_cli.py": guard})
    commit(folder)
    with ScriptedServer([fenced(AREA.replace("+", "*"))]) as server:
        done = fill(folder, server, "--lats-apply", "--lats-no-edits", "--lats-iterations=1")
    assert (done.status, done.report["applied"]) == (1, False), done.output
    assert run_pytest(folder, "test_cli.py").status == 0
