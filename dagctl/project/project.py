"""One open project: its settings, its store, its clock and what its DAG files last gave."""

import json
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.dag_filter import DagChoice
from dagctl.core.model.records import Dag, Handoff, Run
from dagctl.core.model.structure import DEFAULT_POOL, UNLIMITED_SLOTS
from dagctl.core.settings import AirflowConfig, Settings
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, when
from dagctl.core.text.warnings import warning_messages
from dagctl.project import airflow_config, dag_folder
from dagctl.project.config import with_airflow_config
from dagctl.project.destinations import secrets_in_settings
from dagctl.protocol import liveness
from dagctl.runtimes.files import list_files
from dagctl.scheduler.changes.batches import Batches
from dagctl.scheduler.dag_files.refresh import Refresh, is_dag_file
from dagctl.scheduler.dag_files.reports import FileReport, load_errors
from dagctl.store import catalog, variables
from dagctl.store.database import FILE_NAME, Store, moment
from dagctl.store.ledger import Ledger
from dagctl.store.reader import Reader
from dagctl.system.clock import Clock
from dagctl.system.environment import task_environment

if TYPE_CHECKING:
    from dagctl.executors.interface import Executor
    from dagctl.workers.fork_servers import ForkServers

Level = Literal["note", "warning"]
OnMessage = Callable[[Level, str], None]
# A --now that is this little ahead comes from another machine's clock, and does not count as the future.
_CLOCK_SLACK = timedelta(seconds=5)
_UPGRADED = (
    "The store has been upgraded. An old failure that was never redone now counts until it is repaired or "
    "accepted, and so does a DAG that has gone: `dagctl status` lists them."
)


def ignore_message(level: Level, message: str) -> None:
    pass


