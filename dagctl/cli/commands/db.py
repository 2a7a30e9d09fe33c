from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.app import add_command, new_app
from dagctl.cli.options import DryRun, Yes, argument, option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused, StoreError
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.needed import needed_history
from dagctl.core.model.records import Dag
from dagctl.core.text.naming import count
from dagctl.project.times import parse_time_or_age
from dagctl.scheduler.changes.batches import Batches, split
from dagctl.scheduler.traces import prune_traces
from dagctl.store import retention, upkeep, versions
from dagctl.store.database import Store


def _describe() -> None:
    """Back up, check and prune the store.

    Example:
      dagctl db check
    """


def backup(
    session: Session, file: Annotated[str, argument("FILE", "Where the copy goes. It replaces a file there.")]
) -> None:
    """Copy the store. It is safe during a tick.

    To restore, stop all ticks, delete dagctl.db*, and put the copy there as dagctl.db.

    Example:
      dagctl db backup nightly.db
    """
    store, target = _store(session), Path(file)
    session.project.require_outside_store(target)
    with store.explained():
        upkeep.backup(store, target, to_restore=True)
    if session.flags.json:
        output.document({"path": str(target.absolute())})
    else:
        output.say(f"Copied the store to {target}.")


def check(session: Session) -> int:
    """Check SQLite's integrity and dagctl's own invariants.

    It exits 3 if the file is damaged, and 1 if an invariant is broken.

    Example:
      dagctl db check
    """
    store = _store(session)
    with store.read():
        if damage := upkeep.damage(store):
            raise StoreError(
                f"{store.path} is damaged: {damage[0]}. Put a copy made by `dagctl db backup` in its place."
            )
        problems = upkeep.broken_invariants(store)
    if session.flags.json:
        output.document({"ok": not problems, "problems": problems})
    else:
        output.say("\n".join(problems) or "The store is sound.")
    return int(bool(problems))


def prune(
    session: Session,
    before: Annotated[
        str, option("--before", metavar="TIME", help="Delete what is older than this time, or age: 36h, 30d.")
    ],
    logs_only: Annotated[bool, option("--logs-only", help="Delete only logs, and keep the history.")] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Delete old runs, tries and logs.

    What is unfinished or owed stays, with all that its repair needs. So do the last successful run and
    those after it, and every run that the schedule, a chain or a recent sensor or pull looks back to.

    Example:
      dagctl db prune --before 2026-01-01
      dagctl db prune --before 30d --logs-only
    """
    _store(session)
    home, now = session.project.home, session.project.clock.now()
    everywhere = parse_time_or_age(before, UTC, now)

    def cutoff(dag: Dag) -> datetime:
        return parse_time_or_age(before, dag.graph.zone, now)

    def prune_logs(batches: Batches) -> tuple[int, int, int]:
        with batches.planning() as ledger:
            dags = ledger.view.dags.values()
            logs = [log for dag in dags for log in upkeep.old_logs(ledger.store, dag, cutoff(dag))]
        logs = [log for log in logs if (home / log).exists()]
        # This makes a terminal ask first.
        batches.cells_changed += len(logs)
        for log in () if batches.preview else logs:
            _remove_log(home, log)
        return 0, 0, len(logs)

    def prune_history(batches: Batches) -> tuple[int, int, int]:
        runs = tries = 0
        with batches.planning() as ledger:
            dags = ledger.view.dags
            needed = needed_history(Classifier(ledger.view, now))
            kept = retention.what_to_keep(ledger.store, {dag: cutoff(dag) for dag in dags.values()}, needed)
            old = {dag_id: upkeep.prunable(ledger.store, dag, kept[dag_id]) for dag_id, dag in dags.items()}
        for dag_id, cells in old.items():
            for run_ids in split(cells, cells.__getitem__) if cells else ():
                with batches.batch() as ledger:
                    pruned = upkeep.prune(ledger.store, ledger.view.dags[dag_id], kept[dag_id], run_ids)
                    ledger.cells_deleted = pruned.runs + len(pruned.logs)
                runs, tries = runs + pruned.runs, tries + len(pruned.logs)
                for log in () if batches.preview else pruned.logs:
                    _remove_log(home, log)
        with batches.planning() as ledger:
            events = upkeep.prunable_asset_events(ledger.store, everywhere)
        for keys in split(events, lambda key: 1):
            with batches.batch() as ledger:
                upkeep.prune_asset_events(ledger.store, keys)
        with batches.batch() as ledger:
            versions.prune(ledger.store)
        return runs, tries, tries

    def report(pruned: tuple[int, int, int], made: bool) -> None:
        runs, tries, logs = pruned
        if made:
            prune_traces(home)
        if session.flags.json:
            output.document({"dry_run": not made, "runs": runs, "tries": tries, "logs": logs})
        else:
            what = f"{count(runs, 'run')}, and {tries:,} {'try' if tries == 1 else 'tries'} with their logs"
            if logs_only:
                what = count(logs, "log")
            output.say(
                f"{'Deleted' if made else 'Would delete'} {what}."
                if runs or logs
                else "Nothing is old enough to prune."
            )

    # Recording a changed file needs room, which the logs may have taken.
    action = prune_logs if logs_only else prune_history
    session.change(action, report, dry_run=dry_run, yes=yes, reads_files=not logs_only)


def _remove_log(home: Path, log: str) -> None:
    path = home / log
    with suppress(OSError):
        path.unlink(missing_ok=True)
        if [other.name for other in path.parent.iterdir()] == ["callbacks.log"]:
            (path.parent / "callbacks.log").unlink()
        path.parent.rmdir()


def _store(session: Session) -> Store:
    if session.project.existing_store() is None:
        raise Refused(
            f"There is no store in {session.project.home}. Run dagctl in a project's folder, or give --home."
        )
    return session.project.store


db = new_app(_describe)
for _command in (backup, check, prune):
    add_command(db, _command.__name__, _command)
