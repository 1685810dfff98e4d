"""How much of a released library's module does a generated suite cover?

    python -m tests.benchmarks.library_suites FOLDER [--modules held-out] [-- PYTEST OPTIONS]

Each library is downloaded into FOLDER and loses its own tests. The real command then makes a suite
for one module, and coverage.py measures the lines and branches that a plain pytest covers with it.
That pytest runs in random order, from another folder, with another home, and under another uid if
this program has root's. Then the suite meets ruff, and a seeded sample of the module's mutants.
FOLDER keeps every suite and figure under `--label`, so a later run adds only what is missing.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from pathlib import Path
from statistics import mean

from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import ModuleAddress
from pytest_lats.settings import Settings
from pytest_lats.suite.measurements import Measurements
from pytest_lats.suite.probing import Prober
from pytest_lats.suite.scope import SuiteScope
from tests.benchmarks.pynguin_suites import run_pynguin
from tests.benchmarks.suites import PLUGIN_ONLY, cpu_of_children
from tests.support.projects import clean_environ, snapshot

VERSIONS = {"click": "8.4.2", "humanize": "4.16.0", "sqlparse": "0.6.0", "tomlkit": "0.15.1"}
VERSIONS |= {"cachetools": "8.0.5", "toolz": "1.2.0"}
MODULES = {
    "tuning": "click.types click.formatting humanize.time sqlparse.sql tomlkit.items cachetools",
    "held-out": "click.parser click.utils humanize.filesize sqlparse.utils tomlkit.container "
    "toolz.functoolz",
}
SHUFFLER = """
import random
def pytest_collection_modifyitems(items):
    random.Random(0).shuffle(items)
"""
NOBODY = 65534
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]


def release(folder, library):
    root = folder / "releases" / f"{library}-{VERSIONS[library]}"
    if not root.exists():
        with tempfile.TemporaryDirectory() as scratch:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--dest", scratch]
            wanted = f"{library}=={VERSIONS[library]}"
            subprocess.run([*pip, "--no-binary", library, wanted], check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(root.parent, filter="data")
    return root


def copy_of(folder, module, place, *, with_tests):
    """Returns the folder that is on the path, and the module's file, both from `place`."""
    shutil.rmtree(place, ignore_errors=True)
    ignored = ["test_benchmarks.py"] if with_tests else ["tests", "bench*", "conftest.py"]
    source = release(folder, module.partition(".")[0])
    shutil.copytree(source, place, ignore=shutil.ignore_patterns(*ignored))
    base = "src" if (place / "src").is_dir() else "."
    # click's own settings leave out its stress tests, too.
    (place / "pytest.ini").write_text(f"[pytest]\npythonpath = {base}\naddopts = -m 'not stress'\n")
    if not with_tests:
        (place / "tests").mkdir()
    stem = Path(base, module.replace(".", "/"))
    return base, (stem / "__init__.py" if (place / stem).is_dir() else stem.with_suffix(".py"))


def with_lats(options, place, path):
    command = [*PYTEST, *PLUGIN_ONLY, f"--lats-suite={path}", "--lats-apply", "--lats-model=none"]
    command += [f"--lats-max-time={options.seconds}", *options.pytest]
    done = subprocess.run(command, cwd=place, env=clean_environ(), capture_output=True, text=True)
    (place.parent / "output.txt").write_text(done.stdout + done.stderr)


def with_pynguin(options, place, base, module):
    """Unconfined, as Pynguin always is. Making assertions comes on top of its seconds."""
    command = [options.pynguin, "--project-path", place / base, "--module-name", module]
    command += ["--output-path", place / "tests", "--seed", "0"]
    command += ["--maximum-search-time", str(options.seconds), "--assertion-generation", "SIMPLE"]
    with tempfile.TemporaryDirectory() as scratch:
        run_pynguin(command, scratch, options.seconds * 4)


