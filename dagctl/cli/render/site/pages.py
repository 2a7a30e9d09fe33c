"""Fills the site's templates."""

import textwrap
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import msgspec
from markupsafe import Markup

from dagctl.cli import output
from dagctl.cli.render import stats, status
from dagctl.cli.render.graph import link_label
from dagctl.cli.render.schedules import describe_schedule
from dagctl.cli.render.signs import SIGNS
from dagctl.cli.render.site import figures
from dagctl.core.text import addresses
from dagctl.core.text.log_marks import without_awaited
from dagctl.core.text.masking import mask
from dagctl.core.text.naming import count, when
from dagctl.queries.site import DagRecord, ShownDag
from dagctl.queries.status import Status

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

FOLDER = Path(__file__).parent
ASSETS = (
    "site.css",
    "site.js",
    "index.js",
    "panel.js",
    "timeline.js",
    "grid.js",
    "layout.js",
    "graph.js",
    "calendar.js",
    "dag.js",
)
_RUNS_IN_INDEX = 10


class SiteInfo(NamedTuple):
    """What every page says of the report that wrote it."""

    name: str
    # This is the real time, whereas `now` is the store's and may be simulated.
    written_at: datetime
    now: datetime
    simulated: bool
    with_logs: bool
    # These are the options that a command needs in order to reach the same store, as they are typed.
    options: str
    # This changes with dagctl's own files, so that no browser keeps old ones.
    assets_version: str


class _IndexRow(NamedTuple):
    shown: ShownDag
    # These are the words that the filter by state knows it by.
    states: list[str]
    next_run: str


class Pages:
    def __init__(self, site: SiteInfo | None, secrets: set[str], dag_ids: set[str]) -> None:
        """`dag_ids` are the DAGs that have a page."""
        self._secrets = secrets
        self._jinja = jinja2.Environment(
            loader=jinja2.FileSystemLoader(FOLDER),
            auto_reload=False,
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        self._jinja.filters |= {"harmless": self.harmless, "duration": stats.duration}
        self._jinja.globals |= {
            "site": site,
            "dag_ids": dag_ids,
            "signs": SIGNS,
            "urgent": status.URGENT,
            "addresses": addresses,
            "count": count,
            "when": when,
            "schedule_of": describe_schedule,
        }

    def harmless(self, text: str) -> str:
        return output.clean(mask(without_awaited(text), self._secrets))

    def index(
        self, found: Status, dags: list[ShownDag], slowed: dict[str, dict[str, str]], version: str
    ) -> bytes:
        return self.render(
            "index.html",
            root="",
            version=version,
            status=found,
            slowed=[(dag_id, *task) for dag_id in sorted(slowed) for task in slowed[dag_id].items()],
            verdict=status.verdict(found),
            tally=status.tally(found),
            rows=sorted(_index_rows(found, dags), key=lambda row: "problem" not in row.states),
            tags=sorted({tag for one in dags for tag in one.dag.spec.tags}),
            strip=lambda shown: figures.run_strip(shown.runs[shown.older :][-_RUNS_IN_INDEX:]),
        )

    def dag_page(self, shown: ShownDag, record: DagRecord, version: str) -> bytes:
        doc = self.harmless(_dedented(shown.dag.spec.doc_md.replace("\r\n", "\n")))
        return self.render(
            "dag.html",
            root="../",
            version=version,
            dag=shown.dag,
            problems=shown.problems,
            links=[(link, link_label(link)) for link in shown.links],
            blocked=record.grid.blocked,
            grid=figures.grid_table(record.grid, shown),
            tasks=[
                {
                    "id": task.id,
                    "above": sorted(task.upstream),
                    "groups": task.spec.groups,
                    "operator": self.harmless(task.spec.operator),
                    "mapped": task.spec.length is not None,
                }
                for task in shown.dag.graph.tasks.values()
            ],
            durations=figures.duration_rows(record.stats),
            calendar=msgspec.to_builtins(record.calendar, str_keys=True),
            versions=record.versions[::-1],
            doc=Markup(self._markdown.render(doc)) if doc.strip() else None,
        )

    def render(self, template: str, **values: object) -> bytes:
        return self._jinja.get_template(template).render(values).encode(errors="backslashreplace")

    @cached_property
    def _markdown(self) -> "MarkdownIt":
        from markdown_it import MarkdownIt

        # Raw HTML stays text, a link to a script is refused, and an image would be fetched.
        return MarkdownIt("js-default", {"html": False}).disable("image")


def _index_rows(found: Status, dags: list[ShownDag]) -> Iterator[_IndexRow]:
    summaries = {one.dag: one for one in found.dags}
    for shown in dags:
        dag, summary = shown.dag, summaries.get(shown.dag)
        flags = {
            "problem": shown.problems or (summary and summary.problems),
            "paused": dag.paused,
            "gone": dag.gone,
            "running": summary and summary.live_runs,
        }
        states = [name for name, holds in flags.items() if holds]
        latest = [run.info.state for run in shown.runs[-1:] if run.info.state in ("success", "failed")]
        next_run = when(summary.next_run_after, dag) if summary and summary.next_run_after else ""
        yield _IndexRow(shown, [*states, *latest], next_run)


def _dedented(text: str) -> str:
    """A docstring's lines are indented, apart from its first, and Markdown would show them as code."""
    first, _, rest = text.partition("\n")
    return textwrap.dedent(text) if first.startswith(" ") else f"{first}\n{textwrap.dedent(rest)}"
