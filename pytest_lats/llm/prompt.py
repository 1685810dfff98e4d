"""What is sent to a model, and what comes back."""

from dataclasses import dataclass

from pytest_lats.errors import Stop, StopReason

# Tokens, where none is stated. Nearly every large model takes this many, and one that does not says
# so. Too low a guess would drop the start of a conversation, which the model then reads again.
USUAL_WINDOW = 128_000
SHORTEST_REPLY = 64  # tokens; a request with less room than this is not worth its prompt


@dataclass(frozen=True)
class Turn:
    """One message of ours, and the model's reply to it."""

    message: str
    reply: str


@dataclass(frozen=True)
class Prompt:
    """The next message of a conversation, whose turns so far are ``earlier``.

    ``max_tokens`` is the longest reply that is wanted. It is lowered to what the window and the
    budget allow, and costs nothing unless it is used.

    ``prefill`` and ``stop`` are ignored unless ``Model.prefills``.

    Inside code, end a prefill without whitespace: a model reads a line break and the indentation
    after it as one token, and indents wrongly after half of it.
    """

    text: str
    prefill: str = ""
    stop: tuple[str, ...] = ()
    max_tokens: int = 1024
    temperature: float = 0.8
    earlier: tuple[Turn, ...] = ()

    @property
    def as_one_text(self) -> str:
        """The whole conversation, for a reader that takes no list of messages."""
        parts = []
        for turn in self.earlier:
            parts += [turn.message, f"[You replied]\n{turn.reply}\n[End of your reply]"]
        return "\n\n".join([*parts, self.text])


@dataclass(frozen=True)
class Reply:
    text: str  # begins with the prefill, where one was sent
    cut: bool = False  # the model did not finish
    cached: bool = False  # it cost nothing


class TooLong(Stop):
    """The prompt does not fit. ``Model.window`` now says what to trim it to."""

    def __init__(self, tokens: int, window: int) -> None:
        super().__init__(
            StopReason.MODEL_ERROR,
            f"A prompt of about {tokens:,} tokens and its reply do not fit the model's window of "
            f"{window:,}; enlarge the server's window and set --lats-window.",
        )
