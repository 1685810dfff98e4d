from collections.abc import Iterable

from versions.version import Version


def allows(rules: str, version: Version) -> bool:
    """Whether a version meets every rule in a list such as ">=1.2, <2".

    A rule starts with ==, !=, >=, <=, > or <, or with ^ for "this, up to the next major version".
    """
    raise NotImplementedError


def newest(rules: str, offered: Iterable[str]) -> Version | None:
    """The highest of the offered versions that the rules allow."""
    raise NotImplementedError
