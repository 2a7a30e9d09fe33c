"""Serves one worker from the store after its tick has gone, so that its result is still recorded."""

from datetime import timedelta
from pathlib import Path

import msgspec

from dagctl.core.errors import StoreError
from dagctl.protocol.channel import Channel
from dagctl.protocol.messages import Answer, AnyRequest
from dagctl.protocol.spawn import parent_socket
from dagctl.protocol.transport import StandIn
from dagctl.scheduler.requests.server import RequestServer
from dagctl.store.database import Store
from dagctl.store.ledger import Ledger
from dagctl.system.clock import Clock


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
                answer = RequestServer(Ledger(store, order.settings, clock.now())).handle(
                    order.token, request
                )
        except StoreError as error:
            answer = Answer(refusal=str(error))
        except Exception as error:
            answer = Answer(refusal=f"The request could not be served: {type(error).__name__}: {error}")
        channel.send(answer)
    if store:
        store.close()
