"""The store's format, as migrations. One that has been released is never edited: add another.

Times are ISO 8601 text in UTC, which sorts as the times do.
"""

from dagctl.store import format_2, format_3
from dagctl.store.library import Database, Migrations

migrations = Migrations("dagctl")


@migrations(name="001_first_format")
def first_format(db: Database) -> None:
    db.executescript(
        """
        CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

        CREATE TABLE dag_file (
            path TEXT PRIMARY KEY,
            report TEXT NOT NULL
        ) WITHOUT ROWID;

        CREATE TABLE dag (
            dag_id TEXT PRIMARY KEY,
            path TEXT NOT NULL,
            runtime TEXT NOT NULL,
            digest TEXT NOT NULL,
            first_seen TEXT NOT NULL,
            paused INTEGER NOT NULL DEFAULT 0,
            pause_note TEXT,
            problem TEXT,
            gone INTEGER NOT NULL DEFAULT 0,
            last_start TEXT,
            last_end TEXT,
            next_due TEXT,
            pruned_before TEXT
        );

        -- Apart from its DAG's row, which changes often, because it can be megabytes long.
        CREATE TABLE dag_structure (dag_id TEXT PRIMARY KEY REFERENCES dag, spec TEXT NOT NULL);

        CREATE TABLE backfill (
            id INTEGER PRIMARY KEY,
            max_active_runs INTEGER NOT NULL CHECK (max_active_runs > 0),
            backwards INTEGER NOT NULL,
            size INTEGER NOT NULL
        );

        CREATE TABLE run (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            dag_id TEXT NOT NULL REFERENCES dag,
            run_id TEXT NOT NULL,
            run_type TEXT NOT NULL,
            state TEXT NOT NULL,
            run_after TEXT NOT NULL,
            logical_date TEXT,
            interval_start TEXT,
            interval_end TEXT,
            covers_until TEXT,
            conf TEXT NOT NULL,
            digest TEXT NOT NULL,
            backfill INTEGER REFERENCES backfill,
            ignore_past INTEGER NOT NULL DEFAULT 0,
            cleared INTEGER NOT NULL DEFAULT 0,
            displaced INTEGER NOT NULL DEFAULT 0,
            started_at TEXT,
            ended_at TEXT,
            timer_since TEXT,
            timer_seconds REAL NOT NULL DEFAULT 0,
            note TEXT,
            -- The token of the try that triggered it.
            triggered_by TEXT,
            UNIQUE (dag_id, run_id),
            UNIQUE (dag_id, logical_date)
        );
        CREATE INDEX run_by_date ON run (dag_id, coalesce(logical_date, run_after));
        CREATE INDEX run_live ON run (dag_id) WHERE state IN ('queued', 'running');
        CREATE INDEX run_on_schedule ON run (dag_id, logical_date, covers_until)
            WHERE run_type IN ('scheduled', 'backfill');

        CREATE TABLE cell (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            -- Copies of its run's, so that a chain can be followed through one index.
            dag_id TEXT NOT NULL,
            logical_date TEXT,
            task_id TEXT NOT NULL,
            map_index INTEGER NOT NULL,
            state TEXT NOT NULL DEFAULT 'none',
            try_number INTEGER NOT NULL DEFAULT 0,
            retry_base INTEGER NOT NULL DEFAULT 0,
            token TEXT,
            due_at TEXT,
            queued_at TEXT,
            started_at TEXT,
            ended_at TEXT,
            first_poke_at TEXT,
            returned INTEGER NOT NULL DEFAULT 0,
            length INTEGER,
            skips TEXT,
            cleared INTEGER NOT NULL DEFAULT 0,
            marked INTEGER NOT NULL DEFAULT 0,
            note TEXT,
            stale INTEGER,
            watch TEXT,
            UNIQUE (run, task_id, map_index),
            CONSTRAINT running_has_a_token CHECK (state != 'running' OR token IS NOT NULL),
            CONSTRAINT token_is_in_use CHECK (token IS NULL OR state = 'queued' OR state = 'running')
        );
        CREATE INDEX cell_holding_slots ON cell (run) WHERE state = 'queued' OR state = 'running';
        CREATE INDEX cell_in_chain ON cell (dag_id, task_id, logical_date)
            WHERE state = 'success' OR state = 'skipped' OR state = 'running';
        CREATE INDEX cell_of_note ON cell (dag_id)
            WHERE state = 'failed' OR state = 'upstream_failed' OR marked = 1 OR stale IS NOT NULL
                OR note GLOB 'the run outlasted*';

        CREATE TABLE try (
            cell INTEGER NOT NULL REFERENCES cell ON DELETE CASCADE,
            number INTEGER NOT NULL,
            queued_at TEXT,
            started_at TEXT NOT NULL,
            ended_at TEXT,
            outcome TEXT,
            error TEXT,
            host TEXT NOT NULL,
            log TEXT NOT NULL,
            rendered TEXT,
            resume TEXT,
            PRIMARY KEY (cell, number)
        ) WITHOUT ROWID;

        CREATE TABLE event (
            id INTEGER PRIMARY KEY,
            run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            -- Null for a run's own change.
            cell INTEGER,
            time TEXT NOT NULL,
            try_number INTEGER,
            old TEXT,
            new TEXT NOT NULL,
            actor TEXT NOT NULL,
            note TEXT
        );
        CREATE INDEX event_by_run ON event (run);

        CREATE TABLE handoff (
            token TEXT PRIMARY KEY,
            dag_id TEXT NOT NULL,
            run INTEGER NOT NULL,
            cell INTEGER,
            notice INTEGER,
            executor TEXT NOT NULL,
            owner TEXT NOT NULL,
            phase TEXT NOT NULL,
            claim TEXT,
            pid INTEGER,
            host TEXT
        ) WITHOUT ROWID;

        -- A callback that is owed.
        CREATE TABLE notice (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            cell INTEGER,
            try_number INTEGER NOT NULL,
            callback TEXT NOT NULL,
            reason TEXT NOT NULL
        );

        CREATE TABLE xcom (
            cell INTEGER NOT NULL REFERENCES cell ON DELETE CASCADE,
            key TEXT NOT NULL,
            value TEXT NOT NULL,
            UNIQUE (cell, key)
        );

        CREATE TABLE asset_event (
            id INTEGER PRIMARY KEY,
            name TEXT NOT NULL,
            uri TEXT NOT NULL,
            time TEXT NOT NULL,
            event TEXT NOT NULL
        );
        CREATE INDEX asset_event_by_name ON asset_event (name);
        CREATE INDEX asset_event_by_uri ON asset_event (uri);

        -- An event that a DAG is scheduled on, and the run that took it, once there is one.
        CREATE TABLE asset_delivery (
            event INTEGER NOT NULL REFERENCES asset_event,
            dag_id TEXT NOT NULL,
            run INTEGER REFERENCES run ON DELETE CASCADE
        );
        CREATE INDEX asset_delivery_by_run ON asset_delivery (run, dag_id);

        CREATE TABLE pool (name TEXT PRIMARY KEY, value INTEGER NOT NULL CHECK (value >= 0));
        INSERT INTO pool VALUES ('default_pool', 128);
        CREATE TABLE variable (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE connection (name TEXT PRIMARY KEY, value TEXT NOT NULL);
        """
    )


migrations(name="002_second_format")(format_2.migrate)
migrations(name="003_third_format")(format_3.migrate)
