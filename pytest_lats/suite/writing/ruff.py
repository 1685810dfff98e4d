"""ruff lays out the tests that we write, sorts their imports, and lints those of a model.

It always runs with its own defaults. A project's settings may be for another version of ruff, or
ask of tests what no generated one can give, such as a docstring.
"""

import functools
import json
import subprocess
from collections.abc import Collection, Sequence

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from pytest_lats.suite.writing.style import Style

_BETWEEN = "# The next piece.\n"
# A variable that had nothing to show, and a cast such as a docstring's `int(500)`.
_NEEDLESS = "--select=F841,UP018"
# A model's code is seen a piece at a time, and we write the file's imports ourselves.
_FOR_A_PIECE = ("check", "--ignore=I,F401,F811,F821,E402")


def formatted(pieces: Sequence[str], style: Style) -> list[str]:
    quotes = "single" if style.quote == "'" else "double"
    indent = (
        "format.indent-style='tab'" if "\t" in style.indent else f"indent-width={len(style.indent)}"
    )
    options = f"--config=format.quote-style='{quotes}'", f"--config={indent}"
    text = "".join(piece + _BETWEEN for piece in pieces)
    text = _ruff(text, "check", _NEEDLESS, "--fix-only", "--unsafe-fixes")
    text = _ruff(text, "format", *options)
    return [piece.strip() + "\n" for piece in text.split(_BETWEEN)[:-1]]


def with_sorted_imports(code: str, own: Collection[str]) -> str:
    """``own`` are the project's top-level modules and packages."""
    names = json.dumps(sorted(name for name in own if name.isidentifier()))
    options = f"--config=lint.isort.known-first-party={names}", "--config=src=[]"
    return _ruff(code, "check", "--select=I001", "--fix-only", *options)


def fixed(code: str) -> str:
    """With ruff's safe fixes, and with brackets around a string that is split inside a list."""
    return _ruff(code, *_FOR_A_PIECE, "--fix-only", "--config=lint.extend-safe-fixes=['ISC']")


def findings(code: str) -> list[str]:
    found = json.loads(_ruff(code, *_FOR_A_PIECE, "--exit-zero", "--output-format=json"))
    return [f"{each['code']}, {each['message']}" for each in found]


@functools.lru_cache(100)  # a suite's file is made again for each step of the work
def _ruff(code: str, *arguments: str) -> str:
    command = [find_ruff_bin(), *arguments, "--isolated", "--no-cache", "-"]
    done = subprocess.run(
        command,
        input=code.encode(),
        capture_output=True,
        check=True,
        env={},
        start_new_session=True,  # or Ctrl-C would end it, and with it the suite
    )
    return done.stdout.decode()
