"""The DAG files of a history: what they call each DAG and task, and whether they are there."""

from collections import Counter

from dagctl.store import catalog


class Names:
    def __init__(self):
        # How often each DAG id, and each pair of DAG id and task id, has been renamed.
        self.renames = Counter()

    def dag(self, dag_id):
        return dag_id + "_" * self.renames[dag_id]

    def task(self, dag_id, task_id):
        return task_id + "_" * self.renames[dag_id, task_id]

    def cell(self, key):
        index = f" --map-index {key.index}" if key.index >= 0 else ""
        return f"{self.dag(key.dag_id)} {self.task(key.dag_id, key.task_id)} {key.run_id}{index}"


class Files:
    def __init__(self, world, books, names):
        self._world, self._books, self._names = world, books, names

    def deploy(self, dag_id):
        self._world.deploy(self._books.dags[dag_id].spec(self._names))
        self._books.absent.discard(dag_id)
        self._books.retired.discard(dag_id)

    def remove(self, dag_id):
        world, name = self._world, self._names.dag(dag_id)
        world.story.append(f"{name} leaves the files")
        with world.store.write():
            dag = world.view().dags[name]
            catalog.set_absent(world.store, dag, f"{name} is no longer in its file", world.time, gone=True)
        self._books.absent.add(dag_id)

    def rename_dag(self, dag_id):
        """This and the next return the command that carries the history over."""
        old = self._names.dag(dag_id)
        self.remove(dag_id)
        self._names.renames[dag_id] += 1
        self.deploy(dag_id)
        return f"dagctl rename {old} --to {self._names.dag(dag_id)}"

    def rename_task(self, dag_id, task_id):
        old = self._names.task(dag_id, task_id)
        self._names.renames[dag_id, task_id] += 1
        self.deploy(dag_id)
        return f"dagctl rename {self._names.dag(dag_id)} {old} {self._names.task(dag_id, task_id)}"
