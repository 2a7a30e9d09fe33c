"""Tells when a sensor on another DAG, or a trigger that waits, has reason to look again early."""

import msgspec

from dagctl.core.model.records import Cell
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, LIVE_RUNS, State
from dagctl.core.model.watch import Watch


def watch_of(cell: Cell) -> Watch | None:
    return msgspec.json.decode(cell.watch, type=Watch) if cell.watch else None


def news(watch: Watch, view: Snapshot) -> str | None:
    """Returns how the watched cells or runs have ended, unless the sensor has already seen that.

    The text is only ever compared with `Watch.seen`, so that one ending causes one early look.
    """
    ending = _ending(watch, view)
    return None if ending == watch.seen else ending


def pokes_early(watch: Watch, view: Snapshot) -> bool:
    """Under `compat`, a rescheduled sensor sees a cleared run end only at its next poke, as in Airflow."""
    if not news(watch, view):
        return False
    runs = view.source.runs_named(view.dags[watch.dag_id or ""], (), watch.logical_dates)
    return view.settings.compat == "none" or not any(run.cleared for run in runs)


def _ending(watch: Watch, view: Snapshot) -> str | None:
    dag = view.dags.get(watch.dag_id or "")
    if dag is None or not watch.ends_on:
        return None
    runs = view.source.runs_named(dag, watch.run_ids, watch.logical_dates)
    states: set[str]
    ended: set[str]
    if watch.task_ids:
        task_ids = frozenset(watch.task_ids)
        states = {state for run in runs for state in run.cells.states(task_ids) - {State.REMOVED}}
        ended = {state for state in states if state in FINAL}
    else:
        states = {run.state for run in runs}
        ended = states - LIVE_RUNS
    awaited = ended.intersection(watch.ends_on)
    if awaited and awaited == states and len(runs) >= max(len(watch.run_ids), len(watch.logical_dates)):
        tries = sum(cell.try_number for run in runs for one in watch.task_ids for cell in run.cells.of(one))
        return f"all {' '.join(sorted(awaited))} after {tries} tries"
    # One failure or skip may end the wait while the rest are still at work.
    others = awaited - {State.SUCCESS}
    return f"some {' '.join(sorted(others))}" if others else None
