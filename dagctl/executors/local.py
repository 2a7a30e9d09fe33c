"""Runs each try in a process on this machine, forked from the host of its file."""

import os
import selectors
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dagctl.clock import Clock
from dagctl.core.model import Handoff
from dagctl.executors.interface import Call, Ended, Job, News, Unloadable
from dagctl.link import liveness
from dagctl.link.messages import Answer
from dagctl.link.transport import StandIn
from dagctl.runtimes.nursery import ChildChannel, Nurseries, Reader, fork_from
from dagctl.runtimes.orders import Began, Exited, Host, ImportPlan, Kill, Loaded, Outdated, Work, reply

_MOST_IDLE_HOSTS = 16
_ORPHAN_POLL_SECONDS = 0.05


class _Host:
    def __init__(self, reader: Reader, job: Job) -> None:
        self.reader = reader
        self.job = job
        self.ready = False
        self.alive = True
        self.waiting: list[Job] = []
        self.workers: dict[int, _Worker] = {}
        # Forked ahead of need, so that a try does not wait for it.
        self.spare: tuple[int, ChildChannel] | None = None


class _Worker:
    def __init__(self, token: str, channel: ChildChannel) -> None:
        self.token = token
        self.channel: ChildChannel | None = channel


class LocalExecutor:
    name = "local"
    trouble: str | None = None

    def __init__(
        self, nurseries: Nurseries, clock: Clock, stand_in: str | None = None, output: int | None = None
    ) -> None:
        """`stand_in` names the module that serves a worker whose tick has gone. With `output`, tries
        write there instead of to their logs, and leave nothing in the store's folder."""
        self.owner = f"tick-{os.urandom(8).hex()}"
        self.clock_jumps = False
        self._nurseries, self._clock, self._stand_in, self._output = nurseries, clock, stand_in, output
        self._settings = nurseries.settings
        self._selector = selectors.DefaultSelector()
        self._hosts: dict[tuple[str, str], _Host] = {}
        self._orphans: list[_Worker] = []
        self._jobs = 0
        self._seen_to: set[str] = set()
        self._news: list[News] = []
        self._presence = None if output is not None else liveness.hold(self._lock(self.owner))

    def submit(self, job: Job) -> None:
        self._jobs += 1
        host = self._hosts.pop((job.path, job.version), None) or self._start_host(job)
        self._hosts[job.path, job.version] = host
        if host.ready:
            self._start_worker(host, job)
        else:
            host.waiting.append(job)

    def watching(self) -> bool:
        return self._jobs > 0

    def wait(self, seconds: float) -> list[News]:
        deadline = time.monotonic() + seconds
        while True:
            left = 0 if self._news else max(deadline - time.monotonic(), 0)
            for key, _ in self._selector.select(min(left, _ORPHAN_POLL_SECONDS) if self._orphans else left):
                key.data()
            self._look_after_orphans()
            if self._news or not left:
                news, self._news = self._news, []
                return news

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        dead = {owner for owner in {one.owner for one in handoffs} if not liveness.is_held(self._lock(owner))}
        for owner in dead:
            liveness.remove(self._lock(owner))
        return [
            Ended(handoff.token, "died (it was killed or crashed, or the machine went down)")
            for handoff in handoffs
            if handoff.owner in dead and self.is_over(handoff)
        ]

    def recall(self) -> None:
        """Every job has a process, which ends when its start is refused."""

    def stop(self, handoff: Handoff, *, force: bool) -> None:
        if handoff.pid and not self.is_over(handoff):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(handoff.pid, signal.SIGKILL if force else signal.SIGTERM)

    def is_over(self, handoff: Handoff) -> bool:
        return not liveness.is_held(self._lock(handoff.token))

    def clean_up(self, handoff: Handoff, *, thorough: bool) -> None:
        group_was_killed = handoff.token in self._seen_to
        self._seen_to.discard(handoff.token)
        if handoff.pid and (thorough or not group_was_killed):
            from dagctl.link.strays import kill_strays

            kill_strays(handoff.token, handoff.pid, self._lock(handoff.token))
        liveness.remove(self._lock(handoff.token))

    def served_queues(self) -> frozenset[str] | None:
        return None

    def rest(self) -> None:
        self._retire_idle_hosts(keep=0)

    def kill_all(self) -> None:
        for host in self._hosts.values():
            for key in host.workers:
                host.reader.channel.send(Kill(key))

    def close(self) -> None:
        for host in list(self._hosts.values()):
            if not host.ready:
                host.reader.kill()
            self._retire(host)
        for orphan in self._orphans:
            self._hang_up(orphan)
        self._selector.close()
        if self._presence is not None:
            liveness.remove(self._lock(self.owner))
            os.close(self._presence)

    def _lock(self, name: str) -> str:
        return liveness.lock_path(self._settings.home, name)

    def _listen(self, channel: ChildChannel, hear: Callable[[], None]) -> None:
        self._selector.register(channel, selectors.EVENT_READ, hear)

    def _start_host(self, job: Job) -> _Host:
        self._retire_idle_hosts(keep=_MOST_IDLE_HOSTS)
        host = _Host(Reader(self._nurseries.get(job.runtime)), job)
        host.reader.channel.send(Host(job.path, self._clock.offset.total_seconds(), job.plan))
        self._listen(host.reader.channel, partial(self._hear_host, host))
        return host

    def _start_worker(self, host: _Host, job: Job) -> None:
        key, channel = host.spare or fork_from(host.reader.channel)
        offset = self._clock.offset.total_seconds()
        stand_in = StandIn(self._stand_in, self._settings, job.token, offset) if self._stand_in else None
        lock = self._lock(job.token) if self._output is None else None
        work = Work(offset, self.clock_jumps, job.token, lock, stand_in)
        channel.send(work, () if self._output is None else [self._output])
        worker = host.workers[key] = _Worker(job.token, channel)
        self._listen(channel, partial(self._hear_worker, worker))
        host.spare = fork_from(host.reader.channel)

    def _hear_host(self, host: _Host) -> None:
        if not host.alive:
            return
        message = host.reader.channel.receive()
        if isinstance(message, Exited):
            self._note_exit(host, message)
        elif isinstance(message, Loaded) and not message.error:
            host.ready = True
            while host.waiting:
                self._start_worker(host, host.waiting.pop(0))
        elif isinstance(message, Outdated):
            self._retire(host)
            for job in host.waiting:
                self._jobs -= 1
                self.submit(job._replace(plan=ImportPlan(libraries=job.plan.libraries)))
        elif message is None or isinstance(message, Loaded):
            if not host.ready:
                self._news.append(
                    Unloadable(host.job, message or host.reader.post_mortem(host.job.path, self._settings))
                )
            for job in host.waiting:
                self._end(job.token, "could not load its file")
            self._retire(host)
        elif not isinstance(message, Began):
            self._news.append(Call(None, message, partial(_answer, host.reader.channel)))

    def _note_exit(self, host: _Host, exited: Exited) -> None:
        if worker := host.workers.pop(exited.key, None):
            if worker.channel:
                # It may have died with its result sent and not yet read.
                worker.channel.socket.setblocking(False)
                with suppress(BlockingIOError):
                    self._hear_worker(worker)
            self._hang_up(worker)
            self._seen_to.add(worker.token)
            self._end(worker.token, exited.describe())
        elif host.spare and host.spare[0] == exited.key:
            host.spare[1].close()
            host.spare = None

    def _hear_worker(self, worker: _Worker) -> None:
        if worker.channel is None:
            return
        request = worker.channel.receive()
        if request is None or isinstance(request, Exited | Began | Loaded | Outdated):
            self._hang_up(worker)
        else:
            self._news.append(Call(worker.token, request, partial(_answer, worker.channel)))

    def _hang_up(self, worker: _Worker) -> None:
        if worker.channel:
            self._selector.unregister(worker.channel)
            worker.channel.close()
            worker.channel = None

    def _look_after_orphans(self) -> None:
        """With their host gone, only their locks can tell when they end."""
        for orphan in self._orphans[:]:
            if orphan.channel is None and not liveness.is_held(self._lock(orphan.token)):
                self._orphans.remove(orphan)
                self._end(orphan.token, "died (it was killed or crashed)")

    def _end(self, token: str, how: str) -> None:
        self._jobs -= 1
        self._news.append(Ended(token, how))

    def _retire_idle_hosts(self, keep: int) -> None:
        idle = [host for host in self._hosts.values() if host.ready and not host.workers]
        for host in idle[: max(len(idle) - keep, 0)]:
            self._retire(host)

    def _retire(self, host: _Host) -> None:
        del self._hosts[host.job.path, host.job.version]
        host.alive = False
        self._orphans += host.workers.values()
        if host.spare:
            host.spare[1].close()
        self._selector.unregister(host.reader.channel)
        host.reader.close()


def _answer(channel: ChildChannel, answer: Answer) -> None:
    channel.send(reply(answer))
