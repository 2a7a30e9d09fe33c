"""Serves one worker from the store after its tick has gone, so that its result is still recorded."""

from datetime import timedelta
from pathlib import Path

import msgspec

from dagctl.clock import Clock
from dagctl.errors import StoreError
from dagctl.link.channel import Channel
from dagctl.link.messages import Answer, AnyRequest
from dagctl.link.spawn import parent_socket
from dagctl.link.transport import StandIn
from dagctl.scheduler.link_server import LinkServer
from dagctl.store.database import Store
from dagctl.store.ledger import Ledger


def main() -> None:
    end = parent_socket()
    order = Channel(end, msgspec.json.Decoder(StandIn)).receive()
    if order is None:
        return
    channel: Channel[AnyRequest] = Channel(end, msgspec.json.Decoder(AnyRequest))
    clock = Clock(timedelta(seconds=order.clock_offset))
    store = None
    while request := channel.receive():
        try:
            store = store or Store(Path(order.settings.home), for_try=True)
            # Giving up would lose the try's result, and its task would be run again.
            store.keep_waiting = lambda: True
            with store.write():
                answer = LinkServer(Ledger(store, order.settings, clock.now())).handle(order.token, request)
        except StoreError as error:
            answer = Answer(refusal=str(error))
        except Exception as error:
            answer = Answer(refusal=f"The request could not be served: {type(error).__name__}: {error}")
        channel.send(answer)
    if store:
        store.close()
