"""The store of a test, which is thrown away afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dagctl.core.model.records import Run
from dagctl.store.database import Store


class ScratchStore(Store):
    """Nothing in it has to survive a power cut, so nothing waits for the disk."""

    # A task that runs in the test's own process may make requests from its threads.
    any_thread = True

    def __init__(self, home: Path, first_meta: dict[str, str] | None = None) -> None:
        super().__init__(home, first_meta or {})

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[None]:
        with super().write(durable=False):
            yield

    def sync(self) -> None:
        pass

    def delete_run(self, run: Run) -> None:
        """Deletes a run with its history, which no other store allows."""
        self.delete("run", "id = ?", run.id)
