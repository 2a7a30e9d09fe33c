"""The migration from format 1 to format 2."""

from dagctl.store.library import Database


def migrate(db: Database) -> None:
    # The unexpected error that last kept the DAG from being planned.
    db.table("dag").add_column("fault", str)
    db.table("dag").add_column("absent_since", str)
    db.table("dag").add_column("late_from", str)

    _add_timed_out(db)
    _add_cross_links(db)
    _add_absences(db)
    _add_alerts(db)
    _add_revisions(db)
    db.executescript(
        """
        -- These are apart from `event`, each row of which belongs to a run.
        CREATE TABLE pause_event (
            id INTEGER PRIMARY KEY,
            dag_id TEXT NOT NULL REFERENCES dag,
            time TEXT NOT NULL,
            paused INTEGER NOT NULL,
            actor TEXT NOT NULL,
            note TEXT
        );

        -- A run from Airflow, with a hash of what was imported and the last event that the import wrote.
        CREATE TABLE imported_run (
            run INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE,
            digest TEXT NOT NULL,
            last_event INTEGER NOT NULL
        );

        -- A secret that one of the cell's XComs holds, which is masked for whoever pulls them.
        CREATE TABLE xcom_secret (
            cell INTEGER NOT NULL REFERENCES cell ON DELETE CASCADE,
            secret TEXT NOT NULL,
            PRIMARY KEY (cell, secret)
        ) WITHOUT ROWID;

        -- The state stores. Their values are JSON.
        CREATE TABLE task_state (
            cell INTEGER NOT NULL REFERENCES cell ON DELETE CASCADE,
            key TEXT NOT NULL,
            value TEXT NOT NULL,
            UNIQUE (cell, key)
        );
        CREATE TABLE asset_state (
            asset TEXT NOT NULL,
            key TEXT NOT NULL,
            value TEXT NOT NULL,
            UNIQUE (asset, key)
        );
        """
    )


def _add_cross_links(db: Database) -> None:
    db.executescript(
        """
        ALTER TABLE cell ADD COLUMN in_repair INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE run ADD COLUMN replaced_by TEXT;

        -- The columns mean what the fields of `CrossLink` mean.
        CREATE TABLE cross_link (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            kind TEXT NOT NULL,
            run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            cell INTEGER,
            source_run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            source_task TEXT,
            source_index INTEGER,
            tries INTEGER NOT NULL,
            asset TEXT,
            stale INTEGER,
            awaited INTEGER NOT NULL
        );
        CREATE INDEX cross_link_by_run ON cross_link (run);
        CREATE INDEX cross_link_by_source ON cross_link (source_run);

        CREATE TABLE accepted_hole (
            id INTEGER PRIMARY KEY,
            dag_id TEXT NOT NULL REFERENCES dag,
            kind TEXT NOT NULL,
            task_id TEXT,
            date TEXT NOT NULL,
            until TEXT,
            fingerprint TEXT NOT NULL,
            time TEXT NOT NULL,
            note TEXT
        );
        CREATE INDEX accepted_hole_by_dag ON accepted_hole (dag_id);
        """
    )


def _add_absences(db: Database) -> None:
    db.executescript(
        """
        -- The columns mean what the fields of `Absence` mean.
        CREATE TABLE task_absence (
            id INTEGER PRIMARY KEY,
            dag_id TEXT NOT NULL REFERENCES dag,
            task_id TEXT NOT NULL,
            after_run INTEGER NOT NULL,
            last_run INTEGER,
            was_chain INTEGER NOT NULL,
            successor TEXT,
            -- A tick has seen that the task left, and has warned if it had to.
            announced INTEGER NOT NULL DEFAULT 0
        );
        CREATE INDEX task_absence_by_task ON task_absence (dag_id, task_id);
        CREATE INDEX cell_removed ON cell (dag_id) WHERE state = 'removed';
        """
    )


