"""`airflow tasks`, and `airflow dags test`."""

import re
from argparse import Namespace

from dagctl.cli import output
from dagctl.cli.commands import clear, test, why
from dagctl.cli.commands.airflow.dags import all_dags, one_dag, run_named
from dagctl.cli.commands.airflow.table import (
    Unsupported,
    command,
    confirm,
    iso,
    matching,
    moment,
    number,
    print_rows,
)
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.states import State
from dagctl.core.rules.reach import tasks_reached
from dagctl.core.text.commands import Command
from dagctl.project.times import looks_like_time, parse_range
from dagctl.queries import selecting
from dagctl.queries.show import cell_record
from dagctl.scheduler.changes.clearing import Selection
from dagctl.store.ledger import Ledger
from dagctl.store.reader import Reader

_CELL = "dag_id task_id run --map-index="


def _run(session: Session, reader: Reader, given: Namespace) -> Run:
    if run := run_named(session, reader, given):
        return run
    raise Refused(f"{given.dag_id} has no run {given.run}. To list them:", Command("runs", (given.dag_id,)))


def _cell(session: Session, reader: Reader, given: Namespace) -> Cell:
    return selecting.find_cell(_run(session, reader, given), given.task_id, number(given.map_index, -1))


@command("tasks list", "dag_id")
def list_tasks(session: Session, given: Namespace) -> None:
    output.say_lines(sorted(one_dag(session, given.dag_id).graph.tasks))


@command("tasks state", _CELL)
def state(session: Session, given: Namespace) -> None:
    with session.reading(mention_due_work=False) as reader:
        found = _cell(session, reader, given).state
    output.say("None" if found is State.NONE else found)


@command("tasks states-for-dag-run", "dag_id run -o")
def states(session: Session, given: Namespace) -> None:
    with session.reading(mention_due_work=False) as reader:
        run = _run(session, reader, given)
        no_state = None if session.project.settings.compat == "airflow2" else ""
        is_mapped = any(cell.map_index >= 0 for cell in run.cells)
        rows = [
            {"dag_id": given.dag_id, "execution_date": iso(run.logical_date), "task_id": cell.task_id}
            | {"state": no_state if cell.state is State.NONE else cell.state}
            | {"start_date": iso(cell.started_at), "end_date": iso(cell.ended_at)}
            | ({"map_index": str(cell.map_index) if cell.map_index >= 0 else ""} if is_mapped else {})
            | {"logical_date": iso(run.logical_date)}
            for cell in sorted(run.cells, key=lambda cell: (cell.task_id, cell.map_index))
        ]
    print_rows(given, rows)


@command("tasks failed-deps", _CELL)
def failed_deps(session: Session, given: Namespace) -> int:
    with session.reading(mention_due_work=False) as reader:
        cell = _cell(session, reader, given)
    return why.why(session, given.dag_id, cell.task_id, cell.run.run_id, map_index=cell.map_index)


@command("tasks render", _CELL)
def render(session: Session, given: Namespace) -> None:
    with session.reading(mention_due_work=False) as reader:
        cell = run_named(session, reader, given) and _cell(session, reader, given)
        record = cell and cell_record(session.project, reader, cell)
    if not (record and record.tries):
        raise Unsupported(
            "Templates are rendered only by a try, and this cell has had none. Use `dagctl test`."
        )
    output.note("This is what its last try rendered.")
    for name, value in record.rendered.items():
        output.raw(f"# {'-' * 58}\n# property: {name}\n# {'-' * 58}\n{value}\n\n")


@command(
    "tasks clear",
    "dag_id --task-regex/-t= --start-date/-s= --end-date/-e= --upstream/-u --downstream/-d --only-failed/-f "
    "--dag-regex/-R --exclude-subdags/-x --exclude-parentdag/-X --yes/-y",
    changes=True,
)
def clear_tasks(session: Session, given: Namespace) -> None:
    known = [dag.dag_id for dag in all_dags(session)]
    dag_ids = matching(given.dag_id, known) if given.dag_regex else [one_dag(session, given.dag_id).dag_id]
    first, final = moment(session, given.start_date), moment(session, given.end_date)
    # A once-only cell runs again only if the expression, or one of its alternatives, spells out its task.
    spelled = re.split(r"[|()^$]", (given.task_regex or "").replace("\\.", "."))

    def select(ledger: Ledger, dag_id: str) -> Selection:
        dag = ledger.view.dags[dag_id]
        runs = ledger.reader.runs_between(dag, *parse_range(first, final, dag.graph.zone, ledger.now))
        found = matching(given.task_regex or "", dag.graph.tasks)
        reached = tasks_reached(dag.graph, found, downstream=given.downstream, upstream=given.upstream)
        named = set(found).intersection(spelled)
        return Selection(dag, runs, sorted(reached), only_failed=given.only_failed, by_name=named)

    def clear_them(*, dry_run: bool) -> None:
        clear.clear_selected(
            session, lambda ledger: [select(ledger, one) for one in dag_ids], dry_run=dry_run
        )

    if not given.yes:
        clear_them(dry_run=True)
        confirm(given)
    clear_them(dry_run=False)


@command("tasks test", "dag_id task_id run? --map-index= --post-mortem/-m")
def test_task(session: Session, given: Namespace) -> int:
    date, conf = given.run, None
    if date and not looks_like_time(date):
        with session.reading(mention_due_work=False) as reader:
            run = _run(session, reader, given)
        date, conf = iso(run.date), run.conf
    index = number(given.map_index, -1)
    return test.test(
        session,
        given.dag_id,
        given.task_id,
        moment(session, date),
        conf=conf,
        map_index=None if index == -1 else index,
        pdb=given.post_mortem,
    )


@command("dags test", "dag_id date? --conf/-c= --mark-success-pattern=")
def test_dag(session: Session, given: Namespace) -> int:
    pattern = given.mark_success_pattern
    stubs = matching(f"^(?:{pattern})$", one_dag(session, given.dag_id).graph.tasks) if pattern else []
    return test.test(session, given.dag_id, time=moment(session, given.date), conf=given.conf, stubs=stubs)
