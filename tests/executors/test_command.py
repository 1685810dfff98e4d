"""With -c or --rootdir, the copy has the user's project and the user's node ids."""

import json

import pytest

from pytest_lats.executors.command import Command
from tests.support.projects import run_pytest, write

# What the session does, and then a report of what the copy ran.
PLUGIN = """
import os, sys
from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.settings import Settings
from pytest_lats.worker.protocol import RunRequest, Selection
from pytest_lats.worker.session.ids import RootedIds

ENVIRON = {name: value for name, value in os.environ.items() if name != "PYTEST_PLUGINS"}

def pytest_configure(config):
    config.pluginmanager.register(RootedIds(config.rootpath))

def pytest_sessionfinish(session):
    project = Project.read(Command.from_config(session.config, ENVIRON, tuple(sys.path)))
    ids = [item.nodeid for item in session.items]
    assert [project.test_path(test) for test in ids] == ["checks/test_m.py"]
    with LocalExecutor(project, Settings()) as executor:
        for tests in (ids, Selection.USERS, Selection.WHOLE_SUITE):
            run = executor.submit(RunRequest({"m.py": b"ONE = 1"}, tests, 60)).result()
            assert run.having("passed") == ids, run
    print("root:", project.root.name)
"""
FILES = {
    "m.py": "ONE = 2",
    "conftest.py": "import os, sys; sys.path.insert(0, os.path.dirname(__file__))",
    "checks/test_m.py": "import m\ndef test(): assert m.ONE == 1",
    "ci/pytest.ini": "[pytest]\npythonpath = ..",
}


@pytest.mark.parametrize(
    ("start", "args", "marker"),
    [
        ("project", "-c ci/pytest.ini checks/test_m.py", ""),
        ("project", "-c ci/pytest.ini", None),
        ("project", "-c ../shared.ini --rootdir=.", ""),
        ("project", "--rootdir=checks -c ci/pytest.ini checks", ""),
        ("project/checks", "--rootdir=..", ""),
        (".", "--rootdir=project project", ""),
        ("project", "-c ../settings/pytest.ini", ""),
    ],
)
def test_the_copy_runs_the_users_tests(tmp_path, start, args, marker):
    outside = {"shared.ini": "[pytest]", "settings/pytest.ini": "[pytest]", "pyproject.toml": None}
    write(tmp_path, outside | {"plugins/report.py": PLUGIN})
    folder = write(tmp_path / "project", FILES | {"pyproject.toml": marker})
    plugin = {"PYTEST_PLUGINS": "report", "PYTHONPATH": str(tmp_path / "plugins")}
    done = run_pytest(folder, *args.split(), cwd=tmp_path / start, **plugin)
    assert "root: project" in done.output, done.output


@pytest.mark.parametrize(
    ("top", "needs", "is_widened"),
    [
        ({"pyproject.toml": "[tool.uv.workspace]"}, "Shop.Money>=1", True),
        ({".git/HEAD": ""}, "shop-money", True),
        ({"pyproject.toml": "[tool.uv.workspace]"}, "requests", False),
        ({}, "shop-money", False),
    ],
)
def test_a_package_that_needs_its_sibling_has_the_workspace_as_root(
    tmp_path, top, needs, is_widened
):
    folder = write(tmp_path / "a workspace", top)
    cart = write(folder / "cart", {"pyproject.toml": f"[project]\ndependencies = [{needs!r}]"})
    record = {"url": (folder / "money").as_uri(), "dir_info": {"editable": True}}
    write(tmp_path / "site", {"shop_money-1.0.dist-info/direct_url.json": json.dumps(record)})
    command = Command(cart, cart, sys_path=(str(tmp_path / "site"),))
    assert command.root == (folder if is_widened else cart)
