"""Has DAG files imported in child processes, so that a bad one costs only its own DAGs.

Files share a parser, so that a library which many import is paid for once. A slow file keeps its
parser to itself, and a file that fails in a used parser is tried again in a new one.
"""

import os
import selectors
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, field, structs

from dagctl.core.settings import RuntimeName
from dagctl.protocol.messages import Answer, AnyRequest, GetConnection, GetVariable
from dagctl.runtimes.compat.locating import airflow_file
from dagctl.system.clock import Clock
from dagctl.workers.fork_servers import ForkServers, Parser
from dagctl.workers.messages import Began, Exited, Loaded, Read, reply

Answerer = Callable[[AnyRequest], Answer]
# After this long with one file, a parser is no longer waited for if a core is free for another.
_SLOW_SECONDS = 1
# A parser that has computed for this long may be in an endless loop, so one more than the cores may run.
_STUCK_SECONDS = 5
_WAITING_SECONDS = 0.25
# A parser ends itself at the time limit, and is killed this much later.
_SLACK_SECONDS = 3
# How long a runtime may take to start. That is not counted against its first file.
_START_SECONDS = 120
_FILES_WORTH_A_PARSER = 50
_MOST_PARSERS = 32
INSTALL_AIRFLOW = "install dagctl from its folder with the airflow extra (pip install '.[airflow]')"


class Result(NamedTuple):
    path: str
    runtime: RuntimeName
    loaded: Loaded
    # The kind and the name of each Variable and Connection that it asked for.
    asked_for: Collection[str] = ()


class _Reading(Struct):
    """The file that one parser is importing."""

    path: str
    runtime: RuntimeName
    # When the file was sent to the parser, or when the parser began on it.
    since: float
    # The parser's process id is known once it has begun.
    pid: int | None = None
    # The parser has imported other files, which may be the cause of an error.
    in_used_parser: bool = False
    asked_for: set[str] = field(default_factory=set)
    # When the parser was last seen to compute, or to be ready to.
    active_at: float = 0

    def has_taken(self, seconds: float) -> bool:
        return self.pid is not None and time.monotonic() - self.since > seconds

    def is_waiting(self) -> bool:
        """Returns whether it has left its core to others for a while, as a file that hangs does."""
        if not self.has_taken(_WAITING_SECONDS):
            return False
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if any(
                one.status() == psutil.STATUS_RUNNING for one in (process, *process.children(recursive=True))
            ):
                self.active_at = time.monotonic()
        return time.monotonic() - max(self.active_at, self.since + _WAITING_SECONDS) > _WAITING_SECONDS


