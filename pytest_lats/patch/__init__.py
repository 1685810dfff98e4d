"""Finding, splicing, diffing and applying code."""
