"""Drawing, recording and replaying values, for the challenge and for suites."""
