"""`--lats-check`: judge the change that is already in the tree, whoever wrote it.

1. `change.py` asks git what differs from the commit where the change starts.
2. The user's own pytest run says how each test ends with the change.
3. `runs.py` runs the old tree in a private copy, and then the new tests on the old code. That
   tells which tests the change mends, breaks or turns off, and which new ones do not need it.
4. `judge/weakening.py` reads what it does to the tests' checks.
5. `job.py` hands the changed code to the judge of a search, as if a model had proposed it.

Only the first two of the runs are of every test, so a check costs little over two plain runs.
"""
