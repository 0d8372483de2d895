"""Database URLs. One with a slip in it can hold its password anywhere, so none is ever repeated."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pslpy.errors import PSLError, suggest

if TYPE_CHECKING:
    from sqlalchemy import URL

RESULT_ENDING = "_inferred"  # of a table of results; `trusts` would be read as observations
_BACKENDS = ("postgresql", "duckdb", "sqlite")
_FORMS = (
    "write postgresql://user:password@host:port/database (with %40 for an @ in the password),"
    " sqlite:///relative.db, sqlite:////absolute.db or duckdb:///file.duckdb"
)
_KEYWORD = r"\b(pg)?(pas+w\w*|pwd)\s*="
_MEANT_AS_URL = re.compile(
    rf"://|^\s*[\w+.-]{{2,}}(:/|(:|//).*@)|^\s*postgres[\w+]*(:|\W.*:.*@)|{_KEYWORD}", re.I | re.S
)
_CREDENTIALS = re.compile(rf":(?![\\ ]).*@|{_KEYWORD}", re.I | re.S)


def is_url(given: Any) -> bool:
    """Whether this is meant as a URL, however badly spelt, and not as a path."""
    if not isinstance(given, str | os.PathLike):
        return hasattr(type(given), "drivername")
    return bool(_MEANT_AS_URL.search(str(given))) and not os.path.lexists(given)


def refuse_url(given: Any, wanted: str) -> None:
    if is_url(given):
        raise PSLError(f"a URL cannot stand for {wanted}", fix="give a path")


def without_password(text: str) -> str:
    """`text`, up to where it may hold a password."""
    found = _CREDENTIALS.search(text)
    return f"{text[: found.start()]}..." if found else text


def parse_url(given: Any) -> "URL":
    """The URL, with one of `_BACKENDS` as its `drivername`."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        url = None  # raised below, so that the error does not carry this one
    if url is None or _has_stray_password(url):
        raise PSLError("the database URL is malformed", fix=_FORMS)
    backend = url.get_backend_name().lower()
    backend = "postgresql" if backend == "postgres" else backend
    if backend not in _BACKENDS:
        cause = "the URL names a kind of database that pslpy does not use"
        raise PSLError(cause, fix=suggest(backend, _BACKENDS))
    return url.set(drivername=backend)


def _has_stray_password(url: "URL") -> bool:
    """In a part that the server or its client library would write to a log."""
    options = [str(value) for name, value in url.query.items() if "password" not in name]
    parts = " ".join(filter(None, [url.username, url.host, url.database, *options]))
    return "@" in (url.host or "") or bool(re.search(_KEYWORD, parts, re.I))


def file_of(url: "URL") -> Path:
    """The file that a SQLite or DuckDB URL names."""
    name = url.database or ""
    if url.host or url.username or name in ("", ":memory:") or without_password(name) != name:
        raise PSLError("the database URL must name a file, and no host or user", fix=_FORMS)
    if "\0" in name:
        raise PSLError("the database URL is malformed", fix=_FORMS)
    return Path(name.removeprefix("file:" * ("uri" in url.query)))
