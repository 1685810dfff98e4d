"""Code that is yet to be written: stubs, and names that do not exist.

A function whose body is only ``...``, ``pass`` or ``raise NotImplementedError`` may wait to be
written, or may be a hook that is meant to stay so. Names and docstrings cannot tell which, so two
other things do:

- What the tests ran. ``stubs.py`` finds the stubs that a failing test needs.
- Structure, for the rest. ``intent.py`` asks whether subclasses override it, whether it promises
  a result, and so on. ``untested.py`` makes tasks of the unwritten ones, and lists all others.

``missing.py`` is for what a test imports or calls and that has not even a stub.
"""
