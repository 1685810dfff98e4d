"""Statistics for a class's marks."""


def median(marks: list[float]) -> float:
    """Return the middle mark."""
    raise NotImplementedError
