import codecs
import json
import time
from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO

from dagctl.cli import output
from dagctl.cli.options import DagArgument, MapIndex, MaybeRun, RunOption, TaskArgument, option
from dagctl.cli.render import shapes
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.records import Cell
from dagctl.core.model.states import FINAL
from dagctl.core.model.tries import Try
from dagctl.core.text.log_marks import unmarked
from dagctl.core.text.masking import mask
from dagctl.core.text.naming import cell_name, state_phrase
from dagctl.project.project import Project
from dagctl.queries import selecting
from dagctl.queries.results import CellRef
from dagctl.store import tries

_POLL_SECONDS = 0.1
_CHUNK = 1 << 20


def logs(
    session: Session,
    dag: DagArgument,
    task: TaskArgument,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    try_number: Annotated[
        int | None, option("--try", metavar="N", min=1, help="This try, not the last.")
    ] = None,
    follow: Annotated[bool, option("--follow", "-f", help="Go on printing until the try ends.")] = False,
) -> None:
    """Print the output of a try.

    Example:
      dagctl logs inventory_rollup rollup latest --follow
    """
    with session.reading() as reader:
        found = selecting.required_run(reader, session.project.dag(reader, dag), run, run_option)
        cell = selecting.find_cell(found, task, map_index)
        secrets = session.project.secrets(found)
    log = _Log(session.project, cell, try_number)
    log.poll()
    if follow and log.attempt is None and cell.state not in FINAL:
        output.note(f"Waiting for {cell_name(cell)} to start.")
        while log.attempt is None and log.poll():
            time.sleep(_POLL_SECONDS)
    if log.attempt is None and try_number:
        raise Refused(
            f"There is no try {try_number} of {cell_name(cell)}: its try number is {cell.try_number}."
        )
    chunks = log.chunks(follow=follow)
    texts = (mask(unmarked(text), secrets) for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"))
    if session.flags.json:
        # The log may not fit in memory, so the document is written around it.
        head = shapes.cell(CellRef.of(cell)) | {"try_number": log.attempt.number if log.attempt else 0}
        output.raw(json.dumps(head | {"log": ""}, indent=2).removesuffix('"\n}'))
        for text in texts:
            output.raw(json.dumps(text.encode(errors="surrogateescape").decode(errors="replace"))[1:-1])
        output.raw('"\n}\n')
    elif log.attempt is None:
        output.note(f"There is no log: {cell_name(cell)} {state_phrase(cell)}, with no try.")
    else:
        for text in texts:
            output.raw(text)
            if output.reader_has_gone():
                break


class _Log:
    def __init__(self, project: Project, cell: Cell, try_number: int | None) -> None:
        self._project, self._cell, self._number = project, cell, try_number
        self.attempt: Try | None = None

    def poll(self) -> bool:
        """Looks for the try again, and returns whether more may be written to its log."""
        with self._project.read() as reader:
            store, view = reader.store, reader.view
            cell = view.source.cell(self._cell.id)
            wanted = [one for one in tries.tries_of(store, self._cell) if self._number in (None, one.number)]
        if not wanted:
            return cell is not None and cell.state not in FINAL
        self.attempt, self._number = wanted[-1], wanted[-1].number
        current = cell is not None and cell.try_number == self._number
        alive = any(
            one.cell == self._cell.id and not self._project.has_died(one) for one in view.handoffs.values()
        )
        return current and (alive or bool(cell and cell.first_poke_at and not cell.token))

    def chunks(self, *, follow: bool) -> Iterator[bytes]:
        if self.attempt is None:
            return
        path = self._project.home / self.attempt.log
        while follow and not path.exists() and self.poll():
            time.sleep(_POLL_SECONDS)
        try:
            with path.open("rb") as file:
                while follow and self.poll():
                    yield from _whole_lines(file)
                    time.sleep(_POLL_SECONDS)
                yield from _whole_lines(file)
        except OSError as error:
            output.warn(f"The log {path} cannot be read: {error.strerror}.")


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    """Chunks end at a line's end where they can, so that a secret is not cut in two."""
    for chunk in iter(partial(file.read, _CHUNK), b""):
        yield chunk + file.readline(_CHUNK)
