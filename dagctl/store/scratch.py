"""The store of a test, which is thrown away afterwards."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dagctl.core.model.records import Run
from dagctl.store.database import Store


class ScratchStore(Store):
    """Nothing in it has to survive a power cut, so nothing waits for the disk."""

    # A task that runs in the test's own process may make requests from its threads.
    any_thread = True

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[None]:
        with super().write(durable=False):
            yield

    def sync(self) -> None:
        pass

    def delete_run(self, run: Run) -> None:
        """Deletes a run with its history, which no other store allows."""
        self.delete("run", "id = ?", run.id)

    def copy_values(self, real: Store) -> None:
        """Copies the Variables, the Connections and the assets' state stores."""
        with real.read(), self.write():
            for table in ("variable", "connection", "asset_state"):
                for row in real.db.table(table).rows:
                    self.replace(table, row)


@contextmanager
def scratch_store() -> Iterator[ScratchStore]:
    """Its folder lies in a temporary one, where the caller may keep other things."""
    with (
        TemporaryDirectory(prefix="dagctl-test-") as folder,
        closing(ScratchStore(Path(folder, "store"), {})) as store,
    ):
        yield store
