"""Stops the tries whose tokens were revoked: first by asking, then by force."""

import time
from collections.abc import Iterable

from dagctl.core.model.records import Handoff
from dagctl.executors.interface import Executor
from dagctl.scheduler.endings import close_dead_handoff
from dagctl.store.database import Store
from dagctl.store.ledger import Ledger

# How long a killed process is waited for. One stuck in the kernel is left for a later tick.
_AFTER_KILL_SECONDS = 5


class Stopper:
    def __init__(self, executor: Executor, grace: float) -> None:
        self._executor, self._grace = executor, grace
        self._asked: dict[str, float] = {}

    def press(self, handoffs: Iterable[Handoff]) -> bool:
        """Asks each revoked try to stop, or kills it after the grace. Returns whether to keep waiting."""
        revoked = [one for one in handoffs if one.phase == "revoked"]
        now = time.monotonic()
        for handoff in revoked:
            if handoff.token not in self._asked or now - self._asked[handoff.token] > self._grace:
                self._executor.stop(handoff, force=handoff.token in self._asked)
        self._asked = {handoff.token: self._asked.get(handoff.token, now) for handoff in revoked}
        return any(now - asked < self._grace + _AFTER_KILL_SECONDS for asked in self._asked.values())


def stop_revoked(store: Store, ledger: Ledger, executor: Executor) -> int:
    """Stops the tries that a committed ledger has revoked. Returns how many have still not ended."""
    stopper = Stopper(executor, ledger.settings.stop_grace)
    revoked = [one for one in ledger.view.handoffs.values() if one.phase == "revoked"]
    alive = revoked
    while alive and stopper.press(alive):
        time.sleep(0.02)
        alive = [handoff for handoff in alive if not executor.is_over(handoff)]
    over = [handoff for handoff in revoked if handoff not in alive]
    for handoff in over:
        executor.clean_up(handoff, thorough=True)
    with store.write():
        fresh = Ledger(store, ledger.settings, ledger.now)
        for handoff in over:
            if handoff.token in fresh.view.handoffs:
                close_dead_handoff(fresh, fresh.view.handoffs[handoff.token], "was stopped", just_now=True)
    return len(alive)
