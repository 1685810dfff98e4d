"""The label of a progress bar."""


def percent(done: int, total: int) -> int:
    """Return how much is done, as a whole percentage."""
    raise NotImplementedError
