"""A history in which a bug is deployed, and one clear must redo what it has built."""

from dagctl.runtimes.code_files import digest_at
from tests.simulation.linked.dags import HOUR
from tests.simulation.linked.economy import Economy
from tests.simulation.linked.history import PlainHistory
from tests.simulation.linked.values import digest

LIBRARIES = ("tax.py", "dates.py", "unused.py")


class DeployHistory(PlainHistory):
    # This stays 0 if the bug has built nothing, or if other work is owed too.
    redone = 0

    def __init__(self, seed, home):
        super().__init__(seed, home)
        self.library = lambda key: home / LIBRARIES[digest(seed, key.dag_id, key.task_id) % 2]
        self.tax, self.world.code = home / "tax.py", {"pipelines.py": "0" * 40}
        for name in LIBRARIES:
            (home / name).write_text("sound")
        self.tries.loaded_by = lambda key: {str(self.library(key)): digest_at(str(self.library(key)))}
        self.values.bug_in = lambda key: ("bug",) * ("bug" in self.library(key).read_text())

    def make_random_moves(self):
        self.drain()
        self.before = {key: len(starts) for key, starts in self.books.began.items()}
        self.tax.write_text("a bug")
        self.go_on()
        self.tax.with_name(self.dice.choice(LIBRARIES[1:])).write_text("sound, and tidier")

    def go_on(self):
        for _ in range(self.dice.randint(1, 3)):
            self.world.time += HOUR
            self.drain()

    def versions(self):
        return self.world.command("dagctl versions")["versions"]

    def finish(self):
        self.world.time = max(self.world.time, self.end_of_schedules())
        self.mend_failures()
        books = self.books
        faulty = [
            key
            for key in books.cells("success")
            if self.library(key) == self.tax and len(books.began[key]) > self.before.get(key, 0)
        ]
        if faulty and not self.person.problems():
            # A person may name the version of any DAG in which the bug shows as a change.
            shown = [one for one in self.versions() if str(self.tax) in one["changed_files"]]
            self.redo(faulty, self.dice.choice(shown) if shown else self.versions()[0])

    def redo(self, faulty, version):
        self.tax.write_text("mended")
        self.redone = len(faulty)
        economy = Economy(self.world.store, self.books, self.values, faulty)
        self.world.command(f"dagctl clear * --built-since {version['id']} --using tax.py --across-dags")
        self.drain()
        economy.check()
        assert self.check() == []
        assert not self.oracle.wrong_cells(self.books.cells())
