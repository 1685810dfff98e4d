from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int = 0
    patch: int = 0

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Read one to three numbers with dots between them. Anything else is a ValueError."""
        raise NotImplementedError

    def bump(self, part: str) -> "Version":
        """The next "major", "minor" or "patch" version. The parts after it go back to 0."""
        raise NotImplementedError

    def __str__(self) -> str:
        raise NotImplementedError
