"""Checks that one repair runs no cell twice or needlessly, and doubles no triggered run."""

import json
from collections import Counter

from tests.simulation.linked.books import first_id


class Economy:
    """Is made just before the repair, and is checked once the work has ended."""

    def __init__(self, store, books, values, faulty=()):
        self._store, self._books, self._values = store, books, values
        self._sound = (
            set(books.cells("success"))
            - books.marked
            - set(faulty)
            - set(self._triggers_with_outdated_runs())
        )
        self._tries = Counter({key: len(starts) for key, starts in books.began.items()})
        self._failures = books.failures.copy()
        self._triggers = {run: key for run, key in books.trigger_of.items() if run not in books.pruned}

    def check(self):
        books = self._books
        for key, starts in list(books.began.items()):
            reruns = len(starts) - self._tries[key]
            retries = books.failures[key] - self._failures[key]
            assert reruns <= 1 + retries, f"the repair ran {key} {reruns} times"
            if reruns and key in self._sound:
                assert self._had_reason_to_rerun(key), f"the repair ran {key} needlessly"
        for run in books.trigger_of.keys() - self._triggers.keys() - books.pruned:
            assert books.trigger_of[run] not in self._triggers.values(), f"the repair doubled a run: {run}"

    def _triggers_with_outdated_runs(self):
        """A trigger fires once more for a run that kept an old conf, or that a replaced run started."""
        books = self._books
        for name, run_id, conf in self._store.rows(
            "SELECT dag_id, run_id, conf FROM run WHERE replaced_by IS NULL"
        ):
            if made_by := books.trigger_of.get((first_id(name), run_id)):
                key = made_by
                while successor := books.successors.get(key.run):
                    key = key._replace(run_id=successor)
                if key != made_by or json.loads(conf).get("value") not in (None, books.handed[key]):
                    yield key

    def _had_reason_to_rerun(self, key):
        """Returns whether something that its last try but one was built on has changed since that began."""
        books, values = self._books, self._values
        before = books.began[key][-2]
        if max(books.redelivered[key.run], books.given_old_events[key]) > before:
            return True
        read = [*self._inputs(key), *values.awaited(key), *values.pulled(key, books.pulled_from.get(key))]
        read += books.with_successors(books.producers[key.run])
        if any(books.touched[cell] > before for cell in read):
            return True
        trigger = books.trigger_of.get(key.run)
        if trigger and (books.began[trigger][-1] > before or books.states[trigger] != "success"):
            return True
        # A trigger fires once more for a run that an earlier try of it made.
        runs = [run for run, trigger in books.trigger_of.items() if trigger == key]
        return any(
            start < before for run in runs for cell in books.cells_of(*run) for start in books.began[cell]
        )

    def _inputs(self, key):
        """A repair goes on below a cell that it must leave alone."""
        books = self._books
        for cell in self._values.inputs(key):
            yield cell
            if (cell in books.marked or books.task(cell).once_only) and cell.run == key.run:
                yield from self._values.pulled(cell, books.pulled_from.get(cell))
                yield from self._inputs(cell)
                yield from self._values.awaited(cell)
