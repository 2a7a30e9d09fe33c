"""The changes to the links between runs."""

from dagctl.core.model.cross_links import CrossLink
from dagctl.core.model.records import Run
from dagctl.store.ledger.base import LedgerBase


class CrossLinkMoves(LedgerBase):
    def add_link(self, link: CrossLink) -> None:
        """Stores a new link, and gives it its id."""
        self.view.links.add(link)
        link.id = self.store.insert_row(
            """INSERT INTO cross_link (
                kind, run, cell, source_run, source_task, source_index, tries, asset, key, since,
                stale, awaited
            ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                *(link.kind, link.run.id, link.cell),
                *(link.source_run.id, link.source_task, link.source_index),
                *(link.tries, link.asset, link.key, link.since, link.stale, link.awaited),
            ),
        )
        self.reader.cross_links[link.id] = link

    def drop_link(self, link: CrossLink) -> None:
        self.view.links.remove(link)
        self.store.execute("DELETE FROM cross_link WHERE id = ?", [link.id])

    def set_link_stale(self, link: CrossLink, origin_id: int | None) -> None:
        link.stale = origin_id
        self.store.execute("UPDATE cross_link SET stale = ? WHERE id = ?", (origin_id, link.id))

    def await_link(self, link: CrossLink) -> None:
        """Makes the link's run wait until its source has been redone."""
        link.awaited = True
        self.store.execute("UPDATE cross_link SET awaited = 1 WHERE id = ?", [link.id])

    def renew_link(self, link: CrossLink, tries: int, stale: int | None) -> None:
        """Records that the link's run is now built on a newer try of its source."""
        link.tries, link.stale, link.awaited = tries, stale, False
        self.store.execute(
            "UPDATE cross_link SET tries = ?, stale = ?, awaited = 0 WHERE id = ?", (tries, stale, link.id)
        )
        self.woken_runs.append(link.run)

    def move_link(self, link: CrossLink, source_run: Run) -> None:
        """Makes the link start in the run that replaces the one that it started in."""
        self.view.links.remove(link)
        link.source_run, link.tries = source_run, 0
        self.view.links.add(link)
        self.store.execute(
            "UPDATE cross_link SET source_run = ?, tries = 0 WHERE id = ?", (source_run.id, link.id)
        )
        self.woken_runs.append(link.run)
