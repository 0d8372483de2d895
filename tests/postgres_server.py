"""A real PostgreSQL server of our own, on the loopback interface, for tests and benchmarks."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psycopg


@dataclass(frozen=True)
class Database:
    port: int
    password: str
    name: str = "postgres"
    user: str = "postgres"

    @property
    def url(self):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{self.name}"

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def run(self, statement, *parameters):
        """The rows, if the statement gives any."""
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def another(self):
        """A new, empty database on the same server."""
        name = f"db_{secrets.token_hex(4)}"
        self.run(f"CREATE DATABASE {name}")
        return replace(self, name=name)


def programs():
    """The folder of the server's programs, or None."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_server():
    owner = {"user": "postgres"} if os.getuid() == 0 else {}  # the server refuses to run as root
    with tempfile.TemporaryDirectory(prefix="postgres-") as home:

        def call(program, *arguments):
            command = [programs() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=home, check=True, stdout=subprocess.DEVNULL, **owner)

        database = Database(free_port(), secrets.token_hex(8))
        Path(home, "password").write_text(database.password)
        for path in (home, Path(home, "password")) if owner else ():
            shutil.chown(path, **owner)
        access = "--username=postgres", "--auth=scram-sha-256", "--pwfile=password"
        call("initdb", *access, "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {database.port} -k '' -c fsync=off"
        call("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            yield database
        finally:
            call("pg_ctl", "stop", "--mode=immediate")
