"""The project's own indentation and quotes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

_BLOCK = re.compile(
    rb"^(?:async def|def|class) .*:[ \t\r]*\n(?:[ \t\r]*\n)*([ \t]+)\S", re.MULTILINE
)
_STRING_OR_COMMENT = re.compile(
    rb"#.*|(?s:\"\"\".*?\"\"\"|'''.*?''')|(['\"])(?:\\.|(?!\1)[^\\\n])*\1"
)


@dataclass(frozen=True)
class Style:
    indent: str = "    "
    quote: str = '"'


def style_of(sources: Iterable[bytes]) -> Style:
    """Each as in the first of these files that shows it."""
    indent = quote = b""
    for source in sources:
        indents = Counter(_BLOCK.findall(source))
        quotes = Counter(filter(None, _STRING_OR_COMMENT.findall(source)))
        indent = indent or max(indents, key=indents.__getitem__, default=b"")
        quote = quote or max(quotes, key=quotes.__getitem__, default=b"")
    return Style(indent.decode() or "    ", quote.decode() or '"')
