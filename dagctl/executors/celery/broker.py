"""All that dagctl keeps in Redis besides Celery's queues. Any of it may be lost at any moment.

dagctl:sent:TOKEN    the job has been sent and not claimed; whoever deletes this has claimed it
dagctl:lease:TOKEN   its worker is alive, and expires unless renewed
dagctl:posts:TOKEN   a stream from the worker; the tick deletes each entry once it has dealt with it
dagctl:stop:TOKEN    the signal that the try is to be sent
dagctl:answer:ID     one answer, until its worker takes it
dagctl:queues        the queues that have a worker, each with the time until which that holds
dagctl:stores        the stores whose ticks have sent jobs here, each with the time at which it last did
dagctl:since:RUN     the time at which this run of the Redis server was first seen
dagctl:parts:ID      a large post or answer that is still arriving

The option global_keyprefix of broker_url goes before each.
"""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import redis
from redis import RedisError as RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from dagctl.core.settings import Settings
from dagctl.executors.celery.address import parse_address
from dagctl.executors.celery.messages import Post, decode_post
from dagctl.protocol.messages import Answer

# A result waits this long for a tick to collect it.
_KEPT_SECONDS = 30 * 24 * 3600
_SERVED_SECONDS = 10
LONGEST_SILENCE_SECONDS = 5
_CLAIM = """
if redis.call('del', KEYS[1]) == 0 then return 0 end
redis.call('set', KEYS[2], 1, 'px', ARGV[1])
return 1
"""
# The silence is timed over a whole command, so what is larger than this goes in several.
_PART_BYTES = 1 << 19
_FROM_PARTS = """
local data = redis.call('getdel', KEYS[1])
if not data or #data ~= tonumber(ARGV[1]) then return redis.error_reply('a part was lost on the way') end
local command = {ARGV[3], KEYS[2], unpack(ARGV, 4)}
table.insert(command, data)
redis.call(unpack(command))
redis.call('pexpire', KEYS[2], ARGV[2])
"""
# A store that has not been seen for this long no longer keeps another from using the same keys.
_STORE_SECONDS = 600


