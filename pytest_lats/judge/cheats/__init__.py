"""Finding a patch that passes by special-casing the tests."""
