"""Whether the code is at fault at all."""
