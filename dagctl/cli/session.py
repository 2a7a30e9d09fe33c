"""What one command works with: the project, the store, the clock and the DAG files."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from dagctl.cli import output
from dagctl.cli.project import find_project, read_settings
from dagctl.cli.times import parse_time
from dagctl.clock import Clock
from dagctl.core.model.records import Dag, Handoff
from dagctl.core.rules.due import work_is_due
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, when
from dagctl.errors import Refused, suggestion
from dagctl.link import liveness
from dagctl.runtimes.files import may_hold_dags
from dagctl.scheduler.batches import Batches
from dagctl.scheduler.file_reports import FileReport, load_errors
from dagctl.scheduler.files import Refresh, list_files
from dagctl.store import catalog, history
from dagctl.store.database import FILE_NAME, Store, moment
from dagctl.store.ledger import Ledger
from dagctl.store.reader import Reader

if TYPE_CHECKING:
    from dagctl.executors.interface import Executor
    from dagctl.runtimes.parent.fork_servers import ForkServers

Result = TypeVar("Result")
# `--now "$(date -u +%FT%T)"` from a machine whose clock is a little ahead is not the future.
_CLOCK_SLACK = timedelta(seconds=5)


class Flags(msgspec.Struct):
    dags: str | None = None
    home: str | None = None
    now: str | None = None
    json: bool = False
    tick: bool = False


class Session:
    # The simulated time that `--now real` is about to leave.
    _leaving: datetime | None = None
    _created = False
    # That of a --tick which was stopped by a signal.
    tick_exit_code = 0
    # The file that --dags names within the project's DAG folder.
    only_file: str | None = None

    def __init__(self, flags: Flags, dag_id: str | None = None) -> None:
        """`dag_id` is the DAG that the command names."""
        self.flags, self._dag_id = flags, dag_id
        paths = (flags.home, flags.dags, os.environ.get("DAGCTL_HOME"), os.environ.get("DAGCTL_DAGS"))
        self.project = find_project(*paths)
        self.settings = read_settings(self.project, {"home": flags.home, "dags": flags.dags})
        self.home = Path(self.settings.home)
        self._dags_named = bool(self.settings.dags)
        if not self._dags_named:
            self._use_dags(str(self.project / "dags"))
        self._now = (flags.now or os.environ.get("DAGCTL_NOW", "")).strip()
        self.clock = Clock()
        if self._now and self._now != "real":
            self.clock.set(parse_time(self._now))
        self.simulated = self._now not in ("", "real")
        self.reports: dict[str, FileReport] = {}
        self._store: Store | None = None
        self._about: set[str] = set()

    def close(self) -> None:
        if "fork_servers" in vars(self):
            self.fork_servers.close()
        if self._store:
            self._store.close()

    @cached_property
    def fork_servers(self) -> "ForkServers":
        from dagctl.runtimes.parent.fork_servers import ForkServers

        return ForkServers(self.settings, str(self.project))

    def executor(self, name: str, *, clock_jumps: bool = False) -> "Executor":
        from dagctl.executors.choice import open_executor

        stand_in = "dagctl.scheduler.stand_in"
        return open_executor(name, self.fork_servers, self.clock, stand_in=stand_in, clock_jumps=clock_jumps)

    def existing_store(self) -> Store | None:
        if self._store is None and _may_exist(self.home / FILE_NAME):
            self._store = Store(self.home)
            with self._store.read():
                remembered = self._store.meta("dags")
            if remembered and not self._dags_named:
                self._use_dags(os.path.normpath(self.home / remembered))
            if os.path.isfile(self.settings.dags):
                self._treat_file_as_filter(self._store, remembered)
        return self._store

    @cached_property
    def store(self) -> Store:
        store = self.existing_store() or self._create_store()
        self.require_named_dags()
        self._leaving = self.follow_clock(store)
        return store

    def follow_clock(self, store: Store) -> datetime | None:
        """Returns the simulated time, if `--now real` asks to leave it."""
        with store.read():
            last = moment(store.meta("clock"))
        self.simulated = last is not None and self._now != "real"
        if last and not self._now:
            self.clock.set(last)
            output.note(f"Simulated clock: going on from {when(last)} UTC. `--now real` ends it.")
        return None if self.simulated else last

    def leave_simulated_clock(self) -> None:
        """Called only once a command is sure to go ahead."""
        if last := self._leaving:
            with self.store.write():
                self.store.set_meta("clock", None)
            self._leaving = None
            ahead = f" Its runs reach to {when(last)} UTC, so no window is due before then."
            output.note(f"This store now follows the real clock.{ahead if last > datetime.now(UTC) else ''}")

    def require_named_dags(self) -> None:
        if self._dags_named and not os.path.exists(self.settings.dags):
            raise Refused(
                f"There is no {self.settings.dags}. Give --dags a folder of DAG files, or one file."
            )

    def require_dag_files(self) -> None:
        self.require_named_dags()
        if not self.only_file and not any(
            may_hold_dags(self.settings.dags, path) for path in list_files(self.settings)
        ):
            raise Refused(
                f"There are no DAG files in {self.settings.dags}, so nothing was done or created. "
                "Run dagctl in a project's folder, or give --dags and --home."
            )

    def writable_store(self) -> Store:
        store = self.store
        if not self.simulated and self.clock.offset > _CLOCK_SLACK:
            raise Refused(
                f"--now {self._now} lies in the future, and this store follows the real clock: windows would "
                "run before they have closed. To try things out, give another --home."
            )
        return store

    def plan_refresh(self, *, afresh: bool = False) -> Refresh:
        store = self.store
        with store.read():
            # An unchanged file may make new DAGs from data that it reads.
            unknown = self._dag_id is not None and not catalog.has_dag(store, self._dag_id)
            refresh = Refresh(store, self.settings, afresh=afresh or unknown, only=self.only_file)
        self.reports = refresh.reports
        if not os.path.exists(self.settings.dags):
            output.warn(f"The DAG folder, {self.settings.dags}, is not there. Put it back, or give --dags.")
        return refresh

    def refresh(self) -> None:
        refresh = self.plan_refresh()
        if refresh.needed:
            ahead = not self.simulated and self.clock.offset > _CLOCK_SLACK
            self.take_reports(refresh.run(self.fork_servers, Clock() if ahead else self.clock).reports)

    def take_reports(self, reports: dict[str, FileReport]) -> None:
        """Prints the warnings that are new."""
        for path, report in reports.items():
            shown = self.reports[path].warnings if path in self.reports else ()
            for warning in report.warnings:
                if warning not in shown:
                    output.warn(f"{path}: {warning}")
        self.reports = reports

    def load_errors(self) -> dict[str, str]:
        errors = load_errors(self.reports)
        return {path: text for path, text in errors.items() if self.only_file in (None, path)}

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        self.tick_if_asked()
        if not self.flags.tick:
            self.refresh()
        self._mention_new_store()
        with self.store.read():
            reader = Reader(self.store, self.settings)
            yield reader
            self._mention_due_work(reader)

    def change(
        self,
        action: Callable[[Batches], Result],
        report: Callable[[Result, bool], None],
        *,
        dry_run: bool = False,
        yes: bool = True,
    ) -> None:
        """`report` is told whether the change was made, or is only being shown."""
        store = self.writable_store()
        self.refresh()
        ask = (
            not yes
            and not self.flags.json
            and sys.stdin is not None
            and sys.stdin.isatty()
            and sys.stdout.isatty()
        )
        if dry_run or ask:
            preview = Batches(store, self.settings, self.clock, preview=True, simulated=self.simulated)
            result = action(preview)
            if dry_run or preview.cells_changed > 1:
                report(result, False)
                if dry_run or not _agreed():
                    self._leaving = None
                    self._mention_new_store()
                    return
        result = action(Batches(store, self.settings, self.clock, preview=False, simulated=self.simulated))
        with store.read():
            ledger = Ledger(store, self.settings, self.clock.now())
        self._stop_revoked(ledger)
        report(result, True)
        if not self.flags.tick:
            with store.read():
                self._mention_due_work(Reader(store, self.settings))
        self.tick_if_asked()

    def tick_if_asked(self) -> None:
        if self.flags.tick:
            from dagctl.cli.ticking import run_tick
            from dagctl.scheduler.tick import Options

            self.tick_exit_code = run_tick(self, Options(), aside=True)

    def dag(self, reader: Reader, dag_id: str) -> Dag:
        if dag := reader.view.dags.get(dag_id):
            self._about.add(dag_id)
            return dag
        broken = "".join(
            f"\nA file does not load: {error}" for error in list(self.load_errors().values())[:3]
        )
        hint = suggestion(dag_id, reader.view.dags) or " `dagctl dags` lists them."
        raise Refused(f"There is no DAG {dag_id}.{hint}{broken}")

    def dags(self, reader: Reader, dag_id: str | None) -> list[Dag]:
        if dag_id is not None:
            return [self.dag(reader, dag_id)]
        return [dag for dag in reader.view.dags.values() if self.only_file in (None, dag.path)]

    def shell(self, command: Command) -> str:
        """The command as it must be typed in this folder to reach the same store and files."""
        given = (("--home", self.flags.home), ("--dags", self.flags.dags))
        return command.render([word for name, path in given if path for word in (name, path)])

    def has_died(self, handoff: Handoff) -> bool:
        """Whether a started try on this machine is gone, though no tick has seen it yet."""
        local = handoff.executor == "local" and handoff.phase != "sent"
        return local and not liveness.is_held(liveness.lock_path(self.settings.home, handoff.token))

    def require_outside_store(self, path: Path) -> None:
        if path.resolve().parent == self.home.resolve() and path.resolve().name.startswith(
            (FILE_NAME, "write.lock")
        ):
            raise Refused(f"{path} is the store's own file. Choose another name.")

    def last_tick(self) -> datetime | None:
        return moment(self.store.meta("last_tick"))

    def _stop_revoked(self, ledger: Ledger) -> None:
        for name in {
            handoff.executor for handoff in ledger.view.handoffs.values() if handoff.phase == "revoked"
        }:
            from dagctl.scheduler.stopping import stop_revoked

            executor = self.executor(name)
            try:
                if left := stop_revoked(self.store, ledger, executor):
                    output.warn(
                        f"{count(left, 'worker')} told to stop and not gone yet. Its DAG waits for that."
                    )
            finally:
                executor.close()

    def _mention_due_work(self, reader: Reader) -> None:
        view = reader.view
        if self.flags.tick or any(handoff.phase == "sent" for handoff in view.handoffs.values()):
            return
        live, now = history.dags_with_live_runs(self.store), self.clock.now()
        dags = (view.dags[dag_id] for dag_id in self._about or view.dags)
        if any(work_is_due(dag, view, now, has_live_runs=dag.dag_id in live) for dag in dags):
            output.note(f"Work is due: `{self.shell(Command('tick'))}` will do it.")

    def _treat_file_as_filter(self, store: Store, remembered: str | None) -> None:
        """One file of the project's folder selects its DAGs, and says nothing of the other files."""
        file = Path(self.settings.dags)
        first = Path(os.path.normpath(self.home / (remembered or "")))
        with store.read():
            if first == file and catalog.file_reports(store).keys() <= {file.name}:
                return
        configured = read_settings(self.project, {}).dags
        real = file.parent.resolve() / file.name
        for folder in (*([first] if remembered else []), Path(configured or self.project / "dags")):
            if folder.is_dir() and real.is_relative_to(folder.resolve()):
                self.only_file = str(real.relative_to(folder.resolve()))
                self._use_dags(str(folder))
                return

    def _use_dags(self, path: str) -> None:
        self.settings = msgspec.structs.replace(self.settings, dags=path)

    def _create_store(self) -> Store:
        self.require_dag_files()
        # Kept relative inside a project, so that the project can be moved.
        inside = Path(self.settings.dags).is_relative_to(self.home.parent) and not self.home.is_symlink()
        meta = {"dags": os.path.relpath(self.settings.dags, self.home) if inside else self.settings.dags}
        if self.simulated:
            meta["clock"] = self.clock.now().isoformat()
        self._store, self._created = Store(self.home, meta), True
        return self._store

    def _mention_new_store(self) -> None:
        """Someone who only looks does not expect to have settled anything."""
        if not self._created or self.flags.tick:
            return
        settled = [f"takes its DAGs from {self.settings.dags}"] * self._dags_named
        settled += ["keeps a simulated clock"] * self.simulated
        if settled:
            output.note(f"Created a store in {self.home}. It {' and '.join(settled)} from now on.")


def _may_exist(path: Path) -> bool:
    """A store that cannot be looked at must be reported, not replaced."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return True


def _agreed() -> bool:
    import typer

    if not (agreed := typer.confirm("Go ahead?", err=True)):
        output.note("Nothing was changed.")
    return agreed
