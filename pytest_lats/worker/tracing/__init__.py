"""What a coverage run records of each test, so that the fault can be located.

``recorder.py`` is the plugin. It names a context for each test and shared fixture, under which
``lines.py`` collects the lines that ran (``children.py`` those of child processes), and
``surroundings.py`` the variables and files that were asked for. ``explaining.py`` leaves out code
that ran only to word a failure.
"""
