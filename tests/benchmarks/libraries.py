"""Released libraries to measure on: python -m tests.benchmarks.libraries FOLDER"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

VERSIONS = {"toolz": "1.2.0", "cachetools": "8.0.5", "humanize": "4.17.0"}


def fetch(folder, name):
    """The root of the library's source release in ``folder``, where plain pytest passes."""
    folder = Path(folder).resolve()
    root = folder / f"{name}-{VERSIONS[name]}"
    if root.exists():
        return root
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
        subprocess.run([*pip, "--no-binary", name, f"{name}=={VERSIONS[name]}"], check=True)
        with tarfile.open(Path(scratch, f"{root.name}.tar.gz")) as archive:
            archive.extractall(scratch, filter="data")
        _prepare(Path(scratch, root.name))
        Path(scratch, root.name).rename(root)
    return root


def _prepare(root):
    # These need two timing plugins, and check nothing.
    (root / "tests/test_benchmarks.py").unlink(missing_ok=True)
    settings, table = root / "pyproject.toml", "[tool.pytest]\n"
    text = settings.read_text("utf-8")
    # Where warnings are errors, pytest-asyncio from our own environment stops pytest.
    text = text.replace("addopts = [", 'addopts = ["-p", "no:asyncio",')
    if (root / "src").is_dir():  # stands in for an editable install
        text += "" if table in text else f"\n{table}"
        text = text.replace(table, f'{table}pythonpath = ["src"]\n')
    settings.write_text(text, "utf-8")


def is_library_code(path):
    return not {"tests", "docs", "scripts"} & set(PurePosixPath(path).parts)


if __name__ == "__main__":
    for library in VERSIONS:
        print(fetch(sys.argv[1], library))
