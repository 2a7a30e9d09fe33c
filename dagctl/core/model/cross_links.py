"""The links that show what a cell or a run was built on outside its own run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from enum import StrEnum
from typing import TypeVar

from msgspec import Struct

from dagctl.core.model.records import Cell, Dag, Run


class LinkKind(StrEnum):
    SENSOR = "sensor"
    TRIGGER = "trigger"
    ASSET = "asset"
    XCOM = "xcom"
    # A pull with `include_prior_dates`, of what the task pushed in the runs before the source run.
    EARLIER_XCOMS = "earlier_xcoms"


PULLS = (LinkKind.XCOM, LinkKind.EARLIER_XCOMS)


class CrossLink(Struct, eq=False, kw_only=True):
    id: int
    kind: LinkKind
    # A trigger or an asset builds a whole run. A sensor or a pull builds one cell of it, with this id.
    run: Run
    cell: int | None = None
    # What it was built on. No task means every task of the run, and no index means every index.
    source_run: Run
    source_task: str | None = None
    source_index: int | None = None
    # The sum of the sources' try numbers at the time. It is 0 once their run has been replaced by another.
    # For a pull, it is the number of values that were found.
    tries: int = 0
    # The asset's name, as the run's schedule has it.
    asset: str | None = None
    # The XCom's key and, for earlier runs, the oldest logical date that counted.
    key: str | None = None
    since: datetime | None = None
    # For a whole run, or a pull whose try goes on: the id of the cell that made the link outdated.
    stale: int | None = None
    # A repair has cleared the run, which now waits for its source to be redone.
    awaited: bool = False

    def sources(self, run: Run | None = None) -> list[Cell]:
        """Returns the cells that it names in its source run, or in one of the earlier runs that it spans."""
        cells = (run or self.source_run).cells
        if self.source_task is None:
            return list(cells)
        one = None if self.source_index is None else cells.get(self.source_task, self.source_index)
        return [one] if one else cells.of(self.source_task)


class CrossLinks:
    """The links of one snapshot. Those of a run are read when they are first asked for."""

    def __init__(
        self, read_into: Callable[[Run], list[CrossLink]], read_from: Callable[[Run], list[CrossLink]]
    ) -> None:
        self._read_into, self._read_from = read_into, read_from
        self._into: dict[Run, dict[int | None, list[CrossLink]]] = {}
        self._from: dict[Run, dict[tuple[str | None, int | None], list[CrossLink]]] = {}

    def of_run(self, run: Run) -> list[CrossLink]:
        """Returns the links from the cell that triggered the run, and from its assets' producers."""
        return self._links_into(run).get(None, [])

    def of_cell(self, cell: Cell, *kinds: LinkKind) -> list[CrossLink]:
        """Returns the links from what the cell has sensed or pulled."""
        links = self._links_into(cell.run).get(cell.id, ())
        return [link for link in links if not kinds or link.kind in kinds]

    def from_cell(self, cell: Cell, *kinds: LinkKind) -> list[CrossLink]:
        if not (links := self._links_from(cell.run)):
            return []
        keys = (cell.task_id, cell.map_index), (cell.task_id, None), (None, None)
        found = (link for key in keys for link in links.get(key, ()) if link.since is None)
        return [link for link in found if not kinds or link.kind in kinds]

    def from_run(self, run: Run) -> list[CrossLink]:
        return [link for links in self._links_from(run).values() for link in links]

    def triggered(self, cell: Cell, run: Run) -> bool:
        """Returns whether the cell triggered the run."""
        return any(link.kind is LinkKind.TRIGGER and cell in link.sources() for link in self.of_run(run))

    def add(self, link: CrossLink) -> None:
        """Is called before the link is stored, since reading a run's links afterwards would list it twice."""
        self._links_into(link.run)[link.cell].append(link)
        self._links_from(link.source_run)[link.source_task, link.source_index].append(link)

    def remove(self, link: CrossLink) -> None:
        """Is called before the link is deleted from the store."""
        self._links_into(link.run)[link.cell].remove(link)
        self._links_from(link.source_run)[link.source_task, link.source_index].remove(link)

    def forget(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self._into.pop(run, None)
            self._from.pop(run, None)

    def _links_into(self, run: Run) -> dict[int | None, list[CrossLink]]:
        if run not in self._into:
            self._into[run] = _grouped(self._read_into(run), lambda link: link.cell)
        return self._into[run]

    def _links_from(self, run: Run) -> dict[tuple[str | None, int | None], list[CrossLink]]:
        if run not in self._from:
            self._from[run] = _grouped(
                self._read_from(run), lambda link: (link.source_task, link.source_index)
            )
        return self._from[run]


def with_linked(dags: set[Dag], links: Iterable[CrossLink]) -> set[Dag]:
    """Returns the DAGs and all that these links join to them, in either direction and however indirectly."""
    pairs = {frozenset((link.run.dag, link.source_run.dag)) for link in links}
    while more := {dag for pair in pairs if not pair.isdisjoint(dags) for dag in pair} - dags:
        dags = dags | more
    return dags


Key = TypeVar("Key")


def _grouped(links: Iterable[CrossLink], key: Callable[[CrossLink], Key]) -> dict[Key, list[CrossLink]]:
    groups = defaultdict(list)
    for link in links:
        groups[key(link)].append(link)
    return groups
