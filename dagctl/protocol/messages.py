"""The requests and answers of the gateway. They travel as JSON, with plain `datetime`s in UTC.

An XCom's value is JSON text that only a runtime reads. Any request may be sent twice, when the
first answer was lost with its tick, so each must be harmless to repeat.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import DecodeError, Meta, Raw, Struct, json

from dagctl.core.model.watch import Watch as Watch

RETURN_KEY = "return_value"
# Airflow keeps in these XComs what a branch has decided, and the id of the run that a task has triggered.
SKIPS_KEY, TRIGGERED_KEY = "skipmixin_key", "trigger_run_id"
# The number of characters that stand for one item of a mapped task.
ITEM_WIDTH = 40
Callback = Literal[
    "dag_success", "dag_failure", "task_failure", "task_retry", "task_success", "sla_miss", "deadline"
]
# The state of the try that each of a task's callbacks is about. Only `dagctl test` asks for task_success.
CALLBACK_STATES = {"task_failure": "failed", "task_retry": "up_for_retry", "task_success": "success"}


class Message(Struct, frozen=True, omit_defaults=True):
    pass


class RunInfo(Message, frozen=True):
    dag_id: str
    run_id: str
    run_type: str
    state: str
    run_after: datetime
    logical_date: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    conf: dict[str, Any] = {}


class CellInfo(Message, frozen=True):
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    state: str
    try_number: int
    logical_date: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None


class Miss(Message, frozen=True):
    """An sla, which has its task, or a deadline, which has its place in the DAG's list."""

    time: datetime
    # The run may be one that has not been created.
    run: RunInfo
    task_id: str | None
    deadline: int | None
    # These are the task's own cells, and those above it, that have not passed.
    blocking: tuple[CellInfo, ...] = ()
    queued_at: datetime | None = None


class DagInfo(Message, frozen=True):
    paused: bool
    # Each task's id, with the ids of the groups that it lies in.
    tasks: dict[str, tuple[str, ...]]


class AssetUpdate(Message, frozen=True):
    name: str
    uri: str
    extra: dict[str, Any] = {}
    # For the update of an alias: the name and URI of the asset that was updated through it.
    stands_for: tuple[str, str] | None = None


class AssetRef(Message, frozen=True):
    """Identifies an asset by its name, or else by its URI."""

    name: str = ""
    uri: str = ""


class AssetEvent(Message, frozen=True):
    asset: AssetUpdate
    time: datetime
    source_run: RunInfo
    source_task_id: str
    source_map_index: int
    # The number of the try that made it. It is 0 in the events of format 1.
    source_try: int = 0


class Assignment(Message, frozen=True):
    """The store's answer to Start: the try to run, or with `callback`, only the callbacks to call."""

    run: RunInfo
    started_at: datetime
    # The log's path, relative to the store's folder.
    log: str
    # The task id is empty for a DAG's callback.
    task_id: str = ""
    map_index: int = -1
    try_number: int = 0
    # The try number after which a failure is final.
    last_try: int = 0
    execution_timeout: float | None = None
    # A rescheduled try gets the time of its first poke, and the `resume` of its last Outcome.
    first_poke_at: datetime | None = None
    resume: str | None = None
    # When the run after this one falls due, by the schedule.
    next_run_after: datetime | None = None
    triggering_events: tuple[AssetEvent, ...] = ()
    callback: Callback | None = None
    # For a callback: the dead try's error, why the run ended, or a list of Miss as JSON.
    reason: str = ""
    # The run is manual only because a test has made it, in place of a scheduled one.
    is_test_run: bool = False

    @property
    def began_at(self) -> datetime:
        """A try that has been rescheduled or deferred began at its first poke."""
        return self.first_poke_at or self.started_at


class Outcome(Message, frozen=True):
    """How a try ended. `error` is retried if tries are left; `failed` never is."""

    kind: Literal["success", "error", "failed", "skipped", "reschedule", "deferred"]
    # One line or a few, such as "ValueError: bad row". The traceback belongs in the log.
    message: str = ""
    # The XCom under RETURN_KEY, and how many items it has if it can be mapped over.
    result: str | None = None
    length: int | None = None
    # The secrets that the result holds.
    secrets: tuple[str, ...] = ()
    # The tasks that a branch or a short circuit rules out.
    skips: tuple[str, ...] = ()
    assets: tuple[AssetUpdate, ...] = ()
    # When a rescheduled try goes on, a deferred one at the latest, or a retry that has a delay of its own.
    again_at: datetime | None = None
    # Text that the runtime gets back in the Assignment of the next poke.
    resume: str | None = None
    # What a rescheduled sensor is waiting for, which `why` shows.
    watch: Watch | None = None
    # The try could not load its task, so its failure or retry callback must be called apart from it.
    owes_callback: bool = False
    # The digests of the modules and templates that the task itself has loaded.
    code: dict[str, str] = {}


class Request(Message, frozen=True, tag=True):
    pass


