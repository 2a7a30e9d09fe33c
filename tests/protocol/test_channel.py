"""A peer that stops in the middle of a message makes nobody wait."""

import socket

import msgspec
import pytest

from dagctl.protocol.channel import Channel


@pytest.fixture
def ends():
    channels = [Channel(end, msgspec.json.Decoder(str)) for end in socket.socketpair()]
    yield channels
    for channel in channels:
        channel.close()


def test_a_message_is_ready_only_once_it_is_whole(ends):
    ours, theirs = ends
    for byte in (4).to_bytes(8) + b'"hi"':
        assert not ours.is_ready()
        theirs.socket.send(bytes([byte]))
    theirs.send("next")
    assert [ours.is_ready(), ours.receive(), ours.is_ready(), ours.receive()] == [True, "hi", True, "next"]


def test_a_peer_that_dies_in_the_middle_has_gone(ends):
    ours, theirs = ends
    theirs.socket.send((4).to_bytes(8) + b'"h')
    theirs.close()
    assert (ours.is_ready(), ours.receive()) == (True, None)


def test_a_long_message_goes_out_as_its_reader_takes_it(ends):
    ours, theirs = ends
    ours.post("x" * 3_000_000)
    assert not ours.flush()
    while not theirs.is_ready():
        ours.flush()
    assert (ours.flush(), theirs.receive()) == (True, "x" * 3_000_000)
