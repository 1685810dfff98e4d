"""Cases as a test file.

``render.py`` makes one test of each group of cases that differ only in values: ``tables.py`` finds
the groups and their columns, ``names.py`` names them, and ``layout.py`` breaks their lines as a
formatter would. ``place.py`` chooses the file, and ``appending.py`` adds tests and imports to it in
its own ``style.py``. A model's tests pass through the last step only, so their text is unchanged.
"""