def cause_of(error: Exception) -> str:
    """The client quotes the command that failed in a batch, and that may hold a secret."""
    return str(error).rpartition(" caused error: ")[2].rstrip(".")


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
        self.address = parse_address(settings.broker_url)
        # These errors close the connection. After a failover, only a new one reaches the new primary.
        closing = redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError
        self._redis: Any = redis.Redis.from_url(
            self.address.redis_url,
            socket_timeout=LONGEST_SILENCE_SECONDS,
            socket_connect_timeout=LONGEST_SILENCE_SECONDS,
            retry=Retry(NoBackoff(), 0, closing),
            protocol=2,
            **self.address.tls,
        )

    def close(self) -> None:
        self._redis.close()

    def describe_outage(self, error: Exception) -> str:
        cause = cause_of(error)
        return f"The broker {self.address.shown} cannot be used ({cause}). Start Redis, or mend broker_url."

    def announce(self, worker: str, queues: Collection[str]) -> None:
        until = self._time() + _SERVED_SECONDS
        self._redis.zadd(self._key("queues"), {f"{worker} {queue}": until for queue in queues})

    def retire(self, worker: str, queues: Collection[str]) -> None:
        self._redis.zrem(self._key("queues"), *(f"{worker} {queue}" for queue in queues))

    def served_queues(self) -> frozenset[str]:
        self._redis.zremrangebyscore(self._key("queues"), "-inf", self._time())
        return frozenset(
            one.decode().partition(" ")[2] for one in self._redis.zrange(self._key("queues"), 0, -1)
        )

    def earlier_store(self, store: str) -> str | None:
        """Records that a store uses these keys. Returns one that came before it and has gone on since.

        A store that has only taken the place of another, as after a move, has none.
        """
        key, now = self._key("stores"), self._time()
        *_, rows = (
            self._redis.pipeline()
            .zadd(key, {f"first {store}": now}, nx=True)
            .zadd(key, {f"last {store}": now})
            .zrange(key, 0, -1, withscores=True)
            .execute()
        )
        times: dict[str, float] = {name.decode(): time for name, time in rows}
        arrival = times[f"first {store}"]
        for other in (name.removeprefix("last ") for name in times if name.startswith("last ")):
            if now - times[f"last {other}"] > _KEPT_SECONDS:
                self._redis.zrem(key, f"first {other}", f"last {other}")
            elif times[f"first {other}"] < arrival and times[f"last {other}"] > max(
                arrival, now - _STORE_SECONDS
            ):
                return other
        return None

    def restarted_recently(self) -> bool:
        """Returns whether Redis started, or was emptied, less than a lease ago.

        A running try may then have no lease, because its worker has not yet renewed it.
        """
        key, now = self._key("since", self._redis.info("server")["run_id"]), self._time()
        self._redis.set(key, now, nx=True)
        return now - float(self._redis.get(key) or now) < self._lease

    def offer(self, token: str) -> None:
        self._redis.set(self._key("sent", token), 1, ex=_KEPT_SECONDS)

    def withdraw(self, token: str) -> bool:
        return bool(self._redis.delete(self._key("sent", token)))

    def claim(self, token: str) -> bool:
        keys = self._key("sent", token), self._key("lease", token)
        return bool(self._redis.eval(_CLAIM, 2, *keys, self._lease_ms))

    def renew(self, token: str) -> tuple[bool, int | None, int]:
        """Returns whether the lease was still there, the signal to stop with, and the posts not yet read."""
        held, signal, unread = (
            self._redis.pipeline()
            .set(self._key("lease", token), 1, px=self._lease_ms, get=True)
            .get(self._key("stop", token))
            .xlen(self._key("posts", token))
            .execute()
        )
        return bool(held), signal and int(signal), unread

    def release(self, token: str) -> None:
        self._redis.delete(self._key("lease", token))

    def statuses(self, tokens: Collection[str]) -> dict[str, JobStatus]:
        batch = self._redis.pipeline()
        for token in tokens:
            batch.exists(self._key("sent", token)).exists(self._key("lease", token))
            batch.xlen(self._key("posts", token))
        found = iter(batch.execute())
        return {token: JobStatus(bool(next(found)), bool(next(found)), next(found)) for token in tokens}

    def queue_is_empty(self, queue: str) -> bool:
        return not self._redis.llen(self.address.celery_prefix + queue)

    def ask_to_stop(self, token: str, signal: int) -> None:
        self._redis.set(self._key("stop", token), signal, px=2 * self._lease_ms)

    def post(self, token: str, post: Post) -> None:
        key, batch = self._key("posts", token), self._redis.pipeline()
        self._execute_with(batch, ("XADD", key, "*", "json"), msgspec.json.encode(post), _KEPT_SECONDS * 1000)

    def read(self, cursors: Mapping[str, str], seconds: float) -> list[tuple[str, str, Post]]:
        """Returns the posts after each token's cursor, each with its token and its own cursor."""
        streams = {self._key("posts", token): cursor for token, cursor in cursors.items()}
        return [
            (key.decode().rpartition(":")[2], cursor.decode(), decode_post(fields.get(b"json", b"")))
            for key, entries in self._redis.xread(streams, block=round(seconds * 1000) or None)
            for cursor, fields in entries
        ]

    def age(self, cursor: str) -> float:
        """Returns how many seconds ago the post was made."""
        return max(self._time() - int(cursor.partition("-")[0]) / 1000, 0)

    def acknowledge(self, token: str, cursor: str, answer: tuple[str, Answer] | None = None) -> None:
        batch = self._redis.pipeline().xdel(self._key("posts", token), cursor)
        if answer:
            key = self._key("answer", answer[0])
            self._execute_with(batch, ("RPUSH", key), msgspec.json.encode(answer[1]), self._lease_ms)
        else:
            batch.execute()

    def await_answer(self, ask_id: str, seconds: float) -> Answer | None:
        found = self._redis.blpop([self._key("answer", ask_id)], seconds)
        return msgspec.json.decode(found[1], type=Answer) if found else None

    def forget(self, token: str) -> None:
        self._redis.delete(*(self._key(kind, token) for kind in ("sent", "posts", "stop")))

    def _execute_with(self, batch: Any, command: tuple[str, ...], data: bytes, kept_ms: int) -> None:
        """Executes the batch, and with it a command whose last argument is `data` and whose key expires."""
        name, key, *arguments = command
        if len(data) <= _PART_BYTES:
            batch.execute_command(*command, data).pexpire(key, kept_ms).execute()
            return
        parts = self._key("parts", os.urandom(8).hex())
        patience_ms = self._lease_ms + LONGEST_SILENCE_SECONDS * 1000
        try:
            for start in range(0, len(data), _PART_BYTES):
                part = data[start : start + _PART_BYTES]
                self._redis.pipeline().append(parts, part).pexpire(parts, patience_ms).execute()
            batch.eval(_FROM_PARTS, 2, parts, key, len(data), kept_ms, name, *arguments).execute()
        except redis.ResponseError:
            # The parts may be what has filled Redis's memory.
            with suppress(RedisError):
                self._redis.delete(parts)
            raise

    def _key(self, *parts: str) -> str:
        return self.address.prefix + ":".join(parts)

    def _time(self) -> float:
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)
