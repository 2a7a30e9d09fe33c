"""Runs each try in a process on this machine, forked from the preloader of its file."""

import os
import selectors
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec import structs

from dagctl.core.model.records import Handoff
from dagctl.executors.interface import Call, Ended, ExecutorMessage, Job, Unloadable
from dagctl.protocol import liveness
from dagctl.protocol.messages import Answer, Start
from dagctl.system.clock import Clock
from dagctl.workers.fork_servers import ChildChannel, ForkServer, ForkServers, Parser, fork_from
from dagctl.workers.messages import Began, Exited, Kill, Loaded, Preload, WorkerSetup, reply

_MOST_IDLE_PRELOADERS = 16
_ORPHAN_POLL_SECONDS = 0.05


class Foreground(NamedTuple):
    """Has tries write to a descriptor instead of to their logs, and leave nothing in the store's folder."""

    output: int
    # A debugger reads from this descriptor.
    keyboard: int | None
    post_mortem: bool


class _Preloader:
    def __init__(self, parser: Parser, job: Job) -> None:
        self.parser = parser
        self.job = job
        # It has loaded all that its tries share, so workers may be forked from it.
        self.ready = False
        # This is False once the executor has closed its channel.
        self.alive = True
        # The jobs that were submitted before the preloader was ready.
        self.waiting: list[Job] = []
        self.workers: dict[int, _Worker] = {}
        # One worker is forked ahead of need, so that a try does not wait for the fork.
        self.spare: tuple[int, ChildChannel] | None = None


class _Worker:
    def __init__(self, job: Job, channel: ChildChannel) -> None:
        self.job, self.token = job, job.token
        # It imports its file before it asks to start.
        self.is_loading = False
        self.channel: ChildChannel | None = channel


