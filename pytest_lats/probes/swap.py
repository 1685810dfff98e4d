"""Put other code into a live function, which is how small edits and mutants are tried cheaply.

A swap takes a millisecond, where a run on a rewritten file has to import the project again. It
misses whatever the function did at import, and any process that imports the file for itself.
"""

import __future__

import functools
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType

from pytest_lats.compat import no_warnings

_MOST_COMPILED = 256  # texts for one function: more than all but the longest have mutants


@dataclass(frozen=True)
class FunctionSource:
    """A function that no other function holds, with its decorators, as it stands in its file."""

    path: str
    first_line: int
    text: str
    class_name: str = ""


def live_functions(file: Path) -> list[FunctionType]:
    """The file's functions. The collector also finds those that only a decorator still holds."""
    functions = [each for each in gc.get_objects() if type(each) is FunctionType]
    names = {each.__code__.co_filename for each in functions}
    ours = {n for n in names if n.endswith(file.name) and Path(n).resolve() == file.resolve()}
    return [each for each in functions if each.__code__.co_filename in ours]


class Swap:
    """The live functions that were made from one source: itself, and closures from inside it."""

    def __init__(self, source: FunctionSource, live: Sequence[FunctionType]) -> None:
        self._source = source
        self._filename = live[0].__code__.co_filename if live else source.path
        # A suite's search goes back to each live mutant many times.
        self._compile = functools.lru_cache(_MOST_COMPILED)(self._compile_anew)
        codes = self._compile(source.text)
        places = {_identity(code): place for place, code in enumerate(codes)}
        self._places = {
            function: places[_identity(function.__code__)]
            for function in live
            if _identity(function.__code__) in places
        }

    @property
    def codes(self) -> list[CodeType]:
        """What a swap replaces. Empty where the function does not exist in this process."""
        return [function.__code__ for function in self._places]

    @contextmanager
    def to(self, text: str) -> Iterator[None]:
        """Run ``text`` in place of the source. Raises SyntaxError if it does not compile."""
        codes = dict(enumerate(self._compile(text)))
        saved = {function: function.__code__ for function in self._places}
        for function, old in saved.items():
            new = codes.get(self._places[function])
            if new and (new.co_name, new.co_freevars) == (old.co_name, old.co_freevars):
                function.__code__ = new
        try:
            yield
        finally:
            for function, old in saved.items():
                function.__code__ = old

    def _compile_anew(self, text: str) -> list[CodeType]:
        """Every code object in the text, outermost first, on the lines that it has in the file."""
        source, header = self._source, ""
        if source.class_name:  # for super(), and for names with two underscores
            header = f"class {source.class_name}:"
        elif text[0] in " \t":
            header = "if 1:"
        module = header + "\n" * (source.first_line - 1) + text
        with no_warnings():
            # Annotations are left unevaluated: their names may exist only for type checkers.
            flags = __future__.annotations.compiler_flag
            codes = [compile(module, self._filename, "exec", flags, dont_inherit=True)]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        return codes


def _identity(code: CodeType) -> tuple[int, str]:
    return code.co_firstlineno, code.co_name