def _add_alerts(db: Database) -> None:
    db.executescript(
        """
        -- The outbox. A destination is known by a hash, since its URL may hold a token.
        CREATE TABLE alert (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            destination TEXT NOT NULL,
            label TEXT NOT NULL,
            time TEXT NOT NULL,
            alert TEXT NOT NULL,
            attempts INTEGER NOT NULL DEFAULT 0,
            error TEXT,
            sent_at TEXT
        );

        -- An sla or a deadline whose callback has been owed once.
        CREATE TABLE noticed_miss (
            dag_id TEXT NOT NULL,
            key TEXT NOT NULL,
            PRIMARY KEY (dag_id, key)
        ) WITHOUT ROWID;

        CREATE TABLE failed_callback (
            id INTEGER PRIMARY KEY,
            run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            -- Null for a callback of the DAG.
            cell INTEGER,
            try_number INTEGER NOT NULL,
            time TEXT NOT NULL,
            message TEXT NOT NULL
        );
        CREATE INDEX failed_callback_by_run ON failed_callback (run);
        CREATE INDEX failed_callback_by_time ON failed_callback (time);

        -- A problem that a destination has an alert for, and no recovery yet.
        CREATE TABLE told_problem (
            destination TEXT NOT NULL,
            id TEXT NOT NULL,
            problem TEXT NOT NULL,
            time TEXT NOT NULL,
            PRIMARY KEY (destination, id)
        );
        """
    )


def _add_revisions(db: Database) -> None:
    db.executescript(
        """
        -- A DAG's row takes the next number whenever the DAG changes. The empty id stands for all DAGs.
        CREATE TABLE revision (number INTEGER PRIMARY KEY, dag_id TEXT NOT NULL UNIQUE);
        INSERT INTO revision (dag_id) SELECT '' UNION SELECT dag_id FROM dag;
        CREATE TRIGGER revision_of_new_dag AFTER INSERT ON dag BEGIN
            INSERT INTO revision (dag_id) SELECT new.dag_id EXCEPT SELECT dag_id FROM revision
            WHERE dag_id = new.dag_id;
        END;
        """
    )
    of_run = "(SELECT dag_id FROM run WHERE id = {row}.%s)"
    owners = {
        **dict.fromkeys(("dag", "run", "cell", "asset_delivery"), ("{row}.dag_id",)),
        **dict.fromkeys(("dag_file", "dag_structure", "pool"), ("''",)),
        "cross_link": (of_run % "run", of_run % "source_run"),
    }
    for table, dag_ids in owners.items():
        for action, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")):
            steps = "".join(
                "UPDATE revision SET number = (SELECT max(number) + 1 FROM revision) "
                f"WHERE dag_id = {dag_id.format(row=row)};"
                for dag_id in dag_ids
            )
            name = f"revise_on_{table}_{action.lower()}"
            db.execute(f"CREATE TRIGGER {name} AFTER {action} ON {table} BEGIN {steps} END")


def _add_timed_out(db: Database) -> None:
    """Format 1 knew a cell that a dagrun_timeout had skipped only by the words of its note."""
    by_its_note = "state = 'skipped' AND marked = 0 AND coalesce(note, '') GLOB 'the run outlasted*'"
    db.execute("ALTER TABLE cell ADD COLUMN timed_out INTEGER NOT NULL DEFAULT 0")
    db.execute(f"UPDATE cell SET timed_out = 1 WHERE {by_its_note}")
    db.execute("DROP INDEX cell_of_note")
    db.execute(
        """CREATE INDEX cell_of_note ON cell (dag_id)
        WHERE state = 'failed' OR state = 'upstream_failed' OR marked = 1 OR stale IS NOT NULL
            OR timed_out = 1"""
    )
    # A tick of format 1 may still be running, and it changes the note without the new column.
    db.execute(
        f"""CREATE TRIGGER timed_out_in_format_1 AFTER UPDATE OF note ON cell
        WHEN new.note IS NOT old.note AND new.timed_out = old.timed_out
            AND (old.note GLOB 'the run outlasted*' OR new.note GLOB 'the run outlasted*')
        BEGIN UPDATE cell SET timed_out = ({by_its_note}) WHERE id = new.id; END"""
    )
