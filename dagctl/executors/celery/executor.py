"""The tick's side of Celery: it sends jobs, answers their requests, and reports when each ends."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from dagctl.core.errors import StoreError
from dagctl.core.model.records import Handoff
from dagctl.core.settings import Settings
from dagctl.executors.celery.broker import Broker, RedisError
from dagctl.executors.celery.messages import Ask, Output, Over, Post, RemoteJob, fingerprint
from dagctl.executors.interface import Call, Ended, ExecutorMessage, Job, Unloadable
from dagctl.protocol import liveness
from dagctl.protocol.messages import Answer, Finish, Start
from dagctl.runtimes.files import folder_of
from dagctl.system.airflow_options import is_local
from dagctl.system.clock import Clock
from dagctl.system.ownership import open_private
from dagctl.workers.messages import Loaded

if TYPE_CHECKING:
    from dagctl.executors.celery.sender import Sender

_LOOK_SECONDS = 0.5
# A tick stays for another tick's try only while that try keeps making requests, so that ticks do not pile up.
_QUIET_SECONDS = 1.0
_FROM_THE_START = "0"
# These settings are of this machine alone, or may hold tokens.
_NOT_FOR_WORKERS = {
    "home": "",
    "dags": "",
    "broker_url": "",
    "notify": (),
    "routes": (),
    "notify_command": "",
    "ping_url": "",
}


class _Served:
    """A hand-off whose posts this tick reads."""

    def __init__(self, *, job: Job | None, started: bool, lock: int | None = None) -> None:
        # There is no job for a try that was taken over from a dead tick.
        self.job, self.started = job, started
        # The lock is held for a try that was taken over, so that no other tick takes it over too.
        self.lock = lock
        # The tick stays until an awaited job ends, however long it is silent.
        self.awaited = not started
        self.cursor = _FROM_THE_START
        self.last_heard = time.monotonic()


class CeleryExecutor:
    name = "celery"

    def __init__(self, settings: Settings, clock: Clock, *, clock_jumps: bool) -> None:
        self.owner = liveness.new_tick_name()
        self._outage: str | None = None
        # The other store that uses the same keys in Redis, if there is one.
        self._rival: str | None = None
        self._settings, self._clock, self._clock_jumps = settings, clock, clock_jumps
        self._broker = Broker(settings)
        shared = {name: one for name, one in settings.airflow.options.items() if not is_local(name, one)}
        self._shared_config = msgspec.structs.replace(settings.airflow, options=shared)
        # Containers that share a store differ in their host names, and two machines may use the same path.
        self._store_name = f"{os.stat(settings.home).st_ino} {os.path.realpath(settings.home)!a}"
        # Other ticks know from this lock that this tick is alive.
        self._owner_lock = liveness.hold(self._lock(self.owner))
        self._served: dict[str, _Served] = {}
        self._ours: set[str] = set()
        # The fingerprints of each file's sources, by the file's path and version.
        self._sources: dict[tuple[str, str], dict[str, str]] = {}
        self._queues: frozenset[str] = frozenset()
        self._broker_restarted = True
        # The tokens whose keys are still to be deleted from Redis.
        self._finished: list[str] = []
        self._withdrawing = False
        self._last_reached = self._queues_read = self._last_look = -float("inf")

    @property
    def outage(self) -> str | None:
        if self._outage or not self._rival:
            return self._outage
        folder = self._rival.partition(" ")[2]
        return (
            f"The broker {self._broker.address.shown} serves another project ({folder}), "
            "whose workers would take this one's tries. In this project's broker_url, on every machine, "
            "give another database number or add ?global_keyprefix=NAME."
        )

    def submit(self, job: Job) -> None:
        self._served[job.token] = _Served(job=job, started=False)
        self._ours.add(job.token)
        if not self._outage:
            with self._catching_outage():
                self._broker.offer(job.token)
                self._send(job)

    def watching(self) -> bool:
        now = time.monotonic()
        if self._outage and now - self._last_reached > self._settings.worker_lease:
            return False
        return any(one.awaited or now - one.last_heard < _QUIET_SECONDS for one in self._served.values())

    def wait(self, seconds: float) -> list[ExecutorMessage]:
        messages: list[ExecutorMessage] = []
        seconds = min(seconds, _LOOK_SECONDS)
        self._forget_finished()
        if self._served:
            with self._catching_outage():
                self._read_posts(messages, seconds)
                if not messages and time.monotonic() - self._last_look > _LOOK_SECONDS:
                    self._end_lost_jobs(messages)
        elif self._outage:
            # Nothing else would show that the outage is over.
            with self._catching_outage():
                self._broker.restarted_recently()
        if not messages and (self._outage or not self._served):
            time.sleep(seconds)
        return messages

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        """Takes over the hand-offs whose tick has died.

        They end through `wait`, once their posts have been read.
        """
        for handoff in handoffs:
            if handoff.token in self._served or liveness.is_held(self._lock(handoff.owner)):
                continue
            if (lock := liveness.try_to_hold(self._lock(handoff.token))) is not None:
                liveness.remove(self._lock(handoff.owner))
                self._served[handoff.token] = _Served(job=None, started=handoff.phase != "sent", lock=lock)
                self._ours.add(handoff.token)
        return []

    def withdraw_queued(self) -> None:
        self._withdrawing = True

    def stop(self, handoff: Handoff, *, force: bool) -> None:
        with self._catching_outage():
            self._broker.ask_to_stop(handoff.token, signal.SIGKILL if force else signal.SIGTERM)

    def is_over(self, handoff: Handoff) -> bool:
        with self._catching_outage():
            if self._broker.statuses([handoff.token])[handoff.token].leased:
                return False
            posts = self._broker.read({handoff.token: _FROM_THE_START}, 0)
            return any(isinstance(post, Over) for *_, post in posts) or not self._broker.restarted_recently()
        return False

    def clean_up(self, handoff: Handoff, *, thorough: bool) -> None:
        token = handoff.token
        served_elsewhere = token not in self._ours and (
            liveness.is_held(self._lock(handoff.owner)) or liveness.is_held(self._lock(token))
        )
        if token in self._served and not self._served[token].job:
            self._end(token, "")
        if not served_elsewhere:
            # Redis is cleaned up later, since the caller may hold the store's write lock.
            self._finished.append(token)
            liveness.remove(self._lock(token))

    def served_queues(self) -> frozenset[str]:
        if time.monotonic() - self._queues_read > _LOOK_SECONDS:
            self._queues_read, before, self._queues = time.monotonic(), self._queues, frozenset()
            with self._catching_outage():
                self._rival = self._broker.earlier_store(self._store_name)
                self._broker_restarted = self._broker.restarted_recently()
                # After a restart, the workers need a moment to say again that they are there.
                self._queues = self._broker.served_queues() or (
                    before if self._broker_restarted else frozenset()
                )
            if self._outage and self.watching():
                self._queues = before
        return frozenset() if self._rival else self._queues

    def release_idle(self) -> None:
        self._sources.clear()

    def close(self) -> None:
        self._forget_finished()
        for token in list(self._served):
            self._end(token, "")
        if "_sender" in vars(self):
            self._sender.close()
        self._broker.close()
        liveness.remove(self._lock(self.owner))
        os.close(self._owner_lock)

    @cached_property
    def _sender(self) -> "Sender":
        from dagctl.executors.celery.sender import Sender

        return Sender(self._broker.address)

    def _lock(self, name: str) -> str:
        return liveness.lock_path(self._settings.home, name)

    @contextmanager
    def _catching_outage(self) -> Iterator[None]:
        """Records a Redis error as an outage, and does not raise it.

        Nothing is lost: afterwards a missing job is sent again, and the posts are read again.
        """
        try:
            yield
        except RedisError as error:
            self._outage = self._broker.describe_outage(error)
            for served in self._served.values():
                served.cursor = _FROM_THE_START
        else:
            self._outage, self._last_reached = None, time.monotonic()

    def _forget_finished(self) -> None:
        while self._finished and not self._outage:
            token = self._finished.pop()
            with self._catching_outage():
                for *_, post in () if token in self._ours else self._broker.read({token: _FROM_THE_START}, 0):
                    if isinstance(post, Output):
                        self._write(post)
                self._broker.forget(token)
            self._ours.discard(token)

    def _send(self, job: Job) -> None:
        folder = folder_of(self._settings.dags)
        if (job.path, job.version) not in self._sources:
            paths = (os.path.relpath(file, folder) for file in job.files)
            self._sources[job.path, job.version] = {path: fingerprint(folder, path) for path in paths}
        remote = RemoteJob(
            job.token,
            job.path,
            job.runtime,
            # Each tick has the file imported afresh, as it would be on its own machine.
            f"{self.owner} {job.version}",
            task=job.task,
            sources=self._sources[job.path, job.version],
            settings=msgspec.structs.replace(self._settings, **_NOT_FOR_WORKERS, airflow=self._shared_config),
            clock_offset=self._clock.offset.total_seconds(),
            clock_jumps=self._clock_jumps,
        )
        self._sender.send(remote, job.queue)

    def _read_posts(self, messages: list[ExecutorMessage], seconds: float) -> None:
        cursors = {token: served.cursor for token, served in self._served.items()}
        for token, cursor, posted in self._broker.read(cursors, seconds):
            if (served := self._served.get(token)) is None:
                continue
            served.cursor = cursor
            post = posted if served.job else self._as_of_now(token, cursor, posted)
            if post is None:
                self._broker.acknowledge(token, cursor)
            elif isinstance(post, Ask):
                served.last_heard = time.monotonic()
                served.started |= isinstance(post.request, Start)
                answer = partial(self._answer, token, cursor, post.id)
                messages.append(Call(None if post.while_loading else token, post.request, answer))
            elif isinstance(post, Output):
                self._write(post)
                self._broker.acknowledge(token, cursor)
            else:
                if post.load_error and served.job:
                    messages.append(Unloadable(served.job, Loaded(error=post.load_error)))
                messages.append(self._end(token, post.how))

    def _as_of_now(self, token: str, cursor: str, post: Post) -> Post | None:
        """Adjusts a post that was meant for a tick that has died, since it may be hours old.

        Returns None for the Start of a worker that no longer holds its lease.
        """
        match post:
            case Ask(request=Start()) if not self._broker.statuses([token])[token].leased:
                return None
            case Ask(request=Finish(outcome)):
                return Ask(post.id, Finish(outcome, self._broker.age(cursor)))
        return post

    def _answer(self, token: str, cursor: str, ask_id: str, answer: Answer) -> None:
        with self._catching_outage():
            self._broker.acknowledge(token, cursor, (ask_id, answer) if token in self._served else None)

    def _write(self, output: Output) -> None:
        logs = Path(self._settings.home, "logs")
        path = Path(os.path.normpath(logs.parent / output.log))
        if not path.is_relative_to(logs):
            return
        try:
            with open(path, "ab", opener=open_private) as file:
                file.write(output.data)
        except OSError as error:
            raise StoreError(f"The log {path} cannot be written: {error.strerror}.") from error

    def _end_lost_jobs(self, messages: list[ExecutorMessage]) -> None:
        now = self._last_look = time.monotonic()
        for token, status in self._broker.statuses(list(self._served)).items():
            served = self._served[token]
            if status.unclaimed:
                self._check_unclaimed(token, served, now, messages)
            elif status.leased or (status.posts and self._broker.read({token: served.cursor}, 0)):
                continue
            elif not served.started:
                messages.append(self._end(token, "never began"))
            elif not self._broker.restarted_recently():
                messages.append(
                    self._end(token, "let its lease run out (it was killed, or cut off from the broker)")
                )

    def _check_unclaimed(
        self, token: str, served: _Served, now: float, messages: list[ExecutorMessage]
    ) -> None:
        job = served.job
        if job is None or self._withdrawing or job.queue not in self.served_queues():
            if self._broker.withdraw(token):
                messages.append(self._end(token, "left its queue"))
        elif now - served.last_heard > self._settings.worker_lease and self._broker.queue_is_empty(job.queue):
            # A worker took the message and died before it could claim it.
            served.last_heard = now
            self._send(job)

    def _end(self, token: str, how: str) -> Ended:
        if (lock := self._served.pop(token).lock) is not None:
            os.close(lock)
        return Ended(token, how)
