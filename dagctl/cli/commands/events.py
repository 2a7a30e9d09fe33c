from datetime import datetime, tzinfo

from dagctl.cli import output, selecting
from dagctl.cli.options import Last, MapIndex, MaybeDag, MaybeRun, MaybeTask, RunOption
from dagctl.cli.session import Session
from dagctl.errors import Refused
from dagctl.store import history

_LISTED_BY_DEFAULT = 200


def events(
    session: Session,
    dag: MaybeDag = None,
    task: MaybeTask = None,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    last: Last = None,
) -> None:
    """List every change of state in order, and who made it.

    Example:
      dagctl events nightly_orders --run latest
    """
    run_text = selecting.either_run(run, run_option)
    if dag is None and run_text:
        raise Refused("--run needs a DAG.")
    with session.reading() as reader:
        one = None if dag is None else session.dag(reader, dag)
        found = selecting.find_run(reader, one, run_text) if one and run_text is not None else None
        task_ids = (
            selecting.find_tasks(one, task, [found] if found else []) if one and task is not None else None
        )
        newest = last or (None if session.flags.json or found else _LISTED_BY_DEFAULT)
        listed = history.events(reader.store, one, found, task_ids, map_index, newest)
    if session.flags.json:
        keys = [{"old": "from", "new": "to"}.get(name, name) for name in history.Event._fields]
        output.document({"events": [dict(zip(keys, event, strict=True)) for event in listed]})
        return
    if not listed:
        output.say("No events match.")
        return
    zone = one.graph.zone if one else None
    headers = [
        f"time ({one.graph.zone_name if one else 'UTC'})",
        "DAG",
        "run",
        "task",
        "try",
        "from",
        "to",
        "by",
        "note",
    ]
    shown = [
        index for index in range(len(headers)) if not (index == 1 and one) and not (index == 2 and found)
    ]
    rows = [_row(event, zone) for event in listed]
    output.say(
        output.table(([row[index] for index in shown] for row in rows), [headers[index] for index in shown])
    )
    if not last and len(listed) == newest:
        output.note(f"These are the newest {newest}. --last N or --json gives more.")


def _row(event: history.Event, zone: tzinfo | None) -> list[str]:
    time = datetime.fromisoformat(event.time)
    index = f"[{event.map_index}]" if event.map_index is not None and event.map_index >= 0 else ""
    return [
        f"{time.astimezone(zone) if zone else time:%Y-%m-%d %H:%M:%S.%f}"[:-3],
        event.dag_id,
        event.run_id,
        f"{event.task_id}{index}" if event.task_id else "(run)",
        str(event.try_number or ""),
        event.old or "",
        output.state_word(event.new),
        event.actor,
        output.one_line(event.note or "", 100),
    ]
