"""The worker's side: runs a job on the local executor, with the broker in place of the store."""

import os
import socket
import time
from contextlib import suppress
from datetime import timedelta

import msgspec

from dagctl.clock import Clock
from dagctl.core.model.records import Handoff
from dagctl.executors.celery.broker import Broker
from dagctl.executors.celery.fence import Fence
from dagctl.executors.celery.lease import Lease
from dagctl.executors.celery.messages import Order, fingerprint
from dagctl.executors.interface import Call, Ended, Job, Unloadable
from dagctl.executors.local import LocalExecutor
from dagctl.link.messages import Answer, Assignment, Finish, Outcome, Start
from dagctl.link.strays import kill_family
from dagctl.runtimes.files import folder_of
from dagctl.runtimes.messages import ImportPlan
from dagctl.runtimes.parent.fork_servers import ForkServers
from dagctl.runtimes.parent.loader import FileLoader
from dagctl.settings import Settings

_CUT_OFF = Answer(refusal="This try has been stopped, or its worker has lost the broker.")
_LOST = "was cut off from the broker for too long, and stopped the try"


class Relay:
    """One for each of Celery's pool processes. It keeps its imports warm from one job to the next."""

    def __init__(self, own: Settings, folder: str) -> None:
        """`own.home` is a scratch folder, and tasks run in `folder`."""
        self._own, self._folder, self._clock = own, folder, Clock()
        self._fence = Fence()
        self._settings: Settings | None = None
        self._version = ""
        # For each plain file: the tick's version of it, and how its tries import it on this machine.
        self._plans: dict[str, tuple[str, ImportPlan]] = {}
        self._broker: Broker
        self._fork_servers: ForkServers
        self._executor: LocalExecutor

    def run(self, order: Order) -> None:
        self._prepare(order)
        claimed_at = time.monotonic()
        if not self._broker.claim(order.token):
            return
        lease = Lease(self._broker, self._fence, order.token, order.settings.worker_lease, claimed_at)
        job = _Job(order, lease, self._own.home)
        try:
            if problem := self._difference(order):
                job.fail_unstarted(problem)
            else:
                job.run(self._executor, self._plan_for(order, lease))
        except BaseException:
            # As when the worker is made to quit. The try must be gone before it is said to be over.
            job.kill()
            self._let_go()
            raise
        finally:
            job.end()

    def _prepare(self, order: Order) -> None:
        own = self._own
        settings = msgspec.structs.replace(
            order.settings, home=own.home, dags=own.dags, broker_url=own.broker_url
        )
        if settings != self._settings:
            self._let_go()
            self._settings, self._broker = settings, Broker(settings)
            self._fork_servers = ForkServers(settings, self._folder)
            self._executor = LocalExecutor(
                self._fork_servers, self._clock, "dagctl.executors.celery.stand_in"
            )
        if (tick := order.version.partition(" ")[0]) != self._version:
            self._version = tick
            self._executor.release_idle()
        if self._fence.process.poll() is not None:
            self._fence = Fence()
        self._clock.offset = timedelta(seconds=order.clock_offset)
        self._executor.clock_jumps = order.clock_jumps

    def _plan_for(self, order: Order, lease: Lease) -> ImportPlan:
        if not order.plan.shared:
            return order.plan
        version = order.version.partition(" ")[2]
        known, plan = self._plans.get(order.path, (None, order.plan))
        if known != version or plan.inputs.files_changed():
            patience = order.settings.worker_lease
            loader = FileLoader(
                self._fork_servers,
                self._clock,
                lambda request: lease.ask(request, while_loading=True, patience=patience) or _CUT_OFF,
            )
            [result] = [one for results in loader.load({order.path: order.runtime}) for one in results]
            plan = result.loaded.import_plan
            self._plans[order.path] = version, plan
        return plan

    def _let_go(self) -> None:
        if self._settings:
            self._settings = None
            self._executor.close()
            self._fork_servers.close()

    def _difference(self, order: Order) -> str | None:
        folder, host = folder_of(self._own.dags), socket.gethostname()
        for path, wanted in order.sources.items():
            if (found := fingerprint(folder, path)) != wanted:
                fault = "differs from the scheduler's" if found else "is missing"
                return (
                    f"The task was not run: on the worker {host}, {os.path.join(folder, path)} {fault}. "
                    "Give both the same DAG files."
                )
        return None


class _Job:
    def __init__(self, order: Order, lease: Lease, home: str) -> None:
        self._order, self._lease, self._home = order, lease, home
        self._pid: int | None = None
        self._log: str | None = None
        self._succeeded = False
        # None for as long as no tick has answered.
        self._how: str | None = None

    def run(self, executor: LocalExecutor, plan: ImportPlan) -> None:
        order, how = self._order, None
        executor.submit(Job(order.token, order.path, order.runtime, order.version, "", plan=plan))
        while executor.watching():
            for item in executor.wait(1):
                if isinstance(item, Call):
                    item.answer(self._carry(item))
                elif isinstance(item, Unloadable):
                    self.fail_unstarted(f"On the worker {socket.gethostname()}, {item.loaded.error}")
                elif isinstance(item, Ended):
                    how = item.how
        handoff = Handoff(order.token, "", 0, None, None, "", "", pid=self._pid)
        executor.clean_up(handoff, thorough=not self._succeeded)
        if self._how:
            self._how = _LOST if self._lease.lost else how

    def fail_unstarted(self, problem: str) -> None:
        if assignment := self._start(Start(os.urandom(8).hex(), 0, socket.gethostname()))[1]:
            os.makedirs(os.path.dirname(self._log or ""), exist_ok=True)
            with open(self._log or "", "a", encoding="utf-8") as log:
                print(problem, file=log)
            if not assignment.callback:
                self._lease.ask(Finish(Outcome("error", problem, owes_callback=True)), while_loading=False)

    def kill(self) -> None:
        if self._pid:
            kill_family(self._order.token, self._pid)
            self._how = "was made to quit"

    def end(self) -> None:
        self._lease.guard(None)
        self._lease.end(self._how)
        if self._log:
            with suppress(OSError):
                os.unlink(self._log)
                os.removedirs(os.path.dirname(self._log))

    def _carry(self, call: Call) -> Answer:
        request = call.request
        if isinstance(request, Start):
            return self._start(request)[0]
        # Nobody may be left to answer a job that has not begun, as when its cell was cleared.
        patience = float("inf") if call.token else self._order.settings.worker_lease
        answer = self._lease.ask(request, while_loading=call.token is None, patience=patience)
        if isinstance(request, Finish):
            self._succeeded = bool(answer) and request.outcome.kind in ("success", "reschedule")
            return answer or Answer()
        return answer or _CUT_OFF

    def _start(self, request: Start) -> tuple[Answer, Assignment | None]:
        answer = self._lease.ask(request, while_loading=False, patience=self._order.settings.worker_lease)
        if answer is None:
            return Answer(), None
        self._how = "exited"
        assignment = msgspec.json.decode(answer.value, type=Assignment | None)
        if assignment is None or self._lease.lost:
            return Answer(), None
        self._pid, self._log = request.pid, os.path.join(self._home, assignment.log)
        self._lease.guard(request.pid)
        self._lease.follow(self._log, assignment.log)
        return answer, assignment
