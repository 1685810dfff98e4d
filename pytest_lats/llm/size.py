"""A model's size, as far as its name tells."""

import re

SMALL = 7e9  # a model with fewer parameters gets the narrow prompts

# A mixture is named 8x7b, or 30b-a3b, where the size after a letter is only its active part.
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([mbt])(?![a-z\d])")
_UNITS = {"m": 1e6, "b": 1e9, "t": 1e12}
_FEWEST = 5e7  # the 1m of a name is a context window


def parameters_in(name: str) -> float | None:
    """The number of parameters that a name such as ``qwen2.5-coder:1.5b`` states."""
    sizes = [
        int(experts or 1) * float(number) * _UNITS[unit]
        for experts, number, unit in _SIZE.findall(name.lower())
    ]
    return max((size for size in sizes if size >= _FEWEST), default=None)
