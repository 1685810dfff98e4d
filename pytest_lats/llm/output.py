"""What a server or a program wrote, made safe to keep and to show."""

import os

from pytest_lats.redact import HIDDEN, model_key_variables, redact

_LONGEST_QUOTE = 240  # characters, which is three lines of a terminal


def without_keys(reply: str) -> str:
    """A reply goes to the cache and the report. Only whole keys are hidden, since it is code."""
    for variable in model_key_variables(os.environ):
        key = os.environ[variable].strip()
        if len(key) >= 12:  # a shorter one is a placeholder, which code may hold by chance
            reply = reply.replace(key, HIDDEN)
    return reply.encode(errors="replace").decode()  # JSON can carry half of a character


def quoted(text: str, *, last: bool = False) -> str:
    """Its first or ``last`` words, on one line with no secret and no terminal code."""
    # Redacted before it is cut short, which could leave half of a secret.
    text = redact(text[-10_000:] if last else text[:10_000])
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    line = line[-_LONGEST_QUOTE:] if last else line[:_LONGEST_QUOTE]
    return line.rstrip(". ")
