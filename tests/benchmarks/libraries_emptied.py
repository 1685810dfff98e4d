"""A whole library from its tests: every function's body is taken out, and filled again.

    python -m tests.benchmarks.libraries_emptied TOOL LIBRARY... [--rerun] [--lats-max-tokens=N]
    python -m tests.benchmarks.libraries_emptied TOOL LIBRARY... --model NAME --base-url URL

TOOL is a script that rebuilds a release with its bodies taken out. With no --model, a scripted
model gives the released code of just those functions that the latest message names as unwritten.
That measures reach and cost, and is no solve rate. --rerun repeats the command until it is done.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from pytest_lats.patch.definitions import Function, code_of, definitions
from pytest_lats.patch.files import SourceFile
from tests.benchmarks import large_model, real_changes
from tests.support.projects import fill, run_pytest
from tests.support.server import ScriptedServer

LIBRARIES = {
    "itsdangerous": ("2.2.0", "src/itsdangerous"),
    "cachetools": ("8.0.5", "src/cachetools"),
    "tinydb": ("4.9.0", "tinydb"),
}
MOST_RUNS = 12


def emptied(tool, library, folder):
    """Write the project. Returns its released files, and the environment of its tests."""
    version, source = LIBRARIES[library]
    release = real_changes.source_release(library, version)
    command = [sys.executable, tool, library, version, source, folder]
    paths = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    released = {path: SourceFile(path, (release / path).read_bytes()) for path in paths}
    return released, {"PYTHONPATH": str(Path(folder, source).parent)}


def named_in(message):
    for path, names in re.findall(
        r"(?m)^(\S+): (`.*`)$", message.partition("Not written yet:")[2].split("\n\n")[0]
    ):
        yield path, re.findall("`(.+?)`", names)


def without_docstring(file, function):
    first_statement = code_of(function.node)[0]
    decorators = getattr(first_statement, "decorator_list", [])
    start = min(each.lineno for each in [first_statement, *decorators])
    header = file.lines[function.first - 1 : function.node.body[0].lineno - 1]
    if first_statement is function.node.body[0]:
        return "".join(file.lines[function.first - 1 : function.last])
    return "".join([*header, *file.lines[start - 1 : function.last]])


def reply_to(message, released):
    fences = []
    for path, names in named_in(message):
        code, owner = [], None
        for each in definitions(released[path]):
            if each.qualname in names and isinstance(each.node, Function):
                if each.parent and each.parent is not owner:
                    code.append(f"class {each.parent.node.name}:\n")
                owner = each.parent
                code.append(without_docstring(released[path], each) + "\n")
        fences.append(f"{path}\n```python\n{''.join(code)}```")
    return "\n\n".join(fences) or "Nothing is named."


def passing(folder, environ):
    output = run_pytest(folder, "-q", "--continue-on-collection-errors", **environ).output
    return sum(map(int, re.findall(r"(\d+) passed", output.splitlines()[-1])))


def scripted(folder, released, environ, options, flags):
    def reply(_):
        return reply_to(server.requests[-1].body["messages"][-1]["content"], released)

    total = 0
    with ScriptedServer(reply) as server:
        for _ in range(MOST_RUNS if options.rerun else 1):
            done = fill(
                folder,
                server,
                *([] if options.unapplied else ["--lats-apply"]),
                *flags,
                is_rerun=True,
                **environ,
            )
            usage = done.report["usage"]
            total += usage["prompt_tokens"] + usage["completion_tokens"]
            said = (
                done.output[done.output.find(" lats ") :]
                if options.verbose
                else done.report["notes"]
            )
            print(
                f"  {usage['requests']} requests, {total:,} tokens so far, {done.verdicts} {said}"
            )
            if not any(str(task["stop"]).startswith("max") for task in done.report["tasks"]):
                break
    if options.unapplied:
        subprocess.run(["git", "apply", done.report["patch"]], cwd=folder, check=True)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("libraries", nargs="+", choices=LIBRARIES)
    large_model.add_tool_options(parser)
    parser.add_argument("--rerun", action="store_true")
    parser.add_argument("--unapplied", action="store_true", help="apply only the last run's patch")
    parser.add_argument("--verbose", action="store_true")
    options, flags = parser.parse_known_args()
    for library in options.libraries:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, library)
            released, environ = emptied(options.tool, library, folder)
            if options.model:
                row = large_model.answer(folder, [], environ, options, flags)
                print(textwrap.indent(row.get("output", row["diff"]), "  "), row["diff"])
                print(f"  {row['requests']} requests")
                tokens = row["tokens"]
            else:
                tokens = scripted(folder, released, environ, options, flags)
            passed = passing(folder, environ)
            for path, file in released.items():
                (folder / path).write_bytes(file.data)
            size = sum(len(file.data) for file in released.values()) // 4
            print(
                f"{library}: {passed} of {passing(folder, environ)} tests pass, for {tokens:,} "
                f"tokens: {tokens / size:.1f} for each of the {size:,} in its source",
                flush=True,
            )


if __name__ == "__main__":
    main()
