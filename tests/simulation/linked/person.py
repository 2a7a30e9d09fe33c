"""Types commands, and enters in the books what each has settled, going by what it printed."""

from datetime import datetime, timedelta

from tests.simulation.linked.advice import Fix
from tests.simulation.linked.books import first_id, key_of


class Person:
    def __init__(self, world, books, oracle):
        self._world, self._books, self._oracle = world, books, oracle

    def run(self, line):
        books, words = self._books, line.split()
        self._world.time += timedelta(seconds=1)
        books.read_states()
        if words[1] == "tick":
            return self._world.loop()
        self._oracle.note_time(self._world.time, is_tick=False)
        printed = self._world.command(line)
        assert printed is not None, f"this was refused: {line}"
        if words[1] == "mark":
            for cell in printed["cells"]:
                if cell["state"] == words[2]:
                    books.note_mark(_key(cell), words[2])
        elif words[1] == "clear" and not isinstance(line, Fix) and "*" not in words[3]:
            index = int(words[words.index("--map-index") + 1]) if "--map-index" in words else -1
            key = key_of(words[2], words[4].strip("'"), words[3], index)
            books.note_asked_for(key, downstream="--downstream" in words)
        elif words[1] == "pause":
            books.paused.add(first_id(words[2]))
        elif words[1] == "unpause":
            books.paused.discard(first_id(words[2]))
        elif words[1] == "retire":
            books.retired.add(first_id(words[2]))
            books.updates.pop(first_id(words[2]), None)
        elif "--accept" in words:
            self._note_accepted(printed["holes"])
        books.read_states()
        return printed

    def _note_accepted(self, holes):
        books = self._books
        for hole in holes:
            dag_id = first_id(hole["dag_id"])
            if hole["kind"] == "missing":
                books.note_accepted_gap(dag_id, datetime.fromisoformat(hole["logical_date"]))
            elif hole["kind"] == "missed":
                books.updates[dag_id].clear()
            else:
                books.note_accepted_cell(_key(hole))

    def problems(self):
        """A try that is slow is still under way."""
        return [one for one in self._world.command("dagctl status")["problems"] if one["kind"] != "slow"]

    def holes(self):
        return self._world.command("dagctl holes")

    def causes(self):
        why = self._world.command("dagctl why")
        return [cause for cell in why["cells"] for cause in cell["root_causes"] if cause["needs_person"]]


def _key(printed):
    return key_of(printed["dag_id"], printed["run_id"], printed["task_id"], printed["map_index"])
