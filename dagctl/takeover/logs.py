"""Copies the logs of imported tries from Airflow's log folder."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import msgspec
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from dagctl.core.errors import Refused
from dagctl.store.imports import ImportedRun
from dagctl.system.ownership import open_private
from dagctl.takeover.database import AirflowDatabase
from dagctl.takeover.source import SourceRun

# This is where logs were before Airflow 2.3 began to record their layout.
_OLD_LAYOUT = "{{ ti.dag_id }}/{{ ti.task_id }}/{{ ts }}/{{ try_number }}.log"
_template = cache(SandboxedEnvironment().from_string)


class _Frame(msgspec.Struct):
    filename: str
    lineno: int
    name: str


class _Raised(msgspec.Struct):
    exc_type: str
    exc_value: str
    frames: list[_Frame]


class _Record(msgspec.Struct):
    timestamp: str
    level: str
    event: str
    error_detail: list[_Raised] = []


def _as_text(line: bytes) -> bytes:
    """Airflow 3 writes each record as a line of JSON. Any other line is left as it is."""
    try:
        record = msgspec.json.decode(line, type=_Record)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return line
    lines = [f"[{record.timestamp}] {record.level.upper()} {record.event}"]
    for raised in reversed(record.error_detail):
        lines += [f'  File "{one.filename}", line {one.lineno}, in {one.name}' for one in raised.frames]
        lines.append(f"{raised.exc_type}: {raised.exc_value}")
    return "\n".join([*lines, ""]).encode()


class LogCopier:
    """With no `home` it only counts."""

    def __init__(self, database: AirflowDatabase, folder: str, home: Path | None) -> None:
        self._folder, self._home = Path(folder).expanduser().resolve(), home
        if not self._folder.is_dir():
            raise Refused(f"There is no folder {folder}. Give --logs Airflow's base_log_folder.")
        self._layouts = database.pairs("log_template", "id filename")
        self.found = self.missing = 0

    def copy(self, dag_id: str, source: SourceRun, run: ImportedRun) -> None:
        layout = self._layouts.get(source.log_template, _OLD_LAYOUT)
        for cell in run.cells:
            ti = SimpleNamespace(
                dag_id=dag_id, run_id=run.run_id, task_id=cell.task_id, map_index=cell.map_index
            )
            for one in cell.tries:
                if path := self._find(layout, ti, source, one.number):
                    self.found += 1
                    self._store(path, one.log)
                elif one.host:
                    # A try with no host, as that of an EmptyOperator, never ran and never had a log.
                    self.missing += 1

    def _find(self, layout: str, ti: SimpleNamespace, run: SourceRun, try_number: int) -> Path | None:
        date = run.date.isoformat()
        values = vars(ti) | {
            "ti": ti,
            "try_number": try_number,
            "ts": date,
            "ds": date[:10],
            "execution_date": date,
        }
        try:
            name = _template(layout).render(values) if "{{" in layout else layout.format_map(values)
        except (TemplateError, LookupError, AttributeError, ValueError):
            return None
        path = (self._folder / name).resolve()
        # A run's id is text that anyone could choose, and must not lead out of the folder.
        return path if path.is_relative_to(self._folder) and path.is_file() else None

    def _store(self, path: Path, name: str) -> None:
        if self._home:
            target = self._home / name
            try:
                with path.open("rb") as theirs, open(target, "wb", opener=open_private) as ours:
                    ours.writelines(map(_as_text, theirs))
            except OSError as error:
                raise Refused(f"{path} cannot be copied: {error.strerror}. Nothing was imported.") from None
