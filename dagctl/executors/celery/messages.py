"""The JSON messages between a tick and a Celery worker."""

import hashlib
import os

from msgspec import Struct, json

from dagctl.core.settings import Settings
from dagctl.executors.interface import Job
from dagctl.protocol.messages import UNDECODABLE, AnyRequest, Undecodable


class RemoteJob(Job, frozen=True, kw_only=True):
    """A Job as it is sent to another machine, with what that machine cannot know of the tick.

    Its `version` begins with the tick's name and a space.
    """

    # The fingerprint of the file and of each local module that it imports, by path from the DAG folder.
    sources: dict[str, str]
    # These are the tick's settings, so that both machines read the file alike.
    settings: Settings
    clock_offset: float
    clock_jumps: bool


class Ask(Struct, frozen=True, tag=True):
    """A request over the gateway, posted for a tick to answer."""

    # The id names the Redis list in which the worker waits for the answer.
    id: str
    request: AnyRequest
    while_loading: bool = False


class Output(Struct, frozen=True, tag=True):
    """A part of a try's log."""

    # The log's path, relative to the store's folder.
    log: str
    data: bytes


class Over(Struct, frozen=True, tag=True):
    """The try's process is gone, with all that it started."""

    how: str
    # The worker's copy of the file could not be used, so the try never began.
    load_error: str | None = None


Post = Ask | Output | Over
_POSTS: json.Decoder[Post] = json.Decoder(Post)


class _Sender(Struct):
    id: str


def decode_post(data: bytes) -> Post:
    """Decodes a post.

    One that cannot be read, as from a worker of another version, becomes a request that the tick refuses.
    """
    try:
        return _POSTS.decode(data)
    except UNDECODABLE as error:
        request = Undecodable(str(error))
    try:
        return Ask(json.decode(data, type=_Sender).id, request)
    except UNDECODABLE:
        return Ask("", request)


def fingerprint(folder: str, path: str) -> str:
    """Returns a hash of the file, or an empty string if it cannot be read.

    Line endings do not count, since checkouts change them.
    """
    try:
        with open(os.path.join(folder, path), "rb") as file:
            return hashlib.blake2b(b"\n".join(file.read().splitlines()), digest_size=12).hexdigest()
    except OSError:
        return ""
