"""What workers do: claim a job, and end it in some way."""

from datetime import timedelta

from dagctl.protocol.messages import AssetUpdate, Outcome, Watch
from tests.simulation import dags, rules
from tests.simulation.accounts import AssetUpdates, Callbacks, Lineage


class WorkerMoves:
    def __init__(self, dice, world, specs):
        self._dice, self._world, self._specs = dice, world, specs
        self.lineage = Lineage(world.store)
        self.callbacks = Callbacks(world.store)
        self.assets = AssetUpdates(world.store)
        # The id of the cell that each token was granted for.
        self._cells = {}

    def start(self):
        world = self._world
        if not world.workers.sent:
            return
        token = self._dice.choice(world.workers.sent)
        cell = self._cell_with(token)
        broken = cell and rules.broken_rule(world.store, self._specs[cell.dag_id], cell, world.time)
        assignment = world.start(token)
        if assignment is None:
            return
        if assignment.callback:
            self.callbacks.note_call(assignment)
            return
        assert cell and not broken, f"{cell} started against a rule: {broken}"
        assert cell.id not in map(self._cells.get, world.workers.running), f"two tries of {cell} overlap"
        self._cells[token] = cell.id
        if cell.first_poke_at:
            assert assignment.try_number == cell.try_number, "a sensor's next poke used a try"
        else:
            assert assignment.try_number == cell.try_number + 1, "a try was not counted"
        self.lineage.note_start(self._specs[cell.dag_id], cell)

    def end(self):
        if running := list(self._world.workers.running):
            kind = self._dice.choices(["success", "error", "failed", "skipped", "died"], [24, 6, 1, 2, 3])[0]
            self._end(self._dice.choice(running), kind, may_reschedule=True)

    def succeed(self):
        self._end(next(iter(self._world.workers.running)), "success", may_reschedule=False)

    def _end(self, token, kind, may_reschedule):
        assignment = self._world.workers.running[token]
        spec = self._specs[assignment.run.dag_id]
        task = rules.task_named(spec, assignment.task_id)
        outcome = None if kind == "died" else Outcome(kind)
        # A callback has no cell, and neither has a try that was told to stop.
        if task and self._cell_with(token):
            if task.operator == dags.SENSOR and may_reschedule and self._dice.random() < 0.5:
                outcome = self._reschedule(assignment)
            elif kind == "success":
                outcome = self._success(spec, task)
            elif kind == "died" and task.notifies:
                self.callbacks.note_death(assignment)
        self._world.end(token, outcome)

    def _success(self, spec, task):
        skips = []
        if task.operator == dags.BRANCH:
            skips = [below for below in rules.directly_below(spec, task.task_id) if self._dice.random() < 0.5]
        elif task.operator == dags.SHORT_CIRCUIT and self._dice.random() < 0.5:
            skips = sorted(rules.all_below(spec, task.task_id))
        for name, _ in task.outlets:
            self.assets.note_update(self._specs, name)
        length = self._dice.choice([0, 1, 2, 2, 3])
        return Outcome(
            "success",
            result=str(list(range(length))),
            length=length,
            skips=tuple(below for below in skips if not rules.task_named(spec, below).is_teardown),
            assets=tuple(AssetUpdate(name, uri) for name, uri in task.outlets),
        )

    def _reschedule(self, assignment):
        watch = self._dice.choice([None, Watch("a file")])
        other = next((spec for spec in self._specs.values() if spec.dag_id != assignment.run.dag_id), None)
        if other and (date := assignment.run.logical_date):
            task_ids = self._dice.choice([(), (self._dice.choice(other.tasks).task_id,)])
            watch = Watch(other.dag_id, other.dag_id, task_ids, (date,))
        again_at = self._world.time + timedelta(minutes=self._dice.choice([0, 5, 20]))
        return Outcome("reschedule", again_at=again_at, watch=watch)

    def _cell_with(self, token):
        condition = "(state = 'queued' OR state = 'running') AND token = ?"
        return next(iter(rules.cells_where(self._world.store, condition, token)), None)
