"""A worker's hold on one job: renews its lease, sends its log, and carries its requests."""

import os
import signal
import threading
import time
from contextlib import suppress

from dagctl.executors.celery.broker import Broker, RedisError, cause_of
from dagctl.executors.celery.fence import Fence
from dagctl.executors.celery.messages import Ask, Output, Over
from dagctl.protocol.killing import kill_try
from dagctl.protocol.messages import Answer, AnyRequest, Finish

_RENEW_SECONDS = 0.25
# The try is killed after this share of a lease without a renewal, so it is gone before the lease is.
_SAFE_SHARE = 2 / 3
_CHUNK = 1 << 18
# With no tick reading, the rest of a log waits on the worker's disk, and not in Redis's memory.
_MOST_UNREAD_BYTES = 8 << 20
# How long a result is held for a broker that is down.
_RESULT_SECONDS = 3600


class Lease:
    def __init__(self, broker: Broker, fence: Fence, token: str, seconds: float, claimed_at: float) -> None:
        self._broker, self._fence, self._token, self._seconds = broker, fence, token, seconds
        self._safe_until = claimed_at + seconds * _SAFE_SHARE
        self._pid: int | None = None
        # The log's path on this machine, and its path relative to the store's folder.
        self._log: tuple[str, str] | None = None
        # The number of bytes of the log that have been posted.
        self._sent = 0
        # The size of each part of the log that no tick has read, newest first.
        self._unread: list[int] = []
        # A result that no tick has answered. It is posted once more as the job ends.
        self._unanswered_result: Ask | None = None
        # This count rises whenever Redis may have lost what was posted, so that a request is posted again.
        self._redis_resets = 0
        # The last signal that a tick asked for.
        self.stopped_with: int | None = None
        self._mutex = threading.RLock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_renewing, daemon=True)
        self._thread.start()

    @property
    def lost(self) -> bool:
        """Whether the lease has run out. A lease that ran out is never renewed."""
        return time.monotonic() > self._safe_until

    def guard(self, pid: int | None) -> None:
        with self._mutex:
            self._pid = pid
            if pid:
                self._fence.guard(self._token, pid, self._safe_until)
            else:
                self._fence.disarm()

    def follow(self, file: str, log: str) -> None:
        self._log = file, log

    def ask(
        self, request: AnyRequest, *, while_loading: bool, patience: float = float("inf")
    ) -> Answer | None:
        """Posts the request and returns a tick's answer.

        Returns None if the lease is lost, the try is stopped, or `patience` seconds pass.
        """
        ask, posted = Ask(os.urandom(8).hex(), request, while_loading), None
        give_up = time.monotonic() + patience
        # The times at which posting it failed.
        failures: list[float] = []
        while not self.lost and not self.stopped_with and time.monotonic() < give_up:
            try:
                if posted != self._redis_resets:
                    self._send_log()
                    posted = self._redis_resets
                    self._broker.post(self._token, ask)
                    failures.clear()
                if answer := self._broker.await_answer(ask.id, _RENEW_SECONDS):
                    return answer
            except RedisError as error:
                posted = None
                failures.append(time.monotonic())
                # A lease that has been renewed all along shows that the trouble is with this request.
                if len(failures) > 2 and failures[-1] - failures[0] > self._seconds and not self.lost:
                    return Answer(
                        refusal=f"A value could not be sent to the broker ({cause_of(error)}). "
                        "Write large data to a file and pass its path."
                    )
                time.sleep(_RENEW_SECONDS)
        if isinstance(request, Finish):
            self._unanswered_result = ask
        return None

    def end(self, how: str | None, load_error: str | None) -> None:
        """Posts the end of the log and of the job, and releases the lease.

        `how` is None for a job that never began, whose keys are deleted instead.
        """
        give_up = None
        while give_up is None or time.monotonic() < give_up:
            try:
                self._end(how, load_error)
                break
            except RedisError:
                give_up = give_up or time.monotonic() + (
                    _RESULT_SECONDS if self._unanswered_result else self._seconds
                )
                time.sleep(_RENEW_SECONDS)
        self._done.set()

    def _end(self, how: str | None, load_error: str | None) -> None:
        if self._unanswered_result:
            # The lease is lost, but the result still counts unless a tick has recorded the try as dead.
            self._broker.post(self._token, self._unanswered_result)
        while how and not self._send_log() and not (self.lost or self.stopped_with):
            time.sleep(0.02)
            self._renew()
        self._done.set()
        self._thread.join()
        if how or load_error:
            self._broker.post(self._token, Over(how or "could not load its file", load_error))
        else:
            self._broker.forget(self._token)
        self._broker.release(self._token)

    def _keep_renewing(self) -> None:
        while not self._done.wait(min(_RENEW_SECONDS, self._seconds / 6)) and not self.lost:
            with suppress(RedisError):
                self._renew()
                self._send_log()

    def _renew(self) -> None:
        with self._mutex:
            began = time.monotonic()
            held, stop, unread = self._broker.renew(self._token)
            del self._unread[unread:]
            if self.lost:
                return
            self._safe_until = began + self._seconds * _SAFE_SHARE
            self._redis_resets += not held
            if self._pid:
                self._fence.guard(self._token, self._pid, self._safe_until)
            if stop and stop != self.stopped_with:
                self.stopped_with = stop
                self._signal(stop)

    def _signal(self, number: int) -> None:
        if self._pid and number == signal.SIGKILL:
            kill_try(self._token, self._pid)
        elif self._pid:
            with suppress(ProcessLookupError):
                os.killpg(self._pid, number)

    def _send_log(self) -> bool:
        """Posts the new part of the log. Returns False if some of it has to wait."""
        if self._log is None:
            return True
        with self._mutex, suppress(FileNotFoundError), open(self._log[0], "rb") as file:
            file.seek(self._sent)
            while data := file.read(_CHUNK):
                if sum(self._unread) >= _MOST_UNREAD_BYTES:
                    return False
                self._broker.post(self._token, Output(self._log[1], data))
                self._sent += len(data)
                self._unread.insert(0, len(data))
        return True
