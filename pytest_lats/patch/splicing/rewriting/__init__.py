"""Rewriting one statement from the version in a reply, in the user's words where they hold."""
