"""A reply that deletes and moves files, from the command to the user's tree."""

import subprocess

import pytest

from tests.support.cluster import Cluster
from tests.support.projects import block, fill, run_pytest, snapshot, write
from tests.support.pseudo_terminal import pytest_in_terminal
from tests.support.server import ScriptedServer

TESTS = """
    import importlib.util, os
    from shop import cart

    def test_the_rates_have_moved():
        assert cart.vat.__module__ == "shop.tax"
        assert os.access("shop/tax.py", os.X_OK)
        assert not importlib.util.find_spec("shop.rates")
        assert not importlib.util.find_spec("shop.legacy")
"""
RATES = b"def vat(net):\r\n    if net < 0:\r\n        raise ValueError\r\n    return net / 4\r\n"
FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": "from shop.rates import vat\n",
    "shop/rates.py": RATES,
    "shop/legacy.py": "OLD = 1\n",
    "test_shop.py": TESTS,
}
REPLY = "MOVE: shop/rates.py shop/tax.py\nDELETE: shop/legacy.py\n" + block(
    "shop/cart.py", "from shop.rates import vat", "from shop.tax import vat"
)
QUICK = ("--lats-no-edits", "--lats-iterations=1")


@pytest.fixture
def project(tmp_path):
    """It lies below the top of its repository, where git reads a move's paths differently."""
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    folder = write(tmp_path / "project", FILES)
    (folder / "shop/rates.py").chmod(0o755)
    return folder


@pytest.fixture
def server():
    with ScriptedServer(lambda prompt: REPLY) as server:
        yield server


def assert_is_moved(folder):
    shop = {path: data for path, data in snapshot(folder).items() if path.startswith("shop/")}
    assert shop == {
        "shop/__init__.py": b"",
        "shop/cart.py": b"from shop.tax import vat\n",
        "shop/tax.py": RATES,
    }
    assert (folder / "shop/tax.py").stat().st_mode & 0o777 == 0o755


def test_git_takes_the_patch_of_a_search_on_a_cluster(project, server, tmp_path_factory):
    pytest.importorskip("distributed")
    before = snapshot(project)
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=1) as cluster:
        done = fill(project, server, *QUICK, f"--lats-cluster={cluster.address}")
    assert (done.verdicts, done.task["warnings"]) == (["solved"], []), done.output
    assert "Running candidates on the cluster" in done.output
    assert snapshot(project) == before
    subprocess.run(["git", "apply", done.report["patch"]], cwd=project, check=True)
    assert_is_moved(project)
    assert run_pytest(project).status == 0


def test_it_is_applied(project, server):
    done = fill(project, server, *QUICK, "--lats-apply")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert_is_moved(project)


def test_it_is_shown_in_a_review_and_then_written(project, server):
    model = ("--lats-model=scripted", f"--lats-base-url={server.url}", "--lats-cache=off")
    with pytest_in_terminal(project, "--lats-fill", "--lats-review", *model, *QUICK) as terminal:
        shown = terminal.expect("[q]uit? ")
        assert "rename to shop/tax.py" in shown and "-OLD = 1" in shown
        terminal.type(b"a\n")
        assert "Applied" in terminal.finish()
    assert_is_moved(project)
