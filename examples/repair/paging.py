"""Split search results into pages."""


def page_count(total: int, size: int) -> int:
    """How many pages it takes to show ``total`` results."""
    return (total + size - 1) // size


def page(results: list[str], number: int, size: int) -> list[str]:
    """The results on one page. The first page is number 1."""
    start = (number + 1) * size
    return results[start : start + size]


def footer(total: int, number: int, size: int) -> str:
    return f"Page {number} of {page_count(total, size)}"
