"""Serves one worker from the store after its tick has gone, so that its result is still recorded.

A try that outlives both its tick and an upgrade starts this module by name, so it must not move.
"""

import math
import time
from datetime import timedelta
from pathlib import Path

import msgspec

from dagctl.core.errors import StoreError
from dagctl.protocol.channel import Channel
from dagctl.protocol.messages import Answer, AnyRequest, Finish, Start
from dagctl.protocol.spawn import parent_socket
from dagctl.protocol.transport import StandIn
from dagctl.scheduler.requests.server import RequestServer
from dagctl.store.database import DiskFull, Store
from dagctl.store.ledger import Ledger
from dagctl.system.clock import Clock
from dagctl.system.disk import space_if_low


def _patience(request: AnyRequest, home: Path) -> float:
    """Returns how many seconds a request waits for room. After that, its try fails with the disk as cause."""
    is_low = space_if_low(home) is not None
    if isinstance(request, Finish) and (is_low or request.outcome.kind == "failed"):
        return math.inf
    # A try that has not started loses nothing, and a value that does not fit on a roomy disk never will.
    return 3600 if is_low and not isinstance(request, Start) else 1


def main() -> None:
    end = parent_socket()
    order = Channel(end, msgspec.json.Decoder(StandIn)).receive()
    if order is None:
        return
    channel: Channel[AnyRequest] = Channel(end, msgspec.json.Decoder(AnyRequest))
    clock = Clock(timedelta(seconds=order.clock_offset))
    home = Path(order.settings.home)
    store: Store | None = None

    def serve(request: AnyRequest) -> Answer:
        nonlocal store
        began = time.monotonic()
        while True:
            try:
                store = store or Store(home, for_try=True)
                # Giving up would lose the try's result, and its task would be run again.
                store.keep_waiting = lambda: True
                with store.write():
                    server = RequestServer(Ledger(store, order.settings, clock.now()))
                    return server.handle(order.token, request)
            except DiskFull:
                # It may have been opened only for reading.
                if store:
                    store.close()
                store = None
                if time.monotonic() - began >= _patience(request, home):
                    raise
                time.sleep(1)

    while request := channel.receive():
        try:
            answer = serve(request)
        except StoreError as error:
            answer = Answer(refusal=str(error))
        except Exception as error:
            answer = Answer(refusal=f"The request could not be served: {type(error).__name__}: {error}")
        channel.send(answer)
    if store:
        store.close()
