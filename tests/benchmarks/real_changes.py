"""Real changes between two releases of a library, each as a project whose tests fail.

A row of the data names the package, the two releases and, for each file, ranges
``[new_start, new_end, old_start, old_end]`` counted from 0. The project is the newer release with
those lines put back as the older had them. The tests need freezegun and pyyaml.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

from tests.support.projects import run_pytest

DOWNLOADS = Path(tempfile.gettempdir(), "real-changes")
TELLS_THE_FIX = ("CHANGE", "HISTORY", "NEWS", "docs")
ONE_DOWNLOAD = threading.Lock()  # changes that run side by side may need the same release


def rows(path, only=()):
    found = [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]
    return [row for row in found if not only or row["id"] in only]


def rebuild(row, folder):
    """Write the project. Returns each changed file as the maintainers left it."""
    with ONE_DOWNLOAD:
        older, newer = (source_release(row["package"], row[which]) for which in ("old", "new"))

    def leave_out(parent, names):
        return [n for n in names if Path(parent) == newer and n.startswith(TELLS_THE_FIX)]

    shutil.copytree(newer, folder, ignore=leave_out, dirs_exist_ok=True)
    reference = {path: (newer / path).read_bytes() for path in row["edits"]}
    for path, ranges in row["edits"].items():
        new, old = reference[path].splitlines(True), (older / path).read_bytes().splitlines(True)
        lines, done = [], 0
        for new_start, new_end, old_start, old_end in ranges:
            lines += new[done:new_start] + old[old_start:old_end]
            done = new_end
        Path(folder, path).write_bytes(b"".join(lines + new[done:]))
    return reference


def environ(row, folder):
    return {"PYTHONPATH": str(Path(folder, row["pythonpath"]))}


def plain_pytest(row, folder):
    return run_pytest(folder, "-q", *row["args"], **environ(row, folder))


def source_release(package, version):
    home = DOWNLOADS / f"{package}-{version}"
    if not (home / "src").is_dir():
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            wanted = ["--no-binary", package, "--no-deps", f"{package}=={version}"]
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", scratch]
            subprocess.run([*pip, *wanted], check=True)
            [archive] = Path(scratch).iterdir()
            with tarfile.open(archive) as contents:
                contents.extractall(scratch, filter="data")
            [tree] = (each for each in Path(scratch).iterdir() if each.is_dir())
            tree.rename(home / "src")
    return home / "src"
