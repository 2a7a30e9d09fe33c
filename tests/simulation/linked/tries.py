"""Simulated tries. Sensors and triggers send the requests that the SDK's operators send."""

from dataclasses import dataclass
from datetime import timedelta

import msgspec

from dagctl.link.messages import AssetUpdate, Describe, GetCells, GetRuns, Outcome, TriggerRun, Watch
from tests.simulation.linked.dags import Sensor, Trigger
from tests.simulation.linked.values import Key

POKE_INTERVAL = timedelta(minutes=5)


class Stopped(Exception):
    """The try's cell has been cleared or marked."""


@dataclass
class Try:
    key: Key
    value: int
    # The run that it has triggered.
    run_id: str | None
    has_said_what_it_awaits: bool = False


class Tries:
    def __init__(self, world, values):
        self._world, self._values = world, values
        self._tries = {}
        # This counts all that tries have done, except for looking in vain.
        self.progress = 0

    def start(self, token):
        assignment, values = self._world.start(token), self._values
        if assignment is None:
            return
        run = assignment.run
        key = Key(run.dag_id, run.run_id, assignment.task_id)
        values.dates[key[:2]] = run.logical_date
        events = assignment.triggering_events
        made_by = {Key(one.source_run.dag_id, one.source_run.run_id, one.source_task_id) for one in events}
        if made_by != set(values.producers[key[:2]]):
            values.redelivered[key[:2]] = values.moment()
        values.producers[key[:2]] = sorted(made_by)
        if not assignment.first_poke_at:
            self.progress += 1
            values.touched[key] = values.moment()
            values.began[key].append(values.touched[key])
        # A deferred trigger goes on from where it was, and a rescheduled sensor starts afresh.
        value = values.handed[key] if assignment.resume else values.read_at_start(key, run.conf)
        self._tries[token] = Try(key, value, assignment.resume)

    def fail(self, token, kind):
        self._end(token, None if kind == "died" else Outcome(kind))

    def advance(self, token):
        """Takes a running try one step further."""
        self._world.time += timedelta(seconds=1)
        attempt = self._tries[token]
        link = self._values.task(attempt.key).link
        try:
            if isinstance(link, Sensor):
                self._poke(token, attempt, link)
            elif isinstance(link, Trigger) and not attempt.run_id:
                self._trigger(token, attempt, link)
            elif isinstance(link, Trigger) and link.waits:
                self._look_at_run(token, attempt, link)
            else:
                self._succeed(token)
        except Stopped:
            self._end(token, Outcome("error"))

    def _poke(self, token, attempt, sensor):
        dates = sensor.dates(self._values.dates[attempt.key[:2]])
        watch = Watch("its source", sensor.dag_id, sensor.task_ids, dates, ends_on=("success",))
        if not dates:
            return self._succeed(token, watch)
        if sensor.task_ids:
            found = self._ask(token, GetCells(sensor.dag_id, (), dates, sensor.task_ids))
        else:
            found = self._ask(token, GetRuns(sensor.dag_id, (), dates))
        if [each["state"] for each in found] == ["success"] * max(len(sensor.task_ids), 1):
            return self._succeed(token, watch)
        return self._wait(token, attempt, sensor, watch)

    def _trigger(self, token, attempt, trigger):
        key, values, now = attempt.key, self._values, self._world.time
        date = {"own": values.dates[key[:2]], "clock": now, "none": None}[trigger.date]
        wanted = f"for_{key.run_id}" if trigger.names_run else f"manual__{(date or now).isoformat()}"
        conf = {"value": attempt.value} if trigger.sends_conf else {}
        request = TriggerRun(trigger.dag_id, wanted, date, conf, trigger.resets, None if date else now)
        attempt.run_id = self._ask(token, request)
        self._world.story.append(f"{' '.join(key)} asks for {wanted}, and gets {attempt.run_id}")
        self.progress += 1
        if attempt.run_id is None:
            self._end(token, Outcome("error", "DagRunAlreadyExists"))
            return
        values.handed[key], values.run_of[key] = attempt.value, attempt.run_id
        # The trigger of a replaced run takes no run back from its successor.
        if (trigger.dag_id, attempt.run_id) not in values.trigger_of or not self.successor_of(key):
            values.trigger_of[trigger.dag_id, attempt.run_id] = key
        values.dates.setdefault((trigger.dag_id, attempt.run_id), date)

    def successor_of(self, key):
        return self._world.store.value(
            "SELECT replaced_by FROM run WHERE dag_id = ? AND run_id = ?", *key[:2]
        )

    def _look_at_run(self, token, attempt, trigger):
        watch = Watch("its run", trigger.dag_id, run_ids=(attempt.run_id,))
        [run] = self._ask(token, GetRuns(trigger.dag_id, watch.run_ids))
        if run["state"] == "success":
            self._succeed(token, watch)
        elif run["state"] == "failed":
            self._end(token, Outcome("error", "its run failed"))
        else:
            self._wait(token, attempt, trigger, watch)

    def _wait(self, token, attempt, link, watch):
        if not link.keeps_worker:
            again_at = self._world.time + POKE_INTERVAL
            self._world.end(
                token, Outcome("reschedule", again_at=again_at, watch=watch, resume=attempt.run_id)
            )
        elif not attempt.has_said_what_it_awaits:
            attempt.has_said_what_it_awaits = True
            self._ask(token, Describe(watch=watch))

    def _succeed(self, token, watch=None):
        attempt, values = self._tries[token], self._values
        asset = values.task(attempt.key).asset
        updates = (AssetUpdate(asset, f"file://{asset}"),) if asset else ()
        if self._end(token, Outcome("success", assets=updates, watch=watch)) == "success":
            values.written[attempt.key] = values.read_at_end(attempt.key, attempt.value)

    def _end(self, token, outcome):
        self.progress += 1
        self._values.touched[self._tries[token].key] = self._values.moment()
        return self._world.end(token, outcome)

    def _ask(self, token, request):
        answer = self._world.ask(token, request)
        if answer.refusal:
            assert "has been stopped" in answer.refusal, answer.refusal
            raise Stopped
        return msgspec.json.decode(answer.value)
