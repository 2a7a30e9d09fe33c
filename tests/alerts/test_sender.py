"""The order in which stored alerts are sent."""

import io
import os

import msgspec

from dagctl.alerts import sender
from dagctl.alerts.alert import Alert
from dagctl.project.destinations import destinations
from dagctl.store import alerts


def test_nothing_is_sent_past_an_alert_that_failed(world, monkeypatch):
    [destination] = destinations(msgspec.structs.replace(world.settings, notify_command="true"))
    with world.store.write():
        for name in "abc":
            alert = msgspec.json.encode(Alert(name)).decode()
            alerts.add(world.store, destination.key, destination.label, world.time, alert)
    home = os.fsencode(world.project().home)
    order = msgspec.json.encode(sender.Order(destination, home, home, 1, 0))

    def send(*errors):
        tried, answers = [], iter(errors)
        monkeypatch.setattr(sender, "deliver", lambda alert, *_: tried.append(alert) or next(answers, None))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(order)))
        # The real sender's lock goes with its process.
        monkeypatch.setattr(sender.liveness, "try_to_hold", lambda _: os.open(os.devnull, os.O_RDONLY))
        sender.main()
        return tried

    assert send(None, "it is down") == [Alert("a"), Alert("b")]
    assert send() == [Alert("b"), Alert("c")]
    assert send() == []