class LocalExecutor:
    name = "local"
    outage: str | None = None

    def __init__(
        self,
        fork_servers: ForkServers,
        clock: Clock,
        stand_in: str | None = None,
        foreground: Foreground | None = None,
    ) -> None:
        """`stand_in` names the module that serves a worker whose tick has gone."""
        self.owner = liveness.new_tick_name()
        self.clock_jumps = False
        self._fork_servers, self._clock, self._stand_in = fork_servers, clock, stand_in
        self._foreground = foreground
        self._settings = fork_servers.settings
        self._selector = selectors.DefaultSelector()
        self._preloaders: dict[tuple[str, str, ForkServer], _Preloader] = {}
        # The workers whose preloader has gone.
        self._orphans: list[_Worker] = []
        # The number of submitted jobs that have not yet ended.
        self._open_jobs = 0
        # The tokens of the workers whose process group has been killed by their preloader.
        self._groups_killed: set[str] = set()
        self._messages: list[ExecutorMessage] = []
        # Other ticks know from this lock that this tick is alive.
        self._owner_lock = None if foreground else liveness.hold(self._lock(self.owner))

    def submit(self, job: Job) -> None:
        self._open_jobs += 1
        key = job.path, job.version, self._fork_servers.get(job.runtime)
        preloader = self._preloaders.pop(key, None) or self._start_preloader(job, key[2])
        self._preloaders[key] = preloader
        if preloader.ready:
            self._start_worker(preloader, job)
        else:
            preloader.waiting.append(job)

    def watching(self) -> bool:
        return self._open_jobs > 0

    def wait(self, seconds: float) -> list[ExecutorMessage]:
        deadline = time.monotonic() + seconds
        while True:
            left = 0 if self._messages else max(deadline - time.monotonic(), 0)
            for key, _ in self._selector.select(min(left, _ORPHAN_POLL_SECONDS) if self._orphans else left):
                key.data()
            self._poll_orphans()
            if self._messages or not left:
                messages, self._messages = self._messages, []
                return messages

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        dead = {owner for owner in {one.owner for one in handoffs} if not liveness.is_held(self._lock(owner))}
        for owner in dead:
            liveness.remove(self._lock(owner))
        return [
            Ended(handoff.token, "died (it was killed or crashed, or the machine went down)")
            for handoff in handoffs
            if handoff.owner in dead and self.is_over(handoff)
        ]

    def withdraw_queued(self) -> None:
        """Does nothing: every local job has a process, which ends when its Start is refused."""

    def stop(self, handoff: Handoff, *, force: bool) -> None:
        if handoff.pid and not self.is_over(handoff):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(handoff.pid, signal.SIGKILL if force else signal.SIGTERM)

    def is_over(self, handoff: Handoff) -> bool:
        return not liveness.is_held(self._lock(handoff.token))

    def clean_up(self, handoff: Handoff, *, thorough: bool) -> None:
        group_was_killed = handoff.token in self._groups_killed
        self._groups_killed.discard(handoff.token)
        if handoff.pid and (thorough or not group_was_killed):
            from dagctl.protocol.killing import kill_dead_try

            kill_dead_try(handoff.token, handoff.pid, self._lock(handoff.token))
        liveness.remove(self._lock(handoff.token))

    def served_queues(self) -> frozenset[str] | None:
        return None

    def release_idle(self) -> None:
        self._retire_idle_preloaders(keep=0)

    def kill_all(self) -> None:
        for preloader in self._preloaders.values():
            for key in preloader.workers:
                preloader.parser.channel.send(Kill(key))

    def close(self) -> None:
        for preloader in list(self._preloaders.values()):
            if not preloader.ready:
                preloader.parser.kill()
            self._retire(preloader)
        for orphan in self._orphans:
            self._hang_up(orphan)
        self._selector.close()
        if self._owner_lock is not None:
            liveness.remove(self._lock(self.owner))
            os.close(self._owner_lock)

    def _lock(self, name: str) -> str:
        return liveness.lock_path(self._settings.home, name)

    def _listen(self, channel: ChildChannel, on_readable: Callable[[], None]) -> None:
        self._selector.register(channel, selectors.EVENT_READ, on_readable)

    def _start_preloader(self, job: Job, fork_server: ForkServer) -> _Preloader:
        self._retire_idle_preloaders(keep=_MOST_IDLE_PRELOADERS)
        preloader = _Preloader(Parser(fork_server), job)
        preloader.parser.channel.send(Preload(job.path, self._clock.offset.total_seconds()))
        self._listen(preloader.parser.channel, partial(self._read_from_preloader, preloader))
        return preloader

    def _start_worker(self, preloader: _Preloader, job: Job) -> None:
        key, channel = preloader.spare or fork_from(preloader.parser.channel)
        offset = self._clock.offset.total_seconds()
        foreground = self._foreground
        lock = None if foreground else self._lock(job.token)
        setup = WorkerSetup(offset, self.clock_jumps, job.token, lock, self._stand_in, job.task)
        if foreground:
            descriptors = [one for one in (foreground.output, foreground.keyboard) if one is not None]
            channel.send(structs.replace(setup, post_mortem=foreground.post_mortem), descriptors)
        else:
            channel.send(setup)
        worker = preloader.workers[key] = _Worker(job, channel)
        self._listen(channel, partial(self._read_from_worker, worker))
        preloader.spare = fork_from(preloader.parser.channel)

    def _read_from_preloader(self, preloader: _Preloader) -> None:
        if not (preloader.alive and preloader.parser.channel.is_ready()):
            return
        message = preloader.parser.channel.receive()
        if isinstance(message, Exited):
            self._note_exit(preloader, message)
        elif isinstance(message, Loaded) and not message.error:
            preloader.ready = True
            while preloader.waiting:
                self._start_worker(preloader, preloader.waiting.pop(0))
        elif message is None or isinstance(message, Loaded):
            if not preloader.ready:
                loaded = message or preloader.parser.kill_and_explain(preloader.job.path, self._settings)
                self._messages.append(Unloadable(preloader.job, loaded))
            for job in preloader.waiting:
                self._end(job.token, "could not load its file")
            self._retire(preloader)
        elif not isinstance(message, Began):
            self._messages.append(Call(None, message, partial(_answer, preloader.parser.channel)))

    def _note_exit(self, preloader: _Preloader, exited: Exited) -> None:
        if worker := preloader.workers.pop(exited.key, None):
            # It may have died with its result sent and not yet read.
            while worker.channel and worker.channel.is_ready():
                self._read_from_worker(worker)
            self._hang_up(worker)
            if worker.is_loading:
                error = f"{worker.job.path}: the process {exited.describe()} while loading it"
                self._messages.append(Unloadable(worker.job, Loaded(error=error)))
            self._groups_killed.add(worker.token)
            self._end(worker.token, exited.describe())
        elif preloader.spare and preloader.spare[0] == exited.key:
            preloader.spare[1].close()
            preloader.spare = None

    def _read_from_worker(self, worker: _Worker) -> None:
        if worker.channel is None or not worker.channel.is_ready():
            return
        request = worker.channel.receive()
        if request is None or isinstance(request, Exited):
            self._hang_up(worker)
        elif isinstance(request, Began):
            worker.is_loading = True
        elif isinstance(request, Loaded):
            worker.is_loading = False
            self._messages.append(Unloadable(worker.job, request))
        else:
            worker.is_loading &= not isinstance(request, Start)
            token = None if worker.is_loading else worker.token
            self._messages.append(Call(token, request, partial(self._answer_worker, worker)))

    def _answer_worker(self, worker: _Worker, answer: Answer) -> None:
        if worker.channel:
            worker.channel.post(reply(answer))
            self._write_to_worker(worker)

    def _write_to_worker(self, worker: _Worker) -> None:
        """A worker may have been stopped, so the rest of a long answer waits until it has room for it."""
        if channel := worker.channel:
            if channel.flush():
                self._selector.modify(channel, selectors.EVENT_READ, partial(self._read_from_worker, worker))
            else:
                self._selector.modify(channel, selectors.EVENT_WRITE, partial(self._write_to_worker, worker))

    def _hang_up(self, worker: _Worker) -> None:
        if worker.channel:
            self._selector.unregister(worker.channel)
            worker.channel.close()
            worker.channel = None

    def _poll_orphans(self) -> None:
        """Ends the orphans whose locks are free, since no preloader is left to report their exit."""
        for orphan in self._orphans[:]:
            if orphan.channel is None and not liveness.is_held(self._lock(orphan.token)):
                self._orphans.remove(orphan)
                self._end(orphan.token, "died (it was killed or crashed)")

    def _end(self, token: str, how: str) -> None:
        self._open_jobs -= 1
        self._messages.append(Ended(token, how))

    def _retire_idle_preloaders(self, keep: int) -> None:
        idle = [
            preloader for preloader in self._preloaders.values() if preloader.ready and not preloader.workers
        ]
        for preloader in idle[: max(len(idle) - keep, 0)]:
            self._retire(preloader)

    def _retire(self, preloader: _Preloader) -> None:
        del self._preloaders[preloader.job.path, preloader.job.version, preloader.parser.fork_server]
        preloader.alive = False
        self._orphans += preloader.workers.values()
        if preloader.spare:
            preloader.spare[1].close()
        self._selector.unregister(preloader.parser.channel)
        preloader.parser.close()


def _answer(channel: ChildChannel, answer: Answer) -> None:
    channel.send(reply(answer))
