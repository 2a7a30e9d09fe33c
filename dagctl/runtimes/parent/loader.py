"""Has DAG files imported in child processes, so that a bad one costs only its own DAGs.

Files share a parser, so that a library which many import is paid for once. A slow file keeps its
parser to itself, and a file that fails in a used parser is tried again in a new one.
"""

import os
import selectors
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Mapping
from importlib.util import find_spec
from typing import NamedTuple

from msgspec import Struct, structs

from dagctl.clock import Clock
from dagctl.link import secrets_backend
from dagctl.link.messages import Answer, AnyRequest
from dagctl.runtimes.messages import Began, Exited, Loaded, Outdated, Read, reply
from dagctl.runtimes.parent.fork_servers import ForkServers, Parser
from dagctl.settings import RuntimeName

Answerer = Callable[[AnyRequest], Answer]
# After this long with one file, a parser is no longer waited for before the next file is begun.
_SLOW_SECONDS = 1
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


class _Reading(Struct):
    """The file that one parser is importing."""

    path: str
    runtime: RuntimeName
    # When the file was sent to the parser, or when the parser began on it.
    since: float
    began: bool = False
    # The parser has imported other files, which may be the cause of an error.
    in_used_parser: bool = False


class FileLoader:
    def __init__(self, fork_servers: ForkServers, clock: Clock, answer: Answerer) -> None:
        self._fork_servers, self._clock, self._answer = fork_servers, clock, answer
        self._settings = fork_servers.settings
        self._to_do: dict[RuntimeName, deque[str]] = {"builtin": deque(), "airflow": deque()}
        self._readings: dict[Parser, _Reading] = {}
        self._results: list[Result] = []
        self._selector = selectors.DefaultSelector()
        self._warning = secrets_backend.unused_warning()

    def load(
        self, paths: Mapping[str, RuntimeName | None], hanging: Collection[str] = ()
    ) -> Generator[list[Result], None, None]:
        """Yields the new results, or none, several times a second. Closing it stops the parsers.

        `paths` gives the runtime that each file needs, where that is known. The files that are
        known to be `hanging` are read last.
        """
        chosen = self._settings.runtime
        if chosen == "auto" and secrets_backend.configured_by() and _airflow_is_installed():
            # Only Airflow can read from a secrets backend, and any task may want a Variable or a Connection.
            chosen = "airflow"
        for path in sorted(paths, key=lambda path: path in hanging):
            if chosen == "builtin" or (chosen == "auto" and paths[path] != "airflow"):
                self._to_do["builtin"].append(path)
            else:
                self._pass_to_airflow(path, Loaded(error=f"{path}: it is set to use Airflow's own SDK"))
        width = min(os.cpu_count() or 1, 4, 1 + len(paths) // _FILES_WORTH_A_PARSER)
        try:
            while self._readings or self._results or any(self._to_do.values()):
                self._end_overdue_parsers()
                for runtime in self._to_do:
                    self._add_parsers(runtime, width)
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
            limit = self._settings.import_timeout + _SLACK_SECONDS if reading.began else _START_SECONDS
            if time.monotonic() - reading.since > limit:
                loaded = parser.kill_and_explain(reading.path, self._settings, overdue=True)
                self._results.append(Result(reading.path, reading.runtime, loaded))
                self._dismiss(parser)

    def _add_parsers(self, runtime: RuntimeName, width: int) -> None:
        """Starts parsers, with two more for each slow one, so that many hanging files cost little time."""
        readings, to_do = (
            [reading for reading in self._readings.values() if reading.runtime == runtime],
            self._to_do[runtime],
        )
        wanted = min(width + 2 * sum(map(_is_slow, readings)), _MOST_PARSERS)
        for _ in range(min(len(to_do), wanted - len(readings))):
            self._give(self._new_parser(runtime), to_do.popleft(), runtime)

    def _receive(self, parser: Parser) -> None:
        reading, message = self._readings[parser], parser.channel.receive()
        if isinstance(message, Began):
            reading.began, reading.since = True, time.monotonic()
        elif isinstance(message, Loaded):
            self._take(parser, message, reusable=not message.left_thread)
        elif message is None or isinstance(message, Exited | Outdated):
            self._take(parser, parser.kill_and_explain(reading.path, self._settings), reusable=False)
        else:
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
            if self._warning and loaded.dags:
                loaded = structs.replace(loaded, warnings=(*loaded.warnings, self._warning))
            self._results.append(Result(reading.path, reading.runtime, loaded))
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
        elif not _airflow_is_installed():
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
        parser.channel.send(Read(path, self._clock.offset.total_seconds()))

    def _dismiss(self, parser: Parser) -> None:
        del self._readings[parser]
        self._selector.unregister(parser.channel)
        parser.close()


def _is_slow(reading: _Reading) -> bool:
    return reading.began and time.monotonic() - reading.since > _SLOW_SECONDS


def _airflow_is_installed() -> bool:
    found = find_spec("airflow")
    return found is not None and found.origin is not None
