"""What the rest of the project says about how to test one of its modules.

``neighbourhood.py`` reads how its tests import, and which fixtures and libraries they have.
``usage.py`` collects the calls and the sample files in its tests and docs. Neither runs code.
"""
