"""Says from the books alone what is owed, and what must raise nothing. It uses none of dagctl's code.

Each cell is compared with what its inputs hold now. No value depends on itself, so if all cells agree
with their inputs, each equals a fresh computation from the sources and from what a person has settled.
"""

from datetime import datetime, timedelta

from tests.simulation.linked.books import FINAL, first_id, key_of
from tests.simulation.linked.dags import HOUR, Sensor
from tests.simulation.linked.values import is_empty, length_of, rules_out
from tests.simulation.world import START

# A window that has just closed may still wait for its tick.
TICK_GRACE = timedelta(minutes=11)
BROKEN = {"failed", "upstream_failed"}


class Oracle:
    def __init__(self, books, values):
        self._books, self._values = books, values

    def note_time(self, now, *, is_tick):
        """With catchup off and no chain, a window needs no run once a pause or a tick has passed it over."""
        books = self._books
        for dag in books.dags.values():
            is_served = is_tick and dag.dag_id not in books.absent
            if not (dag.catchup or dag.has_chain) and (is_served or dag.dag_id in books.paused):
                latest = now.replace(minute=0, second=0) - HOUR
                books.settled_windows.add((dag.dag_id, latest))

    def owed(self, now):
        """Returns a sentence for each piece of work that is owed, given that nothing is under way."""
        cells = self._books.cells()
        return [*self.wrong_cells(cells), *self._windows(now), *self._updates()]

    def wrong_cells(self, cells):
        return [f"{key} {fault}" for key in cells if (fault := self._fault_of(key))]

    def is_settled(self, key):
        """A success that was settled is owed again once a cell directly above it has run again."""
        settlement = self._books.settled.get(key)
        if settlement is None or settlement.state != "success":
            return settlement is not None
        return all(self._books.began[cell][-1] < settlement.moment for cell in settlement.rests_on)

    def wrongly_raised(self, holes):
        """Returns those of the printed holes that are settled."""
        return [hole for hole in holes if self._raises_nothing(hole)]

    def _raises_nothing(self, hole):
        books, dag_id = self._books, first_id(hole["dag_id"])
        if dag_id in books.retired:
            return True
        if hole["kind"] == "missing":
            return not self._needs_run(books.dags[dag_id], datetime.fromisoformat(hole["logical_date"]))
        if hole["kind"] == "missed":
            return dag_id in books.paused
        key = key_of(hole["dag_id"], hole["run_id"], hole["task_id"], hole["map_index"])
        # Whatever has passed may become stale again.
        return key.run in books.successors or (key in books.settled and hole["kind"] != "stale")

    def _fault_of(self, key):
        books, state = self._books, self._books.states[key]
        if self.is_settled(key) or key in books.timed_out:
            return None
        if key in books.marked:
            return "has only been marked"
        if state not in self._right_states(key):
            return f"is {state}, and not {' or '.join(sorted(self._right_states(key)))}"
        if state == "success":
            return self._fault_of_success(key)
        return None

    def _fault_of_success(self, key):
        books, task = self._books, self._books.task(key)
        if books.written.get(key) != self._values.fresh(key):
            return "has a wrong value"
        if key.index == 0 and (length := self._length(key)):
            indexes = {cell.index for cell in books.cells_of(*key.run, [task.task_id])}
            return None if indexes >= set(range(length)) else "lacks some of its fellow cells"
        return None

    def _right_states(self, key):
        books, task = self._books, self._books.task(key)
        above = self._values.above(key)
        states = {books.states[cell] for cell in above}
        if self._is_unwanted(key.run):
            return FINAL - {"failed"}
        # A failure is judged by itself, and a mark leaves what is below it as it was.
        if (states & BROKEN and not task.all_done) or any(cell in books.marked for cell in above):
            return FINAL - {"failed"}
        if task.mapped_over:
            if books.states[key._replace(task_id=task.mapped_over, index=-1)] in BROKEN:
                return FINAL - {"failed"}
            if not 0 <= key.index < self._length(key):
                is_spare = key.index >= 0 or len(books.cells_of(*key.run, [key.task_id])) > 1
                if is_spare or not self._length(key):
                    return {"removed", "skipped"}
        if ("skipped" in states and not task.all_done) or any(self._rules_out(one, key) for one in above):
            return {"skipped"}
        if task.may_skip and is_empty(self._values.read_at_start(key, {})):
            return {"skipped"}
        return self._states_by_sensed_cells(key) if isinstance(task.link, Sensor) else {"success"}

    def _states_by_sensed_cells(self, key):
        books, sensed = self._books, self._values.awaited(key)
        if not books.task(key).link.task_ids:
            return {"success"}
        if any(cell in books.marked or books.states[cell] not in ("success", "skipped") for cell in sensed):
            return {"success", "skipped"}
        return {"skipped" if any(books.states[cell] == "skipped" for cell in sensed) else "success"}

    def _length(self, key):
        producer = key._replace(task_id=self._books.task(key).mapped_over, index=-1)
        is_sound = self._books.states[producer] == "success" and producer not in self._books.marked
        return length_of(self._books.written[producer]) if is_sound else 0

    def _rules_out(self, branch, key):
        books = self._books
        has_chosen = books.task(branch).branches and books.states[branch] == "success"
        return has_chosen and rules_out(books.written[branch], key.task_id)

    def _is_unwanted(self, run):
        """A run that its trigger no longer asks for may be skipped."""
        books, trigger = self._books, self._books.trigger_of.get(run)
        if trigger is None:
            return False
        is_asked_for = books.states[trigger] == "success" and books.run_of[trigger] == run[1]
        return not is_asked_for or trigger.run in books.successors or trigger in books.marked

    def _windows(self, now):
        books = self._books
        for dag in books.dags.values():
            if dag.dag_id not in books.paused | books.retired:
                for date in dag.windows():
                    is_due = date + HOUR + TICK_GRACE <= now and self._needs_run(dag, date)
                    if is_due and not books.runs_at(dag.dag_id, date):
                        yield f"{dag.dag_id} has no run for {date}"

    def _needs_run(self, dag, date):
        is_before_first_seen = not dag.catchup and date < START - HOUR
        return not (is_before_first_seen or (dag.dag_id, date) in self._books.settled_windows)

    def _gets_no_try(self, key):
        books = self._books
        return key in books.marked or books.task(key).once_only or books.states[key] in ("skipped", "removed")

    def _updates(self):
        books = self._books
        for dag_id, made_by in books.updates.items():
            # The events of a run show only in its tries.
            runs = [run for run in books.dates if run[0] == dag_id]
            if dag_id in books.paused | books.retired or not all(books.producers[run] for run in runs):
                continue
            # A run with no cell for a repair to start takes its new events without a try.
            closed = [run for run in runs if all(map(self._gets_no_try, books.cells_of(*run)))]
            made_by = made_by.difference(*(books.with_successors(books.producers[run]) for run in closed))
            condition, updated = books.dags[dag_id].condition, {books.task(key).asset for key in made_by}
            if {"all": all, "any": any}[condition.kind](one.asset in updated for one in condition.of):
                yield f"{dag_id} has had no run for the updates of {sorted(made_by)}"
