"""The messages between a command and its child processes.

command -> fork server (one per runtime) -> parser (imports files), which may become a
                                        preloader (of one file) -> worker (one try)
"""

import signal

from msgspec import Struct, json

from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol.messages import Answer, AnyRequest, Assignment
from dagctl.system.shortages import COULD_NOT_FORK


class ProcessMessage(Struct, frozen=True, tag=True):
    pass


class ServerSetup(ProcessMessage, frozen=True):
    """The first message to a fork server."""

    runtime: RuntimeName
    settings: Settings
    # The folder in which files are imported and tasks run.
    folder: str | None


class Fork(ProcessMessage, frozen=True):
    """Asks for a child. It comes with the descriptors that the child is to have."""

    # The sender chooses this key, and Kill and Exited name the child by it.
    key: int


class Kill(ProcessMessage, frozen=True):
    key: int


class Exited(ProcessMessage, frozen=True):
    """The child is dead, and so is its process group. A negative code is a signal."""

    key: int
    code: int

    def describe(self) -> str:
        if self.code == COULD_NOT_FORK:
            return "could not be forked"
        if self.code >= 0:
            return f"exited with code {self.code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-self.code, f'signal {-self.code}')}"


class Read(ProcessMessage, frozen=True):
    """Asks a parser to import a file and describe its DAGs."""

    # The path is relative to the DAG folder.
    path: str
    clock_offset: float
    with_cost: bool = False


class Preload(ProcessMessage, frozen=True):
    """Makes a parser the preloader of a file's tries."""

    path: str
    clock_offset: float


class Began(ProcessMessage, frozen=True):
    """The parser has begun on the file."""

    pid: int


class Cost(Struct, frozen=True):
    """What it would take for each try of a file to import it."""

    # This is None for a plain file. Otherwise it names the first line that does more than declare DAGs.
    not_plain_because: str | None
    seconds: float
    tasks: int


class Loaded(ProcessMessage, frozen=True):
    # Each DAG's DagSpec as JSON, by its id.
    dags: dict[str, str] = {}
    error: str | None = None
    # The errors that the file would meet once the first is mended.
    further_errors: tuple[str, ...] = ()
    # What stops a single DAG of the file, by its id.
    dag_errors: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    # The packages that it lacks, as arguments for pip.
    packages: tuple[str, ...] = ()
    needs_airflow: bool = False
    timed_out: bool = False
    # The file left a thread running, whose actions could be taken for those of the next file.
    left_thread: bool = False
    # The stamp of each local file that was imported.
    stamps: dict[str, str] = {}
    # The stamp of each other file that it opened, and of each folder that it listed.
    hints: dict[str, str] = {}
    # This is set only if it was asked for.
    cost: Cost | None = None


class WorkerSetup(ProcessMessage, frozen=True):
    """The first message to a worker.

    Under `dagctl test` it comes with a descriptor to use in place of the log, and one for a debugger to read.
    """

    clock_offset: float
    clock_jumps: bool
    token: str
    # The path of the lock that shows the worker to be alive.
    lock: str | None
    # The module to start if the tick dies, which then serves the worker's requests.
    stand_in_module: str | None
    task: tuple[str, str] | None = None
    # Whether to open the debugger if the task fails.
    post_mortem: bool = False


class AwaitTriggers(ProcessMessage, frozen=True):
    """Makes a parser a triggerer."""


class Awaited(Struct, frozen=True):
    """The trigger of one deferred try."""

    token: str
    path: str
    assignment: Assignment


class Poll(ProcessMessage, frozen=True):
    """A triggerer names the triggers that it has, and is answered with Orders."""

    tokens: frozenset[str]


class Orders(Struct, frozen=True):
    start: list[Awaited]
    cancel: frozenset[str]
    clock_offset: float


class TriggerCall(ProcessMessage, frozen=True):
    token: str | None
    request: AnyRequest


class Reply(Answer, frozen=True, tag=True):
    """An Answer with a tag, for a channel that also carries other messages."""


ToChild = ServerSetup | Fork | Kill | Read | Preload | WorkerSetup | AwaitTriggers | Reply
FromChild = Exited | Began | Loaded | AnyRequest
FROM_COMMAND: json.Decoder[ToChild] = json.Decoder(ToChild)
FROM_CHILD: json.Decoder[FromChild] = json.Decoder(FromChild)
FROM_TRIGGERER: json.Decoder[Poll | TriggerCall] = json.Decoder(Poll | TriggerCall)


def reply(answer: Answer) -> Reply:
    return Reply(answer.value, answer.refusal, answer.secrets)
