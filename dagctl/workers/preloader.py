"""The process from which the tries of one DAG file are forked.

It imports only the well-known libraries that the file uses, and each try imports the file itself. If the file
is plain, or a user has vouched for it, the preloader imports it once for all of them.
"""

import atexit
import sys
from collections.abc import Callable, Iterable

from dagctl.core.model.versions import Digests
from dagctl.core.settings import Settings
from dagctl.protocol.client import Gateway
from dagctl.runtimes.code_files import CodeFolder, digest_at
from dagctl.runtimes.common import plugins
from dagctl.runtimes.files import folder_of, have_changed, is_vouched_for
from dagctl.runtimes.interface import InvalidDag, Runtime
from dagctl.workers import hints, time_limit
from dagctl.workers.importing import Importer, loaded_modules
from dagctl.workers.messages import Loaded
from dagctl.workers.plain.reader import Reading, read_source

# A file that reads a large tree has only the first of its data files in its version.
_MOST_FILES = 2000


def read_with_plugins(settings: Settings, path: str) -> Reading:
    reading = read_source(folder_of(settings.dags), path)
    if reading.not_plain_because or not plugins.are_present(settings):
        return reading
    return reading._replace(not_plain_because=f"{path}: plugins or cluster policies run with it")


class PreloadedFile:
    def __init__(self, path: str, importer: Importer, runtime: Runtime, gateway: Gateway) -> None:
        self.path, self._importer, self._runtime, self._gateway = path, importer, runtime, gateway
        self._is_imported = False
        # What the last import has loaded.
        self.code: Digests = {}
        self._modules: set[str] = set()
        self._folder = CodeFolder(gateway.settings)
        # The stamps of all that the import has read. This is None if tries may not share it.
        self._inputs: dict[str, str] | None = None
        # A try runs the exit handlers of what its file imports, but not those of the runtime.
        atexit._clear()

    def prepare(self) -> Loaded:
        """Does, in the preloader, all that its tries can share."""
        settings = self._gateway.settings
        reading = read_with_plugins(settings, self.path)
        is_vouched = is_vouched_for(self.path, settings.share_imports)
        self._importer.preload(reading.libraries)
        self._runtime.warm_up()
        if reading.not_plain_because and not is_vouched:
            self._importer.compile_ahead(reading.sources)
            return Loaded()
        loaded, seen = self._load()
        # The file is known to be plain only as it was read.
        was_read = loaded.stamps.items() <= reading.sources.items()
        if is_vouched or (was_read and not any(path.startswith(hints.VOLATILE) for path in seen)):
            # Python lists the folders that it imports from, where tasks may well write.
            lasting = (path for path in seen if path not in sys.path and not path.startswith(hints.VOLATILE))
            self._inputs = {path: seen[path] for path in lasting} | loaded.stamps
        return Loaded(error=loaded.error, stamps=loaded.stamps)

    def is_current(self) -> bool:
        return self._inputs is not None and not have_changed(self._inputs)

    def load_again(self) -> Loaded:
        """Leaves the runtime with the file as it is now."""
        if self._is_imported:
            self._importer.forget()
        settings = self._gateway.settings
        time_limit.start(settings.import_timeout, settings.stop_grace, self._give_up)
        try:
            return self._load()[0]
        finally:
            time_limit.cancel()

    def code_since_import(self, opened: Digests) -> Digests:
        """Returns the modules, templates and scripts that the task has loaded so far."""
        found = self._digests(opened, loaded_modules.keys() - self._modules, opened.get)
        return {name: digest for name, digest in found.items() if name not in self.code}

    def _load(self) -> tuple[Loaded, dict[str, str]]:
        with hints.noting() as seen:
            loaded = self._importer.load(self.path, self._runtime, self._gateway, for_tries=True)
        self._is_imported, self._modules = True, set(loaded_modules)
        self.code = self._digests(seen.keys() - self._modules, self._modules, digest_at)
        return loaded, seen

    def _digests(
        self, opened: Iterable[str], modules: Iterable[str], digest_of: Callable[[str], str | None]
    ) -> Digests:
        named = {self._folder.name_of(path, is_module=False): path for path in sorted(opened)[:_MOST_FILES]}
        found = {name: digest for name, path in named.items() if name and (digest := digest_of(path))}
        for path in modules:
            if name := self._folder.name_of(path, is_module=True):
                found[name] = loaded_modules[path]
        return found

    def _give_up(self) -> None:
        raise InvalidDag(time_limit.still_loading(self._gateway.settings.import_timeout))
