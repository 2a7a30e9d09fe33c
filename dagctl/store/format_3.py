"""The migration from format 2 to format 3. It runs with foreign keys off, since it makes `cell` anew."""

from dagctl.store import format_3_history
from dagctl.store.library import Database

_KEPT_CELL_COLUMNS = """id, run, dag_id, logical_date, task_id, map_index, state, try_number, retry_base,
    token, due_at, queued_at, started_at, ended_at, first_poke_at, returned, length, skips, cleared, note,
    stale, watch, in_repair"""
# Formats 1 and 2 told most endings apart by the words of a note.
_ENDING = """CASE
    WHEN timed_out THEN 'timed_out'
    WHEN marked AND note = 'its backfill was cancelled' THEN 'cancelled'
    WHEN marked AND note GLOB 'set_state() was called by *' THEN 'set_by_task'
    WHEN marked THEN 'marked'
    WHEN state = 'success' AND note = 'recorded as done elsewhere' THEN 'done_elsewhere'
    WHEN state = 'removed' AND note = 'its task is no longer in the DAG' THEN 'task_left'
    WHEN state = 'skipped' AND note GLOB '* no longer triggers its run' THEN 'not_triggered'
    WHEN state IN ('removed', 'upstream_failed') THEN 'rule'
    WHEN state = 'skipped' AND (started_at IS NULL OR try_number = 0) THEN 'rule'
    WHEN state = 'failed' AND note GLOB 'it would be mapped over *' THEN 'rule'
END"""


