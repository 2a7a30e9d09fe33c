"""One try, for people and for JSON."""

from datetime import timedelta
from typing import Any

from dagctl.core.model.records import Dag
from dagctl.core.model.states import State
from dagctl.core.text.naming import span, when
from dagctl.store.tries import Try


def outcome_of(one: Try) -> str:
    return State.FAILED if one.outcome == State.UP_FOR_RETRY else one.outcome or State.RUNNING


def duration(one: Try) -> timedelta | None:
    return one.ended_at - one.started_at if one.ended_at else None


def time_queued(one: Try) -> timedelta:
    return max(one.started_at - (one.queued_at or one.started_at), timedelta(0))


def try_summary(one: Try, dag: Dag) -> str:
    took = duration(one)
    times = f"started {when(one.started_at, dag)}, queued {span(time_queued(one))}" + (
        f", ran {span(took)}" if took else ""
    )
    return f"try {one.number}: {outcome_of(one)}; {times}" + (f"; {one.error}" if one.error else "")


def try_shape(one: Try) -> dict[str, Any]:
    took = duration(one)
    return {
        "try_number": one.number,
        "state": outcome_of(one),
        "queued_at": one.queued_at,
        "start_date": one.started_at,
        "end_date": one.ended_at,
        "queued_seconds": time_queued(one).total_seconds(),
        "duration_seconds": None if took is None else took.total_seconds(),
        "error": one.error,
        "host": one.host,
    }
