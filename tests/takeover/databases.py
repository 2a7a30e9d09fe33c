"""The databases that Airflow runs on, each with a way to save it as SQL and to load that again."""

import getpass
import lzma
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from tests.project import eventually
from tests.servers import Postgres, free_port, is_listening

HISTORIES = Path(__file__).parents[1] / "fixtures" / "airflow"
FERNET_KEY = "ZGFnY3RsLXRlc3RzLWR1bW15LWZlcm5ldC1rZXktMDA="


def saved(name):
    return lzma.decompress((HISTORIES / f"{name}.sql.xz").read_bytes())


class SQLite:
    def __init__(self, folder):
        self._path = folder / "airflow.db"
        self.url = f"sqlite:///{self._path}"

    def dump(self):
        with closing(sqlite3.connect(self._path)) as db:
            return "\n".join(db.iterdump()).encode()

    def load(self, sql):
        with closing(sqlite3.connect(self._path)) as db:
            db.executescript(sql.decode())

    def execute(self, sql, *values):
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute(sql, values)

    def close(self):
        pass


class PostgreSQL(Postgres):
    def __init__(self, _folder):
        super().__init__()
        self.url = self.uri.replace("postgres:", "postgresql:", 1)

    def dump(self):
        sql = subprocess.check_output([self._find("pg_dump"), "--no-owner", self.uri])
        # These lines hold a random key, and an older psql does not know them.
        return b"\n".join(
            line for line in sql.split(b"\n") if not line.startswith((b"\\restrict", b"\\unrestrict"))
        )

    def load(self, sql):
        command = [self._find("psql"), "-1", "-v", "ON_ERROR_STOP=1", self.uri]
        subprocess.run(command, input=sql, check=True, stdout=subprocess.DEVNULL)


class MariaDB:
    def __init__(self, folder):
        port = free_port()
        self.url = f"mysql://airflow:hunter2hunter2@127.0.0.1:{port}/airflow"
        self._client = ["--no-defaults", f"--socket={folder}/socket", "--user=root"]
        data = ["--no-defaults", f"--datadir={folder}/mariadb", "--innodb-log-file-size=8M"]
        install = ["mariadb-install-db", *data, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        address = [
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={folder}/socket",
            "--skip-name-resolve",
        ]
        # A server that is not on UTC shows whether times are read in the right zone.
        options = [
            f"--user={getpass.getuser()}",
            "--default-time-zone=+02:00",
            f"--log-error={folder}/mariadb.log",
        ]
        self._process = subprocess.Popen(["/usr/sbin/mariadbd", *data, *address, *options])
        eventually(lambda: is_listening(port))
        setup = "CREATE DATABASE airflow CHARACTER SET utf8mb4; "
        setup += "GRANT ALL ON airflow.* TO airflow@'127.0.0.1' IDENTIFIED BY 'hunter2hunter2'"
        subprocess.run(["mariadb", *self._client, "-e", setup], check=True)

    def dump(self):
        return subprocess.check_output(["mariadb-dump", *self._client, "--skip-comments", "airflow"])

    def load(self, sql):
        subprocess.run(["mariadb", *self._client, "airflow"], input=sql, check=True)

    def close(self):
        self._process.kill()
        self._process.wait()


DATABASES = {"sqlite": SQLite, "postgresql": PostgreSQL, "mariadb": MariaDB}
