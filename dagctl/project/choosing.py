"""Says what is wrong with a choice of DAGs."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.dag_filter import DagFilter
from dagctl.project.project import Project
from dagctl.store.reader import Reader


def check_choice(project: Project, reader: Reader, wanted: DagFilter, *, strict: bool) -> None:
    """An unknown id is refused, and a wildcard, tag or owner that matches nothing is mentioned.

    With `strict` that is refused too, since a monitor with a typing error would stay green.
    """
    chosen = project.dags(reader, wanted)
    misses = list(_misses(reader, wanted))
    if misses and strict:
        raise Refused(misses[0])
    for message in misses or (["No DAG matches all of the filters."] if wanted and not chosen else []):
        project.on_message("note", message)


def _misses(reader: Reader, wanted: DagFilter) -> Iterator[str]:
    dags = list(reader.view.dags.values())
    for pattern in wanted.patterns:
        if not any(fnmatchcase(dag.dag_id, pattern) for dag in dags):
            yield f"No DAG matches {pattern}. `dagctl dags` lists them."
    for kind, names in (("tags", wanted.tags), ("owners", wanted.owners)):
        known = {name for dag in dags for name in getattr(dag.spec, kind)} if names else set()
        for name in sorted(set(names) - known):
            yield f"No DAG has {name} among its {kind}.{suggestion(name, known)}"
