"""Opens Airflow's database read-only, as one snapshot, and finds its columns by looking."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from dagctl.core.errors import Refused
from dagctl.core.text.masking import mask

_DRIVERS = {
    "postgres": "postgresql+psycopg2",
    "postgresql": "postgresql+psycopg2",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_BEGIN_SNAPSHOT = {
    "sqlite": ["BEGIN"],
    "postgresql": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"],
    "mysql": [
        "SET time_zone = '+00:00'",
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
    ],
}
# Airflow's MySQL drivers have these options, and PyMySQL reads as well without them.
_NEEDLESS_FOR_MYSQL = ("auth_plugin", "compress", "multi_statements", "ssl_mode", "use_pure")
_CONNECT_SECONDS = 15
_HINT = "Give --db the sql_alchemy_conn of airflow.cfg, or the path of airflow.db."


class AirflowDatabase:
    def __init__(self, connection: sql.Connection) -> None:
        self._connection, self._inspector = connection, sql.inspect(connection)
        self._tables = set(self._inspector.get_table_names())

    def columns(self, table: str) -> dict[str, Any]:
        """Returns the type of each column, or nothing if there is no such table."""
        found = self._inspector.get_columns(table) if table in self._tables else []
        return {column["name"]: column["type"] for column in found}

    def select(self, table: str, names: str, **where: object) -> Iterator[tuple[Any, ...]]:
        """Yields the named columns. `a|b` is whichever the table has, and one that it lacks is None.

        Each of `where` is a value, or a list of values, that a column must have.
        """
        if not (known := self.columns(table)):
            return
        query = sql.select(*(self._column(name, known) for name in names.split())).select_from(
            sql.table(table)
        )
        for name, value in where.items():
            column: sql.ColumnClause[Any] = sql.column(name)
            query = query.where(column.in_(value) if isinstance(value, list) else column == value)
        yield from map(tuple, self._connection.execute(query))

    def pairs(self, table: str, names: str, **where: object) -> dict[Any, Any]:
        """Returns the second of two columns by the first."""
        return {row[0]: row[1] for row in self.select(table, names, **where)}

    def _column(self, choices: str, known: dict[str, Any]) -> sql.ColumnElement[Any]:
        name = next((one for one in choices.split("|") if one in known), None)
        if name is None:
            return sql.null().label(None)
        # PostgreSQL's driver would decode JSON, and a string could then not be told from JSON text.
        if self._connection.dialect.name == "postgresql" and isinstance(known[name], sql.JSON):
            return sql.cast(sql.column(name), sql.Text).label(None)
        return sql.column(name).label(None)

    @cached_property
    def major_version(self) -> int:
        return 3 if "logical_date" in self.columns("dag_run") else 2

    @cached_property
    def version(self) -> str:
        """The database does not hold Airflow's version, so this is as near as its tables tell."""
        if self.major_version == 3:
            return "3"
        since = {
            "task_instance_history": "2.10 or 2.11",
            "dag_run_note": "2.5 to 2.9",
            "task_map": "2.3 or 2.4",
        }
        return next((version for table, version in since.items() if table in self._tables), "2.2")


@contextmanager
def open_database(given: str) -> Iterator[AirflowDatabase]:
    url = _url(given)
    is_file = url.get_backend_name() == "sqlite"
    name = given if is_file else f"the database {url.database} on {url.host or 'this machine'}"
    try:
        with _connect(url) as connection:
            for statement in _BEGIN_SNAPSHOT[connection.dialect.name]:
                connection.exec_driver_sql(statement)
            database = AirflowDatabase(connection)
            if not all(map(database.columns, ("dag", "dag_run", "task_instance"))):
                raise Refused(f"{name} is not Airflow's metadata database. {_HINT}")
            if "run_id" not in database.columns("task_instance"):
                raise Refused(f"{name} is from an Airflow before 2.2. Upgrade a copy of it first.")
            yield database
    except SQLAlchemyError as error:
        cause = " ".join(str(getattr(error, "orig", error)).split()).rstrip(".")
        raise Refused(mask(f"Cannot read {name}: {cause}. {_HINT}", filter(None, [url.password]))) from None


def _connect(url: sql.URL) -> sql.Connection:
    options: dict[str, Any] = {}
    if url.get_backend_name() != "sqlite" and "connect_timeout" not in url.query:
        options["connect_timeout"] = _CONNECT_SECONDS
    try:
        if url.get_backend_name() == "mysql":
            options |= tls_options({key: values[-1] for key, values in url.normalized_query.items()})
            url = url.difference_update_query(_NEEDLESS_FOR_MYSQL)
        return sql.create_engine(url, poolclass=sql.NullPool, connect_args=options).connect()
    except (TypeError, ValueError, OSError, NotImplementedError) as error:
        raise SQLAlchemyError(f"an option of its URL cannot be used: {error}") from None


def tls_options(query: dict[str, str]) -> dict[str, Any]:
    """Says in PyMySQL's terms what `ssl_mode` asks for."""
    mode = query.get("ssl_mode", "PREFERRED").upper()
    if mode in ("PREFERRED", "DISABLED"):
        return {"ssl_disabled": True} if mode == "DISABLED" else {}
    if mode not in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        raise ValueError(f"there is no ssl_mode {mode}")
    context = ssl.create_default_context(cafile=query.get("ssl_ca"), capath=query.get("ssl_capath"))
    # The certificates that MySQL makes for itself fail the strict checks.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = mode == "VERIFY_IDENTITY"
    context.verify_mode = ssl.CERT_NONE if mode == "REQUIRED" else ssl.CERT_REQUIRED
    if "ssl_cert" in query:
        context.load_cert_chain(query["ssl_cert"], query.get("ssl_key"))
    return {"ssl": context}


def _url(given: str) -> sql.URL:
    path = given
    if "://" in given:
        try:
            url = sql.make_url(given.strip())
        except (ArgumentError, ValueError):
            raise Refused(
                f"--db is not a URL that can be read. Percent-encode its password. {_HINT}"
            ) from None
        if "@" in (url.host or ""):
            raise Refused("--db has an @ in its password. Write it as %40.")
        if url.get_backend_name() in _DRIVERS:
            return url.set(drivername=_DRIVERS[url.get_backend_name()])
        if url.get_backend_name() != "sqlite":
            raise Refused(f"--db is for {url.get_backend_name()}. SQLite, PostgreSQL and MySQL can be read.")
        path = url.database or ""
    if not os.path.isfile(path := os.path.expanduser(path)):
        # What is not a file may be a mistyped URL, with a password in it.
        raise Refused(f"--db names no file{'' if '@' in path else f', {path}'}. {_HINT}")
    location = f"file:{quote(os.fsencode(os.path.abspath(path)))}"
    return sql.URL.create("sqlite", database=location, query={"mode": "ro", "uri": "true"})


def utc(value: datetime | str | None) -> datetime | None:
    """Reads a time as any of the databases gives it. One with no zone is in UTC."""
    if value is None:
        return None
    time = datetime.fromisoformat(value) if isinstance(value, str) else value
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
