"""The file that a line of a reply names."""

import posixpath
import re

from pytest_lats.patch.patch import Files

_PATH = r"[\w./\\:~@+-]+"
_LEAD = r"(?:\w+(?: \w+)?: |[Ff]ile )?"  # as in `New file: a.py`
_LABEL = re.compile(
    rf"(?:[\s#*>`'\"(\[<=-]|\d+\. )*{_LEAD}[\s*`'\"]*({_PATH}?)(?:::[\w.]+|:\d+(?:-\d+)?)?"
    r"(?:[\s*`'\":)\]>=]|(?<=\s)-+|\([\w ,]+\))*",
    re.I,
)
_SUFFIX = re.compile(
    r"\.(?:pyi?|pth|toml|ini|cfg|txt|md|rst|json|ya?ml|sql|html?|j2|jinja2?|css|js|csv|xml|sh|env)$"
)


def path_line(line: str, files: Files) -> str:
    """The path that a line consists of, however it is decorated. Empty if it is no path line."""
    bare = line.strip().strip("#*`'\": ")
    if bare in files:
        return bare
    may_be_path = len(line) < 300 and re.search(r"\.[a-z]", line) and "://" not in line
    found = _LABEL.fullmatch(line.strip()) if may_be_path else None
    path = normal(found[1]) if found and found[1] else ""
    is_in_folder = re.search(r"/\.?[\w.-]*\w\.\w+$", path)
    return path if path in files or _SUFFIX.search(path) or is_in_folder else ""


def path_in(words: str, files: Files) -> str:
    """The path among the words after an opening fence, as in ``python title="m.py"``."""
    found = re.findall(r"[\w./\\~@+-]+", words)
    return next(filter(None, (path_line(word, files) for word in found)), "")


def normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))
