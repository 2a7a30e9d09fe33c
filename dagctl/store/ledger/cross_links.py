"""The changes to the links between runs."""

from msgspec.structs import asdict

from dagctl.core.model.cross_links import CrossLink
from dagctl.core.model.records import Run
from dagctl.store.ledger.base import LedgerBase


class CrossLinkMoves(LedgerBase):
    def add_link(self, link: CrossLink) -> None:
        """Stores a new link, and gives it its id."""
        self.view.links.add(link)
        keys = {"id": None, "run": link.run.id, "source_run": link.source_run.id}
        link.id = self.store.insert("cross_link", asdict(link) | keys)
        self.reader.cross_links[link.id] = link

    def drop_link(self, link: CrossLink) -> None:
        self.view.links.remove(link)
        self.store.execute("DELETE FROM cross_link WHERE id = ?", [link.id])

    def set_link_stale(self, link: CrossLink, origin_id: int | None) -> None:
        self._update_link(link, stale=origin_id)

    def await_link(self, link: CrossLink) -> None:
        """Makes the link's run wait until its source has been redone."""
        self._update_link(link, awaited=True)

    def renew_link(self, link: CrossLink, tries: int, stale: int | None) -> None:
        """Records that the link's run is now built on a newer try of its source."""
        self._update_link(link, tries=tries, stale=stale, awaited=False)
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

    def _update_link(self, link: CrossLink, **columns: int | None) -> None:
        self.store.update_where("cross_link", columns, "id = ?", link.id)
        for name, value in columns.items():
            setattr(link, name, value)
