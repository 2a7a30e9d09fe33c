"""Decides which of the site's files have changed, and has only those drawn."""

import hashlib
from collections.abc import Callable
from datetime import datetime
from functools import partial

import msgspec

from dagctl import __version__
from dagctl.cli.publishing.folder import SiteFolder
from dagctl.cli.render.site.pages import ASSETS, FOLDER, Pages, SiteInfo
from dagctl.cli.render.site.run_script import RunScripts
from dagctl.cli.render.stats import slowdown_phrase
from dagctl.core.text.addresses import page_of
from dagctl.core.text.commands import Command
from dagctl.project.project import Project
from dagctl.queries.site import ShownDag, ShownRun, SiteContent
from dagctl.system.clock import Clock

_ENCODER = msgspec.msgpack.Encoder()


def publish(project: Project, content: SiteContent, folder: SiteFolder, *, with_logs: bool) -> None:
    _Publisher(project, content, folder, with_logs).run()


class _Publisher:
    def __init__(self, project: Project, content: SiteContent, folder: SiteFolder, with_logs: bool) -> None:
        self._content, self._folder = content, folder
        own_files = [path.read_bytes() for path in sorted(FOLDER.iterdir()) if path.is_file()]
        self._site = site = SiteInfo(
            name=project.folder.name,
            written_at=Clock().now(),
            now=content.status.now,
            simulated=project.simulated,
            with_logs=with_logs,
            options=project.shell(Command("")).removeprefix("dagctl").strip(),
            assets_version=_version(__version__, own_files),
        )
        self._dag_ids = {one.dag.dag_id for one in content.dags}
        self._pages = Pages(site, content.secrets, self._dag_ids)
        self._scripts = RunScripts(self._pages.harmless, self._dag_ids)
        folder.slowed = {dag_id: one for dag_id, one in folder.slowed.items() if dag_id in self._dag_ids}
        timeless = site._replace(written_at=datetime.min, now=datetime.min)
        self._shared = _version(ascii(timeless), content.secrets_version, content.left_out)
        self._versions: dict[str, str] = {}
        self._changes: dict[str, tuple[str, Callable[[], bytes]]] = {}

    def run(self) -> None:
        """A file is written after those that it leads to."""
        site, content = self._site, self._content
        for name in ASSETS:
            self._add(f"assets/{name}", site.assets_version, (FOLDER / name).read_bytes)
        for dag in content.dags:
            self._add_dag(dag)
        version = _version(site.written_at)
        index = partial(self._pages.index, content.status, content.dags, self._folder.slowed, version)
        self._add("index.html", version, index)
        pages = {name: one for name, one in self._versions.items() if name.endswith(".html")}
        stamp = msgspec.json.encode({"written": site.written_at, "now": site.now, "pages": pages})
        self._add("stamp.js", version, lambda: b"dagctl.receiveStamp(%b);\n" % stamp)
        self._folder.replace(self._versions, self._changes)

    def _add(self, name: str, version: str, content: Callable[[], bytes]) -> None:
        self._versions[name] = version
        if not self._folder.has(name, version):
            self._changes[name] = version, content

    def _add_dag(self, shown: ShownDag) -> None:
        dag = shown.dag
        about = _version(self._shared, dag.dag_id, dag.digest)
        for run in shown.runs:
            name, script = f"run/{run.key}.js", partial(self._run_script, run)
            if run.is_settled:
                self._add(name, _version(about, _signs_of(run)), script)
            else:
                drawn = script()
                self._add(name, _version(drawn), partial(bytes, drawn))
        version = _version(
            about,
            # These may hold text that is not valid UTF-8.
            ascii((dag.path, dag.paused, dag.pause_note, dag.problem, dag.held, shown.problems, shown.links)),
            [link.source in self._dag_ids and link.target in self._dag_ids for link in shown.links],
            list(map(_signs_of, shown.runs)),
            shown.older,
            shown.history_signs,
        )
        name, page = page_of(dag.dag_id), partial(self._dag_page, shown, version)
        self._add(name, version, page)
        if dag.dag_id not in self._folder.slowed:
            self._changes[name] = version, page

    def _dag_page(self, shown: ShownDag, version: str) -> bytes:
        record = self._content.dag_record(shown)
        self._folder.slowed[shown.dag.dag_id] = {
            task.task_id: slowdown_phrase(slowdown) for task in record.stats if (slowdown := task.slowdown)
        }
        return self._pages.dag_page(shown, record, version)

    def _run_script(self, run: ShownRun) -> bytes:
        return self._scripts.of(run, self._content.run_record(run))


def _signs_of(run: ShownRun) -> tuple[object, ...]:
    return run.info.run_id, run.info.state, run.signs, ascii(run.owed)


def _version(*parts: object) -> str:
    return hashlib.blake2b(_ENCODER.encode(parts), digest_size=8).hexdigest()
