"""Cases as a test file: their names, their layout, and where the file goes."""
