"""Drawing, recording and replaying values, for the challenge and for suites.

Values come from two places. ``nearby.py`` and ``calls.py`` vary those that a function was really
given, and ``build/`` makes new ones from its hints and its code. ``hints.py`` says whether a value
fits a hint. ``source.py`` and ``rebuilding.py`` write a value as Python, ``describe.py`` as text to
compare between processes, and ``snapshot.py`` copies it. ``effects.py`` notices a call that depends
on the world, and ``apart.py`` runs work in a throwaway process.
"""