def run_as_a_stranger(place, path, python):
    """Coverage is of lines and branches together. With no suite it is 0."""
    with tempfile.TemporaryDirectory() as scratch:
        project, home, tools = (Path(scratch, name) for name in ("project", "home", "tools"))
        shutil.copytree(place, project, ignore=shutil.ignore_patterns(".lats", "__pycache__"))
        home.mkdir()
        tools.mkdir()
        (tools / "shuffler.py").write_text(SHUFFLER)
        packages = os.pathsep.join([str(tools), sysconfig.get_path("purelib")])
        env = clean_environ(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONPATH=packages)
        env |= {"HOME": str(home), "USER": "stranger", "LOGNAME": "stranger"}
        how = {"cwd": home, "env": env, "capture_output": True, "timeout": 600}
        if os.geteuid() == 0:
            for each in (scratch, *Path(scratch).rglob("*")):
                os.chown(each, NOBODY, NOBODY)
            how |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        tool, report = [python, "-m", "coverage"], tools / "report.json"
        common = [
            f"--data-file={tools}/data",
            f"--rcfile={os.devnull}",
            f"--include={project / path}",
        ]
        tests = [*PYTEST[1:], "-p", "shuffler", f"--basetemp={tools}/temp", project / "tests"]
        before = snapshot(project)
        done = subprocess.run([*tool, "run", "--branch", *common, *tests], **how)
        (place.parent / "stranger.txt").write_bytes(done.stdout + done.stderr)
        subprocess.run([*tool, "json", "-q", *common, "-o", report], **how)
        totals = json.loads(report.read_text())["totals"] if report.exists() else {}
        return {
            "coverage": totals.get("percent_covered", 0) / 100,
            "passes": done.returncode == 0,
            "under another uid": "user" in how,
            "leaves no file": not snapshot(home) and snapshot(project) == before,
        }


def mutation_score(place, base, path, module, sample):
    """Of the tests in `place`, on a seeded sample of the module's mutants."""
    command = Command(place, place, (), clean_environ(), (str(place / base), *sys.path[1:]))
    project, budget = Project.read(command), Budget(0, 3600)
    scope = SuiteScope(SourceFile(str(path), project.sources[str(path)]))
    with LocalExecutor(project, Settings()) as executor:
        address = ModuleAddress(module, str(path), base)
        measured = Measurements(Prober(executor, executor), scope, address)
        measured.survey(budget)
        measured.mutants = dict(list(measured.mutants.items())[:sample])
        folders = [str(each.relative_to(place)) for each in place.glob("**/tests")]
        measured.measure_existing(folders, budget)
    return measured.score(()).killed


def ruff_findings(place):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "tests"]
    done = subprocess.run([*command, "--output-format=json"], cwd=place, capture_output=True)
    return len(json.loads(done.stdout))


def measure(options, module):
    home = options.folder / options.label / module
    place, saved = home / "project", home / "figures.json"
    row = json.loads(saved.read_text()) if saved.exists() else {}
    if not row:
        base, path = copy_of(options.folder, module, place, with_tests=False)
        start, cpu = time.monotonic(), cpu_of_children()
        if options.pynguin:
            with_pynguin(options, place, base, module)
        else:
            with_lats(options, place, path)
        row = {"base": base, "path": str(path), "seconds": time.monotonic() - start}
        row["cpu"] = cpu_of_children() - cpu
        files = (place / "tests").glob("test_*.py")
        row["lines"] = sum(len(file.read_text("utf-8").splitlines()) for file in files)
        row |= run_as_a_stranger(place, path, options.python) | {
            "ruff findings": ruff_findings(place)
        }
        row["killed"] = mutation_score(place, base, path, module, options.mutants)
    if options.maintainers and "killed by the maintainers" not in row:
        base, path = copy_of(options.folder, module, home / "released", with_tests=True)
        killed = mutation_score(home / "released", base, path, module, options.mutants)
        row["killed by the maintainers"] = killed
    saved.write_text(json.dumps(row))
    return {name: value for name, value in row.items() if name not in ("base", "path")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--modules", default="tuning,held-out", help="sets or modules, by commas")
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--label", help="of this run, such as the model's name")
    parser.add_argument("--pynguin", help="the program to make the suites with, in place of ours")
    parser.add_argument("--mutants", type=int, default=40, help="of each module, to score with")
    parser.add_argument("--maintainers", action="store_true", help="score the library's tests too")
    for_any_user = "a Python of this version that any user may run, if this one is private"
    parser.add_argument("--python", default=sys.executable, help=for_any_user)
    own = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    options = parser.parse_args(own)
    options.pytest = sys.argv[len(own) + 2 :]
    options.label = options.label or ("pynguin" if options.pynguin else "lats")
    for group in options.modules.split(","):
        rows = []
        for module in MODULES.get(group, group).split():
            rows.append(measure(options, module))
            print(module, shown(rows[-1]), flush=True)
        if group in MODULES:
            print(f"mean, {group}", shown({n: mean(row[n] for row in rows) for n in rows[0]}))


def shown(row):
    return ", ".join(f"{name} {round(value, 3)}" for name, value in row.items())


if __name__ == "__main__":
    main()
