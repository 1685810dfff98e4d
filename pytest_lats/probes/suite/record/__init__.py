"""From an input to a case: what a test can rely on, and what it must isolate."""
