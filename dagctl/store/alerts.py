"""The outbox of alerts, and the problems that each destination has been told of."""

from collections.abc import Collection
from datetime import datetime

from dagctl.store import revisions
from dagctl.store.database import Row, Store

LAST_LOOK = "last_look"
_SENT_ALERTS_KEPT = 1000
# Problems and alerts are worked out from the DAGs, whose changes the revision counts, and from these.
_SIGNS_OF_CHANGE = (
    "SELECT max(id) FROM failed_callback",
    *(f"SELECT * FROM {table}" for table in ("handoff", "owed_callback", "told_problem")),
    "SELECT id, error FROM alert WHERE sent_at IS NULL",
    f"SELECT * FROM meta WHERE key NOT IN ('last_tick', 'clock', 'synced', '{LAST_LOOK}')",
)


class Told(Row):
    id: str
    # This is the problem as JSON, as it was last sent.
    problem: str
    time: datetime
    # This is the work that it has been about since, as JSON.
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


def signs_of_change(store: Store) -> list[object]:
    """Returns a value that is quick to read, and differs after any write that bears on the problems."""
    return [revisions.latest(store), *map(store.rows, _SIGNS_OF_CHANGE)]


def told(store: Store, destination: str) -> list[Told]:
    return store.select(Told, "FROM told_problem WHERE destination = ? ORDER BY rowid", destination)


def set_told(store: Store, destination: str, told: Told) -> None:
    store.execute(
        "INSERT OR REPLACE INTO told_problem VALUES (?, ?, ?, ?, ?)",
        (destination, told.id, told.problem, told.time, told.work),
    )


def drop_told(store: Store, destination: str, problem_id: str) -> None:
    store.delete("told_problem", "destination = ? AND id = ?", destination, problem_id)


def add(store: Store, destination: str, label: str, now: datetime, alert: str) -> None:
    key = store.insert("alert", {"destination": destination, "label": label, "time": now, "alert": alert})
    store.delete("alert", "sent_at IS NOT NULL AND id <= ?", key - _SENT_ALERTS_KEPT)


def waiting(store: Store, destination: str) -> list[StoredAlert]:
    """Returns them oldest first."""
    return store.select(
        StoredAlert, "FROM alert WHERE destination = ? AND sent_at IS NULL ORDER BY id", destination
    )


def newest(store: Store, count: int | None) -> list[StoredAlert]:
    """Returns them oldest first."""
    return store.select(StoredAlert, "FROM alert ORDER BY id DESC LIMIT ?", count or -1)[::-1]


def record_attempt(store: Store, alert: StoredAlert, now: datetime, error: str | None) -> None:
    columns = {"attempts": alert.attempts + 1, "error": error, "sent_at": None if error else now}
    store.update("alert", alert.id, columns)


def forget_others(store: Store, destinations: Collection[str]) -> None:
    """Drops what was still to be sent to any other destination, and what it had been told."""
    others = f"destination NOT IN ({', '.join('?' * len(destinations))})"
    store.delete("told_problem", others, *destinations)
    store.delete("alert", f"sent_at IS NULL AND {others}", *destinations)
