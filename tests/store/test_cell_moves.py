"""Each move starts from a cell with every field set, so a field that it changes or forgets is noticed."""

import pytest

from dagctl.core.model.states import Actor, Ending, IllegalMove, State
from dagctl.store import tries
from dagctl.store.ledger import TryResult
from tests.store.bench import NOW, ago, fields

SCHEDULER, WORKER, PERSON = Actor.SCHEDULER, Actor.WORKER, Actor.PERSON
USED = {
    "try_number": 2, "retry_base": 1, "due_at": ago(1), "queued_at": ago(5), "started_at": ago(4),
    "ended_at": ago(2), "first_poke_at": ago(9), "returned": True, "length": 3, "skips": "b", "cleared": 4,
    "ending": "set_by_task", "note": "null", "stale": 2, "stale_since": ago(6), "accepted": 5, "watch": "{}",
}  # fmt: skip
NOT_PENDING = {"due_at": None, "first_poke_at": None, "watch": None}
SOUND = {"stale": None, "stale_since": None}
STALE = {"stale": 1, "stale_since": NOW, "accepted": None}
STOPPED = NOT_PENDING | {"ended_at": NOW, "token": None}
ENDED = STOPPED | {"ended_at": ago(3), "length": None, "skips": frozenset()}
CLEARED = NOT_PENDING | {
    "state": "none", "retry_base": 2, "cleared": 7, "queued_at": None, "started_at": None, "ended_at": None,
    "skips": frozenset(), "ending": None, "note": None, "accepted": None, **SOUND,
}  # fmt: skip
POKE = TryResult(State.UP_FOR_RESCHEDULE, ago(3), due_at=ago(-5), watch="[]", resume="again")
POKED = ENDED | {"state": "up_for_reschedule", "due_at": ago(-5), "watch": "[]"}
UNTOUCHED = [(2, ago(8), "earlier", "earlier error", None)]

