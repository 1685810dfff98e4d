"""Running statements against the module as a test would, with no pytest session.

``module.py`` makes one attempt: it supplies ``fixtures.py``, measures coverage with ``meter.py``,
and has ``state.py`` undo what was left behind. Work that may crash or hang runs in a fork, until a
``deadline.py``.
"""
