"""Everything that runs in the tests' process."""
