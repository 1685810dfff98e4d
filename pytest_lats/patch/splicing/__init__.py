"""Putting Python from a reply into a file, name by name. ``splice.py`` is the way in."""
