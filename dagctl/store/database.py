"""Opening the store, and its kinds of transaction."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from dagctl.core.errors import StoreError
from dagctl.store.library import Database, StoreDatabase
from dagctl.store.locks import WriteLock, current_holds
from dagctl.store.schema import migrations
from dagctl.system.ownership import advice_on_access

FILE_NAME = "dagctl.db"
PATIENCE_SECONDS = 60
# No SQL in this package may need a later version. CI runs the store's tests on this one.
_OLDEST_SQLITE = (3, 26)
_RESTORE = "Move it aside, and put a copy made by `dagctl db backup` in its place."
# A quota or a limit on the size of files gives one of the last three.
_NO_ROOM = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR_SHMSIZE,
    sqlite3.SQLITE_IOERR_SHMOPEN,
    sqlite3.SQLITE_IOERR_WRITE,
)

sqlite3.register_adapter(datetime, datetime.isoformat)


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


class Row(msgspec.Struct, array_like=True, gc=False):
    """A subclass names the columns that `Store.select` reads, and the type that each is converted to."""


AnyRow = TypeVar("AnyRow", bound=msgspec.Struct)


class DiskFull(StoreError):
    """The same write may succeed once there is room."""


class Author(NamedTuple):
    by: str | None = None
    note: str | None = None


class Store:
    """One connection. A process that has one must not fork without exec, nor open the file otherwise."""

    # Whether threads other than the one that opened it may take turns with it.
    any_thread = False
    # This is set while a person's command makes its change.
    author = Author()
    # Whether one was opened on a full disk. SQLite then lets no connection of this process write.
    _only_reads = False

    def __init__(
        self, home: Path, first_meta: dict[str, str] | None = None, *, for_try: bool = False
    ) -> None:
        """With `first_meta`, a store that does not exist is created."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and dagctl needs "
                f"{'.'.join(map(str, _OLDEST_SQLITE))} or later. "
                "Install dagctl with a Python that has a newer one."
            )
        self.home = home
        self.path = home / FILE_NAME
        # A writer that has waited PATIENCE_SECONDS gives up, unless this function returns True.
        self.keep_waiting: Callable[[], bool] = lambda: False
        self._version_seen: tuple[int, set[str]] | None = None
        self._previewing = False
        # In a preview, new rows get ids below zero, which no stored row has.
        self._preview_id = 0
        # Whether the connection is set to sync each commit, and whether all its commits are on disk.
        self._durable = self._synced = True
        with self.explained():
            if first_meta is not None and not self.path.exists():
                self._create(first_meta)
            self._open()
            self._require_known_format()
            self.db.execute("PRAGMA synchronous = FULL")
            self.was_upgraded = False
            if migrations.pending(self.db):
                self._upgrade(for_try)
            self.db.execute("PRAGMA foreign_keys = ON")

    def close(self) -> None:
        self.db.close()
        if "_write_lock" in vars(self):
            self._write_lock.close()
            del self._write_lock

    @contextmanager
    def read(self) -> Iterator[None]:
        with self.explained():
            self.db.conn.execute("BEGIN")
            with self._committing():
                yield

    @contextmanager
    def preview(self) -> Iterator[None]:
        """A read transaction in which this class's writes are accepted and dropped.

        Later reads do not see them. A write that goes straight to `db` is refused by SQLite.
        """
        with self.read():
            self.db.execute("PRAGMA query_only = ON")
            self._previewing = True
            try:
                yield
            finally:
                self._previewing = False
                self.db.execute("PRAGMA query_only = OFF")

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[None]:
        """A commit that is not `durable` reaches the disk with the next one that is."""
        with self.explained(), self._holding_write_lock():
            if durable != self._durable:
                self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            before = self.db.conn.total_changes
            self._begin_writing()
            with self._committing():
                yield
            if self.db.conn.total_changes != before:
                self._synced = durable

    def give_way(self) -> None:
        """Lets the writers that are waiting go first."""
        with self.explained():
            self._write_lock.give_way()

    def sync(self) -> None:
        """Brings all commits so far to the disk, which SQLite does only for one that changes something."""
        if not self._synced:
            with self.write():
                self.set_meta("synced", os.urandom(4).hex())

    def changed_elsewhere(self) -> bool:
        """Whether another process has committed, or has held or released a DAG, since this was last asked."""
        with self.explained():
            version = self.value("PRAGMA data_version"), current_holds(self.home)
        changed, self._version_seen = version != self._version_seen, version
        return bool(changed)

    def execute(self, sql: str, values: Sequence[object] | Mapping[str, object] = ()) -> sqlite3.Cursor:
        if self._previewing and sql.startswith(("INSERT", "UPDATE", "DELETE")):
            return self.db.conn.cursor()
        return self.db.conn.execute(sql, values)

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def select(self, kind: type[AnyRow], clauses: str, *values: object) -> list[AnyRow]:
        """Reads the columns that `kind` names. The clauses begin with FROM."""
        start, list_of_kind = _selection(kind)
        rows: list[AnyRow] = msgspec.convert(self.rows(start + clauses, *values), list_of_kind, strict=False)
        return rows

    def insert(self, table: str, row: Mapping[str, object]) -> int:
        """Returns the new row's id."""
        if self._previewing:
            self._preview_id -= 1
            return self._preview_id
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.db.conn.execute(sql, [*row.values()]).lastrowid or 0

    # The next three methods use sqlite-utils' table API. It is about 40 times slower than plain SQL,
    # so what is written for every cell, run or DAG uses `execute`, `insert` and `update_where` instead.

    def replace(self, table: str, row: Mapping[str, object]) -> None:
        """Inserts the row, in place of any that has its primary key."""
        if not self._previewing:
            self.db.table(table).insert(dict(row), replace=True)

    def update(self, table: str, key: str | int, columns: Mapping[str, object]) -> None:
        if not self._previewing:
            self.db.table(table).update(key, dict(columns))

    def delete(self, table: str, where: str, *values: object) -> None:
        if not self._previewing:
            self.db.table(table).delete_where(where, values)

    def update_where(self, table: str, columns: Mapping[str, object], where: str, *values: object) -> bool:
        """Returns whether any row matched. A preview assumes that one did."""
        if self._previewing:
            return True
        sql = f"UPDATE {table} SET {' = ?, '.join(columns)} = ? WHERE {where}"
        return self.db.conn.execute(sql, [*columns.values(), *values]).rowcount > 0

    def meta(self, key: str) -> str | None:
        value: str | None = self.value("SELECT value FROM meta WHERE key = ?", key)
        return value

    def set_meta(self, key: str, value: str | None) -> None:
        if value is None:
            self.execute("DELETE FROM meta WHERE key = ?", [key])
        elif value != self.meta(key):
            self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value])

    def drop_meta(self, prefix: str) -> None:
        self.delete("meta", "instr(key, ?) = 1", prefix)

    def _open(self) -> None:
        """On a full disk, SQLite cannot make its shared memory file, and only a reader can do without it."""
        self.db = _connect(self.path, "rw", any_thread=self.any_thread)
        try:
            with self.explained():
                self.db.execute("PRAGMA schema_version").fetchall()
        except DiskFull:
            Store._only_reads = True
            self.db.close()
            self.db = _connect(self.path, "ro&readonly_shm=1", any_thread=self.any_thread)

    def _create(self, first_meta: dict[str, str]) -> None:
        """The file appears whole or not at all, so an empty one is always known to be damaged."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.home.iterdir()):
            self.home.chmod(0o700)
            # The store holds secrets, and often lies in a checkout.
            ignored = self.home / ".gitignore"
            ignored.touch(mode=0o600)
            ignored.write_text("*\n")
        with self._holding_write_lock():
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

    def _upgrade(self, for_try: bool) -> None:
        from dagctl.store import older_processes

        older_processes.wait_for(self.home, lambda: bool(migrations.pending(self.db)), also_tries=not for_try)
        with self.write():
            self.was_upgraded = bool(migrations.pending(self.db))
            migrations.apply(self.db)

    def _require_known_format(self) -> None:
        applied = {migration.name for migration in migrations.applied(self.db)}
        if not applied:
            raise StoreError(f"{self.path} is empty, or is not a dagctl store. {_RESTORE}")
        with closing(StoreDatabase(memory=True, execute_plugins=False)) as blank:
            known = {migration.name for migration in migrations.pending(blank)}
        if unknown := applied - known:
            raise StoreError(
                f"{self.path} was written by a newer dagctl (format {max(unknown)}). Upgrade dagctl."
            )

    @contextmanager
    def _committing(self) -> Iterator[None]:
        try:
            yield
            self.db.conn.commit()
        except BaseException:
            self.db.conn.rollback()
            self._version_seen = None
            raise

    def _begin_writing(self) -> None:
        """Another program, such as an SQLite shell, may hold SQLite's own lock without holding ours."""
        while True:
            try:
                self.db.conn.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not self.keep_waiting():
                    raise

    @cached_property
    def _write_lock(self) -> WriteLock:
        return WriteLock(self.home)

    @contextmanager
    def _holding_write_lock(self) -> Iterator[None]:
        if not self._write_lock.acquire(PATIENCE_SECONDS, self.keep_waiting):
            raise StoreError(self._locked())
        try:
            yield
        finally:
            self._write_lock.release()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns an error of SQLite or of the system into a StoreError that says what to do."""
        try:
            yield
        except (sqlite3.ProgrammingError, BrokenPipeError):
            raise
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if code in _NO_ROOM or (self._only_reads and code & 0xFF == sqlite3.SQLITE_READONLY):
                raise DiskFull(
                    f"{self.path} cannot be written. Is the disk full? Free some space, and try again. "
                    "`dagctl status` names the largest logs."
                ) from error
            raise StoreError(self._diagnosis(error)) from error
        except OSError as error:
            raise StoreError(
                f"The store in {self.home} cannot be used: {error.strerror} ({error.filename}). "
                + (advice_on_access(self.home) or "Check the folder's permissions and the disk's free space.")
            ) from error

    def _diagnosis(self, error: sqlite3.Error) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return self._locked()
        if code == sqlite3.SQLITE_IOERR:
            return f"{self.path} cannot be read or written ({error}). Is the disk full, or failing?"
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            return f"{self.path} or its folder is read-only or out of reach ({error}). " + (
                advice_on_access(self.home) or "Check the permissions, and the limit on open files."
            )
        # An old SQLite has no code of its own for a header that makes no sense.
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error) == "unsupported file format":
            return f"{self.path} is damaged ({error}). {_RESTORE}"
        return (
            f"SQLite {sqlite3.sqlite_version} refused a request to {self.path} ({error}). "
            "Keep the file. `dagctl db check` tells whether it is sound."
        )

    def _locked(self) -> str:
        return f"{self.path} has been locked for a minute. Look for a stopped dagctl or an open SQLite shell."


def is_store_trouble(error: Exception) -> bool:
    """Whether the cause lies with the file or the machine, and not with the values that were written."""
    about_values = (
        sqlite3.IntegrityError | sqlite3.DataError | sqlite3.ProgrammingError | sqlite3.InterfaceError
    )
    return isinstance(error, StoreError | OSError | sqlite3.Error) and not isinstance(error, about_values)


@cache
def _selection(kind: type[msgspec.Struct]) -> tuple[str, Any]:
    """Returns the start of the query for a kind of row, and the type of its result."""
    columns = ", ".join(field.encode_name for field in msgspec.structs.fields(kind))
    return f"SELECT {columns} ", list[kind]  # type: ignore[valid-type]


def _connect(path: Path, mode: str, *, any_thread: bool = False) -> Database:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(
        uri, uri=True, timeout=PATIENCE_SECONDS, isolation_level=None, check_same_thread=not any_thread
    )
    # On macOS, a plain fsync leaves the data in the drive's cache. Other systems ignore this.
    connection.execute("PRAGMA fullfsync = ON")
    return StoreDatabase(connection, execute_plugins=False)
