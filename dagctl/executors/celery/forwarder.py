"""Carries the requests of a process that a remote task has forked, which cannot share the try's socket."""

import os

import msgspec

from dagctl.executors.celery.broker import Broker, RedisError
from dagctl.executors.celery.messages import Ask
from dagctl.protocol.channel import Channel
from dagctl.protocol.messages import Answer, AnyRequest, Start
from dagctl.protocol.spawn import parent_socket
from dagctl.protocol.transport import StandIn


def main() -> None:
    end = parent_socket()
    setup = Channel(end, msgspec.json.Decoder(StandIn)).receive()
    if setup is None:
        return
    channel: Channel[AnyRequest] = Channel(end, msgspec.json.Decoder(AnyRequest))
    broker = Broker(setup.settings)
    while request := channel.receive():
        # A try must not begin unless its relay holds the lease.
        channel.send(Answer() if isinstance(request, Start) else _forward(broker, setup.token, request))


def _forward(broker: Broker, token: str, request: AnyRequest) -> Answer:
    ask = Ask(os.urandom(8).hex(), request)
    try:
        broker.post(token, ask)
        while broker.statuses([token])[token].leased:
            if answer := broker.await_answer(ask.id, 1):
                return answer
    except RedisError as error:
        return Answer(refusal=broker.describe_outage(error))
    return Answer(refusal="This try has been stopped.")
