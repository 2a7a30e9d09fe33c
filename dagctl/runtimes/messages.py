"""What a command says to its child processes, and what they say back.

command -> fork server (one per runtime) -> parser (imports files), which may become a
                                        preloader (has imported one) -> worker (one try)
"""

import signal

from msgspec import Struct, json

from dagctl.link.messages import Answer, AnyRequest
from dagctl.link.transport import StandIn
from dagctl.runtimes.inputs import Inputs
from dagctl.settings import RuntimeName, Settings


class Order(Struct, frozen=True, tag=True):
    pass


class Setup(Order, frozen=True):
    runtime: RuntimeName
    settings: Settings
    # Where files are imported and tasks run.
    folder: str | None


class Fork(Order, frozen=True):
    """Comes with the descriptors that the child is to have."""

    key: int


class Kill(Order, frozen=True):
    key: int


class Exited(Order, frozen=True):
    """The child is dead, and so is its process group. A negative code is a signal."""

    key: int
    code: int

    def describe(self) -> str:
        if self.code >= 0:
            return f"exited with code {self.code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-self.code, f'signal {-self.code}')}"


class Read(Order, frozen=True):
    # Relative to the DAG folder.
    path: str
    clock_offset: float


class ImportPlan(Struct, frozen=True):
    """How the tries of a file get their import."""

    # Whether they share one, for as long as its `inputs` stay the same.
    shared: bool = False
    inputs: Inputs = Inputs()
    # Otherwise they share only these installed modules.
    libraries: tuple[str, ...] = ()


class Preload(Order, frozen=True):
    """Makes a parser the preloader of a file's tries."""

    path: str
    clock_offset: float
    plan: ImportPlan


class Began(Order, frozen=True):
    """The parser has begun on the file."""


class Outdated(Order, frozen=True):
    """The inputs of the file have changed since it was found to be plain, so the preloader has ended."""


class Loaded(Order, frozen=True):
    # Each DAG's DagSpec as JSON, by its id.
    dags: dict[str, str] = {}
    error: str | None = None
    warnings: tuple[str, ...] = ()
    needs_airflow: bool = False
    timed_out: bool = False
    # A thread is still running, whose acts could be taken for those of the next file.
    left_thread: bool = False
    # The stamp of each local file that went into it.
    stamps: dict[str, str] = {}
    # None for a plain file. Otherwise the first line that does more than declare DAGs, and what it does.
    not_plain_because: str | None = "it was not examined"
    inputs: Inputs = Inputs()
    # The installed modules that may be imported ahead of the file, in this order, before a fork.
    libraries: tuple[str, ...] = ()

    @property
    def import_plan(self) -> ImportPlan:
        return ImportPlan(self.not_plain_because is None, self.inputs, self.libraries)


class Work(Order, frozen=True):
    """May come with a descriptor that is to take the place of the log."""

    clock_offset: float
    clock_jumps: bool
    token: str
    lock: str | None
    stand_in: StandIn | None


class Reply(Answer, frozen=True, tag=True):
    """An Answer on a channel that also carries orders."""


ToChild = Setup | Fork | Kill | Read | Preload | Work | Reply
FromChild = Exited | Began | Loaded | Outdated | AnyRequest
FROM_COMMAND: json.Decoder[ToChild] = json.Decoder(ToChild)
FROM_CHILD: json.Decoder[FromChild] = json.Decoder(FromChild)


def reply(answer: Answer) -> Reply:
    return Reply(answer.value, answer.refusal)