# Each case has: the cell's state and other columns, the move, its arguments, the fields that change,
# the actor and note of its event, and the cell's tries afterwards.
MOVES = {
    "schedule": ("up_for_retry", {}, "schedule", (), {"state": "scheduled"}, (SCHEDULER, None), UNTOUCHED),
    "queue": (
        "scheduled", {}, "queue", (), {"state": "queued", "queued_at": NOW}, (SCHEDULER, None), UNTOUCHED,
    ),
    "take back": (
        "queued", {}, "take_back", ("held",),
        {"state": "none", "queued_at": None, "token": None}, (SCHEDULER, "held"), UNTOUCHED,
    ),
    "end without running": (
        "none", {}, "end_without_running", (State.SKIPPED, Ending.RULE, "why", 1),
        NOT_PENDING | STALE | {"state": "skipped", "ending": "rule", "note": "why", "returned": False,
                               "length": None},
        (SCHEDULER, "why"), UNTOUCHED,
    ),
    "start": (
        "queued", {}, "start_try", ("host", "log", None),
        {"state": "running", "try_number": 3, "started_at": NOW, "ended_at": None, "due_at": None,
         "returned": False, "length": None, "accepted": None, **SOUND},
        (WORKER, None), [*UNTOUCHED, (3, None, None, None, None)],
    ),
    "next poke": (
        "queued", {}, "resume_try", (), {"state": "running", "due_at": None, "ended_at": None},
        (WORKER, None), [(2, None, None, "earlier error", None)],
    ),
    "succeed": (
        "running", {"returned": False}, "end_try",
        (WORKER, TryResult(State.SUCCESS, ago(3), returned=True, length=5, skips=frozenset("xy"))),
        ENDED | {"state": "success", "returned": True, "length": 5, "skips": {"x", "y"}},
        (WORKER, None), [(2, ago(3), "success", None, None)],
    ),
    "die": (
        "running", {"returned": False}, "end_try", (SCHEDULER, TryResult(State.FAILED, ago(3), "died")),
        ENDED | {"state": "failed"}, (SCHEDULER, "died"), [(2, ago(3), "failed", "died", None)],
    ),
    "end the first poke": (
        "running", {"first_poke_at": None}, "end_try", (WORKER, POKE), POKED | {"first_poke_at": ago(4)},
        (WORKER, None), [(2, ago(3), "up_for_reschedule", None, "again")],
    ),
    "end a later poke": (
        "running", {}, "end_try", (WORKER, POKE), POKED | {"first_poke_at": ago(9)},
        (WORKER, None), [(2, ago(3), "up_for_reschedule", None, "again")],
    ),
    "time out": (
        "running", {"first_poke_at": None}, "cut_short", (State.SKIPPED, Ending.TIMED_OUT, "late"),
        STOPPED | {"state": "skipped", "note": "late", "ending": "timed_out"},
        (SCHEDULER, "late"), [(2, NOW, "stopped", "late", None)],
    ),
    "mark between pokes": (
        "up_for_reschedule", {}, "mark", (State.SUCCESS, Ending.MARKED, "fine", 1),
        STOPPED | STALE | {"state": "success", "note": "fine", "ending": "marked"},
        (PERSON, "fine"), [(2, NOW, "stopped", "it was marked success", None)],
    ),
    "clear a running cell": (
        "running", {}, "reset", (PERSON, 7), CLEARED | {"token": None},
        (PERSON, None), [(2, NOW, "stopped", "it was cleared", None)],
    ),
    "clear an ended cell": (
        "failed", {"first_poke_at": None}, "reset", (WORKER, 7), CLEARED, (WORKER, None), UNTOUCHED,
    ),
    "clear number": ("none", {}, "set_clear_number", (9,), {"cleared": 9}, None, UNTOUCHED),
    "map index": ("none", {}, "set_map_index", (0,), {"map_index": 0}, None, UNTOUCHED),
    "returned": ("running", {}, "set_returned", (False,), {"returned": False}, None, UNTOUCHED),
    "skips": ("success", {}, "set_skips", (frozenset(),), {"skips": frozenset()}, None, UNTOUCHED),
    "watch": ("running", {}, "set_watch", ("[]",), {"watch": "[]"}, None, UNTOUCHED),
    "stale": ("success", {}, "set_stale", (1,), STALE, None, UNTOUCHED),
    "accept": ("failed", {}, "accept", (8,), SOUND | {"accepted": 8}, None, UNTOUCHED),
    "token": ("queued", {}, "drop_token", (), {"token": None}, None, UNTOUCHED),
}  # fmt: skip


def used_cell(bench, state, **columns):
    bench.given("cell", **USED | columns, state=state, token="t" if state in ("queued", "running") else None)
    tries.open_try(bench.store, bench.cell, "host", "log")
    tries.update_latest(bench.store, bench.cell, ended_at=ago(8), outcome="earlier", error="earlier error")
    return bench.cell


@pytest.mark.parametrize("case", MOVES)
def test_a_move_changes_exactly_its_fields(bench, case):
    state, columns, move, arguments, changed, event, expected_tries = MOVES[case]
    cell = used_cell(bench, state, **columns)
    before = fields(cell)
    getattr(bench.ledger, move)(cell, *arguments)
    assert fields(cell) == before | changed
    assert bench.events() == ([(state, changed["state"], *event)] if event else [])
    assert bench.table("event", "try_number") == ([(cell.try_number,)] if event else [])
    found = tries.tries_of(bench.store, cell)
    resumes = bench.table("try", "resume")
    seen = [
        (one.number, one.ended_at, one.outcome, one.error, *resume)
        for one, resume in zip(found, resumes, strict=True)
    ]
    assert seen == expected_tries
    bench.assert_in_step()


def test_a_row_is_read_as_it_was_stored(bench):
    found = fields(used_cell(bench, "failed"))
    assert found == found | USED | {"skips": {"b"}}


def test_a_cell_that_skips_nothing_stores_null(bench):
    bench.ledger.set_skips(used_cell(bench, "success"), frozenset())
    assert bench.table("cell", "skips") == [(None,), (None,)]


def test_a_stale_cell_names_its_origin(bench):
    bench.ledger.set_stale(bench.cell, bench.other.id)
    assert bench.cell.stale == bench.other.id
    bench.assert_in_step()


