"""The process that sends what waits for one destination. It goes on if its tick is killed."""

import os
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from functools import reduce
from pathlib import Path

import msgspec

from dagctl.alerts.alert import Alert
from dagctl.alerts.delivery import Recipient, deliver, recipients
from dagctl.core.text.masking import mask
from dagctl.project.destinations import Destination
from dagctl.protocol import liveness
from dagctl.store import alerts, variables
from dagctl.store.alerts import StoredAlert
from dagctl.store.database import Store
from dagctl.system.clock import Clock

# An alert is given up on after this long, or sooner if the destination has been seen to take others.
_PATIENCE, _PATIENCE_IF_REFUSED = timedelta(days=3), timedelta(hours=1)
_FEWEST_ATTEMPTS, _MOST_PROBES = 2, 2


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
        clock = Clock(timedelta(seconds=order.clock_offset))
        tried: set[int] = set()
        # An alert that was stored just before the lock was released has found no sender of its own.
        while (
            any(one.id not in tried for one in _waiting(store, key))
            and (lock := liveness.try_to_hold(str(home / f"alerts.lock.{key}"))) is not None
        ):
            tried |= send_waiting(store, order, clock.now())
            os.close(lock)


def _waiting(store: Store, key: str) -> list[StoredAlert]:
    with store.read():
        return alerts.waiting(store, key)


def send_waiting(store: Store, order: Order, now: datetime) -> set[int]:
    """Returns the ids of the alerts that it has tried."""
    waiting = _waiting(store, order.destination.key)
    errors: dict[int, str] = {}
    for number, recipient in enumerate(recipients(order.destination) if waiting else ()):
        errors |= _send_to(store, order, number, recipient, waiting)
    with store.write():
        secrets = variables.all_secrets(store)
        for one in waiting:
            error = errors.get(one.id)
            alerts.record_attempt(store, one, now, error and mask(error, secrets))
            if error and one.attempts >= _FEWEST_ATTEMPTS:
                _give_up_in_time(store, one, now)
    return {one.id for one in waiting}


def _send_to(
    store: Store, order: Order, number: int, recipient: Recipient, waiting: list[StoredAlert]
) -> dict[int, str]:
    """Returns the error for each alert that the recipient still lacks."""

    def send(batch: list[StoredAlert]) -> str | None:
        merged = reduce(Alert.then, map(_alert, batch))
        if not (error := deliver(merged, recipient, os.fsdecode(order.folder), order.seconds)):
            with store.write():
                for one in batch:
                    alerts.record_recipient(store, one, number)
        return error

    lacking = [one for one in waiting if str(number) not in one.reached.split()]
    if not lacking or not (error := send(lacking)):
        return {}
    # The oldest may be one that is refused for good. A later one may pass it, but an end never its beginning.
    failures = 0
    first_told = {key: one.id for one in reversed(lacking) for key in _alert(one).news}
    for one in lacking[:0:-1] if lacking[0].attempts else ():
        if failures < _MOST_PROBES and all(first_told[key] == one.id for key in _alert(one).news):
            failures += bool(send([one]))
    return {one.id: error for one in lacking if str(number) not in one.reached.split()}


def _give_up_in_time(store: Store, stored: StoredAlert, now: datetime) -> None:
    is_refused = bool(stored.reached) or alerts.has_sent_later(store, stored)
    if now - stored.time > (_PATIENCE_IF_REFUSED if is_refused else _PATIENCE):
        alerts.give_up(store, stored)
        # A destination that was only down is told afresh of what is still open.
        for problem in () if is_refused else _alert(stored).opened:
            alerts.drop_told(store, stored.destination, problem.id)


def _alert(stored: StoredAlert) -> Alert:
    return msgspec.json.decode(stored.alert, type=Alert)
