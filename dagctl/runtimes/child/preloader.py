"""The process from which the tries of one DAG file are forked.

It imports a plain file once for all of them. For any other file it imports only installed libraries,
and each try imports the file itself.
"""

import atexit

from dagctl.link.client import Link
from dagctl.runtimes.child import time_limit
from dagctl.runtimes.child.importing import Importer
from dagctl.runtimes.child.interface import InvalidDag, Runtime
from dagctl.runtimes.inputs import STARTING_ENVIRONMENT
from dagctl.runtimes.messages import Loaded, Outdated, Preload


class PreloadedFile:
    def __init__(self, message: Preload, importer: Importer, runtime: Runtime, link: Link) -> None:
        self.path, self._plan = message.path, message.plan
        self._importer, self._runtime, self._link = importer, runtime, link
        self._loaded: Loaded | None = None

    def prepare(self) -> Loaded | Outdated:
        """Does, in the preloader, all that its tries can share."""
        # A try runs the exit handlers of what its file imports, but not those of the runtime.
        atexit._clear()
        if not self._plan.shared:
            self._runtime.preload()
            self._importer.preload(self._plan.libraries)
            return Loaded()
        environment_changed = self._plan.inputs.environment_changed(STARTING_ENVIRONMENT)
        self._loaded = self._importer.load(self.path, self._runtime, self._link, warm=True)
        # The file is known to be plain only for the inputs that it was examined with.
        if not self._loaded.error and (environment_changed or self._inputs_changed()):
            return Outdated()
        return Loaded(error=self._loaded.error, stamps=self._loaded.stamps)

    def load_for_try(self) -> str | None:
        """Leaves the runtime with the file as it is now. Returns the error if it does not load."""
        if self._loaded and not self._inputs_changed():
            return None
        if self._loaded:
            self._importer.forget()
        settings = self._link.settings
        time_limit.start(settings.import_timeout, settings.stop_grace, self._give_up)
        try:
            return self._importer.load(self.path, self._runtime, self._link, warm=True).error
        finally:
            time_limit.cancel()

    def _inputs_changed(self) -> bool:
        inputs = self._plan.inputs
        return inputs.files_changed() or inputs.variables_changed(self._link.variable)

    def _give_up(self) -> None:
        raise InvalidDag(
            f"still loading after {self._link.settings.import_timeout:g} s. "
            "Move slow work into a task, or raise the setting import_timeout."
        )