def migrate(db: Database) -> None:
    _make_cells_anew(db)
    _add_settlements(db)
    _add_gap_marks(db)
    db.executescript(
        """
        ALTER TABLE dag ADD COLUMN retired INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE dag ADD COLUMN paused_itself INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE dag ADD COLUMN resembles TEXT;
        ALTER TABLE dag ADD COLUMN first_date TEXT;
        UPDATE dag SET paused_itself = 1 WHERE paused AND (
            pause_note GLOB '*: max_consecutive_failed_dag_runs'
            OR pause_note GLOB 'its history is still in *'
        );
        UPDATE dag SET first_date = (
            SELECT min(logical_date) FROM run WHERE run.dag_id = dag.dag_id AND run_type = 'scheduled'
            AND id NOT IN (SELECT run FROM imported_run)
        );

        ALTER TABLE cross_link ADD COLUMN key TEXT;
        ALTER TABLE cross_link ADD COLUMN since TEXT;
        CREATE INDEX cross_link_to_earlier_runs ON cross_link (source_task) WHERE since IS NOT NULL;

        ALTER TABLE notice RENAME TO owed_callback;
        ALTER TABLE handoff RENAME COLUMN notice TO callback_id;
        ALTER TABLE handoff ADD COLUMN sent_at TEXT;

        ALTER TABLE try ADD COLUMN log_has_marks INTEGER NOT NULL DEFAULT 0;

        -- An event that reached a DAG while it was paused.
        CREATE TABLE missed_update (
            dag_id TEXT NOT NULL,
            event INTEGER NOT NULL REFERENCES asset_event,
            PRIMARY KEY (dag_id, event)
        ) WITHOUT ROWID;
        CREATE INDEX missed_update_by_event ON missed_update (event);

        -- What each cell of a mapped task was given in a run.
        CREATE TABLE mapped_items (
            dag_id TEXT NOT NULL,
            run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
            task_id TEXT NOT NULL,
            items TEXT NOT NULL,
            PRIMARY KEY (run, task_id)
        );

        -- A Variable, or a key of an asset's state, that a cell has read.
        CREATE TABLE cell_read (
            cell INTEGER NOT NULL REFERENCES cell ON DELETE CASCADE,
            name TEXT NOT NULL,
            PRIMARY KEY (cell, name)
        ) WITHOUT ROWID;

        CREATE INDEX cell_read_of_xcom ON cell_read (name) WHERE name GLOB '{*';

        -- The pools in which a deferred cell keeps its slots.
        CREATE TABLE pool_with_deferred (name TEXT PRIMARY KEY);

        -- When a DAG file was last imported, and a digest of what else a tick must import it again for.
        CREATE TABLE file_read (path TEXT PRIMARY KEY, time TEXT NOT NULL, context TEXT NOT NULL);
        DELETE FROM meta WHERE key GLOB 'read_at:*';

        -- When a tick that was given this DAG last came. The empty id stands for the ticks of all DAGs.
        CREATE TABLE served (dag_id TEXT PRIMARY KEY, time TEXT NOT NULL) WITHOUT ROWID;
        INSERT INTO served SELECT '', value FROM meta WHERE key = 'last_tick';

        -- The work that a problem has been about, as JSON. The problem is over once none of that is left.
        ALTER TABLE told_problem ADD COLUMN work TEXT NOT NULL DEFAULT '{}';
        UPDATE told_problem SET work = json_object('cells', json((
            SELECT json_group_array(cell.id) FROM run JOIN cell ON cell.run = run.id
            WHERE run.dag_id = json_extract(problem, '$.cell.dag_id')
                AND run_id = json_extract(problem, '$.cell.run_id')
                AND task_id = json_extract(problem, '$.cell.task_id')
        ))) WHERE id GLOB 'task:*' OR id GLOB 'timeout:*';
        -- The columns mean what the fields of `StoredAlert` mean.
        ALTER TABLE alert ADD COLUMN tried_at TEXT;
        ALTER TABLE alert ADD COLUMN reached TEXT NOT NULL DEFAULT '';
        ALTER TABLE alert ADD COLUMN dropped_by TEXT;

        -- `details` is a `Version` as JSON. The one with the highest `turn` was used last.
        CREATE TABLE version (
            dag_id TEXT NOT NULL,
            id TEXT NOT NULL,
            turn INTEGER NOT NULL,
            details TEXT NOT NULL,
            UNIQUE (dag_id, id)
        );
        CREATE TABLE source (digest TEXT PRIMARY KEY, text TEXT NOT NULL);
        ALTER TABLE try ADD COLUMN version TEXT;
        -- Which of its version's `in_tasks` it has loaded, as JSON.
        ALTER TABLE try ADD COLUMN used TEXT;
        -- The same of a try's earlier processes, where it was deferred or rescheduled.
        CREATE TABLE earlier_version (
            cell INTEGER NOT NULL REFERENCES cell ON DELETE CASCADE,
            number INTEGER NOT NULL,
            version TEXT NOT NULL,
            used TEXT NOT NULL,
            PRIMARY KEY (cell, number, version, used)
        ) WITHOUT ROWID;
        CREATE INDEX earlier_version_by_id ON earlier_version (version);
        ALTER TABLE run ADD COLUMN yields INTEGER NOT NULL DEFAULT 0;

        -- The user behind a person's change.
        ALTER TABLE event ADD COLUMN by_user TEXT;
        ALTER TABLE pause_event ADD COLUMN by_user TEXT;
        ALTER TABLE settlement ADD COLUMN by_user TEXT;
        -- A person's change that moves no run or cell, such as that of a Variable. It never holds a value.
        CREATE TABLE change_event (
            id INTEGER PRIMARY KEY,
            time TEXT NOT NULL,
            dag_id TEXT,
            what TEXT NOT NULL,
            by_user TEXT,
            note TEXT
        );

        -- Without these, a loop or the deletion of a row reads the whole of a table.
        CREATE INDEX asset_delivery_by_event ON asset_delivery (event);
        CREATE INDEX owed_callback_by_run ON owed_callback (run);
        CREATE INDEX pause_event_by_dag ON pause_event (dag_id);
        CREATE INDEX run_by_backfill ON run (backfill) WHERE backfill IS NOT NULL;
        CREATE INDEX task_absence_to_announce ON task_absence (dag_id, task_id)
            WHERE was_chain AND last_run IS NULL AND NOT announced;
        CREATE INDEX try_by_version ON try (version) WHERE version IS NOT NULL;
        CREATE INDEX version_by_turn ON version (dag_id, turn);

        -- Holes are now grouped by their cause, and are told of again in the first alert.
        DELETE FROM told_problem WHERE id GLOB 'hole:*';
        """
    )
    _extend_revisions(db)
    format_3_history.complete(db)


