"""Addresses for blog posts."""


def slugify(title: str) -> str:
    """Return the title in lower case, with its words joined by single hyphens."""
    raise NotImplementedError
