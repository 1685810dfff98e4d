"""A change to the project, as a value."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Files = Mapping[str, bytes]  # by posix path from the project's root


@dataclass(frozen=True)
class Patch:
    """The new bytes of each file that is changed or created."""

    files: Files = field(default_factory=dict)

    def then(self, later: "Patch") -> "Patch":
        """This patch, followed by one that was made on top of it."""
        return Patch({**self.files, **later.files})

    def against(self, before: Files) -> "Patch":
        """This patch, less the files that it leaves as they are in ``before``."""
        return Patch({path: data for path, data in self.files.items() if before.get(path) != data})
