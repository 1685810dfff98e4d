"""Fill and suite: the only code that knows the whole story."""
