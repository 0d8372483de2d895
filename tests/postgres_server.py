"""A real PostgreSQL server of our own, on the loopback interface, for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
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
        database = Database(free_port(), secrets.token_hex(8))
        Path(home, "password").write_text(database.password)
        for path in (home, Path(home, "password")) if owner else ():
            shutil.chown(path, **owner)
        access = "--username=postgres", "--auth=scram-sha-256", "--pwfile=password"
        plain = "--encoding=UTF8", "--no-locale", "--no-sync"
        how = {"cwd": home, "stdout": subprocess.DEVNULL, **owner}
        subprocess.run([programs() / "initdb", "data", *access, *plain], check=True, **how)
        address = "-h", "127.0.0.1", "-p", str(database.port), "-k", ""
        command = [programs() / "postgres", "-D", "data", *address, "-c", "fsync=off"]
        log = Path(home, "log")
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors, **how) as server:
            try:
                while "ready to accept connections" not in log.read_text():
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.02)
                yield database
            finally:
                server.send_signal(signal.SIGQUIT)
