"""How long phases tell their caller where they are."""

from collections.abc import Callable

# Called with the phase, the share of it that is done (None if unknown) and a short note.
Progress = Callable[[str, float | None, str], None]


def quiet(phase: str, share: float | None, note: str) -> None:
    """The default: tell nobody."""
