"""The versions of a DAG's code. A file is named by its path from the DAG folder, and known by its digest."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

Digests = dict[str, str]


class Version(Struct, eq=False):
    dag_id: str
    id: str
    first_seen: datetime
    commit: str | None
    dirty: bool
    # What every try loads as it imports the DAG's file.
    imported: Digests
    # What some tasks load as they run. It grows as they come to run, and a try lists what it used.
    in_tasks: Digests

    @property
    def files(self) -> Digests:
        return self.in_tasks | self.imported

    def loaded(self, used: Iterable[str]) -> Digests:
        return {path: self.in_tasks[path] for path in used if path in self.in_tasks} | self.imported

    def changes_since(self, earlier: "Version") -> list[str]:
        """A file that a task has only now come to load is no change."""
        differing = (path for path, digest in self.files.items() if earlier.files.get(path, digest) != digest)
        return sorted({*differing, *(self.imported.keys() ^ earlier.imported.keys())})

    @property
    def name(self) -> str:
        commit = f" (commit {self.commit[:7]}{', dirty' if self.dirty else ''})" if self.commit else ""
        return f"{self.id}{commit}"


def with_predecessors(versions: Iterable[Version]) -> Iterator[tuple[Version | None, Version]]:
    """Takes the versions of any DAGs, oldest first."""
    latest: dict[str, Version] = {}
    for version in versions:
        yield latest.get(version.dag_id), version
        latest[version.dag_id] = version
