"""The project's own indentation and quotes."""

import io
import re
import tokenize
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

    def applied(self, code: str) -> str:
        """``code`` is indented by four spaces, and has double quotes and no string over lines."""
        if self.quote == "'":
            code = _with_single_quotes(code)
        return re.sub(r"(?m)^(?:    )+", lambda found: self.indent * (len(found[0]) // 4), code)


def style_of(sources: Iterable[bytes]) -> Style:
    """Each as in the first of these files that shows it."""
    indent = quote = b""
    for source in sources:
        indents = Counter(_BLOCK.findall(source))
        quotes = Counter(filter(None, _STRING_OR_COMMENT.findall(source)))
        indent = indent or max(indents, key=indents.__getitem__, default=b"")
        quote = quote or max(quotes, key=quotes.__getitem__, default=b"")
    return Style(indent.decode() or "    ", quote.decode() or '"')


def _with_single_quotes(code: str) -> str:
    lines = io.StringIO(code).readlines()
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(code).readline))):
        is_plain = token.type == tokenize.STRING and "'" not in token.string
        if is_plain and token.string.count('"') == 2:
            (row, start), (_, end) = token.start, token.end
            line = lines[row - 1]
            lines[row - 1] = line[:start] + token.string.replace('"', "'") + line[end:]
    return "".join(lines)
