"""When a cell may start. The rules are written out again here, on purpose, and use none of dagctl's code."""

from collections import namedtuple

PASSED = {"success", "skipped", "removed"}
BROKEN = {"failed", "upstream_failed"}
FINAL = PASSED | BROKEN
# Given the states above a cell, whether it may start.
TRIGGER_RULES = {
    "all_success": lambda above: above <= {"success", "removed"},
    "all_failed": lambda above: above <= BROKEN | {"removed"},
    "all_done": lambda above: above <= FINAL,
    "all_done_setup_success": lambda above: above <= FINAL,
    "all_done_min_one_success": lambda above: above <= FINAL - {"skipped"} and "success" in above,
    "all_skipped": lambda above: above <= {"skipped", "removed"},
    "one_success": lambda above: "success" in above,
    "one_failed": lambda above: bool(above & BROKEN),
    "one_done": lambda above: bool(above & {"success", "failed"}),
    "none_failed": lambda above: above <= PASSED,
    "none_failed_min_one_success": lambda above: above <= PASSED and "success" in above,
    "none_skipped": lambda above: above <= FINAL - {"skipped"},
    "always": lambda above: True,
}
# These rules start a cell without waiting for all the tasks above it.
EAGER_RULES = {"one_success", "one_failed", "one_done", "always"}

Cell = namedtuple(
    "Cell",
    "id dag_id run logical_date task_id map_index state try_number due_at first_poke_at "
    "returned length skips marked",
)


def cells_where(store, condition, *values):
    marked = "ending IS 'marked' OR ending IS 'cancelled' AS marked"
    sql = f"SELECT {', '.join(Cell._fields[:-1])}, {marked} FROM cell WHERE {condition} ORDER BY id"
    return [Cell(*row) for row in store.rows(sql, *values)]


def task_named(spec, task_id):
    return next((task for task in spec.tasks if task.task_id == task_id), None)


def directly_below(spec, task_id):
    return [task.task_id for task in spec.tasks if task_id in task.upstream]


def all_below(spec, task_id):
    direct = directly_below(spec, task_id)
    return set(direct).union(*(all_below(spec, below) for below in direct))


def seen_from(store, spec, cell, task_ids):
    """Returns the cells of these tasks that count for a cell. In its mapped group, only its index does."""
    group, found = task_named(spec, cell.task_id).mapped_group, []
    for task_id in task_ids:
        cells = cells_where(store, "run = ? AND task_id = ?", cell.run, task_id)
        if group and task_named(spec, task_id).mapped_group == group:
            cells = [other for other in cells if other.map_index == cell.map_index] or cells
        found += cells
    return found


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


def past_has_passed(store, spec, cell, state_of=lambda cell: cell.state):
    """`state_of` returns None for a cell that is to be taken as not existing."""
    task = task_named(spec, cell.task_id)
    if not task.depends_on_past or store.value("SELECT ignore_past FROM run WHERE id = ?", cell.run):
        return True
    below = directly_below(spec, task.task_id) if task.wait_for_downstream else []
    for before in previous_runs(store, spec.dag_id, cell.logical_date):
        cells = cells_where(store, "run = ?", before)
        own = {state_of(other) for other in cells if other.task_id == task.task_id} - {None}
        downstream = {state_of(other) for other in cells if other.task_id in below} - {None}
        if own and not own | downstream <= PASSED:
            return False
    return True


def work_of_setup(spec, setup_id):
    """Returns the ids of the tasks that need a setup, by the id of the teardown that follows them."""
    below = all_below(spec, setup_id)
    teardowns = [other for other in directly_below(spec, setup_id) if task_named(spec, other).is_teardown]
    if not teardowns:
        return {None: below}
    return {last: {work for work in below if last in all_below(spec, work)} for last in teardowns}


def map_length(store, spec, run, length):
    """Returns None while it is not known."""
    if length.kind == "literal":
        return length.count
    if length.kind != "task":
        parts = [map_length(store, spec, run, part) for part in length.of]
        return None if None in parts else {"min": min, "max": max}[length.kind](parts)
    cells = cells_where(store, "run = ? AND task_id = ?", run, length.task)
    if not {cell.state for cell in cells} <= FINAL:
        return None
    if task_named(spec, length.task).length:
        return sum(cell.state == "success" and cell.returned for cell in cells)
    return cells[0].length if cells else None


def broken_rule(store, spec, cell, now):
    """Returns the name of a rule that forbids the cell to start now, or None."""
    task = task_named(spec, cell.task_id)
    if task is None:
        return "its task is gone"
    if store.value("SELECT paused FROM dag WHERE dag_id = ?", cell.dag_id):
        return "paused"
    if store.value("SELECT state FROM run WHERE id = ?", cell.run) != "running":
        return "its run is not running"
    if cell.due_at and cell.due_at > now.isoformat():
        return "its time has not come"
    if not past_has_passed(store, spec, cell):
        return "depends_on_past"
    return unmet_need(store, spec, cell)


def unmet_need(store, spec, cell):
    """Returns the name of a rule by which the other cells of its run keep a cell from starting, or None."""
    task = task_named(spec, cell.task_id)
    if task.length and not 0 <= cell.map_index < (map_length(store, spec, cell.run, task.length) or 0):
        return "map length"
    above = seen_from(store, spec, cell, task.upstream)
    if above and not TRIGGER_RULES[task.trigger_rule]({other.state for other in above}):
        return "trigger rule"
    for other in cells_where(store, "run = ? AND skips IS NOT NULL", cell.run):
        if task.task_id in other.skips.split() and other.map_index in (-1, cell.map_index):
            return "ruled out by a branch"
    return None if task.trigger_rule == "always" else _broken_setup_rule(store, spec, cell, task)


def _broken_setup_rule(store, spec, cell, task):
    def states(*task_ids):
        return {other.state for other in seen_from(store, spec, cell, task_ids)}

    for setup in (other.task_id for other in spec.tasks if other.is_setup):
        for teardown, work in work_of_setup(spec, setup).items():
            if task.task_id == teardown:
                if not states(*work) <= FINAL:
                    return "a teardown comes after its work"
                if states(setup) and "success" not in states(setup):
                    return "a teardown needs a setup that succeeded"
            elif task.task_id in work and not task.is_teardown and states(setup) - {"success", "removed"}:
                return "work needs its setup"
    return None
