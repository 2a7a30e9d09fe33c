"""Answers a worker's requests. Each request is handled inside the caller's write transaction."""

from datetime import timedelta

import msgspec

from dagctl.core.errors import Refused
from dagctl.core.lineage.once_only import by_its_task
from dagctl.core.model.records import Cell, Dag, Handoff, Run
from dagctl.core.model.states import PASSED, SUSPENDED, Actor, Ending, OnceOnly, RunType, State
from dagctl.core.rules.assets import assets_named
from dagctl.core.rules.decision import Hold, decide
from dagctl.core.rules.retries import last_try, retry_at
from dagctl.core.rules.watching import news, watch_of
from dagctl.core.schedules.timetables import Window
from dagctl.core.text.masking import held_in, mask
from dagctl.core.text.naming import cell_name, run_name
from dagctl.protocol import messages as m
from dagctl.protocol.checks import problem_with
from dagctl.scheduler import lineage
from dagctl.scheduler.changes.clearing import Selection, clear, mark
from dagctl.scheduler.endings import fail_unreported, owe_task_callback
from dagctl.scheduler.logs import log_path, new_log
from dagctl.scheduler.requests.lookups import (
    LOOKUPS,
    answer_while_loading,
    asset_name,
    granted,
    look_up,
    run_info,
)
from dagctl.scheduler.requests.triggered_runs import trigger_for_task
from dagctl.scheduler.requests.versioning import Versioner
from dagctl.scheduler.traces import leave_trace, may_be_a_repeat
from dagctl.store import assets, callbacks, cell_reads, history, mapped_items, state_stores, tries, variables
from dagctl.store.ledger import Ledger, TryResult

WORKER = Actor.WORKER
# The requests whose effect must be on disk before they are answered. So must a Finish's: see `Loop`.
DURABLE = (m.Start, m.MarkCell, m.SetVariable, m.SetState, m.ClearState, m.TriggerRun, m.Sending, m.KeepItems)


def state_of(outcome: m.Outcome) -> State:
    """Returns the state that an outcome stands for, before retries are considered."""
    return State({"error": "failed", "reschedule": "up_for_reschedule"}.get(outcome.kind, outcome.kind))


