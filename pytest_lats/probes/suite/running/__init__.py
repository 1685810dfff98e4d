"""Running statements against the module as a test would, and measuring them."""