def test_each_clear_has_the_next_number(bench):
    assert [bench.new_ledger().next_clear_number() for _ in range(3)] == [1, 2, 3]


def test_the_cells_of_a_run_with_no_date_have_none(bench):
    bench.given("run", logical_date=None)
    bench.ledger.add_cells(bench.run, [("c", -1)], SCHEDULER)
    assert bench.store.column("SELECT logical_date FROM cell WHERE task_id = 'c'") == [None]


def test_new_cells_have_an_event_and_the_date_of_their_run(bench):
    added = bench.ledger.add_cells(bench.run, [("c", 0), ("c", 1)], SCHEDULER)
    assert added == bench.run.cells.of("c") and len(added) == 2
    assert bench.events() == [(None, "none", SCHEDULER, None)] * 2
    assert set(bench.table("cell", "dag_id, logical_date")) == {("d", ago(1000).isoformat())}
    bench.assert_in_step()


@pytest.mark.parametrize(
    ("state", "move", "arguments", "kept"),
    [
        ("queued", "start_try", ("host", "log", None), False),
        ("queued", "resume_try", (), True),
        ("none", "end_without_running", (State.SKIPPED, Ending.RULE, None, None), False),
        ("none", "end_without_running", (State.REMOVED, Ending.RULE, None, None), True),
        ("success", "reset", (PERSON, 1), True),
    ],
)
def test_the_xcoms_of_an_earlier_try(bench, state, move, arguments, kept):
    tries.set_xcom(bench.store, used_cell(bench, state), "key", "1")
    getattr(bench.ledger, move)(bench.cell, *arguments)
    assert bool(tries.xcoms_of(bench.store, bench.cell)) == kept


WAITING = {"none", "up_for_retry", "up_for_reschedule", "deferred"}
ALLOWED_FROM = [
    ("schedule", (), WAITING),
    ("queue", (), {"scheduled"}),
    ("take_back", (None,), {"scheduled", "queued"}),
    ("end_without_running", (State.UPSTREAM_FAILED, Ending.RULE, None, None), WAITING),
    ("start_try", ("host", "log", None), {"queued"}),
    ("resume_try", (), {"queued"}),
    ("end_try", (WORKER, TryResult(State.SUCCESS, NOW)), {"running"}),
    ("end_try", (SCHEDULER, TryResult(State.SUCCESS, NOW)), set()),
    ("end_try", (SCHEDULER, TryResult(State.UP_FOR_RETRY, NOW)), {"running", "deferred"}),
    ("cut_short", (State.SKIPPED, Ending.TIMED_OUT, "late"), WAITING | {"scheduled", "queued", "running"}),
    ("mark", (State.FAILED, Ending.MARKED, None), set(State)),
    ("mark", (State.UPSTREAM_FAILED, Ending.MARKED, None), set()),
    ("reset", (PERSON, 1), set(State)),
]


@pytest.mark.parametrize(("move", "arguments", "allowed"), ALLOWED_FROM)
def test_a_move_is_refused_from_every_other_state(bench, move, arguments, allowed):
    for state in State:
        bench.store.execute("DELETE FROM try")
        cell = used_cell(bench, state)
        if state in allowed:
            getattr(bench.ledger, move)(cell, *arguments)
        else:
            with pytest.raises(IllegalMove, match="may not move"):
                getattr(bench.ledger, move)(cell, *arguments)
            assert cell.state == bench.new_ledger().reader.cell(1).state == state


@pytest.mark.parametrize("meanwhile", [{"state": "running"}, {"token": "another"}, {"token": None}])
def test_a_cell_that_changed_since_it_was_read_is_not_moved(bench, meanwhile):
    cell = used_cell(bench, "queued")
    bench.store.update_where("cell", meanwhile, "id = 1")
    before = bench.table("cell", "*")
    with pytest.raises(IllegalMove, match="not as it was read"):
        bench.ledger.take_back(cell, None)
    assert (bench.table("cell", "*"), bench.events(), cell.state) == (before, [], "queued")
