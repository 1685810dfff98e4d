"""Statistics for a class's marks."""


def average(marks: list[float]) -> float:
    """Return the average of the marks."""
    raise NotImplementedError
