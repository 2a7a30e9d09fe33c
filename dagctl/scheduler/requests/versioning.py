"""Gives each try the version of the code that it has loaded."""

from contextlib import suppress

import msgspec

from dagctl.core.model.records import Cell
from dagctl.core.model.versions import Digests, Version
from dagctl.runtimes.code_files import MAY_BE_PRIVATE, CodeFolder, digest_at, digest_of
from dagctl.store import versions
from dagctl.store.ledger import Ledger

_MOST_KEPT_BYTES = 256 * 1024
_ID_LENGTH = 10


class Versioner:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._store, self._folder = ledger, ledger.store, CodeFolder(ledger.settings)

    def at_start(self, cell: Cell, imported: Digests) -> None:
        """The files that other tasks load count as they are now, so that one deploy gives one version."""
        if not imported:
            return
        if cell.first_poke_at:
            versions.keep_as_earlier(self._store, cell)
        last = versions.last_used(self._store, cell.run.dag)
        paths = (path for path in last.in_tasks if path not in imported) if last else ()
        present = {path: digest for path in paths if (digest := digest_at(self._folder.path_of(path)))}
        versions.set_of_try(self._store, cell, self._version(cell, last, imported, present))

    def at_end(self, cell: Cell, used: Digests) -> None:
        own = versions.of_last_try(self._store, cell)[0] if used else None
        if own and not used.items() <= own.in_tasks.items():
            own = self._version(cell, own, own.imported, own.in_tasks | used)
        if own:
            versions.set_of_try(self._store, cell, own, used)

    def _version(self, cell: Cell, last: Version | None, imported: Digests, in_tasks: Digests) -> Version:
        def agrees(other: Version) -> bool:
            same = (other.in_tasks.get(path, digest) == digest for path, digest in in_tasks.items())
            return other.imported == imported and all(same)

        dag = cell.run.dag
        if not (version := last if last and agrees(last) else None):
            earlier = (
                one for one in versions.of_dag(self._store, dag) if in_tasks.keys() <= one.in_tasks.keys()
            )
            version = next(filter(agrees, earlier), None) or self._new(cell, imported, in_tasks)
        if version is not last or not in_tasks.keys() <= version.in_tasks.keys():
            version.in_tasks |= in_tasks
            versions.use(self._store, version)
            self._keep_texts(version.files)
        return version

    def _new(self, cell: Cell, imported: Digests, in_tasks: Digests) -> Version:
        from dagctl.system import git

        name = digest_of(msgspec.json.encode([imported, in_tasks], order="sorted"))[:_ID_LENGTH]
        # A try that has resumed may have started long before this code was deployed.
        began = (None if cell.first_poke_at else cell.started_at) or self._ledger.now
        commit, dirty = git.head_of(self._folder.folder, imported | in_tasks)
        return Version(cell.run.dag.dag_id, name, began, commit, dirty, imported, in_tasks)

    def _keep_texts(self, files: Digests) -> None:
        for name, digest in files.items():
            if not MAY_BE_PRIVATE.search(name) and versions.text_of(self._store, digest) is None:
                with suppress(OSError, UnicodeDecodeError), open(self._folder.path_of(name), "rb") as file:
                    # A longer file, or one that has changed again, does not match.
                    if digest_of(content := file.read(_MOST_KEPT_BYTES)) == digest:
                        versions.keep_text(self._store, digest, content.decode())
