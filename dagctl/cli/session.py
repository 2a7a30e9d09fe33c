"""One command's flags and project, and the steps that all commands take around a read or a change."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
import typer

from dagctl.cli import output
from dagctl.core.errors import Refused
from dagctl.core.model.dag_filter import DagChoice, DagFilter
from dagctl.core.model.records import Dag
from dagctl.core.model.states import State
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, command_on, some, state_phrase
from dagctl.project.choosing import check_choice
from dagctl.project.destinations import idle_routes
from dagctl.project.project import Project
from dagctl.queries.due import tick_is_due
from dagctl.scheduler.changes.batches import Batches
from dagctl.store.database import Author, DiskFull, Store
from dagctl.store.reader import Reader
from dagctl.system.ownership import require_owner, user_name

Result = TypeVar("Result")


class Flags(msgspec.Struct):
    dags: str | None = None
    home: str | None = None
    now: str | None = None
    json: bool = False
    tick: bool = False
    note: str | None = None
    check: bool = False


class Session:
    def __init__(self, project: Project, flags: Flags, dag_id: str | None = None) -> None:
        """`dag_id` is the DAG that the command names."""
        self.project, self.flags, self._dag_id = project, flags, dag_id
        if flags.tick:
            require_owner(project.home)
        # This is not zero if a signal stopped the tick that --tick asked for, or --check found a failure.
        self.tick_exit_code = 0
        # This is true once the person has answered no.
        self.declined = False
        self._filter, self._strict = DagFilter(), False

    def choose(
        self,
        patterns: list[str] | str | None,
        tags: list[str] | None,
        owners: list[str] | None,
        *,
        strict: bool = False,
    ) -> DagChoice:
        """Returns the DAGs that the command names. The choice is checked once the files have been read."""
        patterns = [patterns] if isinstance(patterns, str) else patterns or []
        wanted = DagFilter(patterns, tags or [], owners or [])
        if len(patterns) == 1 and wanted.is_exact:
            self._dag_id = patterns[0]
            return self._dag_id
        self._dag_id, self._filter, self._strict = None, wanted, strict
        return wanted or None

    def choose_for_cells(
        self,
        dag: str | None,
        task: str | None,
        run: str | None,
        tags: list[str] | None,
        owners: list[str] | None,
        *,
        strict: bool = False,
    ) -> DagChoice:
        """Is like `choose`, for a command that may also name a task or a run."""
        if dag is None and run:
            raise Refused("--run needs a DAG.")
        chosen = self.choose(dag, tags, owners, strict=strict)
        if not isinstance(chosen, str) and (run or task):
            raise Refused("A task or a run needs one DAG. Give its id, with no wildcard, --tag or --owner.")
        return chosen

    def show(
        self,
        result: Result,
        document: Callable[[Result], object],
        lines: Callable[[Result], Iterable[output.Line]],
    ) -> None:
        """Prints a result as JSON or as text, whichever was asked for."""
        if self.flags.json:
            output.document(document(result))
        else:
            output.say_lines(lines(result))

    @contextmanager
    def reading(self, *, mention_due_work: bool = True) -> Iterator[Reader]:
        """Brings the store up to date with the DAG files, and then opens a read transaction."""
        if self.flags.tick:
            self.tick_if_asked()
        else:
            try:
                self.project.refresh(self._dag_id)
            except DiskFull:
                output.warn("The disk is full, so this shows the DAG files as they were last read.")
        self._mention_new_store()
        with self.project.read() as reader:
            self._check_choice(reader)
            yield reader
            if mention_due_work:
                self._mention_due_work(reader)

    def prepare_to_watch(self) -> None:
        """Reading changed files takes the write lock, so that is left to ticks once the DAGs are known."""
        self.tick_if_asked()
        with self.project.read() as reader:
            known = reader.view.dags
        if not known or (self._dag_id and self._dag_id not in known):
            self.project.refresh(self._dag_id)
        with self.project.read() as reader:
            self._check_choice(reader)
            self.project.dags(reader, self._dag_id)

    def change(
        self,
        action: Callable[[Batches], Result],
        report: Callable[[Result, bool], None],
        *,
        dry_run: bool = False,
        yes: bool = True,
        reads_files: bool = True,
    ) -> None:
        """`report` is told whether the change was made, or is only being shown."""
        project = self.project
        project.writable_store()
        if reads_files:
            project.refresh(self._dag_id)
        with project.read() as reader:
            self._check_choice(reader)
        if dry_run or (not yes and self._can_ask()):
            preview = project.batches(preview=True)
            result = action(preview)
            # A fix from an old alert may name a cell that has since sent its mail, or been done by hand.
            if dry_run or preview.cells_changed > 1 or preview.repeats:
                report(result, False)
                if preview.repeats:
                    output.warn(f"This repeats what is once-only: {some(preview.repeats, 3)}.")
                if dry_run or not self._confirm():
                    self._mention_new_store()
                    return
        with self._signed():
            result = action(batches := project.batches(preview=False))
        project.stop_revoked_tries()
        report(result, True)
        if self.flags.check:
            self.tick_and_check(batches)
        elif self.flags.tick:
            self.tick_if_asked()
        else:
            with project.read() as reader:
                self._mention_due_work(reader)

    @contextmanager
    def writing(self, *, dry_run: bool) -> Iterator[Store]:
        """Opens the one transaction of a change that moves no run or cell."""
        store = self.project.writable_store()
        with self._signed(), store.preview() if dry_run else store.write():
            yield store

    @contextmanager
    def _signed(self) -> Iterator[None]:
        """Has the store record who makes the changes, and why."""
        store = self.project.writable_store()
        store.author = Author(user_name(), self.flags.note)
        try:
            yield
        finally:
            store.author = Author()

    def warn_of_idle_routes(self, dags: Collection[Dag]) -> None:
        for message in idle_routes(self.project.settings, dags):
            output.warn(message)

    def tick_if_asked(self) -> None:
        if self.flags.tick:
            from dagctl.cli.ticking import tick_and_report
            from dagctl.scheduler.tick import Options

            self.tick_exit_code = tick_and_report(self.project, Options(), to_stderr=True)

    def tick_and_check(self, batches: Batches, dag_ids: Collection[str] = ()) -> None:
        from dagctl.cli.ticking import tick_and_report
        from dagctl.queries.asked_for import AskedFor
        from dagctl.scheduler.tick import Options

        work = AskedFor(self.project, batches)
        code = tick_and_report(self.project, Options(dag_ids, stays_while=work.is_under_way), to_stderr=True)
        with self.project.read() as reader:
            if undone := work.undone(reader):
                first = next((cell for cell in undone if cell.state is State.FAILED), undone[0])
                message = f"The work was not done: {cell_name(first)} {state_phrase(first)}. See:"
                output.error(message, self.project.shell(command_on("why", first)))
        self.tick_exit_code = code or int(bool(undone))

    def _check_choice(self, reader: Reader) -> None:
        if self._filter:
            check_choice(self.project, reader, self._filter, strict=self._strict)

    def _can_ask(self) -> bool:
        return not self.flags.json and sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()

    def _confirm(self) -> bool:
        self.declined = not typer.confirm("Go ahead?", err=True)
        if self.declined:
            output.note("Nothing was changed.")
        return not self.declined

    def _mention_due_work(self, reader: Reader) -> None:
        if not self.flags.tick and tick_is_due(self.project, reader, self._dag_id):
            output.note(f"Work is due: `{self.project.shell(Command('tick'))}` will do it.")

    def _mention_new_store(self) -> None:
        """Someone who only looks does not expect to have made a lasting choice."""
        project = self.project
        if not project.created_store or self.flags.tick:
            return
        choices = []
        if project.dags_named:
            choices.append(f"takes its DAGs from {project.settings.dags}")
        if project.simulated:
            choices.append("keeps a simulated clock")
        if choices:
            output.note(f"Created a store in {project.home}. It {' and '.join(choices)} from now on.")
