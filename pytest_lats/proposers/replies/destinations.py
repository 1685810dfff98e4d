"""Which file each piece of a reply's Python is for, and what in it is no edit at all."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pytest_lats.errors import Rejected
from pytest_lats.patch import layout
from pytest_lats.patch.definitions import Node, definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import bound, mentioned, takes_self
from pytest_lats.patch.splicing.code import as_file, headline, invalid, own_lines
from pytest_lats.patch.splicing.demos import is_test
from pytest_lats.patch.splicing.matching import (
    branches,
    is_docstring,
    key_of,
    members,
    resemblance,
)
from pytest_lats.proposers.replies.listings import CodeListing, python_of
from pytest_lats.proposers.replies.paths import Shown, listed
from pytest_lats.proposers.replies.text import MAX_PARTS

_SHOWS = re.compile(r"^(?:print\(|assert )", re.M)


@dataclass(frozen=True)
class _Part:
    """A statement of the reply, with the comments and blank lines around it."""

    source: SourceFile
    node: ast.stmt
    text: str


def code_by_path(found: Sequence[tuple[CodeListing, str]], shown: Shown) -> dict[str, str]:
    """The Python for each file, given each listing and what parses of it. Raises Rejected."""
    parts = [(listing, _parts(code)) for listing, code in found]
    if sum(len(each) for _, each in parts) > MAX_PARTS:
        raise _too_many()
    defining = [part for _, each in parts if any(_defines(p) for p in each) for part in each]
    code: dict[str, list[_Part]] = defaultdict(list)
    loose: list[_Part] = []
    hints: list[str] = []
    for listing, each in parts:
        if listing.path and not (shown.small and _is_made_up(listing.path, each, shown)):
            code[listing.path] = _followed(code[listing.path], each)
            continue
        if not any(map(_defines, each)):
            each = _beside(each, defining)
        if listing.mention and shown.may_edit(listing.mention):
            hints.append(listing.mention)
            if not any(_homes(part, shown.focus_paths, shown) for part in each):
                code[listing.mention] = _followed(code[listing.mention], each)
                continue
        loose = _followed(loose, each)
    for path, each in _distributed(loose, [*hints, *shown.focus_paths, *code], shown).items():
        code[path] = _followed(code[path], each)
    return {path: "".join(part.text for part in each) for path, each in code.items()}


def with_checked_path(listing: CodeListing, shown: Shown) -> CodeListing:
    """The listing with its paths completed. Raises Rejected if its file may not be edited."""
    mention = shown.completed(listing.mention)
    listing = replace(listing, mention=mention if mention in shown.files else "")
    if not listing.path:
        return listing
    path = shown.completed(listing.path)
    if path != listing.path and path not in shown.focus_paths and listing.is_python:
        parts = _parts(python_of(listing, shown, set()))
        if not any(_homes(part, [path], shown) for part in parts):
            path = listing.path  # a new file, with the same name as one in some folder
    return replace(listing, path=shown.checked(path))


def _parts(code: str) -> list[_Part]:
    try:
        source = as_file(code)
    except SyntaxError as error:
        raise invalid(error) from None
    if len(source.tree.body) > MAX_PARTS:
        raise _too_many()
    parts, done = [], 2
    for node, after in zip(source.tree.body, [*source.tree.body[1:], None], strict=False):
        start, end = layout.first_line(source.lines, node) - 1, layout.last_line(node)
        limit = layout.first_line(source.lines, after) - 1 if after else len(source.lines)
        tail = [at for at in range(end, limit) if not after or source.lines[at][0] in " \t"]
        stop = tail[-1] + 1 if tail else end
        rows = [*source.lines[done:start], *own_lines(source, node), *source.lines[end:stop]]
        parts.append(_Part(source, node, "".join(rows)))
        done = stop
    return parts


def _too_many() -> Rejected:
    return Rejected(
        f"The code has over {MAX_PARTS} statements at its top level. Send only those that change, "
        "or use SEARCH/REPLACE blocks."
    )


def _defines(part: _Part) -> bool:
    return isinstance(part.node, Node) and not is_test(part.node)


def _followed(earlier: Sequence[_Part], later: Sequence[_Part]) -> list[_Part]:
    """One listing after another. A value that the later one sets again was a draft."""
    again = {key_of(part.node) for part in later if isinstance(part.node, ast.Assign)}
    kept = [p for p in earlier if not isinstance(p.node, ast.Assign) or key_of(p.node) not in again]
    return [*kept, *later]


def _beside(parts: Sequence[_Part], defining: Sequence[_Part]) -> list[_Part]:
    """What counts of a listing with no definition, which may only explain or try out the others."""
    if not defining or not parts:
        return list(parts)
    code = "".join(part.text for part in defining)
    text = "".join(own for part in parts for own in own_lines(part.source, part.node))
    is_local = all(
        re.search(rf"^[ \t]+.*\b{name}\b.*[=:]", code, re.M)
        for part in parts
        for name in bound(part.node)
    )
    has_imports = any(imports_in(part.node) for part in parts)
    words = set(re.findall(r"[^\W\d]\w*", text))
    has_constants = any(name.isupper() for part in parts for name in bound(part.node))
    if is_local and not (has_imports or has_constants) and words <= set(re.findall(r"\w+", code)):
        return []
    taken = {key_of(part.node) for part in defining}
    kept = [part for part in parts if key_of(part.node) not in taken]
    if kept and _SHOWS.search(text):
        kept[0] = _Part(kept[0].source, kept[0].node, f"# Example\n{kept[0].text}")
    return kept


def _is_made_up(path: str, parts: Sequence[_Part], shown: Shown) -> bool:
    """Whether a path such as ``solution.py`` only labels the code that was asked for."""
    is_new = path not in shown.files and path not in shown.focus_paths
    return is_new and any(_homes(part, shown.focus_paths, shown) for part in parts)


def _distributed(
    parts: Sequence[_Part], likely: Sequence[str], shown: Shown
) -> dict[str, list[_Part]]:
    """Each statement goes where its name is. What is new goes with the code that uses it."""
    if all(is_docstring(part.node) for part in parts):
        return {}
    likely = [path for path in dict.fromkeys(likely) if path.endswith(".py")]
    near = {part: homes for part in parts if (homes := _homes(part, likely, shown))}
    places = {part: _best(part, homes, shown) for part, homes in near.items()}
    for part in parts:
        if part not in places and (path := _elsewhere(part, [*places.values()], likely, shown)):
            places[part] = path
    paths = list(dict.fromkeys(places.values())) or likely[:1]
    if not paths:
        if any(map(_defines, parts)):
            raise Rejected("The code names no file. Put its path on the line above it.")
        return {}
    users: dict[str, list[str]] = defaultdict(list)
    for part, path in places.items():
        for name in mentioned([part.node]):
            users[name].append(path)
    for part in reversed(parts):
        if part not in places and not imports_in(part.node):
            places[part] = next((users[n][0] for n in bound(part.node) if users[n]), paths[0])
            for name in mentioned([part.node]):
                users[name].append(places[part])
    found: dict[str, list[_Part]] = defaultdict(list)
    for part in parts:
        using = [path for name in bound(part.node) for path in users[name]]
        for path in [places[part]] if part in places else dict.fromkeys(using or paths[:1]):
            found[path].append(part)
    return found


def _homes(part: _Part, paths: Sequence[str], shown: Shown) -> list[str]:
    """Those of ``paths`` that define a statement's name, or were asked to."""
    if imports_in(part.node) or is_test(part.node):
        return []
    names = bound(part.node)
    asked = [t.path for t in shown.focus if names & {*re.split(r"[.#]", t.qualname)}]
    defining = [path for path in paths if _versions(part, path, shown) is not None]
    alike = [path for path in defining if _likeness(part, path, shown) >= 0.5]
    return list(dict.fromkeys([*(path for path in asked if path in paths), *alike])) or defining


