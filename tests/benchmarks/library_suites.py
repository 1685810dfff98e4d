"""How much of a released library's module does a generated suite cover?

    python -m tests.benchmarks.library_suites FOLDER [--modules held-out] [-- PYTEST OPTIONS]

Each library is downloaded into FOLDER and loses its own tests. The real command then makes a suite
for one module, and coverage.py measures the lines and branches that a plain pytest covers with it.
FOLDER keeps every suite and figure under `--label`, so a later run adds only what is missing.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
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
from tests.support.projects import clean_environ, snapshot

VERSIONS = {"click": "8.4.2", "humanize": "4.16.0", "sqlparse": "0.6.0", "tomlkit": "0.15.1"}
VERSIONS |= {"cachetools": "8.0.5", "toolz": "1.2.0"}
MODULES = {
    "tuning": "click.types click.formatting humanize.time sqlparse.sql tomlkit.items cachetools",
    "held-out": "click.parser click.utils humanize.filesize sqlparse.utils tomlkit.container "
    "toolz.functoolz",
}
SHUFFLER = """
import os, random
def pytest_collection_modifyitems(items):
    random.Random(os.environ["PYTHONHASHSEED"]).shuffle(items)
"""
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
    command = [*PYTEST, f"--lats-suite={path}", "--lats-apply", "--lats-model=none"]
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


def coverage(place, path):
    """Of lines and branches together. With no suite it is 0, though importing would cover some."""
    with tempfile.TemporaryDirectory() as scratch:
        tool = [sys.executable, "-m", "coverage"]
        data, report = f"--data-file={scratch}/data", Path(scratch, "report.json")
        common = [data, f"--rcfile={os.devnull}", f"--include={path}"]
        run = [*tool, "run", "--branch", *common, *PYTEST[1:], "tests"]
        plain = {"cwd": place, "env": clean_environ(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")}
        status = subprocess.run(run, capture_output=True, timeout=600, **plain).returncode
        subprocess.run([*tool, "json", "-q", *common, "-o", report], capture_output=True, **plain)
        totals = json.loads(report.read_text())["totals"] if report.exists() else {}
    return {"coverage": totals.get("percent_covered", 0) / 100, "passes": status == 0}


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


def shuffled_runs(place):
    """How many of ten runs pass, from another folder, and leave every file as it was."""
    before, clean = snapshot(place), 0
    for _ in range(10):
        with tempfile.TemporaryDirectory() as plugins, tempfile.TemporaryDirectory() as elsewhere:
            Path(plugins, "shuffler.py").write_text(SHUFFLER)
            env = clean_environ(PYTHONPATH=plugins, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
            env |= {"PYTHONHASHSEED": str(random.randrange(2**32)), "HOME": elsewhere}
            command = [*PYTEST, "-p", "shuffler", place / "tests"]
            status = subprocess.run(command, cwd=elsewhere, env=env, capture_output=True).returncode
            clean += status == 0 and not snapshot(elsewhere) and snapshot(place) == before
    return clean


def measure(options, module):
    home = options.folder / options.label / module
    place, saved = home / "project", home / "figures.json"
    row = json.loads(saved.read_text()) if saved.exists() else {}
    if not row:
        base, path = copy_of(options.folder, module, place, with_tests=False)
        start = time.monotonic()
        if options.pynguin:
            with_pynguin(options, place, base, module)
        else:
            with_lats(options, place, path)
        row = {"base": base, "path": str(path), "seconds": time.monotonic() - start}
        files = (place / "tests").glob("test_*.py")
        row["lines"] = sum(len(file.read_text("utf-8").splitlines()) for file in files)
        row |= coverage(place, path)
    if options.ruff:
        row["ruff findings"] = ruff_findings(place)
    if options.shuffle and "clean runs of 10" not in row:
        row["clean runs of 10"] = shuffled_runs(place)
    if options.mutants and "killed" not in row:
        where = row["base"], Path(row["path"]), module, options.mutants
        row["killed"] = mutation_score(place, *where)
        copy_of(options.folder, module, home / "released", with_tests=True)
        row["killed by the maintainers"] = mutation_score(home / "released", *where)
    saved.write_text(json.dumps(row))
    return {name: value for name, value in row.items() if name not in ("base", "path")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--modules", default="tuning,held-out", help="sets or modules, by commas")
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--label", help="of this run, such as the model's name")
    parser.add_argument("--pynguin", help="the program to make the suites with, in place of ours")
    parser.add_argument("--mutants", type=int, help="score so many, also on the library's tests")
    parser.add_argument("--ruff", action="store_true", help="count what `ruff check` finds")
    parser.add_argument("--shuffle", action="store_true", help="ten runs in random order")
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
