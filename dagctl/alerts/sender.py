"""The process that sends what waits for one destination. It goes on if its tick is killed."""

import os
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import msgspec

from dagctl.alerts.alert import Alert
from dagctl.alerts.delivery import deliver
from dagctl.core.text.masking import mask
from dagctl.project.destinations import Destination
from dagctl.protocol import liveness
from dagctl.store import alerts, variables
from dagctl.store.database import Store
from dagctl.system.clock import Clock


class Order(msgspec.Struct):
    destination: Destination
    # The paths are bytes, since they need not be valid UTF-8.
    home: bytes
    folder: bytes
    seconds: float
    clock_offset: float


def start(order: Order) -> "subprocess.Popen[bytes]":
    """The order goes through a pipe, since other users can read a process's arguments."""
    root = str(Path(__file__).parents[2])
    code = "import sys; sys.path.append(sys.argv[1]); from dagctl.alerts.sender import main; main()"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code, root],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin
    with process.stdin:
        process.stdin.write(msgspec.json.encode(order))
    return process


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    home, key = Path(os.fsdecode(order.home)), order.destination.key
    with closing(Store(home)) as store:
        # Giving up after a send would have it sent again.
        store.keep_waiting = lambda: True
        # An alert that was stored just before the lock was released has found no sender of its own.
        while (
            _waiting(store, key)
            and (lock := liveness.try_to_hold(str(home / f"alerts.lock.{key}"))) is not None
        ):
            if not _send_in_order(store, order):
                return
            os.close(lock)


def _waiting(store: Store, key: str) -> list[alerts.StoredAlert]:
    with store.read():
        return alerts.waiting(store, key)


def _send_in_order(store: Store, order: Order) -> bool:
    """Stops at the first alert that fails, so that a recovery never arrives before its problem."""
    clock = Clock(timedelta(seconds=order.clock_offset))
    for stored in _waiting(store, order.destination.key):
        alert = msgspec.json.decode(stored.alert, type=Alert)
        try:
            error = deliver(alert, order.destination, os.fsdecode(order.folder), order.seconds)
        except Exception as unexpected:
            # Its message could hold the URL.
            error = f"sending raised {type(unexpected).__name__}"
        with store.write():
            alerts.record_attempt(
                store, stored, clock.now(), error and mask(error, variables.all_secrets(store))
            )
        if error:
            return False
    return True
