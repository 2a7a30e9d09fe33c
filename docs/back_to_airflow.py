"""Writes what dagctl has run into Airflow's database, so that Airflow goes on from the very next window.

Run it in a clone of dagctl with Airflow's own Python, while neither scheduler is at work: see takeover.md.
It is one transaction, and runs no task, callback or listener.
"""

import json
import sqlite3
import sys
from datetime import datetime
from importlib import import_module
from pathlib import Path

import airflow
from airflow.models import DagModel, DagRun, TaskInstance, xcom
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskmap import TaskMap
from airflow.utils import types
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState

IS_2 = airflow.__version__.startswith("2.")
if IS_2:
    from airflow.models.dataset import DatasetDagRunQueue as Queued
    from airflow.models.dataset import DatasetEvent as Event
    from airflow.models.dataset import DatasetModel as Asset

    serialize = xcom.BaseXCom.serialize_value
else:
    from airflow.models.asset import AssetDagRunQueue as Queued
    from airflow.models.asset import AssetEvent as Event
    from airflow.models.asset import AssetModel as Asset
    from airflow.models.asset_state_store import AssetStateStoreModel as AssetState
    from airflow.sdk.serde import serialize

# This package reads dagctl's XComs, and needs only the standard library.
sys.path.append(str(Path(__file__).resolve().parents[1] / "dagctl" / "sdk" / "running"))
xcom_json = import_module("xcom_json")
sys.path.pop()

FORMAT = "003_third_format"
ASSET = "dataset" if IS_2 else "asset"
XCOMS = (xcom.BaseXCom if IS_2 else xcom.XComModel).__table__
RUN_TYPES = {"asset_triggered": "dataset_triggered", "operator_triggered": "manual"} if IS_2 else {}
KEPT_STATES = ("success", "failed", "skipped", "upstream_failed", "removed", "up_for_retry")
CHANGED_RUNS = """
    SELECT * FROM run WHERE dag_id = ? AND NOT EXISTS (
        SELECT 1 FROM imported_run WHERE imported_run.run = run.id
        AND last_event = (SELECT max(id) FROM event WHERE event.run = run.id)
    ) ORDER BY id
"""


def refuse(why):
    sys.exit(f"Nothing was changed. {why}")


def time(text):
    return text and datetime.fromisoformat(text)


def create_run(session, dag, run):
    start, end = time(run["interval_start"]), time(run["interval_end"])
    date, run_after = time(run["logical_date"]), time(run["run_after"])
    if IS_2:
        date = date or run_after
        particulars = {"execution_date": date, "data_interval": (start or date, end or date)}
    else:
        particulars = {
            "logical_date": date,
            "data_interval": (start, end) if date and start else None,
            "run_after": run_after,
            "triggered_by": types.DagRunTriggeredByType.CLI,
        }
    return dag.create_dagrun(
        run_id=run["run_id"],
        run_type=types.DagRunType(RUN_TYPES.get(run["run_type"], run["run_type"])),
        conf=json.loads(run["conf"]),
        state=DagRunState.QUEUED,
        session=session,
        **particulars,
    )


def copy_run(store, session, dag, run):
    theirs = session.query(DagRun).filter_by(dag_id=dag.dag_id, run_id=run["run_id"]).one_or_none()
    theirs = theirs or create_run(session, dag, run)
    theirs.state = DagRunState(run["state"])
    theirs.start_date, theirs.end_date = time(run["started_at"]), time(run["ended_at"])
    instances = {(one.task_id, one.map_index): one for one in theirs.get_task_instances(session=session)}
    cells = store.execute("SELECT * FROM cell WHERE run = ?", [run["id"]]).fetchall()
    for cell in cells:
        if dag.has_task(cell["task_id"]):
            task = dag.get_task(cell["task_id"])
            instance = instances.pop((task.task_id, cell["map_index"]), None)
            copy_cell(session, theirs, task, cell, instance)
            copy_xcoms(store, session, theirs, cell)
    # What is left of a mapped task is its placeholder, or items that it no longer has.
    known = {cell["task_id"] for cell in cells}
    of_run = session.query(TaskInstance).filter_by(dag_id=dag.dag_id, run_id=run["run_id"])
    for task_id, index in instances:
        if task_id in known:
            of_run.filter_by(task_id=task_id, map_index=index).delete()


def copy_cell(session, run, task, cell, instance):
    if instance is None:
        version = {} if IS_2 else {"dag_version_id": run.created_dag_version_id}
        instance = TaskInstance(task, run_id=run.run_id, map_index=cell["map_index"], **version)
        session.add(instance)
    instance.state = cell["state"] if cell["state"] in KEPT_STATES else None
    instance.try_number, instance.max_tries = cell["try_number"], cell["retry_base"] + task.retries
    instance.start_date, instance.end_date = time(cell["started_at"]), time(cell["ended_at"])
    session.flush()


