"""The holes that a person has decided to live with."""

from datetime import datetime

from dagctl.core.explain.holes import Hole
from dagctl.core.model.records import Dag
from dagctl.store.database import Row, Store


class Acceptance(Row):
    kind: str
    task_id: str | None
    date: datetime
    # This is the end of a stretch of missing windows.
    until: datetime | None
    fingerprint: str
    time: datetime
    note: str | None


def add(store: Store, hole: Hole, now: datetime, note: str | None) -> None:
    row = {
        "dag_id": hole.dag.dag_id,
        "kind": hole.kind,
        "task_id": hole.task_id,
        "date": hole.date.isoformat(),
        "until": hole.gap.end.isoformat() if hole.gap else None,
        "fingerprint": hole.fingerprint,
        "time": now.isoformat(),
        "note": note,
    }
    store.insert("accepted_hole", row)


def of_dag(store: Store, dag: Dag) -> list[Acceptance]:
    return store.select(Acceptance, "FROM accepted_hole WHERE dag_id = ? ORDER BY id", dag.dag_id)


def unaccepted(holes: list[Hole], accepted: list[Acceptance]) -> list[Hole]:
    fingerprints = {(one.task_id, one.fingerprint) for one in accepted}
    stretches = [(one.date, one.until) for one in accepted if one.until]

    def is_accepted(hole: Hole) -> bool:
        if gap := hole.gap:
            return any(start <= gap.start and gap.end <= end for start, end in stretches)
        return (hole.task_id, hole.fingerprint) in fingerprints

    return [hole for hole in holes if not is_accepted(hole)]
