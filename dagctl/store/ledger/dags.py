"""The changes to a DAG's scheduling state: whether it is paused, and how far its schedule has come."""

from datetime import datetime

from dagctl.core.model.records import Dag
from dagctl.core.model.states import Actor
from dagctl.core.schedules.timetables import Window
from dagctl.store import catalog, history
from dagctl.store.ledger.base import LedgerBase


class DagMoves(LedgerBase):
    def set_paused(
        self,
        dag: Dag,
        paused: bool,
        actor: Actor = Actor.PERSON,
        note: str | None = None,
        *,
        itself: bool = False,
    ) -> None:
        catalog.set_paused(self.store, dag.dag_id, paused, self.now, actor, note, itself=itself)
        dag.paused, dag.pause_note, dag.paused_itself, dag.late_from = paused, note, itself, self.now

    def retire(self, dag: Dag) -> None:
        self.store.update("dag", dag.dag_id, {"retired": True})
        history.record_change(self.store, self.now, "retired", dag.dag_id)
        dag.retired = True

    def set_first_date(self, dag: Dag, date: datetime | None) -> None:
        catalog.set_first_date(self.store, dag.dag_id, date)
        dag.first_date = date

    def set_last_window(self, dag: Dag, window: Window | None) -> None:
        start, end = window or (None, None)
        self.store.execute(
            "UPDATE dag SET last_start = ?, last_end = ? WHERE dag_id = ?", (start, end, dag.dag_id)
        )
        dag.last_window = window

    def set_next_due(self, dag: Dag, due: datetime | None) -> None:
        if due != dag.next_due:
            self.store.execute("UPDATE dag SET next_due = ? WHERE dag_id = ?", (due, dag.dag_id))
            dag.next_due = due
