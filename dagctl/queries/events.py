"""The changes of state that the ledger has recorded."""

from msgspec import Struct

from dagctl.core.model.dag_filter import DagChoice
from dagctl.core.model.records import Dag
from dagctl.project.project import Project
from dagctl.queries import selecting
from dagctl.store import history
from dagctl.store.reader import Reader

Event = history.Event
PauseEvent = history.PauseEvent
ChangeEvent = history.ChangeEvent


class EventList(Struct, frozen=True):
    # These are the DAG and the run that the events were chosen by, if any.
    dag: Dag | None
    run_id: str | None
    events: list[Event]
    # These belong to a whole DAG, so there are none if a run, a task or a map index was chosen.
    pauses: list[PauseEvent]
    changes: list[ChangeEvent]
    # The most that were asked for. Each of the lists is cut to this length by itself.
    newest: int | None


def event_list(
    project: Project,
    reader: Reader,
    chosen: DagChoice = None,
    task: str | None = None,
    run_text: str | None = None,
    map_index: int | None = None,
    newest: int | None = None,
) -> EventList:
    dags = None if chosen is None else project.dags(reader, chosen)
    dag = dags[0] if dags and isinstance(chosen, str) else None
    run = selecting.find_run(reader, dag, run_text) if dag and run_text is not None else None
    task_ids = selecting.find_tasks(dag, task, [run] if run else []) if dag and task is not None else None
    events = history.events(reader.store, dags, run, task_ids, map_index, newest)
    whole_dags = run is None and task_ids is None and map_index is None
    pauses = history.pause_events(reader.store, dags, newest) if whole_dags else []
    changes = history.change_events(reader.store, dags, newest) if whole_dags else []
    return EventList(dag, run.run_id if run else None, events, pauses, changes, newest)