class Start(Request, frozen=True):
    """Claims a hand-off. Only a request with the same `claim` is granted it again."""

    claim: str
    pid: int
    host: str
    # The digests of the files that the import has loaded, and the Variables that it has read.
    code: dict[str, str] = {}
    variables: tuple[str, ...] = ()


class Finish(Request, frozen=True):
    outcome: Outcome
    # The result's age, if it has had to wait for a tick.
    seconds_ago: float = 0


class Describe(Request, frozen=True):
    """Records a running try's rendered fields, what it is waiting for, or its manual run's window."""

    rendered: dict[str, str] | None = None
    watch: Watch | None = None
    window: tuple[datetime, datetime] | None = None


class CallbackFailed(Request, frozen=True):
    """Records that a callback or an email, which was meant to tell someone, did not."""

    message: str


class PushXCom(Request, frozen=True):
    key: str
    # None deletes it.
    value: str | None
    # The secrets that the value holds.
    secrets: tuple[str, ...] = ()


class PullXComs(Request, frozen=True):
    dag_id: str
    run_id: str
    task_id: str
    key: str
    map_index: int | None = None
    include_prior_dates: bool = False
    # Of the values of all those dates, the task will use only the last.
    newest_only: bool = False


class GetVariable(Request, frozen=True):
    key: str


class SetVariable(Request, frozen=True):
    key: str
    # None deletes it.
    value: str | None
    # It comes from a callback or the top of a file, and not from the task's own code.
    aside: bool = False


class ListVariables(Request, frozen=True):
    prefix: str = ""


class GetState(Request, frozen=True):
    """Reads from an asset's state store or, with no asset, from that of the try's cell."""

    key: str
    asset: AssetRef | None = None


class SetState(Request, frozen=True):
    key: str
    # JSON text. None deletes the key.
    value: str | None
    asset: AssetRef | None = None
    aside: bool = False


class ClearState(Request, frozen=True):
    asset: AssetRef | None = None
    aside: bool = False


class Sending(Request, frozen=True):
    """Records that the task's own code is about to send a message."""


class GetItem(Request, frozen=True):
    """Asks for the digest of the item that the run has kept for this mapped cell."""


class KeepItems(Request, frozen=True):
    """Offers the digests of all the items. The answer is those that the run keeps, which only ever grow."""

    items: str


class GetConnection(Request, frozen=True):
    conn_id: str


class GetDag(Request, frozen=True):
    dag_id: str


class GetSchedule(Request, frozen=True):
    """Asks for a DAG's stored schedule, and the last window that it has had."""

    dag_id: str


class GetRuns(Request, frozen=True):
    dag_id: str
    run_ids: tuple[str, ...] = ()
    logical_dates: tuple[datetime, ...] = ()


class GetCells(Request, frozen=True):
    dag_id: str
    run_ids: tuple[str, ...] = ()
    logical_dates: tuple[datetime, ...] = ()
    task_ids: tuple[str, ...] = ()


class GetPreviousRun(Request, frozen=True):
    dag_id: str
    before: datetime
    state: str | None = None


class GetAssetEvents(Request, frozen=True):
    asset: str


class TriggerRun(Request, frozen=True):
    dag_id: str
    run_id: str
    logical_date: datetime | None = None
    conf: dict[str, Any] = {}
    reset: bool = False
    # The run does not start before this time.
    run_after: datetime | None = None


class MarkCell(Request, frozen=True):
    """Marks a cell, or clears it if the state is `none`."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: str


class GetNews(Request, frozen=True):
    """Asks how what a sensor watches has ended, if it has, and if that is not what it has seen."""

    watch: Watch


class Sleep(Request, frozen=True):
    """Asks a tick whose clock jumps to answer with the time, once its clock has reached `until`."""

    # The zone is required here, because the tick compares this with its clock before any other check.
    until: Annotated[datetime, Meta(tz=True)]
    # The tick answers sooner if there is news of this.
    watch: Watch | None = None


class Undecodable(Request, frozen=True):
    """Takes the place of bytes that are no request, so that their sender gets a refusal."""

    problem: str


AnyRequest = (
    Start | Finish | Describe | PushXCom | PullXComs | GetVariable | SetVariable | GetConnection
    | GetDag | GetRuns | GetCells | GetPreviousRun | GetAssetEvents | TriggerRun | Sleep | Undecodable
    | GetSchedule | MarkCell | GetNews | CallbackFailed
    | ListVariables | GetState | SetState | ClearState | Sending | GetItem | KeepItems
)  # fmt: skip
REQUESTS: json.Decoder[AnyRequest] = json.Decoder(AnyRequest)
# What a decoder raises for bad bytes.
UNDECODABLE = (DecodeError, ValueError, RecursionError)


class Answer(Message, frozen=True):
    value: Raw = Raw(b"null")
    refusal: str | None = None
    # The secrets that the value may hold, for the worker to mask.
    secrets: tuple[str, ...] = ()
