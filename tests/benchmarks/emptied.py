"""Functions emptied in released libraries, and filled again by a real model.

python -m tests.benchmarks.emptied LIBRARIES_FOLDER [--others N] [pytest's --lats options]

A seeded draw takes documented top-level functions whose bodies have at most 12 lines. To try
a change without tuning it to those, --others takes N that the draw left.
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from pytest_lats.patch.definitions import Function, definitions, has_docstring
from pytest_lats.patch.files import SourceFile
from tests.benchmarks import humaneval, libraries

COUNTS = {"toolz": 9, "cachetools": 2, "humanize": 1}


def emptiable(root):
    for path in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        file = SourceFile(path, (root / path).read_bytes())
        for each in definitions(file) if libraries.is_library_code(path) and "/" in path else ():
            node = each.node
            public = isinstance(node, Function) and not (each.parent or node.name.startswith("_"))
            if public and has_docstring(node) and "/_" not in path.replace("/__init__", ""):
                end = node.body[0].end_lineno
                if 0 < each.last - end <= 12:
                    kept = [*file.lines[:end], humaneval.STUB, *file.lines[each.last :]]
                    yield each.qualname, file.with_text("".join(kept))


def split(folder):
    """The functions to measure on, and the others. Each comes with its library's root."""
    drawn, others = [], []
    for library, count in COUNTS.items():
        root = libraries.fetch(folder, library)
        functions = [(root, name, file) for name, file in emptiable(root)]
        drawn += random.Random(0).sample(functions, count)
        others += [each for each in functions if each not in drawn]
    random.Random(0).shuffle(others)
    return drawn, others


def attempt(root, name, file, flags):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(root, Path(scratch, root.name))
        (folder / file.path).write_bytes(file.data)
        report = humaneval.run_fill(folder, "--lats-cache=replay", *flags)
    usage = report["usage"]
    print(
        f"\n## {root.name} {name}: {[task['verdict'] for task in report['tasks']]},",
        f"{usage['requests']} requests,",
        f"{usage['prompt_tokens'] + usage['completion_tokens']} tokens,",
        f"{report['seconds']:.0f} s ({report['model_seconds']:.0f} s of the model's)",
    )
    reasons = [(task["reward"], task["reason"]) for task in report["tasks"]]
    print(report["diff"] or report["error"] or reasons, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--others", type=int)
    options, flags = parser.parse_known_args()
    drawn, others = split(options.folder)
    for root, name, file in others[: options.others] if options.others else drawn:
        attempt(root, name, file, flags)


if __name__ == "__main__":
    main()
