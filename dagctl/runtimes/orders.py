"""What a command says to its child processes, and what they say back.

command -> nursery (one per runtime) -> reader (imports files), which may become a
                                        host (has imported one) -> worker (one try)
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
    # Go on to fork a worker for each try of this file.
    then_host: bool = False


class Loaded(Order, frozen=True):
    # Each DAG's DagSpec as JSON, by its id.
    dags: dict[str, str] = {}
    error: str | None = None
    warnings: tuple[str, ...] = ()
    needs_airflow: bool = False
    # The stamp of each local file that went into it.
    stamps: dict[str, str] = {}
    # None for a plain file. Otherwise the first line that does more than declare DAGs, and what it does.
    not_plain_because: str | None = "it was not examined"
    inputs: Inputs = Inputs()
    # The installed modules that may be imported ahead of the file, in this order, before a fork.
    libraries: tuple[str, ...] = ()


class Work(Order, frozen=True):
    """May come with a descriptor that is to take the place of the log."""

    clock_offset: float
    clock_jumps: bool
    token: str
    lock: str | None
    stand_in: StandIn | None


class Reply(Answer, frozen=True, tag=True):
    """An Answer on a channel that also carries orders."""


FROM_COMMAND: json.Decoder[Setup | Fork | Kill | Read | Work | Reply]
FROM_COMMAND = json.Decoder(Setup | Fork | Kill | Read | Work | Reply)
FROM_CHILD: json.Decoder[Exited | Loaded | AnyRequest] = json.Decoder(Exited | Loaded | AnyRequest)


def reply(answer: Answer) -> Reply:
    return Reply(answer.value, answer.refusal)