def copy_xcoms(store, session, run, cell):
    place = {"dag_id": run.dag_id, "run_id": run.run_id}
    place |= {"task_id": cell["task_id"], "map_index": cell["map_index"]}
    session.execute(XCOMS.delete().filter_by(**place))
    if cell["length"] is not None:
        session.merge(TaskMap(**place, length=cell["length"], keys=None))
    for key, text in store.execute("SELECT key, value FROM xcom WHERE cell = ?", [cell["id"]]):
        try:
            value = serialize(xcom_json.loads(text))
        except Exception as error:
            print("Left out, and its DAG is paused: the XCom", key, "of", *place.values(), f"({error})")
            session.get(DagModel, run.dag_id).is_paused = True
            continue
        session.execute(XCOMS.insert().values(**place, dag_run_id=run.id, key=key, value=value))


def copy_asset_events(store, session, dag_ids):
    """Replaces Airflow's queue of updates too, since dagctl may have started runs for those."""
    session.query(Queued).filter(Queued.target_dag_id.in_(dag_ids)).delete(synchronize_session=False)
    for row in store.execute("SELECT * FROM asset_event ORDER BY id"):
        named = {"uri": airflow.Dataset(row["name"]).uri} if IS_2 else {"name": row["name"]}
        asset = session.query(Asset).filter_by(**named).first()
        if asset is None:
            print(f"Left out, as Airflow does not know the asset: an update of {row['name']}")
            continue
        of_asset, ours = {f"{ASSET}_id": asset.id}, json.loads(row["event"])
        event = session.query(Event).filter_by(**of_asset, timestamp=time(row["time"])).first()
        if event is None:
            event = Event(
                **of_asset,
                timestamp=time(row["time"]),
                extra=ours["asset"].get("extra", {}),
                source_dag_id=ours["source_run"]["dag_id"],
                source_run_id=ours["source_run"]["run_id"],
                source_task_id=ours["source_task_id"],
                source_map_index=ours["source_map_index"],
            )
            session.add(event)
        for dag_id, key, run_id in store.execute(
            """SELECT asset_delivery.dag_id, asset_delivery.run, run_id
            FROM asset_delivery LEFT JOIN run ON run.id = asset_delivery.run WHERE event = ?""",
            [row["id"]],
        ):
            if key is None and dag_id in dag_ids:
                session.merge(Queued(**of_asset, target_dag_id=dag_id, created_at=event.timestamp))
            elif run := session.query(DagRun).filter_by(dag_id=dag_id, run_id=run_id).one_or_none():
                consumed = getattr(run, f"consumed_{ASSET}_events")
                if event not in consumed:
                    consumed.append(event)
        session.flush()


def copy_asset_states(store, session):
    for name, key, value in store.execute("SELECT asset, key, value FROM asset_state"):
        for asset in session.query(Asset).filter_by(name=name):
            session.merge(AssetState(asset_id=asset.id, key=key, value=value))


def require_fit(store):
    try:
        found = store.execute("SELECT max(name) FROM _sqlite_migrations").fetchone()[0]
    except sqlite3.Error as error:
        refuse(f"Give the file that `dagctl db backup` has written ({error}).")
    if found != FORMAT:
        refuse(f"The store has format {found}, not {FORMAT}. Use the script of the dagctl that wrote it.")
    if store.execute("SELECT 1 FROM cell WHERE state IN ('running', 'deferred')").fetchone():
        refuse("A task is running or deferred in dagctl. Let it end or clear it, and make a new backup.")


def go_back(store, session):
    paused = dict(store.execute("SELECT dag_id, paused FROM dag WHERE NOT gone ORDER BY dag_id").fetchall())
    for dag_id, is_paused in paused.items():
        dag = SerializedDagModel.get_dag(dag_id, session=session)
        if dag is None:
            refuse(f"Airflow lacks {dag_id}. Give it the file, and run `airflow dags reserialize`.")
        model = session.get(DagModel, dag_id)
        # Airflow works out the next run anew when it next reads the file.
        model.is_paused, model.next_dagrun_create_after = bool(is_paused), None
        runs = store.execute(CHANGED_RUNS, [dag_id]).fetchall()
        for run in runs:
            copy_run(store, session, dag, run)
        print(f"{dag_id}: {len(runs)} new or changed runs")
    copy_asset_events(store, session, list(paused))
    if not IS_2:
        copy_asset_states(store, session)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        refuse("Give the file that `dagctl db backup` has written.")
    copy = sqlite3.connect(f"{Path(sys.argv[1]).resolve().as_uri()}?mode=ro", uri=True)
    copy.row_factory = sqlite3.Row
    require_fit(copy)
    with create_session() as transaction:
        go_back(copy, transaction)
    print("Done. Airflow's scheduler may start.")
