"""Install beside a project's pins, from a wheel and from a git URL, then repair and write a suite.

python -m tests.benchmarks.installs PATH/python3.10 PATH/python3.12 PATH/python3.14

Each Python gets the pins for its version, or none. What is installed is the committed HEAD.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.projects import fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[2]
PINS = {
    "3.10": ["pytest==7.4.0", "openai==1.0.0", "coverage==7.2.7", "hypothesis==6.80.0"],
    "3.11": ["pytest==7.4.4", "openai==1.40.0", "httpx==0.27.0", "pydantic==1.10.17"],
    "3.12": ["pytest==8.0.0", "openai==1.109.1", "coverage==7.4.0", "hypothesis==6.100.0"],
    "3.13": ["pytest==8.4.2", "openai==2.0.0", "coverage==7.6.1"],
}
TWO_FILES = {
    "rates.py": "VAT = 0.19\n",
    "shop.py": """
        from rates import VAT

        def label(name: str, cents: int) -> str:
            return f"{name} {round(cents * (1 + VAT))}"
    """,
    "test_shop.py": """
        from shop import label

        def test_label():
            assert label("green tea", 1000) == "Green Tea: 11.90"
            assert label("jam", 0) == "Jam: 0.00"
    """,
}
REPLY = fenced("""
    def label(name: str, cents: int) -> str:
        return f"{name.title()}: {cents * (1 + VAT) / 100:.2f}"
""")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def example(name, folder):
    return shutil.copytree(ROOT / "examples" / name, folder / name)


def is_mended(folder, done, python):
    """By our verdict, and by plain pytest."""
    if done.status != 0 or set(done.verdicts) != {"solved"}:
        print(done.output)
        return False
    return run_pytest(folder, python=python).status == 0


def jobs(python, folder):
    project = example("repair", folder)
    done = fill(project, None, "--lats-apply", python=python)
    yield "a repair by a small edit", is_mended(project, done, python)

    project = write(folder / "shop", TWO_FILES)
    with ScriptedServer([REPLY]) as server:
        done = fill(project, server, "--lats-apply", "--lats-no-edits", python=python)
    yield "a repair by a model", is_mended(project, done, python)

    project = example("suite", folder)
    flags = ["--lats-suite=shipping.py", "--lats-model=none", "--lats-apply"]
    yield "a suite", is_mended(project, run_pytest(project, *flags, python=python), python)


def checks(base_python, sources, folder):
    version = output_of(base_python, "-c", "import sys; print(*sys.version_info[:2], sep='.')")
    output_of(base_python, "-m", "venv", folder / "venv")
    python = folder / "venv/bin/python"
    pip = [python, "-m", "pip", "-q"]
    output_of(*pip, "install", "--no-compile", *PINS.get(version.strip(), ["pytest", "openai"]))
    pinned = set(output_of(*pip, "freeze").split())
    shown = sorted(pin for pin in pinned if pin.startswith(("pytest=", "openai=")))
    for name, source in sources.items():
        place = f"{version.strip()}, {', '.join(shown)}, {name}"
        output_of(*pip, "install", "--no-compile", source)
        yield f"{place}: no pin moved", pinned <= set(output_of(*pip, "freeze").split())
        for job, passed in jobs(python, folder / name):
            yield f"{place}: {job}", passed
        output_of(*pip, "uninstall", "-y", "pytest-lats")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+")
    parser.add_argument("--only", choices=["wheel", "git"])
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as temp:
        clone = Path(temp, "clone")
        output_of("git", "clone", "-q", ROOT, clone)
        output_of(sys.executable, "-m", "pip", "-q", "wheel", "--no-deps", "-w", temp, clone)
        sources = {"wheel": next(Path(temp).glob("*.whl")), "git": f"git+{clone.as_uri()}"}
        if options.only:
            sources = {options.only: sources[options.only]}
        for number, python in enumerate(options.pythons):
            for check, passed in checks(python, sources, Path(temp, str(number))):
                results.append(passed)
                print(f"{'ok  ' if passed else 'FAIL'} {check}", flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
