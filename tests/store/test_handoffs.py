import pytest

from dagctl.core.model.states import Actor, Ending, State
from dagctl.store import callbacks
from dagctl.store.ledger import TryResult
from tests.store.bench import NOW


def handed_off(bench, cell, *, started):
    bench.ledger.schedule(cell)
    bench.ledger.queue(cell)
    handoff = bench.ledger.hand_off_try(cell, "local", "tick")
    if started:
        bench.ledger.start_handoff(handoff, "claim", 7, "host")
        bench.ledger.start_try(cell, "host", "log", None)
    return handoff


def test_a_handoff_has_its_cell_only_while_the_cell_has_its_token(bench):
    first = handed_off(bench, bench.cell, started=True)
    assert bench.ledger.cell_of(first) is bench.cell
    assert (first.phase, first.claim, first.pid, first.host) == ("started", "claim", 7, "host")
    bench.ledger.reset(bench.cell, Actor.PERSON, 1)
    second = handed_off(bench, bench.cell, started=False)
    assert (bench.ledger.cell_of(first), bench.ledger.cell_of(second)) == (None, bench.cell)
    assert bench.ledger.cell_of(bench.ledger.hand_off_callback(bench.run, 1, "local", "tick")) is None
    bench.assert_in_step()


@pytest.mark.parametrize(
    ("started", "move", "arguments", "phases"),
    [
        (False, "take_back", (None,), []),
        (True, "end_try", (Actor.WORKER, TryResult(State.SUCCESS, NOW)), ["reported"]),
        (True, "end_try", (Actor.SCHEDULER, TryResult(State.FAILED, NOW)), ["revoked"]),
        (True, "mark", (State.SUCCESS, None, None), ["revoked"]),
        (True, "cut_short", (State.SKIPPED, Ending.TIMED_OUT, "late"), ["revoked"]),
        (True, "reset", (Actor.WORKER, 1), ["revoked"]),
    ],
)
def test_what_a_move_leaves_of_the_handoff(bench, started, move, arguments, phases):
    handed_off(bench, bench.cell, started=started)
    getattr(bench.ledger, move)(bench.cell, *arguments)
    assert [handoff.phase for handoff in bench.ledger.view.handoffs.values()] == phases
    bench.assert_in_step()


def test_a_clear_revokes_the_callbacks_that_have_started_for_its_cell_and_no_others(bench):
    ledger, handoffs = bench.ledger, []
    for cell in (bench.cell, bench.other):
        handoffs.append(handed_off(bench, cell, started=True))
        ledger.end_try(cell, Actor.WORKER, TryResult(State.FAILED, NOW))
    for cell, started in [(bench.cell, True), (bench.cell, False), (bench.other, True), (None, True)]:
        callbacks.owe(bench.store, bench.run, cell, "task_failure", "why")
        handoffs.append(
            ledger.hand_off_callback(bench.run, callbacks.owed(bench.store)[-1].id, "local", "tick")
        )
        if started:
            ledger.start_handoff(handoffs[-1], "claim", 7, "host")
    ledger.reset(bench.cell, Actor.PERSON, 1)
    assert [one.phase for one in handoffs] == ["revoked", "reported", "revoked", "sent", "started", "started"]
    bench.assert_in_step()
