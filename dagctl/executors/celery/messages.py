"""What a tick and a worker say to each other, as JSON."""

import hashlib
import os

from msgspec import Struct, json

from dagctl.link.messages import UNDECODABLE, AnyRequest, Undecodable
from dagctl.runtimes.messages import ImportPlan
from dagctl.settings import RuntimeName, Settings


class Order(Struct, frozen=True):
    token: str
    path: str
    runtime: RuntimeName
    # Changes whenever a warm import is no longer good.
    version: str
    # The fingerprint of the file and of each local module that it imports, by path from the DAG folder.
    sources: dict[str, str]
    # The tick's, so that both machines read the file alike.
    settings: Settings
    clock_offset: float
    clock_jumps: bool
    # The tick's. A worker examines a plain file again, since its own inputs may differ.
    plan: ImportPlan


class Ask(Struct, frozen=True, tag=True):
    # Names the list in which the answer is awaited.
    id: str
    request: AnyRequest
    while_loading: bool = False


class Output(Struct, frozen=True, tag=True):
    # Relative to the store's folder.
    log: str
    data: bytes


class Over(Struct, frozen=True, tag=True):
    """The try's process is gone, with all that it started."""

    how: str


Post = Ask | Output | Over
_POSTS: json.Decoder[Post] = json.Decoder(Post)


class _Sender(Struct):
    id: str


def decode_post(data: bytes) -> Post:
    """A post that cannot be read, as from a worker of another version, becomes a request to refuse."""
    try:
        return _POSTS.decode(data)
    except UNDECODABLE as error:
        request = Undecodable(str(error))
    try:
        return Ask(json.decode(data, type=_Sender).id, request)
    except UNDECODABLE:
        return Ask("", request)


def fingerprint(folder: str, path: str) -> str:
    """Empty for a file that is not there. Line endings do not count, since checkouts change them."""
    try:
        with open(os.path.join(folder, path), "rb") as file:
            return hashlib.blake2b(b"\n".join(file.read().splitlines()), digest_size=12).hexdigest()
    except OSError:
        return ""
