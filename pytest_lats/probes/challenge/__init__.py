"""The challenge's side in the tests' process: calls that the tests made, and new ones like them.

``probe`` is the way in. While the tests run, ``recording`` keeps their calls into the project.
In the first run, ``planning`` repeats those and varies them (``inputs``), and makes up calls to
changed functions that no test calls (``untested``). Then every run, one for each program, answers
the same inputs through ``calling``. ``messages`` holds all that travels, and nothing here decides.
"""
