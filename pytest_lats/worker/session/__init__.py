"""One request's pytest session, as a few plugins that ``run.py`` registers.

``options.py`` turns the user's command into one for the tests that were asked for. ``recorder.py``
emits an ``Outcome`` as each ends, with its exception as ``failures.py`` describes it. For a
candidate, ``checks.py`` rewrites each test to go on past a failed assert, and ``tally.py`` counts
the asserts that hold. That lets the reward tell a near miss from a wild one.

``shortcuts.py`` does before the fork what pytest would otherwise repeat in each.
"""
