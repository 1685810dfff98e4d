"""Cases as a test file.

``render.py`` makes one test of each group of cases that differ only in values: ``tables.py`` finds
the groups and their columns, and ``names.py`` names them. ``layout.py`` and ``ruff.py`` lay them
out in the project's ``style.py``. ``place.py`` chooses the file, and ``appending.py`` adds tests
and imports to it. A model's tests are not laid out again.
"""
