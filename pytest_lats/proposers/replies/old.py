"""Reading code, asserts and ratings out of replies as models really write them."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from pytest_lats.errors import Rejected
from pytest_lats.patch.definitions import Function, is_empty
from pytest_lats.patch.splice import as_file, invalid, versions
from pytest_lats.proposers.replies.markdown import Passage, passages, pieces
from pytest_lats.proposers.replies.patches import Contradiction
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

_MAX_PARTS = 500
_NOT_PYTHON = re.compile(r"(?:toml|ini|cfg|ya?ml|json|bash|sh|shell|console|output)\b", re.I)
_FILE_LABEL = re.compile(r"[\W_]*(?:\w+:? )?[`*]*(?:[\w.-]+/)*([\w.-]+\.py)[\W_]*")
_TEST_FILE = re.compile(r"conftest\.py|test_\w*\.py|\w*_test\.py")
_TEST_CHANGE = re.compile(
    r"def (?:test|pytest)_|@pytest\.|conftest\.py|\[(?:tool[.:])?pytest|addopts|^[ \t]*assert\b",
    re.M,
)
_CONTRADICTION = re.compile(r"^[ \t*_#>`-]*(?:CONTRADICTION|Contradiction)[*_`]*:[*_`]*", re.M)


def read_code(text: str, names: Sequence[str], cut: bool = False) -> str:
    """The code in a reply for the targets ``names``, ready for ``splice``.

    ``cut`` says that the reply ran into the token limit. Raises Rejected or Contradiction.
    """
    if len(text) > MAX_CHARACTERS:
        raise Rejected(f"The reply is over {MAX_CHARACTERS:,} characters. Send only the code.")
    text = without_thinking(text)
    found = passages(text)[:_MAX_PARTS]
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


def _of_source(found: Sequence[Passage]) -> Iterator[Passage]:
    """The blocks that may hold source code: not those in other languages or labelled as tests."""
    for index, block in enumerate(found):
        above = [line for line in found[index - 1].lines if line.strip()][-1:] if index else []
        comments = [line for line in block.lines if line.startswith("#")]
        labels = (_FILE_LABEL.fullmatch(line[:200].strip()) for line in above + comments)
        files = [label[1] for label in labels if label] + re.findall(r"\w+\.py", block.info)
        is_test = block.fence and files and all(map(_TEST_FILE.fullmatch, files))
        if not is_test and not _NOT_PYTHON.match(block.info):
            yield block


def _code(block: Passage, names: Sequence[str], errors: list[SyntaxError]) -> str:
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
