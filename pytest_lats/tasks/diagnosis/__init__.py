"""Whether the code is at fault at all, or the tests or their surroundings."""
