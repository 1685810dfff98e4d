"""Display names. There are no tests yet."""


def initials(name: str) -> str:
    """Return the first letter of each word of a name, in upper case.

    >>> initials("open source software")
    'OSS'
    """
    raise NotImplementedError
