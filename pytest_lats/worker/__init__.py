"""The process in which a project's tests run. It needs only pytest.

``main.py`` confines itself, starts pytest, and stops just before any of the project's code would
load. For each ``RunRequest`` (``protocol.py``) it forks, and the fork goes on to run the tests. So
a candidate pays for neither Python's start nor pytest's, and nothing that it does outlives it.

- ``confine.py`` takes away the rest of the machine, with ``namespaces.py`` and ``guard.py``.
- ``supervise.py`` holds a fork to its limits, and ends all its processes.
- ``session/`` are the plugins that choose the tests and report on each; ``tracing/`` adds coverage.
- ``stranger.py`` and ``decoys.py`` replace everything private, for a request that asks.
- ``messages.py`` and ``outcomes.py`` are what crosses to the executor, as ``wire.py`` encodes it.
"""
