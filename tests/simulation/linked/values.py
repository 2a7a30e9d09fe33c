"""What simulated tasks read, and what they make of it. It uses none of dagctl's code."""

import zlib

from tests.simulation.linked.dags import Sensor, Trigger


def digest(*parts):
    return zlib.crc32(repr(parts).encode())


def is_empty(value):
    return digest(value, "rows") % 3 == 0


def length_of(value):
    return digest(value, "items") % 4


def rules_out(value, task_id):
    return digest(value, task_id) % 3 == 0


class Values:
    def __init__(self, books):
        self._books = books
        # What the code of a task does to its value. It is the same for all sound code.
        self.bug_in = lambda key: ()

    def above(self, key):
        return self._books.cells_of(*key.run, self._books.task(key).upstream)

    def inputs(self, key):
        """Returns the cells that it reads as it starts. In a chain, that includes all before it."""
        books = self._books
        earlier = books.runs_before(key.dag_id, books.dates[key.run]) if books.task(key).chain else []
        # Staleness stops at a once-only cell, so its chain is built on the last cell that began alone.
        if books.task(key).once_only:
            begun = [run for run in earlier if any(map(books.began.get, books.cells_of(*run, [key.task_id])))]
            earlier = begun[-1:]
        before = [cell for run in earlier for cell in books.cells_of(*run, [key.task_id])]
        return [*self.above(key), *before, *books.producers[key.run]]

    def awaited(self, key):
        """Returns the cells that it reads once its wait is over."""
        books, link = self._books, self._books.task(key).link
        if isinstance(link, Sensor):
            runs = [
                run for date in link.dates(books.dates[key.run]) for run in books.runs_at(link.dag_id, date)
            ]
            return [cell for run in runs for cell in books.cells_of(*run, link.task_ids or None)]
        if isinstance(link, Trigger) and link.waits and key in books.run_of:
            return books.cells_of(link.dag_id, books.run_of[key])
        return []

    def pulled(self, key, run_id):
        """Returns the cells whose XComs it gets by a pull from that run."""
        books, pull = self._books, self._books.task(key).pull
        if run_id is None:
            return []
        runs = [(pull.dag_id, run_id)]
        runs += books.runs_before(pull.dag_id, books.dates[runs[0]]) if pull.include_prior_dates else []
        return [
            cell for run in runs for cell in books.cells_of(*run, [pull.task_id]) if not _is_own(cell, key)
        ]

    def read_at_start(self, key, conf):
        books = self._books
        given = conf.get("value", books.handed.get(books.trigger_of.get(key.run)))
        return digest(key, books.sources[key], given, self._data(self.inputs(key)), *self.bug_in(key))

    def read_at_end(self, key, at_start):
        return digest(at_start, self._data(self.awaited(key)))

    def with_pulled(self, key, value, run_id, found):
        """What a prune has deleted is read from an archive."""
        archived = [cell for cell in self.pulled(key, run_id) if cell.run in self._books.pruned]
        others = [one for one in found if one[0] != key.run_id or not self._pulls_itself(key)]
        return digest(value, sorted([*others, *self._xcoms(archived)]))

    def fresh(self, key):
        """Returns what it would write if it ran now."""
        run_id = self._books.pulled_from.get(key)
        value = self.read_at_end(key, self.read_at_start(key, {}))
        return digest(value, sorted(self._xcoms(self.pulled(key, run_id))))

    def _pulls_itself(self, key):
        pull = self._books.task(key).pull
        return (pull.dag_id, pull.task_id) == (key.dag_id, key.task_id)

    def _data(self, cells):
        return sorted((cell, self._books.written[cell]) for cell in cells if cell in self._books.written)

    def _xcoms(self, cells):
        pushed = self._books.pushed
        return [[cell.run_id, cell.index, pushed[cell]] for cell in cells if cell in pushed]


def _is_own(cell, key):
    """A mapped task has no use for what its other cells in the run have pushed."""
    return cell[:3] == key[:3]
