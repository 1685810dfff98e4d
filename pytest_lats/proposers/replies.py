"""Reading code, asserts and ratings out of replies as models really write them."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Function, is_empty
from pytest_lats.patch.files import parse
from pytest_lats.patch.markdown import Block, blocks, pieces
from pytest_lats.patch.splice import as_file, invalid, versions

MAX_CHARACTERS = 200_000
# Past this many tags, blocks, pieces of a broken block or asserts, a model is stuck in a loop.
_MAX_PARTS = 500

_THINK = r"(?:think|thinking|thought|reasoning)"
_QUOTES = ("```", '"""', "'''")
_NOT_PYTHON = re.compile(r"(?:toml|ini|cfg|ya?ml|json|bash|sh|shell|console|output)\b", re.I)
_FILE_LABEL = re.compile(r"[\W_]*(?:\w+:? )?[`*]*(?:[\w.-]+/)*([\w.-]+\.py)[\W_]*")
_TEST_FILE = re.compile(r"conftest\.py|test_\w*\.py|\w*_test\.py")
_TEST_CHANGE = re.compile(
    r"def (?:test|pytest)_|@pytest\.|conftest\.py|\[(?:tool[.:])?pytest|addopts|^[ \t]*assert\b",
    re.M,
)
_CONTRADICTION = re.compile(r"^[ \t*_#>`-]*(?:CONTRADICTION|Contradiction)[*_`]*:[*_`]*", re.M)
_ASSERT = re.compile(r"\s*+(?:[-*]\s|\d+[.)]\s|>>>\s)?\s*(`?)(assert\b.*)")
_MAX_ASSERT_LINES = 40

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = rf"(?<![\w.])(-?\d+(?:[.,]\d+)?|{'|'.join(_WORDS)})(?!\w)"
_OUT_OF = r" ?(?:/|out of) ?(10|ten|100|5)\b"
_SCALE = re.compile(r"\b[01] ?(?:-|\u2013|to|and) ?10\b|\(out of 10\)|\b10 (?:being|is|means)\b")
_FILLER = (
    r"(?:is|of|be|as|at|an?|it|this|the|would|solid|code|answer|solution|candidate|fix|change)"
)
# The surest form comes first, and within a form the last mention is the verdict.
_RATINGS = (
    rf"\b(?:score|rating|grade|verdict) ?[:=]\s*{_NUMBER}(?:{_OUT_OF})?",
    rf"{_NUMBER} ?(?:/|out of) ?(10|ten)\b(?! (?:test|case|assert|check))",
    rf"\b(?:scores?|rating|rated?|grade|give)(?: {_FILLER})*:?\s+{_NUMBER}(?:{_OUT_OF})?",
    rf"^ ?(?:\w+: )?{_NUMBER}(?:{_OUT_OF})?[.!]? ?$",
    rf"\A(?=\d){_NUMBER}(?:{_OUT_OF})?(?: ?[-\u2013\u2014:,(]|\.(?![\s\S]*\n ?2\.) )",
)


class Contradiction(Exception):
    """The model holds that the tests contradict each other or the docstring, and says how."""


def without_thinking(text: str) -> str:
    """The answer, less any reasoning that came with it. Such tags in its code stay."""
    kept, start, thinking = "", 0, False
    tags = re.finditer(rf"^[ \t]*<{_THINK}>|(</{_THINK}>)(?![\"'\\)])", text, re.M | re.I)
    for tag in islice(tags, _MAX_PARTS):
        if not thinking and any(text.count(mark, start, tag.start()) % 2 for mark in _QUOTES):
            continue
        if not tag[1]:
            kept += "" if thinking else text[start : tag.start()]
            thinking = True
        elif thinking or text[tag.end() : tag.end() + 1] in ("", "\r", "\n"):
            # Some chat templates write the opening tag into the prompt.
            start, thinking = tag.end(), False
    return (kept + ("" if thinking else text[start:])).lstrip("\r\n")


def read_code(text: str, names: Sequence[str], cut: bool = False) -> str:
    """The code in a reply for the targets ``names``, ready for ``splice``.

    ``cut`` says that the reply ran into the token limit. Raises Rejected or Contradiction.
    """
    if len(text) > MAX_CHARACTERS:
        raise Rejected(f"The reply is over {MAX_CHARACTERS:,} characters. Send only the code.")
    text = without_thinking(text)
    found = blocks(text)[:_MAX_PARTS]
    usable = [block for block in _of_source(found) if block.closed or not cut]
    errors: list[SyntaxError] = []
    stub = ""
    for fenced in (True, False):
        codes = [_code(b, names, errors) for b in usable if b.fence or not fenced]
        supplied = {code: _supplied(code, names) for code in codes}
        # The targets come last, so that their own helpers win over those of an example.
        joined = "\n\n".join(sorted(filter(None, codes), key=lambda code: bool(supplied[code])))
        if any(not (isinstance(n, Function) and is_empty(n)) for s in supplied.values() for n in s):
            return joined
        stub = stub or (joined if any(supplied.values()) else "")

    if claim := _CONTRADICTION.search(text):
        explanation = text[claim.end() :].strip().partition("```")[0].split("\n\n")[0]
        raise Contradiction(" ".join(explanation.split()) or "The model gave no explanation.")
    wanted = " or ".join(f"`{name.partition('#')[0]}`" for name in names)
    if cut:
        raise Rejected(f"The reply was cut off at the token limit. Send only {wanted}, briefly.")
    if errors:
        raise invalid(errors[-1])
    if stub:
        raise Rejected(f"The code leaves {wanted} unwritten. Write the whole definition.")
    if _TEST_CHANGE.search(text):
        raise Rejected(
            f"Tests, conftest.py and the configuration may not be changed. Change only {wanted}."
        )
    raise Rejected(
        f"The reply does not define {wanted}. Send the whole definition in a code block."
    )


