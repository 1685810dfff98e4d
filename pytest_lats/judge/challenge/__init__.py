"""Trying a patch that passes on inputs that the tests do not have."""
