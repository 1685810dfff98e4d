"""The probes behind ``--lats-suite``: they find cases, and run them against mutants."""
