"""Where a ``RunRequest`` becomes a ``Run``. Callers see only the ``Executor`` of ``executor.py``.

``project.py`` reads the user's tree once, from the pytest command that ``command.py`` describes.
``local.py`` keeps a few private copies of it (``copies/``). For each request it puts a copy back,
writes the candidate's files there, and has that copy's worker run the tests. ``workers.py``
starts those workers, ``process.py`` talks to one, and ``events.py`` reads what its run reported.
``cluster/`` does the same on other machines.

``private_files.py`` knows which files are private, and teaches the redactor from them.
"""
