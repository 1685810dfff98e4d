"""The challenge of the old core."""
