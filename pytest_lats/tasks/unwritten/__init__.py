"""Code that is yet to be written: stubs, and names that do not exist."""
