"""The worker's side: runs a job on the local executor, with the broker in place of the store."""

import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

import msgspec

from dagctl.core.model.records import Handoff
from dagctl.core.settings import Settings
from dagctl.executors.celery.broker import Broker
from dagctl.executors.celery.fence import Fence
from dagctl.executors.celery.lease import Lease
from dagctl.executors.celery.messages import RemoteJob, fingerprint
from dagctl.executors.interface import Call, Ended, Unloadable
from dagctl.executors.local import LocalExecutor
from dagctl.protocol.killing import kill_try
from dagctl.protocol.messages import Answer, Assignment, Finish, Start
from dagctl.runtimes.files import folder_of
from dagctl.system.airflow_options import is_local
from dagctl.system.clock import Clock
from dagctl.system.environment import task_environment
from dagctl.workers.fork_servers import ForkServers

_CUT_OFF = Answer(refusal="This try has been stopped, or its worker has lost the broker.")
_LOST = "was cut off from the broker for too long, and stopped the try"


class Relay:
    """Runs the jobs of one of Celery's pool processes, and keeps its preloaders between jobs."""

    def __init__(self, own: Settings, folder: str, environment: Mapping[str, str]) -> None:
        """`own` is this machine's settings, in which `home` is a scratch folder.

        Tasks run in `folder`, with `environment`.
        """
        self._own, self._folder, self._environment, self._clock = own, folder, environment, Clock()
        self._fence = Fence()
        self._settings: Settings | None = None
        # The tick that sent the last job.
        self._tick = ""
        self._broker: Broker
        self._fork_servers: ForkServers
        self._executor: LocalExecutor

    def run(self, job: RemoteJob) -> None:
        self._prepare(job)
        claimed_at = time.monotonic()
        if not self._broker.claim(job.token):
            return
        lease = Lease(self._broker, self._fence, job.token, job.settings.worker_lease, claimed_at)
        claimed = _ClaimedJob(job, lease, self._own.home)
        try:
            claimed.load_error = self._difference(job)
            if not claimed.load_error:
                claimed.run(self._executor)
        except BaseException:
            # This happens when the worker is made to quit. The try must be gone before it is reported as
            # over.
            claimed.kill()
            self._close_executor()
            raise
        finally:
            claimed.end()

    def _prepare(self, job: RemoteJob) -> None:
        own = self._own
        local = {name: one for name, one in own.airflow.options.items() if is_local(name, one)}
        config = msgspec.structs.replace(job.settings.airflow, options=local | job.settings.airflow.options)
        settings = msgspec.structs.replace(
            job.settings, home=own.home, dags=own.dags, broker_url=own.broker_url, airflow=config
        )
        if settings != self._settings:
            self._close_executor()
            self._settings, self._broker = settings, Broker(settings)
            self._fork_servers = ForkServers(settings, self._folder, task_environment(self._environment))
            self._executor = LocalExecutor(
                self._fork_servers, self._clock, "dagctl.executors.celery.forwarder"
            )
        if (tick := job.version.partition(" ")[0]) != self._tick:
            self._tick = tick
            self._executor.release_idle()
        if self._fence.process.poll() is not None:
            self._fence = Fence()
        self._clock.offset = timedelta(seconds=job.clock_offset)
        self._executor.clock_jumps = job.clock_jumps

    def _close_executor(self) -> None:
        if self._settings:
            self._settings = None
            self._executor.close()
            self._fork_servers.close()

    def _difference(self, job: RemoteJob) -> str | None:
        folder, host = folder_of(self._own.dags), socket.gethostname()
        for path, wanted in job.sources.items():
            if (found := fingerprint(folder, path)) != wanted:
                fault = "differs from the scheduler's" if found else "is missing"
                return (
                    f"On the worker {host}, {os.path.join(folder, path)} {fault}. "
                    "Give both the same DAG files."
                )
        return None


class _ClaimedJob:
    """Passes the requests of one claimed job between its worker and the tick."""

    def __init__(self, job: RemoteJob, lease: Lease, home: str) -> None:
        self._job, self._lease, self._home = job, lease, home
        self._pid: int | None = None
        self._log: str | None = None
        self._succeeded = False
        # How the job ended. It is None until a tick has answered the Start.
        self._how: str | None = None
        self.load_error: str | None = None

    def run(self, executor: LocalExecutor) -> None:
        job, how = self._job, None
        executor.submit(job)
        while executor.watching():
            for item in executor.wait(1):
                if isinstance(item, Call):
                    item.answer(self._forward(item))
                elif isinstance(item, Unloadable):
                    self.load_error = f"On the worker {socket.gethostname()}, {item.loaded.error}"
                elif isinstance(item, Ended):
                    how = item.how
        handoff = Handoff(job.token, "", 0, None, None, "", "", pid=self._pid)
        executor.clean_up(handoff, thorough=not self._succeeded)
        if self._how:
            self._how = _LOST if self._lease.lost else how

    def kill(self) -> None:
        if self._pid:
            kill_try(self._job.token, self._pid)
            self._how = "was made to quit"

    def end(self) -> None:
        self._lease.guard(None)
        self._lease.end(self._how, self.load_error)
        if self._log:
            with suppress(OSError):
                os.unlink(self._log)
                os.removedirs(os.path.dirname(self._log))

    def _forward(self, call: Call) -> Answer:
        request = call.request
        if isinstance(request, Start):
            return self._start(request)
        # Nobody may be left to answer a job that has not begun, as when its cell was cleared.
        patience = float("inf") if call.token else self._job.settings.worker_lease
        answer = self._lease.ask(request, while_loading=call.token is None, patience=patience)
        if isinstance(request, Finish):
            accepted = answer is not None and answer.refusal is None
            self._succeeded = accepted and request.outcome.kind in ("success", "reschedule", "deferred")
            return answer or Answer()
        return answer or _CUT_OFF

    def _start(self, request: Start) -> Answer:
        answer = self._lease.ask(request, while_loading=False, patience=self._job.settings.worker_lease)
        if answer is None:
            return Answer()
        self._how = "exited"
        assignment = msgspec.json.decode(answer.value, type=Assignment | None)
        if assignment is None or self._lease.lost:
            return Answer()
        self._pid, self._log = request.pid, os.path.join(self._home, assignment.log)
        self._lease.guard(request.pid)
        self._lease.follow(self._log, assignment.log)
        return answer
