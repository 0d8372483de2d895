"""What a user is told when something is wrong."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

# Controls but tab and line feed; marks that break or reorder a line; halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COMPARED_CHARACTERS = 100  # of each name, for a suggestion: the work grows with their square
_hushed = ContextVar("hushed", default=False)
_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


class PSLError(Exception):
    """A fault in the user's model, data or call: where it is, its cause and a likely fix."""

    def __init__(self, cause: str, *, place: str = "", excerpt: str = "", fix: str = "") -> None:
        super().__init__(cause)
        self.cause, self.place, self.excerpt, self.fix = cause, place, excerpt, fix

    @property
    def faults(self) -> tuple["PSLError", ...]:
        return (self,)

    def __str__(self) -> str:
        headline = f"{self.place}: {self.cause}" if self.place else self.cause
        lines = [headline, self.excerpt, self.fix and f"  fix: {self.fix}"]
        return printable("\n".join(line for line in lines if line))


class ManyFaultsError(PSLError):
    """Several independent faults, reported together."""

    def __init__(self, faults: Sequence[PSLError]) -> None:
        first = faults[0]
        super().__init__(first.cause, place=first.place, excerpt=first.excerpt, fix=first.fix)
        self._faults = tuple(faults)

    @property
    def faults(self) -> tuple[PSLError, ...]:
        return self._faults

    def __reduce__(self) -> tuple:
        """So that it can come back from another process."""
        return type(self), (self._faults,)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self._faults))


class PSLWarning(UserWarning):
    """Something that is allowed, but probably not what the user meant."""


class UnsolvedWarning(PSLWarning):
    """A solve ended `infeasible` or `not_converged`."""


def raise_any(errors: Iterable[PSLError]) -> None:
    """Raise all of `errors` as one, if there are any."""
    faults = [fault for error in errors for fault in error.faults]
    if faults:
        raise faults[0] if len(faults) == 1 else ManyFaultsError(faults)


def warn(message: str, kind: type[PSLWarning] = PSLWarning) -> None:
    if (messages := _heard.get()) is not None:
        messages.append(message)
    if not _hushed.get():
        warnings.warn(printable(message), kind, stacklevel=2)


@contextmanager
def hushed() -> Iterator[None]:
    """Drop this thread's warnings. A filter of `warnings` would drop those of every thread."""
    before = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(before)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """The messages that this thread warns of meanwhile. They are still shown."""
    messages: list[str] = []
    before = _heard.set(messages)
    try:
        yield messages
    finally:
        _heard.reset(before)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive their terminal."""
    return _UNPRINTABLE.sub(lambda found: _spelt_out(ord(found[0])), text)


def _spelt_out(code: int) -> str:
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A fix for a misspelt `word`: the nearest known name, or else the choices."""
    from difflib import get_close_matches

    spellings = {name[:_COMPARED_CHARACTERS].lower(): name for name in known}
    if nearest := get_close_matches(word[:_COMPARED_CHARACTERS].lower(), spellings, n=1):
        return f"did you mean {spellings[nearest[0]]}?"
    names = sorted(spellings.values())
    return f"choose from {', '.join(names[:20])}{', ...' * (len(names) > 20)}" if names else ""
