"""All that dagctl keeps in Redis besides Celery's queues. Any of it may be lost at any moment.

dagctl:sent:TOKEN    the job has been sent and not claimed; whoever deletes this has claimed it
dagctl:lease:TOKEN   its worker is alive, and expires unless renewed
dagctl:posts:TOKEN   a stream from the worker; the tick deletes each entry once it has dealt with it
dagctl:stop:TOKEN    the signal that the try is to be sent
dagctl:answer:ID     one answer, until its worker takes it
dagctl:queues        the queues that have a worker, each with the time until which that holds
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
import redis
from redis import RedisError as RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from dagctl.executors.celery.messages import Post, decode_post
from dagctl.link.messages import Answer
from dagctl.settings import Settings

# A result waits this long for a tick to collect it.
_KEPT_SECONDS = 30 * 24 * 3600
_SERVED_SECONDS = 10
_LONGEST_SILENCE_SECONDS = 5
_CLAIM = """
if redis.call('del', KEYS[1]) == 0 then return 0 end
redis.call('set', KEYS[2], 1, 'px', ARGV[1])
return 1
"""


class JobStatus(NamedTuple):
    unclaimed: bool
    leased: bool
    # The number of posts that no tick has dealt with yet.
    posts: int


class Broker:
    """Reads and writes dagctl's keys in Redis. Each method may raise RedisError."""

    def __init__(self, settings: Settings) -> None:
        self._lease = settings.worker_lease
        self._lease_ms = round(self._lease * 1000)
        address = urlsplit(settings.broker_url)
        # This address is shown in messages, so it leaves out the password.
        self.address = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
        self._redis: Any = redis.Redis.from_url(
            settings.broker_url,
            socket_timeout=_LONGEST_SILENCE_SECONDS,
            socket_connect_timeout=_LONGEST_SILENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )

    def close(self) -> None:
        self._redis.close()

    def describe_outage(self, error: Exception) -> str:
        cause = str(error).rstrip(".")
        return f"The broker {self.address} cannot be used ({cause}). Start Redis, or mend broker_url."

    def announce(self, worker: str, queues: Collection[str]) -> None:
        until = self._time() + _SERVED_SECONDS
        self._redis.zadd("dagctl:queues", {f"{worker} {queue}": until for queue in queues})

    def retire(self, worker: str, queues: Collection[str]) -> None:
        self._redis.zrem("dagctl:queues", *(f"{worker} {queue}" for queue in queues))

    def served_queues(self) -> frozenset[str]:
        self._redis.zremrangebyscore("dagctl:queues", "-inf", self._time())
        return frozenset(one.decode().partition(" ")[2] for one in self._redis.zrange("dagctl:queues", 0, -1))

    def restarted_recently(self) -> bool:
        """Returns whether Redis started, or was emptied, less than a lease ago.

        A running try may then have no lease, because its worker has not yet renewed it.
        """
        key, now = f"dagctl:since:{self._redis.info('server')['run_id']}", self._time()
        self._redis.set(key, now, nx=True)
        return now - float(self._redis.get(key) or now) < self._lease

    def offer(self, token: str) -> None:
        self._redis.set(f"dagctl:sent:{token}", 1, ex=_KEPT_SECONDS)

    def withdraw(self, token: str) -> bool:
        return bool(self._redis.delete(f"dagctl:sent:{token}"))

    def claim(self, token: str) -> bool:
        return bool(
            self._redis.eval(_CLAIM, 2, f"dagctl:sent:{token}", f"dagctl:lease:{token}", self._lease_ms)
        )

    def renew(self, token: str) -> tuple[bool, int | None, int]:
        """Returns whether the lease was still there, the signal to stop with, and the posts not yet read."""
        held, signal, unread = (
            self._redis.pipeline()
            .set(f"dagctl:lease:{token}", 1, px=self._lease_ms, get=True)
            .get(f"dagctl:stop:{token}")
            .xlen(f"dagctl:posts:{token}")
            .execute()
        )
        return bool(held), signal and int(signal), unread

    def release(self, token: str) -> None:
        self._redis.delete(f"dagctl:lease:{token}")

    def statuses(self, tokens: Collection[str]) -> dict[str, JobStatus]:
        batch = self._redis.pipeline()
        for token in tokens:
            batch.exists(f"dagctl:sent:{token}").exists(f"dagctl:lease:{token}").xlen(f"dagctl:posts:{token}")
        found = iter(batch.execute())
        return {token: JobStatus(bool(next(found)), bool(next(found)), next(found)) for token in tokens}

    def queue_is_empty(self, queue: str) -> bool:
        return not self._redis.llen(queue)

    def ask_to_stop(self, token: str, signal: int) -> None:
        self._redis.set(f"dagctl:stop:{token}", signal, px=2 * self._lease_ms)

    def post(self, token: str, post: Post) -> None:
        key = f"dagctl:posts:{token}"
        self._redis.pipeline().xadd(key, {"json": msgspec.json.encode(post)}).expire(
            key, _KEPT_SECONDS
        ).execute()

    def read(self, cursors: Mapping[str, str], seconds: float) -> list[tuple[str, str, Post]]:
        """Returns the posts after each token's cursor, each with its token and its own cursor."""
        streams = {f"dagctl:posts:{token}": cursor for token, cursor in cursors.items()}
        return [
            (key.decode().rpartition(":")[2], cursor.decode(), decode_post(fields.get(b"json", b"")))
            for key, entries in self._redis.xread(streams, block=round(seconds * 1000) or None)
            for cursor, fields in entries
        ]

    def age(self, cursor: str) -> float:
        """Returns how many seconds ago the post was made."""
        return max(self._time() - int(cursor.partition("-")[0]) / 1000, 0)

    def acknowledge(self, token: str, cursor: str, answer: tuple[str, Answer] | None = None) -> None:
        batch = self._redis.pipeline().xdel(f"dagctl:posts:{token}", cursor)
        if answer:
            key = f"dagctl:answer:{answer[0]}"
            batch.rpush(key, msgspec.json.encode(answer[1])).pexpire(key, self._lease_ms)
        batch.execute()

    def await_answer(self, ask_id: str, seconds: float) -> Answer | None:
        found = self._redis.blpop([f"dagctl:answer:{ask_id}"], seconds)
        return msgspec.json.decode(found[1], type=Answer) if found else None

    def forget(self, token: str) -> None:
        self._redis.delete(*(f"dagctl:{kind}:{token}" for kind in ("sent", "posts", "stop")))

    def _time(self) -> float:
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)
