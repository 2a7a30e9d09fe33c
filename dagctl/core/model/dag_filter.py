"""Chooses DAGs by id, wildcard, tag and owner."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from msgspec import Struct

from dagctl.core.model.records import Dag


def is_wildcard(pattern: str) -> bool:
    return any(char in pattern for char in "*?[")


def task_matches(dag_id: str, task_id: str, patterns: Collection[str]) -> bool:
    """Takes the wildcards for DAG.TASK that some settings hold."""
    return any(fnmatchcase(f"{dag_id}.{task_id}", pattern) for pattern in patterns)


class DagFilter(Struct, frozen=True):
    """A DAG is chosen if it matches one entry of each list that is not empty."""

    patterns: Collection[str] = ()
    tags: Collection[str] = ()
    owners: Collection[str] = ()

    def __bool__(self) -> bool:
        return bool(self.patterns or self.tags or self.owners)

    @property
    def exact_ids(self) -> list[str]:
        return [pattern for pattern in self.patterns if not is_wildcard(pattern)]

    @property
    def is_exact(self) -> bool:
        """Whether it can be told which DAGs it means without reading any file."""
        return not (self.tags or self.owners or any(map(is_wildcard, self.patterns)))

    @property
    def options(self) -> tuple[str, ...]:
        """The tags and the owners, as they are typed."""
        named = (("--tag", self.tags), ("--owner", self.owners))
        return tuple(word for option, names in named for name in names for word in (option, name))

    def matches(self, dag: Dag) -> bool:
        return (
            (not self.patterns or any(fnmatchcase(dag.dag_id, one) for one in self.patterns))
            and (not self.tags or any(tag in self.tags for tag in dag.spec.tags))
            and (not self.owners or any(owner in self.owners for owner in dag.spec.owners))
        )


# This is one DAG's id, a filter, or None for all DAGs.
DagChoice = str | DagFilter | None