def read_asserts(text: str, cut: bool = False) -> list[str]:
    """The distinct assert statements of a reply, in order."""
    found: dict[str, str] = {}
    for block in blocks(without_thinking(text[:MAX_CHARACTERS])):
        lines = block.lines
        if (cut or len(text) > MAX_CHARACTERS) and not block.closed:
            # `assert f(1) == 12` may be the start of `== 123`.
            lines = [line for line in lines if line.endswith("\n")]
        for statement, source in islice(_asserts(lines), _MAX_PARTS):
            with suppress(RecursionError, ValueError):
                found.setdefault(ast.dump(statement), source)
    return list(found.values())


def read_rating(text: str) -> float | None:
    """A rating from 0 to 10, scaled to [0, 1]. None if the reply gives none in that range."""
    text = re.sub(r"[*_`\"'\[\]{}$]|\\boxed|</?\w+>", "", without_thinking(text[:MAX_CHARACTERS]))
    text = _SCALE.sub("", re.sub(r"[^\S\n]+", " ", text.lower()))
    text = re.sub(r"\((?:from)? ?\)", "", text).strip()
    for pattern in _RATINGS:
        if found := re.findall(pattern, text, re.M):
            number, scale = (_number(word or "10") for word in found[-1])
            return number / scale if 0 <= number <= scale else None
    return None


def _number(word: str) -> float:
    return _WORDS.index(word) if word in _WORDS else float(word.replace(",", "."))


def _of_source(found: Sequence[Block]) -> Iterator[Block]:
    """The blocks that may hold source code: not those in other languages or labelled as tests."""
    for index, block in enumerate(found):
        above = [line for line in found[index - 1].lines if line.strip()][-1:] if index else []
        comments = [line for line in block.lines if line.startswith("#")]
        labels = (_FILE_LABEL.fullmatch(line[:200].strip()) for line in above + comments)
        files = [label[1] for label in labels if label] + re.findall(r"\w+\.py", block.info)
        is_test = block.fence and files and all(map(_TEST_FILE.fullmatch, files))
        if not is_test and not _NOT_PYTHON.match(block.info):
            yield block


def _code(block: Block, names: Sequence[str], errors: list[SyntaxError]) -> str:
    """What parses of a block. A fault within a target is added to ``errors``."""
    lines = block.lines
    if block.info.startswith(("diff", "patch")):
        if any(line.startswith("@@") for line in lines):
            return ""  # Hunks show only parts of a definition.
        kept = (line for line in lines if not line.startswith(("-", "+++")))
        lines = [re.sub(r"^[+ ]", "", line) for line in kept]
    words = "|".join(re.escape(word) for name in names for word in re.split(r"[.#]", name))
    good = []
    for piece, error in islice(pieces(lines), _MAX_PARTS):
        if not error:
            good.append(piece)
        elif re.search(rf"^[ \t]*(?:async def|def|class) (?:{words})\b", piece, re.M):
            errors.append(error)
    return "".join(good).strip("\n") + "\n" if "".join(good).strip() else ""


def _supplied(code: str, names: Sequence[str]) -> list[ast.stmt]:
    try:
        reply = as_file(code)
    except SyntaxError:
        return []
    return [version.node for name in names for version in versions(reply, name)]


def _asserts(lines: Sequence[str]) -> Iterator[tuple[ast.Assert, str]]:
    function = None
    for index, line in enumerate(lines):
        indent = len(layout.indent_of(line))
        if function is not None and line.strip() and indent <= function:
            function = None
        # An assert in the model's own version of the function is no check of it.
        if function is None and re.match(r"\s*(?:async )?def (?!test|check|main)", line):
            function = indent
        if function is not None or not (start := _ASSERT.match(line)):
            continue
        source = (start[2].rpartition("`")[0] if start[1] else start[2]) + "\n"
        for following in [*lines[index + 1 : index + _MAX_ASSERT_LINES], ""]:
            try:
                statements = parse(source).body
            except SyntaxError as error:
                if not re.search("never closed|EOF|triple-quoted", error.msg):
                    break
                source += following
                continue
            for statement in statements:
                if isinstance(statement, ast.Assert):
                    yield statement, ast.get_source_segment(source, statement) or ""
            break
