"""The signs that stand for states on a page."""

from dagctl.core.model.states import State

# Each state has a sign of its own, so that none is told by colour alone.
SIGNS = {
    State.SUCCESS: "\N{CHECK MARK}",
    State.FAILED: "\N{BALLOT X}",
    State.UPSTREAM_FAILED: "\N{UPWARDS ARROW}",
    State.SKIPPED: "\N{RIGHT-POINTING DOUBLE ANGLE QUOTATION MARK}",
    State.RUNNING: "\N{BLACK RIGHT-POINTING POINTER}",
    State.QUEUED: "Q",
    State.SCHEDULED: "S",
    State.UP_FOR_RETRY: "\N{CLOCKWISE OPEN CIRCLE ARROW}",
    State.DEFERRED: "z",
    State.UP_FOR_RESCHEDULE: "?",
    State.REMOVED: "\N{EMPTY SET}",
    State.NONE: "",
}