class Project:
    """Opens the store and starts processes only when they are first needed.

    A caller may pass its own store and executor. It then closes them itself, and its clock is used as it is.
    If the setting `dags` is empty, no file is read, and the DAGs are those that the store already has.
    """

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        clock: Clock,
        *,
        simulated: bool,
        store: Store | None = None,
        executor: "Executor | None" = None,
        now_text: str = "",
        dags_named: bool = True,
        compat_named: bool = True,
        path_options: Sequence[str] = (),
        on_message: OnMessage = ignore_message,
    ) -> None:
        self.folder, self.settings, self.clock = folder, settings, clock
        self.home = Path(settings.home)
        self.simulated = simulated
        # This is false if the DAG folder is only the default, which a store's own record overrides.
        self.dags_named = dags_named
        # This is false if `compat` is only the default, which the value that an import stored overrides.
        self.compat_named = compat_named
        # This is set if --dags names one file within the project's DAG folder.
        self.only_file: str | None = None
        self.created_store = False
        self.reports: dict[str, FileReport] = {}
        self._new_warnings: dict[str, list[str]] = {}
        self._given_store, self._given_executor = store, executor
        self._opened_store: Store | None = None
        self._is_test = store is not None
        self._now_text, self._path_options, self.on_message = now_text, path_options, on_message
        # This is the store's simulated time, while `--now real` has yet to end the simulation.
        self._time_to_leave: datetime | None = None

    def close(self) -> None:
        if "fork_servers" in vars(self):
            self.fork_servers.close()
        if self._opened_store:
            self._opened_store.close()

    def existing_store(self) -> Store | None:
        """Returns the store if there is one, and never creates it."""
        if self._given_store:
            return self._given_store
        if self._opened_store is None and _may_exist(self.home / FILE_NAME):
            store = self._opened_store = Store(self.home)
            with store.read():
                remembered, compat = store.meta("dags"), store.meta("compat")
                options = store.meta("airflow_options")
            if options:
                self.use_airflow_config(airflow_config.resolve(self.folder, options))
            if store.was_upgraded:
                self.on_message("note", _UPGRADED)
            if compat and not self.compat_named:
                self.change_settings(compat=compat)
            if remembered and not self.dags_named:
                self.change_settings(dags=dag_folder.in_this_release(self.folder, store, remembered))
            dags = Path(self.settings.dags)
            # Naming one file of the project's folder selects its DAGs. The other files do not count as gone.
            if os.path.isfile(dags) and (
                found := dag_folder.around_file(self.folder, store, remembered, dags)
            ):
                folder, self.only_file = found
                self.change_settings(dags=folder)
        return self._opened_store

    @cached_property
    def store(self) -> Store:
        """The store, which is created if there is none."""
        if self._given_store:
            return self._given_store
        store = self.existing_store() or self._create_store()
        self._require_named_dags()
        self._time_to_leave = self.follow_clock(store)
        return store

    def writable_store(self) -> Store:
        store = self.store
        if self._clock_is_ahead():
            raise Refused(
                f"--now {self._now_text} lies in the future, and this store follows the real clock: windows "
                "would run before they have closed. To try things out, give another --home."
            )
        return store

    @contextmanager
    def read(self) -> Iterator[Reader]:
        """Opens one read transaction, which takes no write lock and imports no DAG file."""
        with self.store.read():
            yield Reader(self.store, self.settings)

    def dag(self, reader: Reader, dag_id: str) -> Dag:
        if dag := reader.view.dags.get(dag_id):
            return dag
        errors = list(self.load_errors().values())[:3]
        broken = "".join(f"\nA file does not load: {error}" for error in errors)
        hint = suggestion(dag_id, reader.view.dags) or " `dagctl dags` lists them."
        raise Refused(f"There is no DAG {dag_id}.{hint}{broken}")

    def dags(self, reader: Reader, chosen: DagChoice = None) -> list[Dag]:
        """Returns the DAGs that are chosen, or else all of them. An unknown id is refused."""
        if isinstance(chosen, str):
            return [self.dag(reader, chosen)]
        for dag_id in chosen.exact_ids if chosen else ():
            self.dag(reader, dag_id)
        dags = [dag for dag in reader.view.dags.values() if self.only_file in (None, dag.path)]
        return list(filter(chosen.matches, dags)) if chosen else dags

    def batches(self, *, preview: bool) -> Batches:
        store = self.writable_store()
        return Batches(store, self.settings, self.clock, preview=preview, simulated=self.simulated)

    def require_outside_store(self, path: Path) -> None:
        real = path.resolve()
        if real.parent == self.home.resolve() and real.name.startswith((FILE_NAME, "write.lock")):
            raise Refused(f"{path} is the store's own file. Choose another name.")

    def secrets(self, run: Run | None = None) -> set[str]:
        """Returns every spelling of what must be masked in anything that is shown, of this run too."""
        of_run = variables.secrets_of_run(self.store, run) if run else set()
        return variables.all_secrets(self.store) | secrets_in_settings(self.settings) | of_run

    def shell(self, command: Command) -> str:
        """Returns the command as it must be typed in this folder to reach the same store and files."""
        return command.render(self._path_options)

    def shell_if_any(self, command: Command | None) -> str | None:
        return self.shell(command) if command else None

    def with_command(self, message: str, command: Command | None) -> str:
        return f"{message}:\n{self.shell(command)}" if command else message

    def follow_clock(self, store: Store) -> datetime | None:
        """Goes on from the store's simulated time. Returns that time if `--now real` asks to leave it."""
        with store.read():
            last = moment(store.meta("clock"))
        self.simulated = last is not None and self._now_text != "real"
        if last and not self._now_text:
            self.clock.set(last)
            self.on_message("note", f"Simulated clock: going on from {when(last)} UTC. `--now real` ends it.")
        return None if self.simulated else last

    @property
    def follows_clock_unasked(self) -> bool:
        return self.simulated and not self._now_text

    def leave_simulated_clock(self) -> None:
        """Does what `--now real` asked for. Call it only once a command is sure to go ahead."""
        if last := self._time_to_leave:
            with self.store.write():
                self.store.set_meta("clock", None)
            self._time_to_leave = None
            message = "This store now follows the real clock."
            if last > datetime.now(UTC):
                message += f" Its runs reach to {when(last)} UTC, so no window is due before then."
            self.on_message("note", message)

    def require_dag_files(self) -> None:
        self._require_named_dags()
        if not self.only_file and not any(
            is_dag_file(self.settings, path) for path in list_files(self.settings)
        ):
            raise Refused(
                f"There are no DAG files in {self.settings.dags}, so nothing was done or created. "
                "Run dagctl in a project's folder, or give --dags and --home."
            )

    @property
    def only_files(self) -> list[str] | None:
        return [self.only_file] if self.only_file else None

    def plan_refresh(self, *, afresh: bool = False, dag_id: str | None = None) -> Refresh:
        """Finds the files to import again. `dag_id` is a DAG that the caller is about to look for."""
        store = self.store
        with store.read():
            # An unchanged file may make new DAGs from data that it reads.
            unknown = dag_id is not None and not catalog.has_dag(store, dag_id)
            refresh = Refresh(store, self.settings, only=self.only_files)
        if afresh or unknown:
            refresh.add(refresh.paths)
        self.reports = refresh.reports
        if not os.path.exists(self.settings.dags):
            self.on_message(
                "warning", f"The DAG folder, {self.settings.dags}, is not there. Put it back, or give --dags."
            )
        return refresh

    def refresh(self, dag_id: str | None = None, *, afresh: bool = False) -> None:
        """Imports the DAG files that have changed, and records what they define."""
        if not self.settings.dags:
            return
        refresh = self.plan_refresh(afresh=afresh, dag_id=dag_id)
        if refresh.needed:
            clock = Clock() if self._clock_is_ahead() else self.clock
            self.update_reports(refresh.run(self.fork_servers, clock).reports)

    def update_reports(self, reports: dict[str, FileReport], *, more_to_come: bool = False) -> None:
        """Keeps the files' reports, and passes on the warnings in them that are new.

        With `more_to_come` they are held back, so that one which many files share is passed on once.
        """
        for path, report in reports.items():
            known = self.reports[path].warnings if path in self.reports else ()
            if new := [warning for warning in report.warnings if warning not in known]:
                self._new_warnings[path] = new
        self.reports = reports
        if self._new_warnings and not more_to_come:
            for message in warning_messages(self._new_warnings):
                self.on_message("warning", message)
            self._new_warnings = {}

    def load_errors(self, dags: list[Dag] | None = None) -> dict[str, str]:
        """Returns the error of each file that does not load, or of each of these DAGs' files, by its path."""
        errors = load_errors(self.reports)
        if dags is not None:
            return {dag.path: errors[dag.path] for dag in dags if dag.path in errors}
        return {path: text for path, text in errors.items() if self.only_file in (None, path)}

    @cached_property
    def fork_servers(self) -> "ForkServers":
        from dagctl.protocol.spawn import command_for
        from dagctl.workers.fork_servers import ForkServers

        dags, offset = self.settings.dags if self.dags_named else None, self.clock.offset.total_seconds()
        setup = json.dumps([str(self.folder), str(self.home), dags, offset, self._is_test])
        airflow = shlex.join([*command_for("dagctl.cli.commands.airflow.in_task"), setup])
        return ForkServers(self.settings, str(self.folder), task_environment(os.environ, airflow))

    def begin_test(self) -> None:
        """From now on, a task's `airflow` changes nothing in the store."""
        self._is_test = True
        if started := vars(self).pop("fork_servers", None):
            started.close()

    @contextmanager
    def executor(self, *, clock_jumps: bool = False) -> Iterator["Executor"]:
        if self._given_executor:
            yield self._given_executor
            return
        from dagctl.project.executors import open_executors

        opened = open_executors(
            self.store, self.settings, self.fork_servers, self.clock, clock_jumps=clock_jumps
        )
        with closing(opened):
            yield opened

    def has_died(self, handoff: Handoff) -> bool:
        """Returns whether a started try on this machine is gone, though no tick has seen that yet."""
        if handoff.executor != "local" or handoff.phase == "sent":
            return False
        if self._given_executor:
            return self._given_executor.is_over(handoff)
        return not liveness.is_held(liveness.lock_path(self.settings.home, handoff.token))

    def stop_revoked_tries(self) -> None:
        """Stops the tries of the cells that were cleared or marked while they ran."""
        with self.store.read():
            ledger = Ledger(self.store, self.settings, self.clock.now())
        if any(one.phase == "revoked" for one in ledger.view.handoffs.values()):
            from dagctl.scheduler.stopping import stop_revoked

            with self.executor() as executor:
                if left := stop_revoked(self.store, ledger, executor):
                    message = (
                        f"{count(left, 'worker')} told to stop and not gone yet. Its DAG waits for that."
                    )
                    self.on_message("warning", message)

    def _clock_is_ahead(self) -> bool:
        return not self.simulated and self.clock.offset > _CLOCK_SLACK

    def _require_named_dags(self) -> None:
        if self.dags_named and not os.path.exists(self.settings.dags):
            raise Refused(
                f"There is no {self.settings.dags}. Give --dags a folder of DAG files, or one file."
            )

    def use_executor(self, executor: "Executor") -> None:
        """Is for an executor that needs the project's fork servers. The caller closes it."""
        self._given_executor = executor

    def change_settings(self, **values: object) -> None:
        self.settings = msgspec.structs.replace(self.settings, **values)

    def use_airflow_config(self, config: AirflowConfig) -> None:
        self.settings = with_airflow_config(self.settings, self.folder, config)

    def _create_store(self) -> Store:
        self.require_dag_files()
        meta = {"dags": dag_folder.to_remember(self.settings.dags, self.home)}
        if self.simulated:
            meta["clock"] = self.clock.now().isoformat()
        store = self._opened_store = Store(self.home, meta)
        self.created_store = True
        # As in Airflow, this option only gives the pool its first size.
        if slots := self.settings.airflow.get("[core] default_pool_task_slot_count"):
            with store.write():
                size = int(float(slots))
                variables.put(store, "pool", DEFAULT_POOL, size if size >= 0 else UNLIMITED_SLOTS)
        return store


def _may_exist(path: Path) -> bool:
    """A store that cannot be looked at must be reported, not replaced."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
    return True
