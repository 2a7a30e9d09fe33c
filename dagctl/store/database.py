"""Opening the store, and its two kinds of transaction."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from dagctl.errors import StoreError
from dagctl.store.library import Database
from dagctl.store.schema import migrations

FILE_NAME = "dagctl.db"
PATIENCE_SECONDS = 60
_RESTORE = "Move it aside, and put a copy made by `dagctl db backup` in its place."

sqlite3.register_adapter(datetime, datetime.isoformat)


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


class Store:
    """One connection. A process that has one must not fork without exec, nor open the file otherwise."""

    def __init__(self, home: Path, first_meta: dict[str, str] | None = None) -> None:
        """With `first_meta`, a store that does not exist is created."""
        self.home = home
        self.path = home / FILE_NAME
        self._turn: int | None = None
        self._version_seen = -1
        self._durable = self._synced = True
        with self.explained():
            if first_meta is not None and not self.path.exists():
                self._create(first_meta)
            self.db = _connect(self.path, "rw")
            self._require_known_format()
            self.db.execute("PRAGMA foreign_keys = ON")
            self.db.execute("PRAGMA synchronous = FULL")
        if migrations.pending(self.db):
            with self.write():
                migrations.apply(self.db)

    def close(self) -> None:
        self.db.close()
        if self._turn is not None:
            os.close(self._turn)
            self._turn = None

    @contextmanager
    def read(self) -> Iterator[None]:
        with self.explained(), self._transaction("BEGIN"):
            yield

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[None]:
        """A commit that is not `durable` reaches the disk with the next one that is."""
        with self.explained(), self._my_turn():
            if durable != self._durable:
                self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            before = self.db.conn.total_changes
            with self._transaction("BEGIN IMMEDIATE"):
                yield
            if self.db.conn.total_changes != before:
                self._synced = durable

    def sync(self) -> None:
        """Brings all commits so far to the disk, which SQLite does only for one that changes something."""
        if not self._synced:
            with self.write():
                self.set_meta("synced", os.urandom(4).hex())

    def changed_elsewhere(self) -> bool:
        """Whether another process has committed since this was last asked."""
        with self.explained():
            version = self.value("PRAGMA data_version")
        changed, self._version_seen = version != self._version_seen, version
        return bool(changed)

    def execute(self, sql: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        return self.db.conn.execute(sql, values)

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, fields: dict[str, object]) -> int:
        sql = f"INSERT INTO {table} ({', '.join(fields)}) VALUES ({', '.join('?' * len(fields))})"
        return self.execute(sql, list(fields.values())).lastrowid or 0

    def update(self, table: str, fields: dict[str, object], where: str, *values: object) -> int:
        sql = f"UPDATE {table} SET {' = ?, '.join(fields)} = ? WHERE {where}"
        return self.execute(sql, [*fields.values(), *values]).rowcount

    def meta(self, key: str) -> str | None:
        value: str | None = self.value("SELECT value FROM meta WHERE key = ?", key)
        return value

    def set_meta(self, key: str, value: str | None) -> None:
        if value is None:
            self.execute("DELETE FROM meta WHERE key = ?", [key])
        elif value != self.meta(key):
            self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value])

    def _create(self, first_meta: dict[str, str]) -> None:
        """The file appears whole or not at all, so an empty one is always known to be damaged."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.home.iterdir()):
            self.home.chmod(0o700)
        with self._my_turn():
            if self.path.exists():
                return
            draft = self.home / "dagctl.new"
            for leftover in (*self.home.glob("dagctl.new*"), *self.home.glob(f"{FILE_NAME}-[ws][ah][lm]")):
                leftover.unlink()
            draft.touch(mode=0o600)
            with closing(_connect(draft, "rw")) as db:
                with db.atomic():
                    migrations.apply(db)
                    db.table("meta").insert_all(
                        {"key": key, "value": text} for key, text in first_meta.items()
                    )
                db.enable_wal()
            draft.rename(self.path)
            folder = os.open(self.home, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)

    def _require_known_format(self) -> None:
        applied = {migration.name for migration in migrations.applied(self.db)}
        if not applied:
            raise StoreError(f"{self.path} is empty, or is not a dagctl store. {_RESTORE}")
        with closing(Database(memory=True, execute_plugins=False)) as blank:
            known = {migration.name for migration in migrations.pending(blank)}
        if unknown := applied - known:
            raise StoreError(
                f"{self.path} was written by a newer dagctl (format {max(unknown)}). Upgrade dagctl."
            )

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self.db.conn
        connection.execute(begin)
        try:
            yield
            connection.commit()
        except BaseException:
            connection.rollback()
            self._version_seen = -1
            raise

    @contextmanager
    def _my_turn(self) -> Iterator[None]:
        """One writer at a time, which also avoids the WAL-reset bug of SQLite before 3.51.3."""
        if self._turn is None:
            self._turn = os.open(self.home / "write.lock", os.O_RDWR | os.O_CREAT, 0o600)
        give_up, pause = time.monotonic() + PATIENCE_SECONDS, 0.0002
        while True:
            try:
                fcntl.flock(self._turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > give_up:
                    raise StoreError(self._locked()) from None
                time.sleep(pause)
                pause = min(pause * 2, 0.005)
        try:
            yield
        finally:
            fcntl.flock(self._turn, fcntl.LOCK_UN)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, BrokenPipeError):
            raise
        except sqlite3.Error as error:
            raise StoreError(self._diagnosis(error)) from error
        except OSError as error:
            raise StoreError(
                f"The store in {self.home} cannot be used: {error.strerror} ({error.filename}). "
                "Check the folder's permissions and the disk's free space."
            ) from error

    def _diagnosis(self, error: sqlite3.Error) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return self._locked()
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return (
                f"{self.path} cannot be written ({error}). Is the disk full? Free some space, and try again."
            )
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            return f"{self.path} or its folder is read-only or out of reach ({error}). Check the permissions."
        return f"{self.path} is damaged ({error}). {_RESTORE}"

    def _locked(self) -> str:
        return f"{self.path} has been locked for a minute. Look for a stopped dagctl or an open SQLite shell."


def _connect(path: Path, mode: str) -> Database:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(uri, uri=True, timeout=PATIENCE_SECONDS, isolation_level=None)
    return Database(connection, execute_plugins=False)
