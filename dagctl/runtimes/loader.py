"""Has DAG files imported in child processes, so that a bad one costs only its own DAGs."""

import os
import selectors
import time
from collections import deque
from collections.abc import Callable, Mapping
from importlib.util import find_spec

from msgspec import structs

from dagctl.clock import Clock
from dagctl.link.messages import Answer, AnyRequest
from dagctl.runtimes.nursery import Nurseries, Reader
from dagctl.runtimes.orders import Exited, Loaded, Read, reply
from dagctl.settings import RuntimeName

Answerer = Callable[[AnyRequest], Answer]
# After this long with one file, a reader is no longer waited for before the next file is begun.
_SLOW_SECONDS = 2
# A reader ends itself at the time limit. This much later, allowing for its start, it is killed.
_SLACK_SECONDS = {"builtin": 3, "airflow": 60}
_FILES_WORTH_A_READER = 50
INSTALL_AIRFLOW = "install dagctl from its folder with the airflow extra (pip install '.[airflow]')"


def load_files(
    paths: Mapping[str, RuntimeName | None], nurseries: Nurseries, clock: Clock, answer: Answerer
) -> dict[str, tuple[RuntimeName, Loaded]]:
    """`paths` gives, where it is known, the runtime that each file needs."""
    chosen = nurseries.settings.runtime
    results: dict[str, tuple[RuntimeName, Loaded]] = {}
    ours = [
        path
        for path, known in paths.items()
        if chosen == "builtin" or (chosen == "auto" and known != "airflow")
    ]
    for path, loaded in _Batch(ours, "builtin", nurseries, clock, answer).read().items():
        results[path] = "builtin", loaded
    theirs = [path for path in paths if path not in results or results[path][1].needs_airflow]
    if theirs and chosen != "builtin" and _airflow_is_installed():
        for path, loaded in _Batch(theirs, "airflow", nurseries, clock, answer).read().items():
            results[path] = "airflow", loaded
        return results
    for path in theirs:
        loaded = (
            results[path][1]
            if path in results
            else Loaded(error=f"{path}: it is set to use Airflow's own SDK")
        )
        remedy = (
            'set runtime = "auto"' if chosen == "builtin" else f"{INSTALL_AIRFLOW}, and the providers it uses"
        )
        error = f"{(loaded.error or '').rstrip('.')}. To run this file on Airflow's own SDK, {remedy}."
        results[path] = "builtin", structs.replace(loaded, error=error)
    return results


def _airflow_is_installed() -> bool:
    found = find_spec("airflow")
    return found is not None and found.origin is not None


class _Batch:
    """Files share a reader, so that a library which many import is paid for once.

    A file that fails there is tried again alone, in case an earlier one had spoilt the process.
    """

    def __init__(
        self, paths: list[str], runtime: RuntimeName, nurseries: Nurseries, clock: Clock, answer: Answerer
    ) -> None:
        self.runtime, self.nurseries, self.clock, self.answer = runtime, nurseries, clock, answer
        self.settings = nurseries.settings
        self.to_do = deque(paths)
        self.width = min(os.cpu_count() or 1, 4, 1 + len(paths) // _FILES_WORTH_A_READER)
        self.busy: dict[Reader, tuple[str, float]] = {}
        self.used: set[Reader] = set()
        self.results: dict[str, Loaded] = {}
        self.selector = selectors.DefaultSelector()

    def read(self) -> dict[str, Loaded]:
        try:
            while self.to_do or self.busy:
                self._keep_readers_busy()
                for key, _ in self.selector.select(0.25):
                    self._hear(key.data)
        finally:
            for reader in list(self.busy):
                reader.kill()
                self._dismiss(reader)
            self.selector.close()
        return self.results

    def _keep_readers_busy(self) -> None:
        ages = {reader: time.monotonic() - began for reader, (_, began) in self.busy.items()}
        for reader, age in ages.items():
            if age > self.settings.import_timeout + _SLACK_SECONDS[self.runtime]:
                path = self.busy[reader][0]
                self.results[path] = reader.post_mortem(path, self.settings, overdue=True)
                self._dismiss(reader)
        for _ in range(min(len(self.to_do), self.width - sum(age < _SLOW_SECONDS for age in ages.values()))):
            self._give(self._new_reader(), self.to_do.popleft())

    def _hear(self, reader: Reader) -> None:
        path, _ = self.busy[reader]
        message = reader.channel.receive()
        if message is not None and not isinstance(message, Loaded | Exited):
            reader.channel.send(reply(self.answer(message)))
            return
        loaded = message if isinstance(message, Loaded) else reader.post_mortem(path, self.settings)
        self.results[path] = loaded
        slow = time.monotonic() - self.busy[reader][1] > _SLOW_SECONDS
        if loaded.error and reader in self.used and not loaded.needs_airflow and not slow:
            self._dismiss(reader)
            self._give(self._new_reader(), path)
        elif self.to_do and message:
            self.used.add(reader)
            self._give(reader, self.to_do.popleft())
        else:
            self._dismiss(reader)

    def _new_reader(self) -> Reader:
        reader = Reader(self.nurseries.get(self.runtime))
        self.selector.register(reader.channel, selectors.EVENT_READ, reader)
        return reader

    def _give(self, reader: Reader, path: str) -> None:
        self.busy[reader] = path, time.monotonic()
        reader.channel.send(Read(path, self.clock.offset.total_seconds()))

    def _dismiss(self, reader: Reader) -> None:
        del self.busy[reader]
        self.selector.unregister(reader.channel)
        reader.close()
