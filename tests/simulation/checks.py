"""What must hold after every loop."""

from collections import Counter
from datetime import datetime

from dagctl.core.explain.why import Explainer
from dagctl.scheduler.planner import Planner
from dagctl.store.ledger import Ledger
from tests.simulation import rules


class Checks:
    def __init__(self, world, specs):
        self._world, self._store, self._specs = world, world.store, specs
        self._last_checked = None
        self._last_event = 0
        self._try_numbers = {}
        # By run: since when it has had work under way, with no person stepping in.
        self.busy_since = {}
        # This is the dearest check, so it rests while a history only works off its backlog.
        self.asks_why = True

    def after_loop(self):
        world, store = self._world, self._store
        if self._version() == self._last_checked:
            return
        with store.write():
            self.no_limit_is_exceeded()
            self.each_new_event_is_allowed()
            self.no_run_outlasts_its_timeout()
            ledger = Ledger(store, world.settings, world.time)
            self.a_fresh_planner_changes_nothing(ledger)
            if self.asks_why:
                self.why_agrees_with_the_scheduler(ledger.view)
            store.db.conn.rollback()
        self._last_checked = self._version()

    def _version(self):
        return self._store.value("PRAGMA data_version"), self._store.db.conn.total_changes, self._world.time

    def no_limit_is_exceeded(self):
        store, specs = self._store, self._specs
        running = store.rows("SELECT dag_id, backfill FROM run WHERE state = 'running'")
        for dag_id, number in Counter(dag_id for dag_id, _ in running).items():
            assert number <= specs[dag_id].max_active_runs, "max_active_runs"
        for backfill, number in Counter(backfill for _, backfill in running if backfill).items():
            most = store.value("SELECT max_active_runs FROM backfill WHERE id = ?", backfill)
            assert number <= most, "backfill"
        taken, pools = Counter(), dict(store.rows("SELECT name, value FROM pool"))
        for dag_id, run, task_id in store.rows(
            "SELECT dag_id, run, task_id FROM cell WHERE state = 'queued' OR state = 'running'"
        ):
            if task := rules.task_named(specs[dag_id], task_id):
                for limit, need, most in [
                    (("pool", task.pool), task.pool_slots, pools.get(task.pool, 0)),
                    (("max_active_tasks", run), 1, specs[dag_id].max_active_tasks),
                    (("max_active_tis_per_dag", dag_id, task_id), 1, task.max_active_tis_per_dag),
                    (("max_active_tis_per_dagrun", run, task_id), 1, task.max_active_tis_per_dagrun),
                ]:
                    taken[limit] += need
                    assert most is None or taken[limit] <= most, f"{limit} is exceeded"
        assert len(self._world.workers.running) <= self._world.settings.workers, "workers"

    def each_new_event_is_allowed(self):
        for event, run, cell, try_number, old, new, actor in self._store.rows(
            "SELECT id, run, cell, try_number, old, new, actor FROM event WHERE id > ?", self._last_event
        ):
            self._last_event = event
            if cell:
                assert try_number >= self._try_numbers.get(cell, 0), "a try number fell"
                self._try_numbers[cell] = try_number
            if actor != "scheduler":
                continue
            if cell:
                assert old not in rules.FINAL, "the scheduler moved a final cell"
                if new in ("skipped", "upstream_failed", "removed") and not timed_out(self._store, cell):
                    self._cell_could_never_run(event, cell)
            elif new in ("success", "failed"):
                self._run_ended_as_its_cells_say(run, new)

    def _cell_could_never_run(self, event, cell_id):
        def state_then(cell):
            sql = "SELECT new FROM event WHERE run = ? AND cell = ? AND id < ? ORDER BY id DESC LIMIT 1"
            return self._store.value(sql, cell.run, cell.id, event)

        [cell] = rules.cells_where(self._store, "id = ?", cell_id)
        spec = self._specs[cell.dag_id]
        task = rules.task_named(spec, cell.task_id)
        if task is None:
            return
        assert rules.unmet_need(self._store, spec, cell), f"{cell} could have run"
        if cell.state == "skipped" and task.wait_for_past_depends_before_skipping:
            assert rules.past_has_passed(self._store, spec, cell, state_then), f"{cell} was skipped too soon"

    def _run_ended_as_its_cells_say(self, run, state):
        cells = rules.cells_where(self._store, "run = ?", run)
        states = {cell.state for cell in cells}
        assert states <= rules.FINAL, "a run ended before its cells"
        [(dag_id, started_at, note)] = self._store.rows(
            "SELECT dag_id, started_at, note FROM run WHERE id = ?", run
        )
        # A run that was replaced has a note too.
        outlasted = "dagrun_timeout" in (note or "")
        if outlasted:
            lasted = (self._world.time - datetime.fromisoformat(started_at)).total_seconds()
            assert lasted >= self._specs[dag_id].dagrun_timeout, "a run timed out too soon"
        stopped = outlasted or any(timed_out(self._store, cell.id) for cell in cells)
        assert (state == "failed") == bool(stopped or states & rules.BROKEN), "a run ended in the wrong state"

    def no_run_outlasts_its_timeout(self):
        if not any(spec.dagrun_timeout for spec in self._specs.values()):
            return
        busy = self._store.rows(
            """SELECT DISTINCT run, dag_id FROM cell JOIN dag USING (dag_id)
            WHERE (state = 'queued' OR state = 'running') AND NOT paused"""
        )
        now = self._world.time
        self.busy_since = {run: self.busy_since.get(run, now) for run, _ in busy}
        for run, dag_id in busy:
            timeout = self._specs[dag_id].dagrun_timeout
            lasted = (now - self.busy_since[run]).total_seconds()
            assert timeout is None or lasted < timeout, "a run outlasted its dagrun_timeout"

    def a_fresh_planner_changes_nothing(self, ledger):
        """A tick looks only at what a change can have affected. A new planner looks at everything."""
        connection, statements = self._store.db.conn, []
        before = connection.total_changes
        overdue = self._overdue_dags(ledger.view)
        connection.set_trace_callback(statements.append)
        planner = Planner(ledger, lambda *warning: None, ledger.view.dags.values())
        changes = planner.plan()
        planner.queue.hand_out(planner.dags, "local", "a fresh tick")
        connection.set_trace_callback(None)
        # A DAG at max_active_runs keeps its first overdue time, where a new planner notes the latest.
        later = [dag for dag, due in self._overdue_dags(ledger.view).items() if overdue.get(dag, due) != due]
        # That may lengthen the stretch that it passes over, and each write changes the DAG's revision.
        assert not changes and connection.total_changes <= before + 4 * len(later), (
            f"a fresh planner has work: {changes or [sql for sql in statements if 'SELECT' not in sql]}"
        )

    def _overdue_dags(self, view):
        dags = view.dags.values()
        return {dag: dag.next_due for dag in dags if dag.next_due and dag.next_due <= self._world.time}

    def why_agrees_with_the_scheduler(self, view):
        """Every cell that waits has a reason, and none of them is left for the next tick."""
        explainer = Explainer(view, self._world.time)
        for dag in view.dags.values():
            for cell in (cell for run in view.live(dag) for cell in run.cells):
                if cell.state in rules.FINAL or cell.state == "running":
                    continue
                assert explainer.waits(cell), f"nothing holds {cell}, yet it waits"
                for cause in explainer.causes(cell):
                    assert "next tick" not in cause.message or dag.paused, f"{cell}: {cause.message}"


def timed_out(store, cell_id):
    """Returns whether a cell was skipped by its run's dagrun_timeout."""
    sql = "SELECT state = 'skipped' AND note LIKE '%dagrun_timeout%' FROM cell WHERE id = ?"
    return bool(store.value(sql, cell_id))
