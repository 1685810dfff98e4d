"""What the names on a line stand for. This is read from the source, so it is a likely guess."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from pytest_lats.patch.names import BUILT_IN_METHODS
from pytest_lats.patch.target import Target
from pytest_lats.tasks.outline import TOP_LEVEL, Mention
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.spectrum import FileLine

_MOST_NAMESAKES = 3  # an attribute that more classes have says nothing about any of them


class References:
    """``loaded`` are the files that the tests imported: a name is looked for only in those."""

    def __init__(
        self, sources: Sources, loaded: Collection[str], check_clock: Callable[[], None]
    ) -> None:
        self._sources = sources
        self._loaded = loaded
        self._check_clock = check_clock
        self._found: dict[FileLine, list[Target]] = {}

    def at(self, place: FileLine) -> Sequence[Target]:
        """The functions, classes, constants and fields that a line names."""
        if place not in self._found:
            mentions = self._sources.outline(place[0]).mentions(place[1])
            self._found[place] = [t for each in mentions for t in self._resolve(each, place)]
        return self._found[place]

    def named(self, name: str) -> Sequence[Target]:
        """Everything in the code under test that has this last name."""
        return self._by_name.get(name, ())

    def modules_behind(self, name: str, path: str) -> list[str]:
        """The project's files that a name in a file was imported as, or from."""
        imports = self._sources.outline(path).imports.get(name, ())
        return [file for each in imports for file in self._sources.modules.files_of(each, path)]

    @cached_property
    def _by_name(self) -> dict[str, list[Target]]:
        found = defaultdict(list)
        for path in self._sources.code_paths(self._loaded):
            self._check_clock()
            for qualname in self._sources.outline(path).lines.keys() - {TOP_LEVEL}:
                target = Target(path, qualname)
                found[target.name].append(target)
        return {name: sorted(targets) for name, targets in found.items()}

    def _resolve(self, mention: Mention, place: FileLine) -> Sequence[Target]:
        path, line = place
        outline = self._sources.outline(path)
        if mention.owner is None:
            return self._global(mention.name, path)
        for imported in outline.imports.get(mention.owner, ()):
            if module := self._sources.modules.find(imported.dotted, path):
                return self._exported(mention.name, module)
            if not self.modules_behind(mention.owner, path):
                return []  # it is a library's, as in copy.copy
        # The object's class is unknown, unless it is `self` or the class itself.
        members = [target for target in self.named(mention.name) if "." in target.qualname]
        owners = [mention.owner]
        if mention.owner in ("self", "cls"):
            owners = (outline.name_at(line) or "").split(".")
        if own := [target for target in members if target.qualname.split(".")[-2] in owners]:
            return own
        if mention.name in BUILT_IN_METHODS or len(members) > _MOST_NAMESAKES:
            return []
        return members

    def _global(self, name: str, path: str) -> list[Target]:
        outline = self._sources.outline(path)
        if name in outline.lines:
            return [Target(path, name)]
        found = []
        for imported in outline.imports.get(name) or outline.imports.get("*", []):
            module = self._sources.modules.find(imported.module, path)
            if module and imported.member:
                found += self._exported(name if imported.member == "*" else imported.member, module)
        return found

    def _exported(self, name: str, module: str) -> list[Target]:
        """A module's own, or else whichever it may have imported."""
        if name in self._sources.outline(module).lines:
            return [Target(module, name)]
        namesakes = [target for target in self.named(name) if target.qualname == name]
        return namesakes if len(namesakes) <= _MOST_NAMESAKES else []
