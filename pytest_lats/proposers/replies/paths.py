"""The file that a line of a reply names, and which files an edit may be meant for."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected
from pytest_lats.patch.patch import Files
from pytest_lats.patch.target import Target

_PATH = r"[\w./\\:~@+-]+"
_LEAD = (
    r"(?:(?:the|new|in|file|filename|filepath|path|update[ds]?|edit|create|add|modify|fixed):? )*"
)
_LABEL = re.compile(
    rf"(?:[\s#*>`'\"(\[<=-]|\d+\. )*{_LEAD}[\s*`'\"]*({_PATH}?)(?:::[\w.]+|:\d+(?:-\d+)?)?"
    r"(?:[\s*`'\":)\]>=]|(?<=\s)-+|\([\w ,]+\))*",
    re.I,
)
_SUFFIX = re.compile(
    r"\.(?:pyi?|pth|toml|ini|cfg|txt|md|rst|json|ya?ml|sql|html?|j2|jinja2?|css|js|csv|xml|sh|env)$"
)
_CREATES = re.compile(r"\b(?:create|new (?:file|module))\b", re.I)


@dataclass(frozen=True)
class Shown:
    """The program that a reply answers."""

    files: Files
    focus: Sequence[Target]
    check_path: Callable[[str], None]
    small: bool

    @property
    def focus_paths(self) -> list[str]:
        return list(dict.fromkeys(target.path for target in self.focus))

    def may_edit(self, path: str) -> bool:
        try:
            self.check_path(path)
        except Rejected:
            return False
        return True

    def checked(self, path: str) -> str:
        """``path``, unless it may not be edited."""
        self.check_path(path)
        if re.match(r"[/~]|\w:|\.\.?(?:/|$)", path) or not path.isprintable():
            raise Rejected(f"{path[:200]} is outside the project. Give a path from its root.")
        return path

    def completed(self, path: str) -> str:
        """The one file that ``path`` is the end of, as ``rates.py`` is of ``shop/rates.py``."""
        if path in self.files or path in self.focus_paths:
            return path
        longer = [each for each in self.files if each.endswith(f"/{path}")]
        shown = [each for each in longer if each in self.focus_paths]
        rivals = shown or longer
        return rivals[0] if len(rivals) == 1 else path


def path_line(line: str, files: Files) -> str:
    """The path that a line consists of, however it is decorated. Empty if it is no path line."""
    bare = line.strip().strip("#*`'\": ")
    if bare in files:
        return bare
    may_be_path = len(line) < 300 and re.search(r"\.[a-z]", line)
    found = _LABEL.fullmatch(line.strip()) if may_be_path else None
    path = normal(found[1]) if found and found[1] else ""
    is_in_folder = re.search(r"/\.?[\w.-]*\w\.\w+$", path) and "://" not in line
    return path if path in files or _SUFFIX.search(path) or is_in_folder else ""


def path_in(words: str, files: Files) -> str:
    """The path among the words after an opening fence, as in ``python title="m.py"``."""
    found = re.findall(r"[\w./\\~@+-]+", words)
    return next(filter(None, (path_line(word, files) for word in found)), "")


def path_mentioned(sentence: str, files: Files) -> tuple[str, bool]:
    """The one file that a sentence names, if any, and whether it says to create that file."""
    words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", sentence[:500])}
    paths = {normal(word) for word in words if word.endswith(".py") or word in files}
    if not _CREATES.search(sentence):
        return (paths.pop(), False) if len(paths) == 1 else ("", False)
    new = paths - files.keys()
    return (new.pop(), True) if len(new) == 1 else path_mentioned(" ".join(paths), files)


def normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def listed(paths: Iterable[str]) -> str:
    return " and ".join(list(paths)[:3])
