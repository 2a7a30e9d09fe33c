from dagctl.cli import output
from dagctl.cli.options import Last, MapIndex, MaybeDags, MaybeRun, MaybeTask, Owners, RunOption, Tags
from dagctl.cli.render import events as render
from dagctl.cli.session import Session
from dagctl.queries import selecting
from dagctl.queries.events import event_list

_LISTED_BY_DEFAULT = 200


def events(
    session: Session,
    dag: MaybeDags = None,
    task: MaybeTask = None,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    last: Last = None,
    tags: Tags = None,
    owners: Owners = None,
) -> None:
    """List every change of state in order, and who made it.

    Example:
      dagctl events nightly_orders --run latest
    """
    run_text = selecting.either_run(run, run_option)
    chosen = session.choose_for_cells(dag, task, run_text, tags, owners)
    newest = last or (None if session.flags.json or run_text else _LISTED_BY_DEFAULT)
    with session.reading() as reader:
        found = event_list(session.project, reader, chosen, task, run_text, map_index, newest)
    session.show(found, render.document, render.lines)
    if not (last or session.flags.json) and newest and len(found.events) + len(found.pauses) >= newest:
        output.note(f"These are the newest {newest}. --last N or --json gives more.")
