"""The name of a place in the project: a definition, a constant or a whole file."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Target:
    path: str
    qualname: str = ""  # empty for a file or a folder as a whole

    @classmethod
    def parse(cls, text: str) -> "Target":
        path, separator, qualname = text.rpartition("::")
        return cls(path, qualname) if separator else cls(text)

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2].partition("#")[0]

    def within(self, outer: "Target") -> bool:
        if not outer.qualname:
            return outer.path == "." or f"{self.path}/".startswith(f"{outer.path}/")
        return self.path == outer.path and f"{self.qualname}.".startswith(f"{outer.qualname}.")

    def __str__(self) -> str:
        return f"{self.path}::{self.qualname}" if self.qualname else self.path
