"""Functions emptied in released libraries, and filled again by a real model.

python -m tests.benchmarks.emptied LIBRARIES_FOLDER [pytest's --lats options]

A seeded draw takes documented top-level functions whose bodies have at most 12 lines.
"""

import random
import shutil
import sys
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


def main():
    for library, count in COUNTS.items():
        root = libraries.fetch(sys.argv[1], library)
        for name, file in random.Random(0).sample(list(emptiable(root)), count):
            with tempfile.TemporaryDirectory() as scratch:
                folder = shutil.copytree(root, Path(scratch, library))
                (folder / file.path).write_bytes(file.data)
                report = humaneval.run_fill(folder, "--lats-cache=replay", *sys.argv[2:])
            usage = report["usage"]
            print(
                f"\n## {library}.{name}: {[task['verdict'] for task in report['tasks']]},",
                f"{usage['requests']} requests,",
                f"{usage['prompt_tokens'] + usage['completion_tokens']} tokens,",
                f"{report['seconds']:.0f} s ({report['model_seconds']:.0f} s of the model's)",
            )
            reasons = [task["reason"] for task in report["tasks"]]
            print(report["diff"] or report["error"] or reasons, flush=True)


if __name__ == "__main__":
    main()
