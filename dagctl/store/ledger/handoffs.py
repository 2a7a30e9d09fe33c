"""The life of a hand-off: sent to an executor, started, reported or revoked, and closed."""

import os

from msgspec.structs import asdict

from dagctl.core.model.records import Cell, Handoff, Phase, Run
from dagctl.store.ledger.base import LedgerBase


class HandoffMoves(LedgerBase):
    def hand_off_callback(self, run: Run, callback_id: int, executor: str, owner: str) -> Handoff:
        return self._open_handoff(run, None, callback_id, executor, owner)

    def start_handoff(self, handoff: Handoff, claim: str, pid: int, host: str) -> None:
        """Records which process has claimed the work."""
        self.store.execute(
            "UPDATE handoff SET phase = 'started', claim = ?, pid = ?, host = ? WHERE token = ?",
            (claim, pid, host, handoff.token),
        )
        handoff.phase, handoff.claim, handoff.pid, handoff.host = "started", claim, pid, host

    def revoke_handoff(self, handoff: Handoff) -> None:
        """Records that its process must be stopped."""
        self._set_phase(handoff, "revoked")

    def close_handoff(self, handoff: Handoff) -> None:
        self.store.execute("DELETE FROM handoff WHERE token = ?", [handoff.token])
        del self.view.handoffs[handoff.token]

    def cell_of(self, handoff: Handoff) -> Cell | None:
        """Returns the hand-off's cell, unless that cell no longer carries the hand-off's token."""
        cell = self.reader.cell(handoff.cell) if handoff.cell else None
        return cell if cell and cell.token == handoff.token else None

    def _open_handoff(
        self, run: Run, cell_id: int | None, callback_id: int | None, executor: str, owner: str
    ) -> Handoff:
        token = os.urandom(12).hex()
        handoff = Handoff(
            token, run.dag.dag_id, run.id, cell_id, callback_id, executor, owner, sent_at=self.now
        )
        self.store.insert("handoff", asdict(handoff))
        self.view.handoffs[token] = handoff
        return handoff

    def _set_phase(self, handoff: Handoff, phase: Phase) -> None:
        self.store.execute("UPDATE handoff SET phase = ? WHERE token = ?", (phase, handoff.token))
        handoff.phase = phase

    def _release_token(self, token: str, *, reported: bool) -> None:
        """A hand-off that has started stays on record, because its process may still be alive."""
        handoff = self.view.handoffs.get(token)
        if handoff and handoff.phase == "sent":
            self.close_handoff(handoff)
        elif handoff:
            self._set_phase(handoff, "reported" if reported else "revoked")

    def _revoke_callbacks(self, cell: Cell) -> None:
        """A cleared cell waits for the callbacks of its last try, so those are told to stop."""
        for handoff in self.view.handoffs.values():
            if handoff.run == cell.run.id and handoff.phase in ("started", "reported"):
                cell_id = handoff.cell or self.store.value(
                    "SELECT cell FROM owed_callback WHERE id = ?", handoff.callback_id
                )
                if cell_id == cell.id:
                    self.revoke_handoff(handoff)
