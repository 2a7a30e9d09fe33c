"""What people do: give commands, and deploy changed files."""

from tests.simulation import dags, rules
from tests.simulation.dags import HOUR
from tests.simulation.world import START


class PersonMoves:
    def __init__(self, dice, world, specs):
        self._dice, self._world, self._specs = dice, world, specs
        # By DAG: its structure before a task was removed, until the next deploy.
        self._before_removal = {}

    def command(self):
        dice, world = self._dice, self._world
        spec = dice.choice(list(self._specs.values()))
        dag, task = spec.dag_id, dice.choice(spec.tasks).task_id
        hours = int((world.time - START) / HOUR)
        first, final = sorted(START + dice.randint(-3, hours) * HOUR for _ in range(2))
        span = f"--from {first:%FT%R} --to {final:%FT%R}"
        cell = self._some_cell(dag) or f"{task} {first:%FT%R}"
        commands = [
            f"clear {dag} {cell}",
            f"clear {dag} {cell} --downstream",
            f"clear {dag} {task} {span} --downstream",
            f"clear {dag} {span}",
            f"clear {dag} --only-failed",
            f"mark {dice.choice(['success', 'failed', 'skipped'])} {dag} {cell}",
            f"backfill {dag} {span} --max-active-runs {dice.randint(1, 3)} "
            + dice.choice(
                ["", "", "--reprocess failed", "--reprocess completed", "--ignore-past", "--backwards"]
            ),
            f"backfill {dag} --cancel",
            f"trigger {dag} " + dice.choice([f"--logical-date {first:%FT%H}:30", "--no-logical-date"]),
            f"{dice.choice(['pause', 'unpause', 'unpause'])} {dag}",
            "pools set narrow 2",
        ]
        world.command(f"dagctl {dice.choice(commands)}")

    def deploy(self):
        """Adds a task, removes one, or brings back the one that was removed."""
        dice = self._dice
        spec = dice.choice(list(self._specs.values()))
        earlier = self._before_removal.pop(spec.dag_id, None)
        if earlier and dice.random() < 0.7 and not self._removed_task_holds_slots(spec):
            changed = earlier
        elif (removable := dags.removable_tasks(spec)) and dice.random() < 0.5:
            self._before_removal[spec.dag_id] = spec
            changed = dags.without_task(spec, dice.choice(removable).task_id)
        elif len(spec.tasks) < 5:
            task = dags.random_task(dice, f"new{len(self._world.story)}", spec.tasks)
            if any(rules.task_named(spec, above).is_setup for above in task.upstream):
                task = dags.with_default_rule(task)
            changed = dags.with_task(spec, task)
        else:
            return
        self._specs[spec.dag_id] = changed
        self._world.deploy(changed)

    def _some_cell(self, dag_id):
        """Returns the arguments that name a cell that has left the state `none`, if there is one."""
        cells = self._world.store.rows(
            """SELECT task_id, run_id, map_index FROM cell JOIN run ON run.id = cell.run
            WHERE cell.dag_id = ? AND (cell.state != 'none' OR ?) ORDER BY cell.id""",
            dag_id,
            self._dice.random() < 0.3,
        )
        if not cells:
            return None
        task_id, run_id, index = self._dice.choice(cells)
        one_index = index >= 0 and self._dice.random() < 0.5
        return f"{task_id} {run_id}" + (f" --map-index {index}" if one_index else "")

    def _removed_task_holds_slots(self, spec):
        """Such a cell would bring its pool and limits back with it, however full they are by now."""
        cells = rules.cells_where(self._world.store, "dag_id = ? AND state = 'running'", spec.dag_id)
        return any(rules.task_named(spec, cell.task_id) is None for cell in cells)