class RequestServer:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.store, self.view = ledger, ledger.store, ledger.view
        # The DAGs that have been given an asset event, for the planner to take.
        self.woken: set[Dag] = set()
        # The cells whose triggers have fired, for the planner to take.
        self.fired: list[Cell] = []
        # The tick prints these once their transaction has been committed.
        self.warnings: list[str] = []
        self._versioner = Versioner(ledger)

    def handle(self, token: str | None, request: m.AnyRequest) -> m.Answer:
        if token is None:
            return answer_while_loading(self.store, request, self.ledger.settings)
        if problem := problem_with(request, self.ledger.settings):
            return m.Answer(refusal=problem)
        handoff = self.view.handoffs.get(token)
        if deferred := self._deferred_on(token):
            if isinstance(request, m.Finish):
                return granted(self._end_trigger(deferred, request.outcome))
            # A trigger makes its requests as a part of its try.
            run = deferred.run
            handoff = Handoff(token, run.dag.dag_id, run.id, deferred.id, None, "", "", "started")
        if isinstance(request, m.Start):
            assignment = handoff and self._start(handoff, request)
            # A trigger may have put a stored secret into the conf, under any name.
            conf = assignment and assignment.run.conf
            secrets = held_in(_json(conf), variables.all_secrets(self.store)) if conf else ()
            return granted(assignment, secrets)
        if isinstance(request, m.Finish):
            return granted(handoff and self._finish(handoff, request.outcome, request.seconds_ago))
        if isinstance(request, m.Sleep):
            return granted(self.ledger.now)
        if handoff is None or handoff.phase in ("sent", "revoked"):
            return m.Answer(refusal="This try has been stopped: its cell was cleared, marked or timed out.")
        if isinstance(request, m.PullXComs) and (cell := self.ledger.cell_of(handoff)):
            request = lineage.pull_to_answer(self.ledger, cell, request)
            pulled = tries.pull_xcoms(self.store, request)
            lineage.link_pull(self.ledger, cell, request, pulled.dates)
            return granted(pulled.values, pulled.secrets)
        self.take_note(handoff, request)
        if isinstance(request, LOOKUPS):
            return look_up(self.ledger.reader, request)
        try:
            return granted(self._change(handoff, request))
        except Refused as refusal:
            instead = f" {refusal.instead.render()}" if refusal.instead else ""
            return m.Answer(refusal=f"{refusal}{instead}")

    def _deferred_on(self, token: str) -> Cell | None:
        """Returns the cell that still waits for the trigger, if this is a trigger's token."""
        cell_id, _, trigger = token.partition(":")
        cell = self.ledger.reader.cell(int(cell_id)) if trigger and cell_id.isdecimal() else None
        watch = watch_of(cell) if cell and cell.state is State.DEFERRED else None
        return cell if watch and watch.trigger == trigger else None

    def _end_trigger(self, cell: Cell, outcome: m.Outcome) -> State:
        if outcome.kind == "deferred":
            self.ledger.fire_trigger(cell, outcome.resume)
            self.fired.append(cell)
        else:
            fail_unreported(self.ledger, cell, mask(outcome.message, variables.all_secrets(self.store)))
        return cell.state

    def _change(self, handoff: Handoff, request: m.AnyRequest) -> str | None:
        cell = self.ledger.reader.cell(handoff.cell) if handoff.cell else None
        match request:
            case m.SetVariable(key, value):
                variables.put(self.store, "variable", key, value)
            case m.GetState(key, asset):
                return state_stores.get(self.store, self._state_owner(handoff, asset), key)
            case m.SetState(key, value, asset):
                state_stores.put(self.store, self._state_owner(handoff, asset), key, value)
            case m.ClearState(asset):
                state_stores.clear(self.store, self._state_owner(handoff, asset))
            case m.Sending():
                pass
            case m.GetItem() if cell:
                return mapped_items.item_of(self.store, cell)
            case m.KeepItems(items) if cell:
                return mapped_items.keep(self.store, cell, items)
            case m.TriggerRun():
                return trigger_for_task(self.ledger, handoff, request)
            case m.CallbackFailed(message):
                self._record_failed_callback(handoff, message)
            case m.MarkCell():
                self.mark_cell(request, cell)
            case m.PushXCom(key, value, secrets) if cell:
                self._push(cell, key, value, secrets)
                if key == m.RETURN_KEY:
                    self.ledger.set_returned(cell, value is not None)
            case m.Describe(rendered, watch, window) if cell:
                if window and not cell.run.on_schedule:
                    self.ledger.set_window(cell.run, *window)
                if rendered is not None:
                    tries.update_latest(self.store, cell, rendered=_json(rendered))
                if watch and cell.token == handoff.token:
                    self.ledger.set_watch(cell, _stored_watch(cell, watch))
            case _:
                raise Refused("Only a task can do this, not a callback that runs apart from it.")
        return None

    def take_note(self, handoff: Handoff, request: m.AnyRequest) -> None:
        """Records what makes a cell once-only, without serving the request."""
        if (cell := self.ledger.cell_of(handoff)) and cell.state is State.RUNNING:
            self._note_once_only(cell, request)

    def _note_once_only(self, cell: Cell, request: m.AnyRequest) -> None:
        named = getattr(request, "asset", None)
        asset = asset_name(self.ledger.reader, named) if isinstance(named, m.AssetRef) else None
        match request:
            case m.Sending():
                self._set_once_only(cell, OnceOnly.MESSAGE)
            case m.GetVariable(key) | m.GetState(key, m.AssetRef()):
                cell_reads.record(self.store, cell, asset, key)
            case m.SetVariable(key, aside=False) | m.SetState(key, asset=m.AssetRef(), aside=False):
                self._note_cursor(cell, asset, key)
            case m.ClearState(m.AssetRef(), aside=False):
                self._note_cursor(cell, asset, None)

    def _note_cursor(self, writer: Cell, asset: str | None, key: str | None) -> None:
        """A cell that read the value, be it the writer or one above it, would now read another."""
        readers = cell_reads.readers(self.store, writer, asset, key)
        above = writer.run.dag.graph.above([writer.task_id]) if readers and writer.task else set()
        earlier = {
            writer,
            *(cell for task_id in above for cell in writer.run.cells.paired_with(writer, task_id)),
        }
        if behind := earlier.intersection(readers):
            for cell in behind | {writer}:
                if cell.once_only not in (OnceOnly.MESSAGE, OnceOnly.CURSOR):
                    self._set_once_only(cell, OnceOnly.CURSOR)

    def _set_once_only(self, cell: Cell, reason: OnceOnly) -> None:
        self.ledger.set_once_only(cell, reason)
        leave_trace(self.ledger, cell)
        # Nobody has watched what the task did in Airflow or in an earlier release, so it counts as the same.
        for earlier in filter(None, map(self.ledger.reader.cell, history.take_unwatched(self.store, cell))):
            self.ledger.set_once_only(earlier, reason)

    def _push(self, cell: Cell, key: str, value: str | None, secrets: tuple[str, ...]) -> None:
        tries.set_xcom(self.store, cell, key, value, secrets)
        lineage.outdate_pullers(self.ledger, cell, key)

    def _state_owner(self, handoff: Handoff, asset: m.AssetRef | None) -> state_stores.Owner:
        if asset:
            return asset_name(self.ledger.reader, asset)
        # The callback of a try that died may want the id of the job that it left behind.
        if cell := self._subject_of(handoff):
            return cell
        raise Refused("Only a task and its callbacks have a task state store, not the callback of a DAG.")

    def _subject_of(self, handoff: Handoff) -> Cell | None:
        """Returns the cell whose try, or whose owed callback, the hand-off is."""
        cell_id = handoff.cell or next(
            (owed.cell for owed in callbacks.owed(self.store) if owed.id == handoff.callback_id), None
        )
        return self.ledger.reader.cell(cell_id) if cell_id else None

    def _record_failed_callback(self, handoff: Handoff, message: str) -> None:
        run, cell = self.ledger.reader.run(handoff.run), self._subject_of(handoff)
        message = mask(message, variables.all_secrets(self.store))
        callbacks.record_failure(self.store, run, cell, self.ledger.now, message)
        self.warnings.append(f"{cell_name(cell) if cell else f'{run.dag.dag_id} {run_name(run)}'}: {message}")

    def _start(self, handoff: Handoff, request: m.Start) -> m.Assignment | None:
        cell = self.ledger.cell_of(handoff)
        if handoff.phase == "sent" and (cell is None or self._may_still_start(cell)):
            self.ledger.start_handoff(handoff, request.claim, request.pid, request.host)
            if cell:
                self._begin(cell, request.host)
                self._versioner.at_start(cell, request.code)
                for key in request.variables:
                    self._note_once_only(cell, m.GetVariable(key))
        if handoff.phase != "started" or handoff.claim != request.claim:
            return None
        return self.try_assignment(cell) if cell else self._callback_assignment(handoff)

    def _may_still_start(self, cell: Cell) -> bool:
        """A person may have acted since the hand-off. If not, the cell waits only for this worker."""
        if may_be_a_repeat(self.ledger, cell):
            self.ledger.set_once_only(cell, OnceOnly.RAN_BEFORE)
        decision = decide(cell, self.view, self.ledger.now)
        if not (isinstance(decision, Hold) and decision.keeps_place):
            reason = f"held by {decision.waits[0].rule}" if isinstance(decision, Hold) else None
            self.ledger.take_back(cell, reason)
        return cell.state is State.QUEUED

    def _begin(self, cell: Cell, host: str) -> None:
        if cell.first_poke_at:
            if (watch := watch_of(cell)) and (seen := news(watch, self.view)):
                self.ledger.set_watch(cell, _json(msgspec.structs.replace(watch, seen=seen)))
            self.ledger.resume_try(cell)
            return
        if cell.try_number:
            cell_reads.forget(self.store, cell)
        if cell.map_index >= 0:
            mapped_items.forget_if_unused(self.store, cell)
        if by_its_task(cell, self.view):
            leave_trace(self.ledger, cell)
        self.ledger.start_try(cell, host, new_log(self.ledger, cell), lineage.prepare_try(self.ledger, cell))

    def try_assignment(self, cell: Cell) -> m.Assignment:
        assignment = self._assignment(cell.run, cell, cell.try_number)
        latest = tries.latest_try(self.store, cell)
        return msgspec.structs.replace(
            assignment,
            # A try keeps its log, even if its task or its DAG was renamed between two pokes.
            log=latest.log,
            execution_timeout=cell.task.spec.execution_timeout if cell.task else None,
            first_poke_at=cell.first_poke_at,
            resume=tries.of_latest(self.store, cell, "resume") if cell.first_poke_at else None,
        )

    def _callback_assignment(self, handoff: Handoff) -> m.Assignment | None:
        for owed in callbacks.owed(self.store):
            if owed.id == handoff.callback_id:
                cell = self.ledger.reader.cell(owed.cell) if owed.cell else None
                assignment = self._assignment(self.ledger.reader.run(owed.run), cell, owed.try_number)
                return msgspec.structs.replace(assignment, callback=owed.callback, reason=owed.reason)
        return None

    def _assignment(self, run: Run, cell: Cell | None, try_number: int) -> m.Assignment:
        following = None
        if run.interval_start and run.interval_end:
            following = run.dag.graph.following(Window(run.interval_start, run.interval_end))
        events = assets.delivered_to(self.store, run) if run.run_type is RunType.ASSET_TRIGGERED else []
        return m.Assignment(
            run=run_info(run),
            started_at=self.ledger.now,
            log=log_path(run, cell, try_number),
            task_id=cell.task_id if cell else "",
            map_index=cell.map_index if cell else -1,
            try_number=try_number,
            last_try=last_try(cell) if cell else 0,
            next_run_after=following and following.due,
            triggering_events=tuple(events),
        )

    def _finish(self, handoff: Handoff, outcome: m.Outcome, seconds_ago: float) -> str | None:
        cell = self.ledger.cell_of(handoff)
        if cell is None or cell.state is not State.RUNNING:
            # The same result is sent again if its answer was lost.
            reported = self.ledger.reader.cell(handoff.cell or 0) if handoff.phase == "reported" else None
            return tries.latest_try(self.store, reported).outcome if reported else None
        self._versioner.at_end(cell, outcome.code)
        result = self._result_of(cell, outcome, seconds_ago)
        if result.state in PASSED:
            lineage.take_over_outdated_pulls(self.ledger, cell)
            result = self._link_to_sensed_cells(cell, outcome.watch, result)
        if result.state is State.SUCCESS:
            for update in outcome.assets:
                self._update_asset(cell, update)
        if outcome.result is not None:
            self._push(cell, m.RETURN_KEY, outcome.result, outcome.secrets)
        self.ledger.end_try(cell, WORKER, result)
        if outcome.owes_callback:
            owe_task_callback(self.ledger, cell, result.message or "")
        return result.state

    def _link_to_sensed_cells(self, cell: Cell, watch: m.Watch | None, result: TryResult) -> TryResult:
        """A cleared sensor that has matched a stale cell goes back to waiting, and a rule then holds it."""
        if watch is None and result.state is State.SKIPPED:
            # A deferred sensor that has timed out gives up without another look.
            watch = watch_of(cell)
        links = lineage.link_sensor(self.ledger, cell, watch)
        if result.state is State.SKIPPED:
            if not cell.stale and (missed := lineage.source_at_work(links)):
                self.ledger.set_stale(cell, missed)
            # It keeps its watch for a run that does not exist yet.
            return result._replace(watch=_json(watch) if watch else None)
        others = [link for link in links if not self.view.links.triggered(cell, link.source_run)]
        if cell.cleared and lineage.staleness_of_sources(self.ledger, others, result.ended_at):
            return TryResult(
                State.UP_FOR_RESCHEDULE, result.ended_at, due_at=self.ledger.now, watch=_json(watch)
            )
        if not cell.stale and (stale := lineage.staleness_of_sources(self.ledger, links, result.ended_at)):
            self.ledger.set_stale(cell, stale)
        return result

    def _result_of(self, cell: Cell, outcome: m.Outcome, seconds_ago: float) -> TryResult:
        now, state, returned = self.ledger.now, state_of(outcome), outcome.result is not None
        # The worker knows only the secrets that it was given. It may have found another in a file.
        message = mask(outcome.message, variables.all_secrets(self.store)) if outcome.message else None
        ended = now - timedelta(seconds=seconds_ago)
        ended = max(ended, cell.started_at or ended)
        if state is State.SUCCESS:
            skips = frozenset(outcome.skips)
            return TryResult(state, ended, message, returned=returned, length=outcome.length, skips=skips)
        result = TryResult(state, ended, message, returned=returned)
        if state in SUSPENDED:
            watch = _stored_watch(cell, outcome.watch) if outcome.watch else None
            is_awaited = outcome.watch and outcome.watch.trigger
            due = outcome.again_at or (None if is_awaited else now)
            return result._replace(due_at=due, watch=watch, resume=outcome.resume)
        if outcome.kind == "error" and (due := retry_at(cell, now)):
            return result._replace(state=State.UP_FOR_RETRY, due_at=outcome.again_at or due)
        return result

    def _update_asset(self, cell: Cell, update: m.AssetUpdate) -> None:
        names = {update.name, update.uri}
        # A DAG that is gone counts, since its file may be missing only for a moment.
        wanted = (dag for dag in self.view.dags.values() if not dag.retired)
        readers = [dag for dag in wanted if not names.isdisjoint(assets_named(dag.spec.assets))]
        event = m.AssetEvent(
            update, self.ledger.now, run_info(cell.run), cell.task_id, cell.map_index, cell.try_number
        )
        assets.record(self.store, event, readers)
        self.woken.update(readers)

    def mark_cell(self, request: m.MarkCell, asker: Cell | None) -> None:
        run = self.ledger.reader.run_with_id(request.dag_id, request.run_id)
        if run is None or run.cells.get(request.task_id, request.map_index) is None:
            raise Refused(f"Run {request.run_id} of {request.dag_id} has no such cell of {request.task_id}.")
        selection = Selection(run.dag, [run], [request.task_id], request.map_index, by_name=[request.task_id])
        if request.state == State.NONE:
            clear(self.ledger, selection, WORKER)
            return
        who = f"{asker.run.dag.dag_id}.{asker.task_id} in {asker.run.run_id}" if asker else "a callback"
        mark(
            self.ledger,
            selection,
            State(request.state),
            f"set_state() was called by {who}",
            Ending.SET_BY_TASK,
        )


def _stored_watch(cell: Cell, watch: m.Watch) -> str:
    """What an earlier poke has seen is kept, or the same ending would wake the sensor again and again."""
    earlier = watch_of(cell)
    return _json(msgspec.structs.replace(watch, seen=earlier.seen if earlier else None))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
