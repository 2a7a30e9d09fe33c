"""The versions of the code, what they changed, and which successes a faulty one has built."""

import json
from collections.abc import Iterator
from datetime import datetime
from difflib import unified_diff
from functools import cache
from os.path import normpath
from pathlib import PurePath

from msgspec import Struct

from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.records import Dag
from dagctl.core.model.versions import Version, with_predecessors
from dagctl.core.text.masking import mask, mask_assignments
from dagctl.project.project import Project
from dagctl.runtimes.code_files import CodeFolder, digest_at
from dagctl.store import versions
from dagctl.store.database import Store
from dagctl.system import git

_SHORTEST_ID = 4


class VersionInfo(Struct, frozen=True):
    version: Version
    before: Version | None
    # This counts the cells whose last try ran on it.
    cells: int

    @property
    def changed_files(self) -> list[str]:
        return self.version.changes_since(self.before) if self.before else []


def versions_of(store: Store, dags: list[Dag]) -> tuple[list[VersionInfo], int]:
    """Returns them oldest first, and how many cells ran with no version."""
    counts = {dag.dag_id: versions.cell_counts(store, dag) for dag in dags}
    found = [
        VersionInfo(one, before, counts[one.dag_id].get(one.id, 0))
        for before, one in with_predecessors(versions.oldest_first(store))
        if one.dag_id in counts
    ]
    return found, sum(sum(one.values()) for one in counts.values()) - sum(one.cells for one in found)


def diff(project: Project, info: VersionInfo) -> Iterator[str]:
    store, secrets = project.store, project.secrets()
    for path in info.changed_files:
        digests = (one.files.get(path) for one in (info.before, info.version) if one)
        old, new = (versions.text_of(store, digest) if digest else "" for digest in digests)
        if old is None or new is None:
            yield f"{path} has changed. Its text was not kept: it is large, not UTF-8, or may be private."
        else:
            lines = (mask(text, secrets).splitlines() for text in (old, new))
            for line in unified_diff(next(lines), next(lines), f"a/{path}", f"b/{path}", lineterm=""):
                yield mask_assignments(line, is_code=path.endswith((".py", ".sql")))


def versions_named(project: Project, everything: list[Version], name: str) -> list[Version]:
    """Takes an id or a git commit, or the start of one. A commit names all the versions that contain it."""
    is_long = len(name) >= _SHORTEST_ID
    if found := [one for one in everything if is_long and one.id.startswith(name)]:
        if len({one.id for one in found}) > 1:
            raise Refused(f"More than one version begins with {name}. Give more of its id.")
        return found
    folder = CodeFolder(project.settings).folder
    commit = git.commit_named(folder, name)
    contents = git.contents_added_by(folder, commit) if commit else set()

    @cache
    def is_in(later: str) -> bool:
        return git.contains(folder, later, commit) if commit else is_long and later.startswith(name)

    # Code that ran before it was committed is known by its contents.
    found = [
        one
        for one in everything
        if (one.commit and is_in(one.commit))
        or ((one.dirty or not one.commit) and contents & set(one.files.values()))
    ]
    if not found:
        what = f"No try has run on code with the commit {name}" if commit else f"There is no version {name}"
        raise Refused(f"{what}. `dagctl versions` lists them.")
    return found


class BuiltSince:
    """Finds the successes and unfinished tries since a deploy whose code is no longer as it was."""

    def __init__(self, project: Project, store: Store, name: str, using: list[str]) -> None:
        self._store, self._folder = store, CodeFolder(project.settings)
        self._versions = versions.oldest_first(store)
        self._since = self._deployed_at(versions_named(project, self._versions, name)[0])
        self._using = {path for given in using for path in self._paths_named(given)}

    def cells(self, dag: Dag) -> dict[int, int]:
        """Returns the id of each one's run, by its own id."""
        by_id = {one.id: one for one in self._versions if one.dag_id == dag.dag_id}

        @cache
        def is_outdated(version_id: str, used: str) -> bool:
            loaded = by_id[version_id].loaded(json.loads(used))
            paths = loaded.keys() & self._using if self._using else loaded
            return any(digest_at(self._folder.path_of(path)) != loaded[path] for path in paths)

        rows = versions.built_since(self._store, dag, self._since) if by_id else ()
        return {cell: run for run, cell, *code in rows if is_outdated(*code)}

    def _deployed_at(self, version: Version) -> datetime:
        """Another DAG may have run on the same change first."""
        pairs = list(with_predecessors(self._versions))
        before = next(before for before, one in pairs if one is version)
        if before is None:
            return version.first_seen
        new = {(path, version.files.get(path)) for path in version.changes_since(before)}
        return min(
            one.first_seen
            for one in self._versions
            if one is version or (one.first_seen > before.first_seen and new & one.files.items())
        )

    def _paths_named(self, given: str) -> set[str]:
        """Takes a path from here or from the DAG folder, or the end of one."""
        known = {path for one in self._versions for path in one.files}
        exact = {normpath(given), self._folder.name_of(given, is_module=True)}
        tail = PurePath(given).parts
        found = {path for path in known if path in exact}
        found = found or {path for path in known if PurePath(path).parts[-len(tail) :] == tail}
        if len(found) > 1:
            raise Refused(f"{given} may be {' or '.join(sorted(found))}. Give its whole path.")
        if not found:
            raise Refused(f"No try has loaded {given}.{suggestion(given, known)}")
        return found
