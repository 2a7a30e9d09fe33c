"""Has the triggers of deferred cells awaited by a child process of the tick.

A tick claims a trigger by locking one byte of a file, so the claim ends with the tick. The claim only spares
work: a cell resumes once because its trigger's token is accepted once.
"""

import fcntl
import os
import selectors
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from msgspec import Raw, json

from dagctl.core.model.records import Dag
from dagctl.core.settings import Settings
from dagctl.executors.interface import Call, Executor, ExecutorMessage
from dagctl.protocol import liveness
from dagctl.protocol.channel import Channel
from dagctl.protocol.messages import Answer, Finish, Outcome
from dagctl.scheduler.dag_files.reports import stored_report
from dagctl.scheduler.requests.server import RequestServer
from dagctl.store import tries
from dagctl.system.clock import Clock
from dagctl.system.ownership import give_to_folders_owner
from dagctl.workers.fork_servers import ForkServers, Parser
from dagctl.workers.messages import FROM_TRIGGERER, Awaited, AwaitTriggers, Orders, Poll, reply

_TURN_SECONDS = 0.05
# A SIGKILL mostly comes from outside, so no trigger is suspected for the first few.
_BLAMELESS_KILLS = 5


class _Triggerer:
    def __init__(self, parser: Parser, awaited: list[Awaited]) -> None:
        self.parser, self.channel = parser, Channel(parser.channel.socket, FROM_TRIGGERER)
        self.awaited = {one.token: one for one in awaited}
        # It has taken over one trigger from a process that died.
        self.is_suspect = len(awaited) == 1
        # How many processes with these triggers have been killed before it.
        self.kills = 0
        # The stamps of the local files that it may have imported.
        self.stamps: dict[str, str] = {}
        self.channel.send(AwaitTriggers())


class Triggers:
    def __init__(self, settings: Settings, fork_servers: ForkServers, clock: Clock) -> None:
        self._fork_servers, self._clock = fork_servers, clock
        self._claims_path = liveness.lock_path(settings.home, "triggers")
        self._claims: int | None = None
        self._selector = selectors.DefaultSelector()
        self._processes: list[_Triggerer] = []
        # The process that takes new triggers.
        self._shared: _Triggerer | None = None
        # The cell of each claimed trigger, by its token.
        self._cells: dict[str, int] = {}
        # Whether another tick has claimed a trigger that this one would await.
        self.elsewhere = False

    def watching(self) -> bool:
        return bool(self._processes)

    def follow(self, server: RequestServer, dags: Collection[Dag], *, starting: bool) -> None:
        """Takes up the triggers of these DAGs, and lets go of those whose cells no longer wait."""
        waiting = tries.awaited_triggers(server.store, server.ledger.now)
        known = server.view.dags
        if any(known[dag_id].in_maintenance and token in self._cells for token, _, dag_id in waiting):
            self.close()
        for token in self._cells.keys() - {token for token, _, _ in waiting}:
            self._lock(fcntl.LOCK_UN, self._cells.pop(token))
            for process in self._processes:
                process.awaited.pop(token, None)
        self.elsewhere = False
        for token, cell_id, dag_id in waiting if starting else ():
            dag = known[dag_id]
            if token in self._cells or dag not in dags or dag.problem or dag.in_maintenance:
                continue
            if not self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB, cell_id):
                self.elsewhere = True
            elif cell := server.ledger.reader.cell(cell_id):
                self._cells[token] = cell_id
                process = self._process_for(stored_report(server.store, dag.path)[1].stamps)
                process.awaited[token] = Awaited(token, dag.path, server.try_assignment(cell))

    def wait(self, executor: Executor, seconds: float) -> list[ExecutorMessage]:
        """Waits for the executor and the triggers in turns, since a broker cannot be selected on."""
        give_up = time.monotonic() + seconds
        while self._processes:
            # A process that has just been answered is likely to ask again at once.
            ready = self._selector.select(0.002)
            messages = [call for key, _ in ready for call in self._read(key.data)]
            left = max(give_up - time.monotonic(), 0)
            messages += executor.wait(0 if ready else min(left, _TURN_SECONDS))
            if messages or not left or not self._processes:
                return messages
        return executor.wait(seconds)

    def close(self) -> None:
        """Leaves the triggers to a later tick. None is cancelled, since many would then end their job."""
        for process in self._processes[:]:
            self._end(process)
        if self._claims is not None:
            os.close(self._claims)
        self._claims, self._cells = None, {}

    def _lock(self, operation: int, cell_id: int) -> bool:
        if self._claims is None:
            os.makedirs(os.path.dirname(self._claims_path), mode=0o700, exist_ok=True)
            self._claims = os.open(self._claims_path, os.O_RDWR | os.O_CREAT, 0o600)
            give_to_folders_owner(self._claims_path)
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(self._claims, operation, 1, cell_id)
            return True
        return False

    def _process_for(self, stamps: dict[str, str]) -> _Triggerer:
        """A process that may hold older code keeps its triggers, and takes no more."""
        shared = self._shared
        if shared is None or any(shared.stamps.get(path, new) != new for path, new in stamps.items()):
            shared = self._shared = self._start([])
        shared.stamps |= stamps
        return shared

    def _start(self, awaited: list[Awaited]) -> _Triggerer:
        process = _Triggerer(Parser(self._fork_servers.get("airflow")), awaited)
        self._processes.append(process)
        self._selector.register(process.channel, selectors.EVENT_READ, process)
        return process

    def _end(self, process: _Triggerer) -> None:
        self._processes.remove(process)
        self._selector.unregister(process.channel)
        self._shared = None if process is self._shared else self._shared
        process.parser.kill()
        process.parser.close()

    def _read(self, process: _Triggerer) -> list[ExecutorMessage]:
        message = process.channel.receive()
        if message is None:
            return self._replace(process)
        if not isinstance(message, Poll):
            # A trigger that is being cancelled may still read, as a file that loads may.
            token = message.token if message.token in process.awaited else None
            return [Call(token, message.request, partial(_answer, process))]
        if message.tokens or process.awaited:
            new = [one for token, one in process.awaited.items() if token not in message.tokens]
            orders = Orders(new, message.tokens - process.awaited.keys(), self._clock.offset.total_seconds())
            _answer(process, Answer(Raw(json.encode(orders))))
        else:
            self._end(process)
        return []

    def _replace(self, dead: _Triggerer) -> list[ExecutorMessage]:
        """Halves the triggers of a dead process, until the one that kills its process does so alone."""
        exited, awaited = dead.parser.exit(), list(dead.awaited.values())
        self._end(dead)
        if awaited and exited and exited.code == -signal.SIGKILL and dead.kills < _BLAMELESS_KILLS:
            self._start(awaited).kills = dead.kills + 1
            return []
        if dead.is_suspect and awaited:
            failure = Outcome("error", "Its trigger ended or froze the process that awaited it.")
            return [Call(awaited[0].token, Finish(failure), lambda answer: None)]
        for half in filter(None, (awaited[::2], awaited[1::2])):
            self._start(half)
        return []


def _answer(process: _Triggerer, answer: Answer) -> None:
    process.channel.send(reply(answer))
