"""What the workers did, kept apart from the store so that the two can be compared when a history ends."""

from collections import Counter

from tests.simulation import rules


class Lineage:
    """Which try each success read from, as a pipeline's own data would show."""

    def __init__(self, store):
        self._store, self._seen = store, {}

    def note_start(self, spec, cell):
        upstream = rules.task_named(spec, cell.task_id).upstream
        self._seen[cell.id] = upstream, self._inputs(spec, cell, upstream)

    def nothing_is_built_on_old_data(self, spec):
        for cell in rules.cells_where(
            self._store,
            """dag_id = ? AND state = 'success' AND NOT marked
            AND run IN (SELECT id FROM run WHERE run_type != 'manual')""",
            spec.dag_id,
        ):
            upstream, seen = self._seen[cell.id]
            unseen = self._inputs(spec, cell, upstream) - seen
            assert not unseen, f"{cell} read old data, and is no hole: it has not seen {unseen}"

    def _inputs(self, spec, cell, upstream_at_start):
        """A task that a deploy put above the cell after it had started is not one of its inputs."""
        task = rules.task_named(spec, cell.task_id)
        if task is None:
            return set()
        sources = []
        # A teardown builds nothing, a setup yields no data, and an eager rule does not wait for its inputs.
        if task.trigger_rule not in rules.EAGER_RULES and not task.is_teardown:
            above = [
                task_id
                for task_id in task.upstream
                if task_id in upstream_at_start and not rules.task_named(spec, task_id).is_setup
            ]
            sources += rules.seen_from(self._store, spec, cell, above)
        if task.depends_on_past:
            for before in rules.previous_runs(self._store, spec.dag_id, cell.logical_date)[-1:]:
                sources += rules.cells_where(self._store, "run = ? AND task_id = ?", before, task.task_id)
        return {
            (source.id, source.task_id, source.logical_date, source.try_number)
            for source in sources
            if source.state == "success" and not source.marked
        }


class Callbacks:
    """A try that dies cannot call its own callback, so it is called apart from it, exactly once."""

    def __init__(self, store):
        self._store, self._owed, self._called = store, Counter(), Counter()

    def note_death(self, assignment):
        kind = "task_retry" if assignment.try_number < assignment.last_try else "task_failure"
        self._owed[kind, *_try_of(assignment)] += 1

    def note_call(self, assignment):
        self._called[assignment.callback, *_try_of(assignment)] += 1

    def each_was_called_once(self, specs):
        owed = Counter(self._owed)
        for dag_id, run_id in self._store.rows(
            """SELECT dag_id, run_id FROM event JOIN run ON run.id = event.run
            WHERE cell IS NULL AND new = 'failed' AND actor = 'scheduler'"""
        ):
            if specs[dag_id].has_failure_callback:
                owed["dag_failure", dag_id, run_id, "", 0] += 1
        assert owed == self._called, (
            f"callbacks never called: {owed - self._called}; not owed: {self._called - owed}"
        )


def _try_of(assignment):
    return assignment.run.dag_id, assignment.run.run_id, assignment.task_id, assignment.try_number


class AssetUpdates:
    """Each update goes to one run, once the condition is met. A repair brings those that a pause dropped."""

    def __init__(self, store):
        self._store, self._sent = store, Counter()

    def note_update(self, specs, name):
        for spec in specs.values():
            if spec.assets:
                self._sent[spec.dag_id, name] += 1

    def each_reached_one_run(self, spec):
        if spec.assets is None:
            return
        wanted = {part.asset for part in spec.assets.of}
        is_met = {"all": wanted.issubset, "any": wanted.intersection}[spec.assets.kind]
        left = Counter({name: self._sent[spec.dag_id, name] for name in wanted})
        for run in self._store.column(
            "SELECT id FROM run WHERE dag_id = ? AND run_type = 'asset_triggered'", spec.dag_id
        ):
            names = self._store.column(
                "SELECT name FROM asset_delivery JOIN asset_event ON id = asset_delivery.event WHERE run = ?",
                run,
            )
            assert is_met(names), "a run was created without its assets"
            left.subtract(names)
        assert min(left.values()) >= 0, "an asset update was used twice"
        assert not is_met(left - self._superseded(spec)), "asset updates got no run"

    def _superseded(self, spec):
        """Counts the updates that a repair took from a run, to give it a newer one of the same cell."""
        same_cell = " AND ".join(
            f"json_extract(old.event, '$.{key}') = json_extract(new.event, '$.{key}')"
            for key in ("source_run.dag_id", "source_run.run_id", "source_task_id", "source_map_index")
        )
        sql = f"""SELECT name FROM asset_event AS old
            WHERE id NOT IN (SELECT event FROM asset_delivery WHERE dag_id = ?) AND EXISTS (
                SELECT 1 FROM asset_event AS new JOIN asset_delivery AS given ON given.event = new.id
                JOIN run ON run.id = given.run
                WHERE run.dag_id = ? AND run.cleared AND new.id > old.id AND {same_cell})"""
        return Counter(self._store.column(sql, spec.dag_id, spec.dag_id))
