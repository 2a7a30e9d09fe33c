"""The outbox of alerts, and the problems that each destination has been told of."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec.structs import asdict

from dagctl.store import revisions
from dagctl.store.database import Row, Store

LAST_LOOK = "last_look"
_SENT_ALERTS_KEPT = 1000
_QUICK_ATTEMPTS = 5
_WAITING = "sent_at IS NULL AND dropped_by IS NULL"
# Problems and alerts are worked out from the DAGs, whose changes the revision counts, and from these.
_SIGNS_OF_CHANGE = (
    "SELECT max(id) FROM failed_callback",
    *(f"SELECT * FROM {table}" for table in ("handoff", "owed_callback", "told_problem")),
    "SELECT id, error, dropped_by FROM alert WHERE sent_at IS NULL",
    f"SELECT * FROM meta WHERE key NOT IN ('last_tick', 'clock', 'synced', '{LAST_LOOK}')",
)


class Told(Row):
    """A problem that a destination has heard of, and whose end it has yet to hear."""

    id: str
    # This is the problem as JSON, as it was last sent.
    problem: str
    time: datetime
    # This is the cells and windows that must be done before it is over: a `Work`, as JSON.
    work: str


class StoredAlert(Row):
    id: int
    destination: str
    # This names the destination for people, and has no token in it.
    label: str
    time: datetime
    # This is the alert as JSON.
    alert: str
    attempts: int
    error: str | None
    sent_at: datetime | None
    tried_at: datetime | None
    # The numbers of the destination's recipients that have it, with spaces between them.
    reached: str
    dropped_by: Literal["time", "person"] | None

    @property
    def retry_at(self) -> datetime:
        """The first few attempts need no pause, so that a short outage delays nothing."""
        if self.tried_at is None or self.attempts < _QUICK_ATTEMPTS:
            return datetime.min.replace(tzinfo=UTC)
        return self.tried_at + timedelta(minutes=2 ** min(self.attempts - _QUICK_ATTEMPTS, 6))


def signs_of_change(store: Store) -> list[object]:
    """Returns a value that is quick to read, and differs after any write that bears on the problems."""
    return [revisions.latest(store), *map(store.rows, _SIGNS_OF_CHANGE)]


def told(store: Store, destination: str) -> list[Told]:
    return store.select(Told, "FROM told_problem WHERE destination = ? ORDER BY rowid", destination)


def set_told(store: Store, destination: str, told: Told) -> None:
    store.replace("told_problem", asdict(told) | {"destination": destination})


def drop_told(store: Store, destination: str, problem_id: str) -> None:
    store.delete("told_problem", "destination = ? AND id = ?", destination, problem_id)


def add(store: Store, destination: str, label: str, now: datetime, alert: str) -> None:
    key = store.insert("alert", {"destination": destination, "label": label, "time": now, "alert": alert})
    store.delete("alert", f"NOT ({_WAITING}) AND id <= ?", key - _SENT_ALERTS_KEPT)


def waiting(store: Store, destination: str) -> list[StoredAlert]:
    """Returns them oldest first."""
    return store.select(
        StoredAlert, f"FROM alert WHERE destination = ? AND {_WAITING} ORDER BY id", destination
    )


def newest(store: Store, count: int | None) -> list[StoredAlert]:
    """Returns them oldest first."""
    return store.select(StoredAlert, "FROM alert ORDER BY id DESC LIMIT ?", count or -1)[::-1]


def given_up_since(store: Store, destination: str, since: datetime) -> list[StoredAlert]:
    clauses = "FROM alert WHERE destination = ? AND dropped_by = 'time' AND tried_at > ? ORDER BY id"
    return store.select(StoredAlert, clauses, destination, since)


def record_attempt(store: Store, alert: StoredAlert, now: datetime, error: str | None) -> None:
    columns = {"attempts": alert.attempts + 1, "error": error, "sent_at": None if error else now}
    store.update("alert", alert.id, columns | {"tried_at": now})


def record_recipient(store: Store, alert: StoredAlert, number: int) -> None:
    alert.reached += f" {number}"
    store.update("alert", alert.id, {"reached": alert.reached})


def has_sent_later(store: Store, alert: StoredAlert) -> bool:
    sql = "SELECT 1 FROM alert WHERE id > ? AND destination = ? AND reached != '' LIMIT 1"
    return bool(store.value(sql, alert.id, alert.destination))


def give_up(store: Store, alert: StoredAlert) -> None:
    store.update("alert", alert.id, {"dropped_by": "time"})


def drop_unsent(store: Store) -> int:
    """Returns how many were waiting. Those that were given up on are no longer a problem either."""
    number: int = store.value(f"SELECT count(*) FROM alert WHERE {_WAITING}")
    store.execute("UPDATE alert SET dropped_by = 'person' WHERE sent_at IS NULL")
    return number
