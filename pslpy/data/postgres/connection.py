"""Connections, and their faults in words that never repeat the URL."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlalchemy import URL

from pslpy.data.tables import identifier
from pslpy.errors import PSLError

try:
    import psycopg
except ImportError:
    fix = "install pslpy with its extra: pip install '.[postgres]' in its clone"
    raise PSLError("PostgreSQL needs the package psycopg", fix=fix) from None

Connection = psycopg.Connection[Any]

# A server that falls silent is noticed in a minute, not in hours. A URL may say otherwise.
_DEFAULTS = {
    "fallback_application_name": "pslpy",
    "connect_timeout": "15",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
# The library's own messages quote parts of the URL, so only these words are taken from them.
_REFUSALS = {
    r"password authentication failed": "the user or the password is wrong",
    r"no password supplied": "it wants a password, from the URL, PGPASSWORD or ~/.pgpass",
    r"database .* does not exist": "it has no such database",
    r"role .* (does not exist|is not permitted)": "it has no such user",
    r"permission denied for database": "the user may not connect to this database",
    r"pg_hba\.conf|authentication failed": "it does not admit this user from here",
    r"too many c|connection slots": "it has too many connections",
    r"database system is": "it is starting or stopping",
    r"resolve host|translate host": "the host is unknown",
    r"timeout expired|timed out": "it did not answer in time",
    r"Connection refused|No such file|Is the server running": "nothing answers at that address",
    r"invalid|bad value|unrecognized": "an option in the URL is wrong",
    r"SSL|certificate": "an encrypted connection could not be set up",
}


def connect(url: URL) -> Connection:
    """In autocommit mode. `?schema=NAME` becomes the search path."""
    options: dict[str, Any] = _DEFAULTS | url.translate_connect_args(
        username="user", database="dbname"
    )
    options |= {name: ",".join(values) for name, values in url.normalized_query.items()}
    schema, connection = options.pop("schema", None), None
    try:
        settings = psycopg.conninfo.make_conninfo("", **options | {"client_encoding": "UTF8"})
        connection = psycopg.connect(settings, autocommit=True, prepare_threshold=None)
    except (psycopg.Error, ValueError, TypeError) as error:
        reasons = (said for words, said in _REFUSALS.items() if re.search(words, str(error)))
        reason = next(reasons, "it refused")
    if connection is None:
        fix = "check the URL: postgresql://user:password@host:port/database"
        raise PSLError(f"cannot connect to the PostgreSQL server: {reason}", fix=fix)
    if schema is not None:
        with closed_on_error(connection), explained(connection, "use the schema"):
            connection.execute("SELECT set_config('search_path', %s, false)", [identifier(schema)])
            if connection.execute("SELECT current_schema()").fetchone() == (None,):
                cause = "the schema in the URL does not exist, or the user may not use it"
                raise PSLError(cause, place=name_of(connection))
    return connection


@contextmanager
def closed_on_error(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise


def cancel(connection: Connection) -> None:
    """Stop the query that another thread waits for."""
    with suppress(psycopg.Error):
        connection.cancel_safe(timeout=2)


def name_of(connection: Connection) -> str:
    """The server knows this name, so it is no stray password."""
    return f"PostgreSQL database {connection.info.dbname}"


@contextmanager
def explained(connection: Connection, action: str, place: str = "") -> Iterator[None]:
    """Turn the server's errors into ours."""
    place = place or name_of(connection)
    try:
        yield
    except psycopg.Error as error:
        if connection.closed:
            cause = f"cannot {action}: the connection to the server was lost"
            raise PSLError(cause, place=place, fix="check the server, and run again") from None
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        raise PSLError(f"cannot {action}: {reason}", place=place) from None


@contextmanager
def connected(url: URL, action: str) -> Iterator[Connection]:
    with closing(connect(url)) as connection, explained(connection, action):
        yield connection
