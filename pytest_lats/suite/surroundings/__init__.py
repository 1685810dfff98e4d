"""What the rest of the project says about how to test one of its modules."""
