"""What must always hold. The rules are written out again here, from the tables, on purpose."""

from collections import Counter

from dagctl.core.explain.why import Explainer
from dagctl.core.model.states import FINAL, RELEASED, State
from dagctl.core.rules.wait_rules import objections

PASSED = {"success", "skipped", "removed"}
BROKEN = {"failed", "upstream_failed"}
# Given the states above a cell, whether it may start.
TRIGGER_RULES = {
    "all_success": lambda above: above <= {"success", "removed"},
    "all_done": lambda above: above <= PASSED | BROKEN,
    "none_failed": lambda above: above <= PASSED,
    "one_success": lambda above: "success" in above,
}


def states(store, run, task_ids):
    rows = store.rows("SELECT task_id, state FROM cell WHERE run = ?", run)
    return {state for task_id, state in rows if task_id in task_ids}


def previous_runs(store, dag_id, date):
    found = []
    for run, kind in store.rows(
        "SELECT id, run_type FROM run WHERE dag_id = ? AND logical_date < ? ORDER BY logical_date DESC",
        dag_id,
        date,
    ):
        if not found or kind != "manual":
            found.append(run)
        if kind != "manual":
            break
    return found


def may_start(store, spec, token):
    """Asked just before a worker claims the token."""
    for run, task_id, date, run_state, ignore_past, paused in store.rows(
        """SELECT run, task_id, run.logical_date, run.state, ignore_past, paused FROM cell
        JOIN run ON run.id = cell.run JOIN dag ON dag.dag_id = run.dag_id WHERE token = ?""",
        token,
    ):
        task = next((task for task in spec.tasks if task.task_id == task_id), None)
        if task is None or paused or run_state != "running":
            return False
        above = states(store, run, task.upstream)
        if above and not TRIGGER_RULES[task.trigger_rule](above):
            return False
        below = [other.task_id for other in spec.tasks if task_id in other.upstream]
        for before in previous_runs(store, spec.dag_id, date) * (task.depends_on_past and not ignore_past):
            own = states(store, before, [task_id])
            if not own <= PASSED or (
                own and task.wait_for_downstream and states(store, before, below) - PASSED
            ):
                return False
        return True
    return False


def no_limit_is_exceeded(store, specs, workers):
    running = store.rows("SELECT dag_id, backfill FROM run WHERE state = 'running'")
    for dag_id, number in Counter(dag_id for dag_id, _ in running).items():
        assert number <= specs[dag_id].max_active_runs, "max_active_runs"
    taken, allowed = Counter(), {}
    for dag_id, run, task_id in store.rows(
        "SELECT dag_id, run, task_id FROM cell WHERE state IN ('queued', 'running')"
    ):
        for task in (task for task in specs[dag_id].tasks if task.task_id == task_id):
            slots = store.value("SELECT value FROM pool WHERE name = ?", task.pool) or 0
            for limit, need, most in [
                (("pool", task.pool), task.pool_slots, slots),
                (("max_active_tasks", run), 1, specs[dag_id].max_active_tasks),
                (("max_active_tis_per_dag", dag_id, task_id), 1, task.max_active_tis_per_dag or 1000),
            ]:
                taken[limit] += need
                allowed[limit] = most
    assert [limit for limit in taken if taken[limit] > allowed[limit]] == []
    assert store.value("SELECT count(*) FROM cell WHERE state = 'running'") <= workers, "workers"
    for backfill, number in Counter(backfill for _, backfill in running if backfill).items():
        assert number <= store.value("SELECT max_active_runs FROM backfill WHERE id = ?", backfill), (
            "backfill"
        )


def why_agrees_with_the_scheduler(view, now):
    """After a loop, every cell that waits has a reason, and no cell that was let go has an objection."""
    explainer = Explainer(view, now)
    for dag in view.dags.values():
        for cell in (cell for run in view.live(dag) for cell in run.cells):
            if cell.state in FINAL or cell.state is State.RUNNING:
                continue
            assert explainer.waits(cell), f"nothing holds {cell}, yet it waits"
            if cell.state in RELEASED:
                assert not list(objections(cell, cell.task, view, now)), f"{cell} was let go"
            for cause in explainer.causes(cell):
                assert "next tick" not in cause.message or dag.paused, f"{cell}: {cause.message}"


class Lineage:
    """Which try each success read from, as a pipeline's own data would show."""

    def __init__(self, store):
        self._store, self._seen = store, {}

    def note_start(self, spec, token):
        [cell] = self._store.column("SELECT id FROM cell WHERE token = ?", token)
        self._seen[cell] = self._inputs(spec, cell)

    def nothing_is_built_on_old_data(self, spec):
        for cell, name in self._store.rows(
            """SELECT cell.id, task_id || ' ' || run_id FROM cell JOIN run ON run.id = cell.run
            WHERE cell.dag_id = ? AND cell.state = 'success' AND cell.note IS NULL
            AND run_type != 'manual'""",
            spec.dag_id,
        ):
            inputs = self._inputs(spec, cell)
            assert inputs is None or inputs <= self._seen[cell], f"{name} read old data, and is no hole"

    def _inputs(self, spec, cell):
        [(run, task_id, date)] = self._store.rows(
            "SELECT run, task_id, logical_date FROM cell WHERE id = ?", cell
        )
        task = next((task for task in spec.tasks if task.task_id == task_id), None)
        if task is None:
            return None
        # These rules start a cell without some of the tasks above it, so it cannot be built on them.
        sources = [(run, above) for above in task.upstream if task.trigger_rule != "one_success"]
        if task.depends_on_past:
            sources += [(before, task_id) for before in previous_runs(self._store, spec.dag_id, date)[-1:]]
        sql = """SELECT id, try_number FROM cell
            WHERE run = ? AND task_id = ? AND state = 'success' AND note IS NULL"""
        return {row for source in sources for row in self._store.rows(sql, *source)}
