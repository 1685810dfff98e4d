"""From a candidate that passes to a winner, for a task with tests and for one without."""
