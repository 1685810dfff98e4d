"""The search for inputs that reach more of a module."""