def _make_cells_anew(db: Database) -> None:
    """SQLite before 3.35 cannot drop a column."""
    triggers = db.execute("SELECT sql FROM sqlite_master WHERE name GLOB 'revise_on_cell_*'").fetchall()
    db.executescript(
        f"""
        -- The columns mean what the fields of `Cell` mean.
        CREATE TABLE new_cell (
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
            ending TEXT,
            note TEXT,
            stale INTEGER,
            stale_since TEXT,
            accepted INTEGER,
            watch TEXT,
            in_repair INTEGER NOT NULL DEFAULT 0,
            once_only TEXT,
            UNIQUE (run, task_id, map_index),
            CONSTRAINT running_has_a_token CHECK (state != 'running' OR token IS NOT NULL),
            CONSTRAINT token_is_in_use CHECK (token IS NULL OR state = 'queued' OR state = 'running')
        );
        INSERT INTO sqlite_sequence SELECT 'new_cell', seq FROM sqlite_sequence WHERE name = 'cell';
        INSERT INTO new_cell ({_KEPT_CELL_COLUMNS}, ending, stale_since)
        SELECT {_KEPT_CELL_COLUMNS}, {_ENDING},
            (SELECT origin.started_at FROM cell AS origin WHERE origin.id = cell.stale) FROM cell;
        DROP TABLE cell;
        ALTER TABLE new_cell RENAME TO cell;

        CREATE INDEX event_of_trouble ON event (time)
        WHERE new = 'failed' OR old = 'failed' OR old = 'success' OR old = 'skipped';
        CREATE INDEX cell_holding_slots ON cell (run) WHERE state = 'queued' OR state = 'running';
        CREATE INDEX cell_deferred ON cell (run) WHERE state = 'deferred';
        CREATE INDEX cell_in_chain ON cell (dag_id, task_id, logical_date)
            WHERE state = 'success' OR state = 'skipped' OR state = 'running';
        CREATE INDEX cell_not_done ON cell (dag_id, accepted)
            WHERE state = 'failed' OR state = 'upstream_failed' OR stale IS NOT NULL OR accepted IS NOT NULL
                OR (ending != 'rule' AND ending != 'not_triggered' AND ending != 'done_elsewhere');
        """
    )
    for (sql,) in triggers:
        db.execute(sql)


def _add_gap_marks(db: Database) -> None:
    """Triggers mark each run on schedule that the one before does not reach, so no writer can forget to."""
    on_schedule = "run_type IN ('scheduled', 'backfill')"
    marking = f"""UPDATE run SET may_follow_gap = {on_schedule} AND logical_date > ifnull((
        SELECT covers_until FROM run AS other WHERE dag_id = run.dag_id AND logical_date < run.logical_date
        AND {on_schedule} ORDER BY logical_date DESC LIMIT 1
    ), '')"""
    db.execute("ALTER TABLE run ADD COLUMN may_follow_gap INTEGER")
    db.execute(marking)
    db.execute("CREATE INDEX run_after_gap ON run (dag_id) WHERE may_follow_gap")
    moved = "UPDATE OF dag_id, run_type, logical_date, covers_until"
    for action, rows in (("INSERT", ["new"]), (moved, ["old", "new"]), ("DELETE", ["old"])):
        steps = "".join(
            f"""{marking} WHERE id IN ({row}.id, (
                SELECT id FROM run WHERE dag_id = {row}.dag_id AND logical_date > {row}.logical_date
                AND {on_schedule} ORDER BY logical_date LIMIT 1
            ));"""
            for row in rows
        )
        db.execute(
            f"CREATE TRIGGER gap_on_{action.split()[0].lower()} AFTER {action} ON run BEGIN {steps} END"
        )


def _add_settlements(db: Database) -> None:
    db.executescript(
        """
        -- The columns mean what the fields of `Settlement` mean.
        CREATE TABLE settlement (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            dag_id TEXT NOT NULL REFERENCES dag,
            settled_by TEXT NOT NULL,
            kind TEXT NOT NULL,
            task_id TEXT,
            date TEXT NOT NULL,
            until TEXT,
            run INTEGER,
            time TEXT NOT NULL,
            note TEXT
        );
        CREATE INDEX settlement_by_dag ON settlement (dag_id, until);
        INSERT INTO settlement (id, dag_id, settled_by, kind, task_id, date, until, time, note)
        SELECT id, dag_id, 'person', kind, task_id, date, until, time, note FROM accepted_hole;
        """
    )
    for key, fingerprint in db.execute("SELECT id, fingerprint FROM accepted_hole").fetchall():
        match fingerprint.split()[2:]:
            case [cell, state, cleared, _]:
                db.execute(
                    """UPDATE cell SET accepted = ? WHERE id = ? AND cleared = ? AND stale IS NULL
                    AND ? IN (state, 'removed')""",
                    (key, int(cell), int(cleared), state),
                )
            case [run] if run.isdigit():
                db.execute("UPDATE settlement SET run = ? WHERE id = ?", (int(run), key))
    db.execute("DROP TABLE accepted_hole")


def _extend_revisions(db: Database) -> None:
    for table in ("settlement", "task_absence", "missed_update"):
        for action, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")):
            db.execute(
                f"""CREATE TRIGGER revise_on_{table}_{action.lower()} AFTER {action} ON {table} BEGIN
                UPDATE revision SET number = (SELECT max(number) + 1 FROM revision)
                WHERE dag_id = {row}.dag_id;
                END"""
            )
