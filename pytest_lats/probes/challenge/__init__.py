"""The challenge's side in the tests' process."""
