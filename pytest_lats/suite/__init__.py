"""``--lats-suite``: write a test file for code that exists. ``job.py`` tells the story."""
