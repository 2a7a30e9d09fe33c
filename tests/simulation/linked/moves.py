"""What may happen next in a history: to its tries, its data, its files and its clock."""

from datetime import timedelta

from tests.simulation.linked.books import first_id
from tests.simulation.linked.dags import HOUR


class Moves:
    def __init__(self, history):
        self._history = history
        self._dice, self._world, self._books = history.dice, history.world, history.books
        self._tries, self._files, self._names = history.tries, history.files, history.names
        self._run = history.person.run

    def plain_weights(self):
        return {
            self.start: 12,
            self.advance: 14,
            self.fail: 1,
            self.wait: 1,
            self.change_source: 3,
            self.mark: self._dice.choice([0, 1]),
            self.repair_in_flight: self._dice.choice([0, 1]),
            self._world.new_tick: 0.5,
            self._world.other_tick: self._dice.choice([0, 1]),
        }

    def all_weights(self):
        occasional = [
            self.break_task,
            self.miss_ticks,
            self.pause,
            self.vanish,
            self.rename,
            self.prune,
            self.accept,
        ]
        return {
            **self.plain_weights(),
            **{move: self._dice.choice([0, 0, 1.5]) for move in occasional},
            self._history.look: 1.5,
            self._history.recover: 0.7,
        }

    def start(self):
        if sent := self._world.workers.sent:
            self._tries.start(self._dice.choice(sent))

    def advance(self):
        if running := list(self._world.workers.running):
            self._tries.advance(self._dice.choice(running))

    def fail(self):
        if running := list(self._world.workers.running):
            self._tries.fail(self._dice.choice(running), self._dice.choice(["error", "failed", "died"]))

    def break_task(self):
        """Makes every try of a task fail, or ends that."""
        dag = self._books.dags[self._any_dag()]
        self._tries.broken ^= {(dag.dag_id, self._dice.choice(list(dag.tasks)))}

    def wait(self):
        self._world.time += timedelta(minutes=self._dice.choice([6, 6, 60]))

    def miss_ticks(self):
        for _ in range(self._dice.choice([1, 2, 3])):
            self._world.time += HOUR
            self._history.oracle.note_time(self._world.time, is_tick=False)
        self._history.check()

    def change_source(self):
        cells = self._cells()
        if begun := [key for key in cells if self._books.states[key] != "none"] or cells:
            key = self._dice.choice(begun)
            self._books.sources[key] += 1
            self.act_on(key, "clear", self._dice.choice(["", "", "--downstream", "--across-dags"]))

    def clear_by_wildcard(self):
        if cells := self._cells():
            key = self._dice.choice(cells)
            for cell in self._books.cells_of(*key.run):
                self._books.touch(cell)
            # A plain --downstream asks for all that is below, as in Airflow.
            option = self._dice.choice(["", "--only-failed", "--across-dags"])
            self._run(f"dagctl clear {self._names.dag(key.dag_id)} '*' {key.run_id} {option}")

    def mark(self):
        if cells := self._cells():
            self.act_on(self._dice.choice(cells), f"mark {self._dice.choice(['success', 'failed'])}")

    def act_on(self, key, verb, option=""):
        self._books.touch(key)
        self._run(f"dagctl {verb} {self._names.cell(key)} {option}")

    def repair_in_flight(self):
        self._run(
            f"dagctl holes {self._dice.choice(['', '', *map(self._names.dag, self._books.dags)])} --repair"
        )

    def accept(self):
        self._history.drain()
        if commands := [one["accept"] for one in self._history.person.problems() if one["accept"]]:
            self._run(self._dice.choice(commands))

    def pause(self):
        dag_id = self._any_dag()
        self._run(
            f"dagctl {'unpause' if dag_id in self._books.paused else 'pause'} {self._names.dag(dag_id)}"
        )

    def vanish(self):
        """Takes a DAG out of the files, retires one that is out, or puts it back."""
        books = self._books
        dag_id = self._dice.choice([self._any_dag(), *sorted(books.absent) * 2])
        if dag_id not in books.absent:
            self._files.remove(dag_id)
        elif dag_id not in books.retired and self._dice.random() < 0.4:
            self._run(f"dagctl retire {self._names.dag(dag_id)}")
        else:
            self._files.deploy(dag_id)

    def rename(self):
        """A rename is refused while a worker is at work in the DAG."""
        dag_id = self._any_dag()
        self._history.drain()
        busy = {first_id(one.run.dag_id) for one in self._world.workers.running.values()}
        if dag_id in busy | self._books.absent:
            return
        with_history = sorted({key.task_id for key in self._books.cells() if key.dag_id == dag_id})
        task_id = self._dice.choice([None, *with_history])
        self._run(self._files.rename_task(dag_id, task_id) if task_id else self._files.rename_dag(dag_id))

    def prune(self):
        if self._dice.random() < 0.7:
            self._history.drain()
        before = self._world.time - self._dice.choice([0, 0, 1, 2]) * HOUR
        self._history.prune(before)

    def _any_dag(self):
        return self._dice.choice(list(self._books.dags))

    def _cells(self):
        """Returns the cells that a person may clear or mark."""
        books = self._books
        return [
            key for key in books.cells() if key.dag_id not in books.absent and books.states[key] != "removed"
        ]
