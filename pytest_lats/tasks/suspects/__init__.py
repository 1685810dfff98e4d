"""Where a fault is likely to be, and which failures share one."""
