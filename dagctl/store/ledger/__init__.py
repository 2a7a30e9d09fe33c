"""The ledger makes every change to a cell, a run, a hand-off or a DAG's scheduling state.

Each change is a named method. One that changes a state is checked against the table of legal moves,
is guarded by the state that was read, and writes its event in the same transaction.
"""

from dagctl.store.ledger.base import Change
from dagctl.store.ledger.cells import CellMoves, TryResult
from dagctl.store.ledger.cross_links import CrossLinkMoves
from dagctl.store.ledger.dags import DagMoves
from dagctl.store.ledger.runs import RunDates, RunMoves

__all__ = ["Change", "Ledger", "RunDates", "TryResult"]


class Ledger(CellMoves, RunMoves, DagMoves, CrossLinkMoves):
    """Changes the store and the snapshot together. After a rollback it must be thrown away."""
