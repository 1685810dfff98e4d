"""Recording a pytest session: its outcomes, checks and lines."""
