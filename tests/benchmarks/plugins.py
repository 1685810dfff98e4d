"""A repair beside each of the most used pytest plugins that need no server. No model is used.

python -m tests.benchmarks.plugins PYTHON [NAME ...]

PYTHON is the interpreter of an environment of its own, with pytest-lats and the plugins:
PYTHON -m pip install . $(python -m tests.benchmarks.plugins)
"""

import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.projects import fill, write

BUGGY = "def area(width, height):\n    return width + height\n"
CHECKS = "    assert area(3, 4) == 12\n    assert area(5, 2) == 10\n    assert area(1, 7) == 7\n"


@dataclass(frozen=True)
class Use:
    """How a project uses a plugin, in its failing test where that can be."""

    modules: str  # to load; every other plugin stays off
    options: str = ""
    test: str = "def test_area():\n"  # the start of the failing test
    settings: str = ""
    files: dict = field(default_factory=dict)
    checks: str = CHECKS


MODEL = "from django.contrib.contenttypes.models import ContentType"
PLUGINS = {
    "pytest-cov": Use("pytest_cov.plugin", "--cov=shape --cov-fail-under=100 --cov-report=xml"),
    "pytest-xdist": Use("xdist.plugin", "-n 2 --dist=loadfile"),
    "pytest-asyncio": Use(
        "pytest_asyncio.plugin", test="@pytest.mark.asyncio\nasync def test_area():\n"
    ),
    "anyio": Use(
        "anyio.pytest_plugin",
        test="@pytest.fixture\ndef anyio_backend(): return 'asyncio'\n"
        "@pytest.mark.anyio\nasync def test_area():\n",
    ),
    "pytest-mock": Use("pytest_mock", test="def test_area(mocker):\n    mocker.patch('os.stat')\n"),
    "pytest-timeout": Use("pytest_timeout", "--timeout=60"),
    "pytest-rerunfailures": Use("pytest_rerunfailures", "--reruns=2"),
    "pytest-html": Use("pytest_metadata.plugin,pytest_html.plugin", "--html=report.html"),
    "pytest-json-report": Use("pytest_metadata.plugin,pytest_jsonreport.plugin", "--json-report"),
    "pytest-django": Use(
        "pytest_django.plugin",
        test=f"{MODEL}\ndef test_area(db):\n    assert ContentType.objects.count()\n",
        settings="DJANGO_SETTINGS_MODULE = site_settings",
        files={
            "site_settings.py": "INSTALLED_APPS = ['django.contrib.contenttypes']\n"
            "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}\n"
        },
    ),
    "hypothesis": Use(
        "_hypothesis_pytestplugin",
        test="from hypothesis import given, strategies\n"
        "@given(strategies.integers(0, 9))\ndef test_area(n):\n    assert area(n, 1) == n\n",
    ),
    "pytest-randomly": Use("pytest_randomly"),
    "pytest-random-order": Use("random_order.plugin", "--random-order"),
    "pytest-env": Use(
        "pytest_env.plugin",
        test="def test_area():\n    assert os.environ['UNIT'] == 'm'\n",
        settings="env = UNIT=m",
    ),
    "pytest-sugar": Use("pytest_sugar", "--force-sugar"),
    "pytest-instafail": Use("pytest_instafail", "--instafail"),
    "pytest-benchmark": Use(
        "pytest_benchmark.plugin",
        "--benchmark-max-time=0.01",
        "def test_area(benchmark):\n    benchmark(area, 1, 2)\n",
    ),
    "pytest-repeat": Use("pytest_repeat", "--count=2"),
    "pytest-order": Use("pytest_order.plugin", test="@pytest.mark.order(1)\ndef test_area():\n"),
    "pytest-dependency": Use(
        "pytest_dependency",
        test="@pytest.mark.dependency()\ndef test_first(): pass\n"
        "@pytest.mark.dependency(depends=['test_first'])\ndef test_area():\n",
    ),
    "pytest-split": Use("pytest_split.plugin", "--splits=2 --group=2"),
    "pytest-socket": Use("pytest_socket", "--disable-socket"),
    "pytest-testmon": Use("testmon.pytest_testmon", "--testmon"),
    "pytest-freezer": Use("pytest_freezer", test="def test_area(freezer):\n"),
    "pyfakefs": Use("pyfakefs.pytest_plugin", test="def test_area(fs):\n"),
    "pytest-check": Use(
        "pytest_check.plugin",
        test="def test_area(check):\n",
        checks="    check.equal(area(3, 4), 12)\n    check.equal(area(1, 7), 7)\n",
    ),
    "syrupy": Use(
        "syrupy",
        test="def test_area(snapshot):\n",
        checks="    assert area(3, 4) * area(1, 7) == snapshot\n",
        files={
            "__snapshots__/test_shape.ambr": "# serializer version: 1\n"
            "# name: test_area\n  84\n# ---\n"
        },
    ),
}


def repair(python, use):
    ini = f"[pytest]\npythonpath = .\naddopts = {use.options}\n{use.settings}\n"
    test = "import os, pytest\nfrom shape import area\n"
    test += f"def test_square():\n    assert area(2, 2) == 4\n{use.test}{use.checks}"
    files = {"pytest.ini": ini, "shape.py": BUGGY, "test_shape.py": test, "pyproject.toml": None}
    with tempfile.TemporaryDirectory() as folder:
        done = fill(
            write(folder, files | use.files),
            None,
            "--lats-apply",
            python=python,
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            PYTEST_PLUGINS=f"pytest_lats.plugin,{use.modules}",
        )
        is_right = "width * height" in Path(folder, "shape.py").read_text("utf-8")
    return is_right and done.status == 0, done.output


def main():
    if len(sys.argv) == 1:
        print(*PLUGINS, "django")  # which pytest-django does not bring
        return
    names, repaired = sys.argv[2:] or PLUGINS, 0
    for name in names:
        is_repaired, output = repair(sys.argv[1], PLUGINS[name])
        repaired += is_repaired
        print(f"{name}: {'repaired' if is_repaired else output[-1200:]}", flush=True)
    print(f"{repaired} of {len(names)} repaired.")


if __name__ == "__main__":
    main()
