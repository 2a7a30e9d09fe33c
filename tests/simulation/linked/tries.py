"""Simulated tries. Sensors and triggers send the requests that the SDK's operators send."""

import json
from dataclasses import dataclass
from datetime import timedelta

import msgspec

from dagctl.protocol.messages import (
    RETURN_KEY,
    AssetUpdate,
    Describe,
    GetCells,
    GetRuns,
    GetVariable,
    Outcome,
    PullXComs,
    Sending,
    SetVariable,
    TriggerRun,
    Watch,
)
from tests.simulation.linked.books import Key, key_of
from tests.simulation.linked.dags import Sensor, Trigger
from tests.simulation.linked.values import is_empty, length_of, rules_out

POKE_INTERVAL = timedelta(minutes=5)


class Stopped(Exception):
    """The try's cell has been cleared or marked."""


@dataclass
class Try:
    key: Key
    value: int
    # The run that it has triggered.
    run_id: str | None
    # The Watch that it has last described.
    awaits: Watch | None = None
    # The id of the run that it has pulled from, and what it got. It is None until it has pulled.
    pulled: tuple[str | None, list] | None = None


class Tries:
    def __init__(self, world, books, values, names):
        self._world, self._books, self._values, self._names = world, books, values, names
        self._tries = {}
        # This counts all that tries have done, except for looking in vain.
        self.progress = 0
        # The DAG id and task id of each task whose every try fails.
        self.broken = set()
        # While this is set, a sensor whose run does not exist times out, as with `soft_fail`.
        self.out_of_patience = False
        # Returns the digests of the files that a cell's task loads.
        self.loaded_by = lambda key: {}

    def start(self, token):
        assignment, books = self._world.start(token), self._books
        if assignment is None:
            return
        books.read_states()
        run = assignment.run
        key = key_of(run.dag_id, run.run_id, assignment.task_id, assignment.map_index)
        if not assignment.first_poke_at:
            self.progress += 1
            books.note_start(key)
        books.note_events(key, [(_producer(one), one.source_try) for one in assignment.triggering_events])
        # A deferred trigger goes on from where it was, and a rescheduled sensor starts afresh.
        value = books.handed[key] if assignment.resume else self._values.read_at_start(key, run.conf)
        self._tries[token] = Try(key, value, assignment.resume)
        if books.task(key).once_only == "message":
            self._world.ask(token, Sending())
        elif books.task(key).once_only == "cursor":
            self._world.ask(token, GetVariable(repr(key)))
            self._world.ask(token, SetVariable(repr(key), str(books.moment())))

    def fail(self, token, kind):
        self._end(token, None if kind == "died" else Outcome(kind))

    def advance(self, token):
        """Takes a running try one step further."""
        self._world.time += timedelta(seconds=1)
        attempt = self._tries[token]
        task = self._books.task(attempt.key)
        link = task.link
        try:
            if (attempt.key.dag_id, task.task_id) in self.broken:
                self.fail(token, "error")
            elif task.may_skip and is_empty(attempt.value):
                self._end(token, Outcome("skipped"))
            elif task.pull and attempt.pulled is None:
                self._pull(token, attempt, task.pull)
            elif isinstance(link, Sensor):
                self._poke(token, attempt, link)
            elif isinstance(link, Trigger) and not attempt.run_id:
                self._trigger(token, attempt, link)
            elif isinstance(link, Trigger) and link.waits:
                self._look_at_run(token, attempt, link)
            else:
                self._succeed(token)
        except Stopped:
            self._end(token, Outcome("error"))

    def _pull(self, token, attempt, pull):
        self.progress += 1
        dag_id, task_id = self._names.dag(pull.dag_id), self._names.task(pull.dag_id, pull.task_id)
        date = self._books.dates[attempt.key.run] - pull.delta
        attempt.pulled = (None, [])
        for run in self._ask(token, GetRuns(dag_id, (), (date,))):
            request = PullXComs(dag_id, run["run_id"], task_id, RETURN_KEY, None, pull.include_prior_dates)
            found = [json.loads(text) for text in self._ask(token, request)]
            self._world.story.append(f"{attempt.key} pulls {found}")
            attempt.pulled = (run["run_id"], found)

    def _poke(self, token, attempt, sensor):
        dates = sensor.dates(self._books.dates[attempt.key.run])
        dag_id = self._names.dag(sensor.dag_id)
        task_ids = tuple(self._names.task(sensor.dag_id, task_id) for task_id in sensor.task_ids)
        watch = Watch("its source", dag_id, task_ids, dates, ends_on=("success", "skipped"))
        if not dates:
            return self._succeed(token, watch)
        request = GetCells(dag_id, (), dates, task_ids) if task_ids else GetRuns(dag_id, (), dates)
        states = {each["state"] for each in self._ask(token, request)}
        if states == {"success"}:
            return self._succeed(token, watch)
        if "skipped" in states:
            return self._end(token, Outcome("skipped", watch=watch))
        if not states and self.out_of_patience:
            self._end(token, Outcome("skipped", "timed out"))
            return self._books.timed_out.add(attempt.key)
        return self._wait(token, attempt, sensor, watch)

    def _trigger(self, token, attempt, trigger):
        key, books, now = attempt.key, self._books, self._world.time
        date = {"own": books.dates[key.run], "clock": now, "none": None}[trigger.date]
        wanted = f"for_{key.run_id}" if trigger.names_run else f"manual__{(date or now).isoformat()}"
        conf = {"value": attempt.value} if trigger.sends_conf else {}
        dag_id = self._names.dag(trigger.dag_id)
        request = TriggerRun(dag_id, wanted, date, conf, trigger.resets, None if date else now)
        attempt.run_id = self._ask(token, request, may_be_refused=trigger.dag_id in books.absent)
        self._world.story.append(f"{key} asks for {wanted}, and gets {attempt.run_id}")
        self.progress += 1
        if attempt.run_id is None:
            self._end(token, Outcome("error", "DagRunAlreadyExists"))
            return
        books.read_states()
        books.handed[key], books.run_of[key] = attempt.value, attempt.run_id
        # The trigger of a replaced run takes no run back from its successor.
        if (trigger.dag_id, attempt.run_id) not in books.trigger_of or key.run not in books.successors:
            books.trigger_of[trigger.dag_id, attempt.run_id] = key

    def _look_at_run(self, token, attempt, trigger):
        watch = Watch("its run", self._names.dag(trigger.dag_id), run_ids=(attempt.run_id,))
        states = [run["state"] for run in self._ask(token, GetRuns(watch.dag_id, watch.run_ids))]
        assert states, f"the run that {attempt.key} waits for has been deleted"
        if states == ["success"]:
            self._succeed(token, watch)
        elif states == ["failed"]:
            self._end(token, Outcome("error", "its run failed"))
        else:
            self._wait(token, attempt, trigger, watch)

    def _wait(self, token, attempt, link, watch):
        if not link.keeps_worker:
            again_at = self._world.time + POKE_INTERVAL
            self._world.end(
                token, Outcome("reschedule", again_at=again_at, watch=watch, resume=attempt.run_id)
            )
        elif attempt.awaits != watch:
            attempt.awaits = watch
            self._ask(token, Describe(watch=watch))

    def _succeed(self, token, watch=None):
        attempt, books = self._tries[token], self._books
        key, task = attempt.key, books.task(attempt.key)
        books.read_states()
        value = self._values.read_at_end(key, attempt.value)
        source_run, found = attempt.pulled or (None, [])
        value = self._values.with_pulled(key, value, source_run, found)
        below = [other.task_id for other in books.tasks_below(key)] if task.branches else []
        outcome = Outcome(
            "success",
            result=json.dumps([key.run_id, key.index, value]),
            length=length_of(value),
            skips=tuple(self._names.task(key.dag_id, one) for one in below if rules_out(value, one)),
            assets=(AssetUpdate(task.asset, f"file://{task.asset}"),) if task.asset else (),
            watch=watch,
        )
        if self._end(token, outcome) == "success":
            books.note_success(key, value, source_run)

    def _end(self, token, outcome):
        self.progress += 1
        key = self._tries[token].key
        self._books.touch(key)
        self._books.failures[key] += outcome is None or outcome.kind in ("error", "failed")
        state = self._world.end(token, outcome and msgspec.structs.replace(outcome, code=self.loaded_by(key)))
        if self._books.task(key).once_only:
            self._books.read_states()
        return state

    def _ask(self, token, request, may_be_refused=False):
        answer = self._world.ask(token, request)
        if answer.refusal:
            assert may_be_refused or "has been stopped" in answer.refusal, answer.refusal
            raise Stopped
        return msgspec.json.decode(answer.value)


def _producer(event):
    run = event.source_run
    return key_of(run.dag_id, run.run_id, event.source_task_id, event.source_map_index)
