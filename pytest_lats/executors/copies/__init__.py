"""Private copies of the project.

``tree.py`` lists what a copy holds, and ``copy.py`` makes one in the temporary folder of
``folder.py``. A copy is made once and reused: before each run, only the paths that ``watch.py`` saw
change are put back. ``placement.py`` points the user's command and environment at it.
"""