class FileLoader:
    def __init__(self, fork_servers: ForkServers, clock: Clock, answer: Answerer, with_cost: bool) -> None:
        self._fork_servers, self._clock, self._answer = fork_servers, clock, answer
        self._settings, self._with_cost, self._cores = fork_servers.settings, with_cost, _usable_cores()
        self._to_do: dict[RuntimeName, deque[str]] = {"builtin": deque(), "airflow": deque()}
        self._readings: dict[Parser, _Reading] = {}
        self._results: list[Result] = []
        self._selector = selectors.DefaultSelector()

    def load(
        self, paths: Mapping[str, RuntimeName | None], urgent: Collection[str], hanging: Collection[str]
    ) -> Generator[list[Result], None, None]:
        """Yields the new results, or none, several times a second. Closing it stops the parsers.

        `paths` gives the runtime that each file needs, where that is known. The `urgent` files are read
        first, and those that are known to be `hanging` last.
        """
        chosen, config = self._settings.runtime, self._settings.airflow
        if chosen == "auto" and (config.secrets_backend or config.xcom_backend) and airflow_file():
            # Only Airflow can use such a backend, and any task may want a Variable or an XCom.
            chosen = "airflow"
        for path in sorted(paths, key=lambda path: (path in hanging, path not in urgent)):
            if chosen == "builtin" or (chosen == "auto" and paths[path] != "airflow"):
                self._to_do["builtin"].append(path)
            else:
                self._pass_to_airflow(path, Loaded(error=f"{path}: it is set to use Airflow's own SDK"))
        width = min(4, 1 + len(paths) // _FILES_WORTH_A_PARSER)
        try:
            while self._readings or self._results or any(self._to_do.values()):
                self._end_overdue_parsers()
                if any(self._to_do.values()):
                    self._add_parsers(width)
                for key, _ in self._selector.select(0.1) if self._readings else ():
                    self._receive(key.data)
                results, self._results = self._results, []
                yield results
        finally:
            for parser in list(self._readings):
                parser.kill()
                self._dismiss(parser)
            self._selector.close()

    def _end_overdue_parsers(self) -> None:
        for parser, reading in list(self._readings.items()):
            limit = self._settings.import_timeout + _SLACK_SECONDS if reading.pid else _START_SECONDS
            if time.monotonic() - reading.since > limit:
                loaded = parser.kill_and_explain(reading.path, self._settings, overdue=True)
                self._results.append(Result(reading.path, reading.runtime, loaded))
                self._dismiss(parser)

    def _add_parsers(self, width: int) -> None:
        """Parsers that compute are bounded by the cores, or they would starve one another."""
        readings = list(self._readings.values())
        busy = [reading for reading in readings if not reading.is_waiting()]
        room = self._cores + any(reading.has_taken(_STUCK_SECONDS) for reading in busy) - len(busy)
        room = min(room, _MOST_PARSERS - len(readings))
        for runtime, to_do in self._to_do.items():
            quick = sum(one.runtime == runtime and not one.has_taken(_SLOW_SECONDS) for one in busy)
            for _ in range(min(len(to_do), width - quick, room)):
                self._give(self._new_parser(runtime), to_do.popleft(), runtime)
                room -= 1

    def _receive(self, parser: Parser) -> None:
        reading, message = self._readings[parser], parser.channel.receive()
        if isinstance(message, Began):
            reading.pid, reading.since = message.pid, time.monotonic()
        elif isinstance(message, Loaded):
            self._take(parser, message, reusable=not message.left_thread)
        elif message is None or isinstance(message, Exited):
            self._take(parser, parser.kill_and_explain(reading.path, self._settings), reusable=False)
        else:
            if isinstance(message, GetVariable):
                reading.asked_for.add(f"variable:{message.key}")
            elif isinstance(message, GetConnection):
                reading.asked_for.add(f"connection:{message.conn_id}")
            parser.channel.send(reply(self._answer(message)))

    def _take(self, parser: Parser, loaded: Loaded, *, reusable: bool) -> None:
        reading = self._readings[parser]
        if loaded.needs_airflow and reading.runtime == "builtin":
            self._pass_to_airflow(reading.path, loaded)
        elif loaded.error and reading.in_used_parser and not loaded.timed_out:
            self._dismiss(parser)
            self._give(self._new_parser(reading.runtime), reading.path, reading.runtime)
            return
        else:
            self._results.append(Result(reading.path, reading.runtime, loaded, reading.asked_for))
        if reusable and self._to_do[reading.runtime]:
            self._give(parser, self._to_do[reading.runtime].popleft(), reading.runtime)
        else:
            self._dismiss(parser)

    def _pass_to_airflow(self, path: str, loaded: Loaded) -> None:
        if self._settings.runtime == "builtin":
            remedy = 'set runtime = "auto"'
        elif loaded.packages:
            # The error already ends with the command that installs Airflow and the file's providers.
            self._results.append(Result(path, "builtin", loaded))
            return
        elif not airflow_file():
            remedy = f"{INSTALL_AIRFLOW}, and the providers it uses"
        else:
            self._to_do["airflow"].append(path)
            return
        error = f"{(loaded.error or '').rstrip('.')}. To run this file on Airflow's own SDK, {remedy}."
        self._results.append(Result(path, "builtin", structs.replace(loaded, error=error)))

    def _new_parser(self, runtime: RuntimeName) -> Parser:
        parser = Parser(self._fork_servers.get(runtime))
        self._selector.register(parser.channel, selectors.EVENT_READ, parser)
        return parser

    def _give(self, parser: Parser, path: str, runtime: RuntimeName) -> None:
        self._readings[parser] = _Reading(
            path, runtime, time.monotonic(), in_used_parser=parser in self._readings
        )
        parser.channel.send(Read(path, self._clock.offset.total_seconds(), self._with_cost))

    def _dismiss(self, parser: Parser) -> None:
        del self._readings[parser]
        self._selector.unregister(parser.channel)
        parser.close()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