def _versions(part: _Part, path: str, shown: Shown) -> list[ast.stmt] | None:
    """A file's own versions of a statement. None if it has none, and empty if it does not parse."""
    names, data = bound(part.node), shown.files.get(path, b"")
    if not any(name.encode() in data or not name.isascii() for name in names):
        return None
    if not _source(path, data).parses:
        opening = rf"(?m)^\s*(?:(?:async )?def |class )?(?:{'|'.join(names)})\s*[(:=]"
        return [] if re.search(opening.encode(), data) else None
    with_members = takes_self(part.node) or path in shown.focus_paths
    statements = _statements(path, data, with_members)
    return [old for name in names for old in statements.get(name, [])] or None


@lru_cache(maxsize=32)
def _source(path: str, data: bytes) -> SourceFile:
    return SourceFile(path, data)


@lru_cache(maxsize=32)
def _statements(path: str, data: bytes, with_members: bool) -> dict[str, list[ast.stmt]]:
    """A file's definitions and assignments, by name."""
    file = _source(path, data)
    scopes = [file.tree.body]
    if with_members:
        scopes += [d.node.body for d in definitions(file) if isinstance(d.node, ast.ClassDef)]
    found = defaultdict(list)
    for old in (old for scope in scopes for old in members(scope)):
        if not imports_in(old) and not branches(old):
            for name in bound(old):
                found[name].append(old)
    return found


def _likeness(part: _Part, path: str, shown: Shown) -> float:
    file = _source(path, shown.files.get(path, b""))
    versions = _versions(part, path, shown) or []
    return max((resemblance(file, old, part.source, part.node) for old in versions), default=0.0)


def _best(part: _Part, paths: Sequence[str], shown: Shown) -> str:
    if len(paths) == 1:
        return paths[0]
    likeness = {path: _likeness(part, path, shown) for path in paths}
    best, second, *_ = sorted(paths, key=likeness.__getitem__, reverse=True)
    if likeness[best] - likeness[second] < 0.1:
        raise Rejected(
            f"`{headline(part.source, part.node)}` could be meant for {listed([best, second])}. "
            "Put the file's path on the line above the code."
        )
    return best


def _elsewhere(part: _Part, taken: Sequence[str], likely: Sequence[str], shown: Shown) -> str:
    """A file that the prompt did not show, where that is surely the statement's place."""
    others = [path for path in shown.files if path.endswith(".py") and path not in likely]
    homes = _homes(part, others, shown)
    if not homes:
        return ""
    near = [_source(path, shown.files.get(path, b"")) for path in [*taken, *likely]]
    statements = (old for file in near if file.parses for old in file.tree.body)
    is_imported = any(imports_in(old) and bound(old) & bound(part.node) for old in statements)
    if shown.small:
        least = 0.75
    elif is_imported or not likely:
        least = 0.0
    else:
        least = 0.7 if taken else 0.4
    homes = [path for path in homes if _likeness(part, path, shown) >= least]
    editable = [path for path in homes if shown.may_edit(path)]
    if editable:
        return _best(part, editable, shown)
    # A fixture beside a fix only demonstrates it, but on its own it is an edit to refuse.
    return homes[0] if homes and not taken and _defines(part) else ""
