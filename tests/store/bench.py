"""A real store with one DAG, one run and two cells, whose rows a test sets as it likes."""

from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import asdict

from dagctl.core.model.states import Actor, RunType
from dagctl.core.model.structure import DagSpec, TaskSpec
from dagctl.core.settings import Settings
from dagctl.store import catalog
from dagctl.store.database import Store
from dagctl.store.ledger import Ledger, RunDates

NOW = datetime(2026, 1, 2, 12, 0, 0, 5, tzinfo=UTC)


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def fields(record):
    return {name: value for name, value in asdict(record).items() if name not in ("run", "dag", "read_cells")}


class Bench:
    def __init__(self, home):
        self.store, self.settings = Store(home, {}), Settings(home=str(home))
        spec = DagSpec("d", (TaskSpec("a"), TaskSpec("b")))
        with self.store.write(durable=False):
            catalog.add_dag(self.store, "d", NOW, paused=False)
            catalog.set_structure(self.store, "d", msgspec.json.encode(spec).decode(), "digest", None)
            ledger = self.new_ledger()
            dates = RunDates(ago(900), ago(1000))
            run = ledger.create_run(ledger.view.dags["d"], "r", RunType.MANUAL, dates, Actor.PERSON)
            ledger.add_cells(run, [("a", -1), ("b", -1)], Actor.PERSON)
            self.store.execute("DELETE FROM event")

    def new_ledger(self):
        return Ledger(self.store, self.settings, NOW)

    def reload(self):
        self.ledger = self.new_ledger()
        self.dag, self.run = self.ledger.view.dags["d"], self.ledger.reader.run(1)
        self.cell, self.other = self.ledger.reader.cell(1), self.ledger.reader.cell(2)

    def given(self, table, **columns):
        """Changes the first row of `cell` or `run` without the ledger."""
        self.store.update_where(table, columns, "id = 1")
        self.reload()

    def table(self, name, columns):
        return self.store.rows(f"SELECT {columns} FROM {name}")

    def events(self):
        """Returns the stored events, having checked that the ledger lists the same changes."""
        stored = self.table("event", "run, cell, old, new, actor, note")
        assert stored == [(run.id, cell and cell.id, *rest) for run, cell, *rest in self.ledger.changes]
        assert set(self.table("event", "time")) <= {(NOW.isoformat(),)}
        return [row[2:] for row in stored]

    def assert_in_step(self):
        """What the ledger holds in memory must be what a new ledger reads."""
        fresh = Ledger(self.store, self.ledger.settings, NOW)
        assert asdict(fresh.view.dags["d"]) == asdict(self.dag)
        assert list(map(asdict, fresh.view.handoffs.values())) == [
            asdict(handoff) for _, handoff in sorted(self.ledger.view.handoffs.items())
        ]
        for key, run in self.ledger.reader.runs.items():
            again = fresh.reader.run(key)
            assert fields(again) == fields(run)
            assert list(map(fields, again.cells)) == list(map(fields, run.cells))
            assert again.cells.counts == run.cells.counts
