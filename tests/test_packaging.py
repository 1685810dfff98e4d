"""It works away from the checkout, installed as users install it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import fill

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_repairs_the_example(tmp_path, source):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    for name in ("pytest_lats", "docs"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    pip = [sys.executable, "-m", "pip", "-q"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, checkout], check=True)
        [spec] = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *command], cwd=checkout, check=True)
        spec = f"git+{checkout.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", site, spec], check=True)
    shutil.rmtree(checkout)
    assert (site / "pytest_lats/py.typed").exists()

    folder = shutil.copytree(ROOT / "examples/repair", tmp_path / "project")
    where = f"import pytest_lats\nassert pytest_lats.__file__.startswith({str(site)!r})\n"
    (folder / "conftest.py").write_text(where)
    paging = folder / "paging.py"  # the bug is put back, in case the example has been applied
    paging.write_text(paging.read_text().replace("number - 1", "number + 1"))
    done = fill(folder, None, f"--lats-html={tmp_path}/page.html", PYTHONPATH=str(site))
    assert done.verdicts == ["solved"], done.output
    assert "+    start = (number - 1) * size" in done.report["diff"]
    assert "paging.py::page" in (tmp_path / "page.html").read_text()
